import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.handlers.me.people import link_for, sent, three_weeks, today
from tests.pages.browsing import DESKTOP, PHONE, check_access, press
from tests.pages.visiting import NOON_ZONE
from tests.service.running import HANDRAIL, eventually

SCREENS = "history keepsakes settings why habits habits/edit rest/away help erase"


@pytest.fixture(scope="module")
def browser(unavailable):
    chromium = shutil.which("chromium") or unavailable("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def enter(browser, service, name):
    complaints = []

    def enter(service_workers="block", **options):
        page = browser.new_context(service_workers=service_workers, **options).new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda m: "Security Policy" in m.text and complaints.append(m.text))
        page.goto(link_for(service, name))
        page.get_by_role("button").press("Enter")
        page.wait_for_url("**/me")
        return page

    expect.set_options(timeout=20_000)
    yield enter
    for context in browser.contexts:
        context.close()
    assert complaints == []


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_first_day_by_keyboard(enter, service, name, size):
    check = check_access if size == PHONE else lambda page: None  # it checks both sizes
    page = enter(viewport=size, timezone_id=NOON_ZONE)
    check(page)
    press(page, page.get_by_label("Read", exact=True), "Space")
    press(page, page.get_by_role("button", name="Start"))
    page.get_by_label("Anything on your mind?").fill("half a thought")
    for pressed in ("true", "false"):
        press(page, page.locator(".tick"))
        expect(page.locator(".tick")).to_have_attribute("aria-pressed", pressed)
        assert today(service, name)["habits"][0]["done"] is (pressed == "true")
    expect(page.locator(".tick")).to_be_focused()
    expect(page.locator("#text")).to_have_value("half a thought")
    press(page, page.get_by_role("button", name="Very low"))
    expect(page.locator("h1")).to_have_text("Today can be small")
    expect(page.locator(".tick")).to_be_hidden()
    check(page)
    press(page, page.get_by_role("button", name="I need help now"))
    expect(page.get_by_role("link", name="116 123")).to_have_attribute("href", "tel:116123")


def test_every_screen_is_accessible(enter, service, name, tmp_path):
    replay = [*HANDRAIL, "replay", str(three_weeks(tmp_path, name)), "--db", service.db]
    subprocess.run(replay, check=True, capture_output=True)
    page = enter(viewport=PHONE)
    check_access(page)
    for screen in SCREENS.split():
        assert page.goto(f"{service.url}/me/{screen}").ok
        check_access(page)


def test_a_tick_made_offline_is_sent_later_once(enter, service, name):
    service.send(name, {"type": "settings", "timezone": NOON_ZONE})
    service.send(name, {"type": "habit_set", "habit": "walk", "title": "Walk"})
    service.send(name, {"type": "habit_set", "habit": "pills", "at_least": 2})
    page = enter("allow", viewport=PHONE)
    eventually(lambda: page.evaluate("navigator.serviceWorker.controller !== null"))
    assert page.context.new_cdp_session(page).send("Page.getAppManifest")["errors"] == []
    assert service.anonymous.get("/me/icon-512.png").content.startswith(b"\x89PNG")
    page.context.set_offline(True)
    page.context.route("**/*", lambda route: route.abort())  # the service worker's requests too
    page.locator(".tick").click()
    expect(page.locator(".toast")).to_contain_text("sent later")
    page.get_by_role("button", name="Tick one").click()
    expect(page.locator(".measured")).to_contain_text("1 of 2 today")
    page.reload()
    expect(page.locator(".measured")).to_contain_text("1 of 2 today")
    expect(page.locator(".tick")).to_have_attribute("aria-pressed", "true")
    assert sent(service, name, "task_completed") == []
    page.context.unroute("**/*")
    page.context.set_offline(False)
    page.goto(f"{service.url}/me/settings")
    eventually(lambda: page.evaluate("localStorage.length") == 0, 20)
    assert [each["task"] for each in sent(service, name, "task_completed")] == ["walk", "pills"]
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-out")
    assert page.evaluate("caches.match('/me').then(Boolean)") is False
