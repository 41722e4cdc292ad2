import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.service.running import TOKEN

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def browser(desk, unavailable):
    chromium = shutil.which("chromium") or unavailable("no chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def reach(page, target):
    """With the Tab key alone."""
    handle = target.element_handle()
    for _ in range(80):
        if handle.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard cannot reach {target}")


def enter(page, target, text=""):
    reach(page, target)
    if text:
        page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def check(page, heading):
    expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), heading
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()


@pytest.mark.parametrize(
    ("viewport", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")], ids=["phone", "desktop"]
)
def test_an_operators_morning_by_keyboard(desk, browser, name, viewport, scheme):
    desk.send(name, {"type": "help_requested"})
    page, complaints = browser.new_page(viewport=viewport, color_scheme=scheme), []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: complaints.append(message.text))

    page.goto(desk.url)
    check(page, "Sign in")
    enter(page, page.get_by_label("Token"), TOKEN)
    check(page, "Who needs someone today")
    enter(page, page.get_by_role("searchbox"), name)
    expect(page.get_by_role("heading", level=1)).to_contain_text("1 match")
    enter(page, page.get_by_role("link", name=name))
    enter(page, page.get_by_label("Your name"), "Sam")
    expect(page.get_by_text("Taken by Sam")).to_be_visible()
    reach(page, page.get_by_label("What came of it?"))
    page.keyboard.insert_text("Spoke by phone.")
    enter(page, page.get_by_role("button", name="Close flag"))
    expect(page.get_by_role("status")).to_have_text("The flag is closed.")
    assert desk.http.get("/v1/flags", params={"subject": name}).json() == []

    enter(page, page.get_by_role("button", name="Make a sign-in link"))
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
    enter(page, page.get_by_role("button", name="Sign out"))
    expect(page.get_by_label("Token")).to_be_visible()

    page.goto(link)
    check(page, "Welcome")
    enter(page, page.get_by_role("button", name="Open my page"))
    page.wait_for_url(f"{desk.url}/me*")
    page.goto(f"{desk.url}/desk")
    check(page, "not yours to see")


@pytest.mark.parametrize(
    ("viewport", "scheme"), [(PHONE, "light"), (DESKTOP, "dark")], ids=["phone", "desktop"]
)
def test_the_other_colours_and_a_form_on_another_site(desk, browser, viewport, scheme):
    page = browser.new_page(viewport=viewport, color_scheme=scheme)
    page.goto(f"{desk.url}/desk/subject?name=at-risk")
    enter(page, page.get_by_label("Token"), TOKEN)
    check(page, "at-risk")
    page.goto(desk.url)
    check(page, "Who needs someone today")

    page.goto("about:blank")
    action = f"{desk.url}/desk/invite?name=at-risk"
    page.set_content(f'<form method="post" action="{action}"><button>Win</button></form>')
    page.get_by_role("button").click()
    expect(page.get_by_role("heading")).to_have_text("Nothing was changed")
