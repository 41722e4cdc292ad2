from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.service.running import PULSE, TOKEN, bearer, path_of

ODD_NAME = '"><b>a&b #1'
POST_A_SIGNAL = """url => fetch(url + '/v1/signals', {
    method: 'POST', mode: 'no-cors', credentials: 'include',
    body: JSON.stringify({type: 'tick', subject: 'from-a-page'}),
}).then(() => 'sent', () => 'blocked')"""


def test_signing_in_and_out_in_chromium(guarded, local, browser):
    guarded.send("browsed", {"type": "check_in", "mood": 6})
    guarded.send(ODD_NAME, {"type": "help_requested"})
    local.send("browsed", PULSE)
    page, complaints = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: complaints.append(message.text))

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()

    page.goto(f"{guarded.url}/dashboard?subject=browsed")
    sign_in("a guess")
    assert "wrong" in page.get_by_role("alert").inner_text()
    sign_in(TOKEN)
    page.get_by_role("button", name="Sign out").wait_for()
    assert page.url == f"{guarded.url}/dashboard?subject=browsed"
    assert "browsed" in page.inner_text("body")
    assert page.evaluate("document.cookie") == ""
    assert Axe().run(page).violations_count == 0
    page.get_by_role("link", name="Back to the desk").click()
    page.get_by_role("link", name="Report", exact=True).click()
    page.locator(".people").get_by_role("link", name=ODD_NAME, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(ODD_NAME, timeout=30_000)
    assert page.url.startswith(f"{guarded.url}/desk/subject?")
    assert [text for text in complaints if "Content Security Policy" in text] == []

    # Each service is another origin to the other; one has a cookie set, one needs no token.
    for origin, target in ((local, guarded), (guarded, local)):
        page.goto(f"{origin.url}/healthz")
        with page.expect_request(f"{target.url}/v1/signals"):
            page.evaluate(POST_A_SIGNAL, target.url)
        assert target.http.get(path_of("from-a-page")).status_code == 404

    page.goto(f"{guarded.url}/dashboard?subject=browsed")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").wait_for()
    assert page.reload().status == 401


def test_a_person_is_served_their_own_history_and_no_link_to_the_desk(guarded):
    guarded.send("writer", {"type": "journal", "text": "I want to kill myself"})
    own = guarded.http.get("/dashboard", headers=bearer(guarded.mint("writer"))).text
    assert ("Your history" in own, "/desk" in own, "offered you no help" in own) == (
        True,
        False,
        False,
    )
    assert "replied at once with help lines" in guarded.http.get("/dashboard?subject=writer").text
