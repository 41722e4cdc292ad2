import pytest
from playwright.sync_api import expect

from tests.pages.browsing import DESKTOP, PHONE, check_access, press, reach
from tests.service.running import TOKEN


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_an_operators_morning_by_keyboard(desk, browser, name, viewport):
    def check(page, heading):
        expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
        if viewport == PHONE:  # it checks both sizes
            check_access(page)

    desk.send(name, {"type": "help_requested"})
    page, complaints = browser.new_page(viewport=viewport, service_workers="block"), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(desk.url)
    check(page, "Sign in")
    press(page, page.get_by_label("Token"), text=TOKEN)
    check(page, "Who needs someone today")
    press(page, page.get_by_role("searchbox"), text=name)
    expect(page.get_by_role("heading", level=1)).to_contain_text("1 match")
    press(page, page.get_by_role("link", name=name))
    press(page, page.get_by_label("Your name"), text="Sam")
    expect(page.get_by_text("Taken by Sam")).to_be_visible()
    reach(page, page.get_by_label("What came of it?"))
    page.keyboard.insert_text("Spoke by phone.")
    press(page, page.get_by_role("button", name="Close flag"))
    expect(page.get_by_role("status")).to_have_text("The flag is closed.")
    assert desk.http.get("/v1/flags", params={"subject": name}).json() == []

    press(page, page.get_by_role("button", name="Make a sign-in link"))
    check(page, "A link for")
    link = page.get_by_label("Invitation link").input_value()

    page.goto(f"{desk.url}/desk/subject/?name=sinking")
    check(page, "sinking")
    drawing = page.get_by_alt_text("The Mode machine, now in Caretaker")
    drawing.scroll_into_view_if_needed()
    assert drawing.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    assert [text for text in complaints if "Content Security Policy" in text] == []
    page.get_by_role("link", name="long-range report").click()
    page.get_by_role("link", name="Back to the desk").click()
    press(page, page.get_by_role("button", name="Sign out"))
    expect(page.get_by_label("Token")).to_be_visible()

    page.goto(link)
    check(page, "Welcome")
    press(page, page.get_by_role("button", name="Open my page"))
    page.wait_for_url(f"{desk.url}/me*")
    page.goto(f"{desk.url}/desk")
    check(page, "not yours to see")
    page.close()


def test_an_open_flag_and_a_form_on_another_site(desk, browser):
    page = browser.new_page(viewport=PHONE)
    page.goto(f"{desk.url}/desk/subject?name=at-risk")
    press(page, page.get_by_label("Token"), text=TOKEN)
    expect(page.get_by_role("heading", level=1)).to_contain_text("at-risk")
    check_access(page)

    page.goto("about:blank")
    action = f"{desk.url}/desk/invite?name=at-risk"
    page.set_content(f'<form method="post" action="{action}"><button>Win</button></form>')
    page.get_by_role("button").click()
    expect(page.get_by_role("heading")).to_have_text("Nothing was changed")
