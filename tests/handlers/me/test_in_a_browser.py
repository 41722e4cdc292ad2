import json
import re

import pytest
from playwright.sync_api import expect

from tests.handlers.me.living import settle_in
from tests.pages.browsing import PHONE, check_access, press
from tests.service.running import TOKEN, eventually

SCREENS = "history day/2025-03-05 keepsakes settings why habits/edit rest/pause help erase"
MORNING_DOSE = "[id='toggle-pills08:00'] .tick"


@pytest.fixture
def enter(browser, host, name):
    complaints = []

    def enter(screen="", service_workers="block", timezone_id="UTC", **options):
        context = browser.new_context(
            viewport=PHONE, service_workers=service_workers, timezone_id=timezone_id, **options
        )
        context.clock.set_system_time(host.now())
        host.sign_in(context, name)
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda m: "Security Policy" in m.text and complaints.append(m.text))
        page.goto(f"{host.url}/me{screen}")
        if service_workers == "allow":
            eventually(lambda: page.evaluate("navigator.serviceWorker.controller !== null"))
        return page

    yield enter
    for context in browser.contexts:
        context.close()
    assert complaints == []


def go_offline(page):
    page.context.set_offline(True)
    page.context.route("**/*", lambda route: route.abort())  # the service worker's requests too


def go_online(page):
    page.context.unroute("**/*")
    page.context.set_offline(False)


def test_a_first_day_by_keyboard(enter, host, name):
    page = enter(timezone_id="Europe/London")
    check_access(page)
    press(page, page.get_by_label("Read", exact=True), "Space")
    page.evaluate(f"import('{host.url}/files/forms.js').then((forms) => forms.refresh())")
    press(page, page.get_by_role("button", name="Start"))
    page.get_by_label("Anything on your mind?").fill("half a thought")
    for pressed in ("true", "false"):
        press(page, page.locator(".tick").first)
        expect(page.locator(".tick").first).to_have_attribute("aria-pressed", pressed)
        assert host.today(name).habits[0].done is (pressed == "true")
    expect(page.locator(".tick").first).to_be_focused()
    press(page, page.get_by_role("button", name="Very low"))
    expect(page.locator("h1")).to_have_text("Today can be small")
    expect(page.locator("#text")).to_have_value("half a thought")
    expect(page.locator(".tick").first).to_be_hidden()
    check_access(page)
    press(page, page.get_by_role("button", name="I need help now"))
    page.wait_for_url("**/help*")
    expect(page.get_by_role("link", name="116 123")).to_have_attribute("href", "tel:116123")


def test_every_screen_is_accessible(enter, host, name):
    settle_in(host, name)
    host.send(name, "check_in", mood=8, note="Swam in the sea", id="swam")
    host.send(name, "journal", text="Cold, and worth it", keep=True)
    page = enter()
    check_access(page)
    for screen in SCREENS.split():
        assert page.goto(f"{host.url}/me/{screen}").ok
        check_access(page)
    page.set_viewport_size({"width": 320, "height": 568})
    assert page.locator(".help").evaluate("b => parseFloat(getComputedStyle(b).fontSize)") >= 15


def test_help_before_set_up_is_in_the_chosen_language_and_skips_nothing(enter, host, name):
    page = enter(timezone_id="America/Mexico_City", locale="en-US")
    page.get_by_label("Read", exact=True).check()
    page.get_by_role("link", name="Español").click()
    page.wait_for_load_state()
    page.get_by_role("button", name="Necesito ayuda").click()
    expect(page.locator("h1")).to_contain_text("a solas")
    expect(page.locator(".lines")).to_contain_text("800 911 2000")
    assert "024" not in page.locator(".lines").text_content()
    assert host.today(name).status.risk == "acute"
    page.get_by_role("link", name="Volver").click()
    page.wait_for_load_state()
    expect(page.get_by_label("Leer")).to_be_checked()
    page.get_by_role("button", name="Empezar").click()
    expect(page.locator(".safety")).to_contain_text("800 911 2000")
    assert [habit.title for habit in host.today(name).habits] == ["Leer"]
    assert host.today(name).settings["timezone"] == "America/Mexico_City"


def test_the_second_half_of_a_double_tap_does_not_undo_the_first(enter, host, name):
    settle_in(host, name)
    page = enter()
    page.locator(MORNING_DOSE).click()
    expect(page.locator(MORNING_DOSE)).to_contain_text("Taken")
    page.locator(MORNING_DOSE).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.locator("#toggle-walk button").click()
    expect(page.locator("#toggle-walk button")).to_have_attribute("aria-pressed", "true")
    assert [dose.state for dose in host.today(name).habits[1].doses] == ["taken", "due"]


def test_a_plan_outlives_another_save_and_is_not_replaced_unseen(enter, host, name):
    settle_in(host, name)
    page = enter("/keepsakes")
    page.locator("#plan").fill("Ring Sam")
    page.locator("#keepsake").fill("The sea")
    host.send(name, "safety_plan", text="Ring Jo")
    page.get_by_role("button", name="Keep it").click()
    page.get_by_role("button", name="Take it out").click()
    expect(page.locator(".keepsake")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".keepsake")).to_contain_text("The sea")
    page.get_by_role("button", name="Save my plan").click()
    expect(page.locator(".remark")).to_contain_text("Ring Jo")
    expect(page.locator("#plan")).to_have_value("Ring Sam")
    page.get_by_role("button", name="Save my plan").click()
    expect(page.locator(".toast")).to_have_text("Your plan is saved.")
    assert host.sent(name, "safety_plan")[-1]["text"] == "Ring Sam"


def test_settings_keep_their_edits_through_an_error_and_another_device(enter, host, name):
    settle_in(host, name)
    page = enter("/settings")
    page.get_by_label("Your name").fill("Ana")
    page.get_by_label("Quiet until").fill("")
    save = page.get_by_role("button", name="Save", exact=True)
    save.click()
    expect(page.locator(".remark")).to_contain_text("both ends")
    host.send(name, "settings", briefing_at="10:15")
    page.get_by_label("Quiet until").fill("06:00")
    save.click()
    expect(page.locator(".remark")).to_contain_text("somewhere else")
    save.click()
    expect(page.locator(".toast")).to_have_text("Saved.")
    chosen = host.today(name).settings
    assert (chosen["name"], chosen["briefing_at"], chosen["quiet_hours"][1]) == (
        "Ana",
        "10:15",
        "06:00",
    )


def test_an_open_page_follows_the_day_and_never_unticks_yesterday(enter, host, name):
    settle_in(host, name)
    page = enter()
    walk = page.locator("#toggle-walk button")
    host.send(name, "task_completed", task="walk")
    page.clock.fast_forward("01:01")
    expect(walk).to_have_attribute("aria-pressed", "true")
    host.next_morning()  # which this tab, like a phone that was asleep, has not noticed
    walk.click()
    expect(page.locator(".remark")).to_contain_text("A new day has begun")
    expect(walk).to_have_attribute("aria-pressed", "false")
    assert host.sent(name, "retracted") == []
    host.next_morning()
    page.clock.set_system_time(host.now())
    expect(page.locator(".top .date")).to_contain_text(f" {host.date().day} ")
    assert f"opened-{host.date()}" not in [each["id"] for each in host.sent(name, "app_opened")]


def test_a_new_day_with_no_connection(enter, host, name):
    settle_in(host, name)
    host.send(name, "task_completed", task="pills", dose=f"{host.date()}T08:00")
    host.send(name, "task_completed", task="smoke", amount=4)
    page = enter(service_workers="allow")
    assert page.context.new_cdp_session(page).send("Page.getAppManifest")["errors"] == []
    assert page.request.get(f"{host.url}/me/icon-512.png").body().startswith(b"\x89PNG")
    go_offline(page)
    host.next_morning()
    page.clock.set_system_time(host.now())
    page.reload()
    expect(page.locator(".remark")).to_contain_text("no connection")
    expect(page.locator(MORNING_DOSE)).to_contain_text("Not taken yet")
    page.locator(MORNING_DOSE).click()
    smoked = page.locator(".measured", has_text="Cigarettes")
    for so_far, ticks in ((3, 1), (6, 0)):
        smoked.get_by_role("spinbutton").fill("3")
        smoked.get_by_role("button", name="Add").click()
        expect(smoked).to_contain_text(f"{so_far} so far")
        expect(smoked.locator(".full")).to_have_count(ticks)
    page.get_by_role("link", name="I’m ill").click()
    page.wait_for_load_state()
    page.get_by_role("button", name="Rest today").click()
    expect(page.locator(".toast")).to_contain_text("sent later")
    page.get_by_role("button", name="I need help now").click()
    expect(page.locator(".lines")).to_contain_text("116 123")
    page.get_by_role("link", name="Today", exact=True).click()
    page.wait_for_load_state()
    expect(page.locator(MORNING_DOSE)).to_contain_text("Taken")
    assert len(host.sent(name, "task_completed", "day_excused", "help_requested")) == 2

    go_online(page)
    expect(page.locator(".resting")).to_contain_text("Today is a rest day")
    today = host.today(name)
    assert [dose.state for dose in today.habits[1].doses] == ["taken", "due"]
    assert (today.habits[3].amount, today.status.risk) == (6, "acute")

    page.goto(f"{host.url}/me/keepsakes")
    page.locator("#plan").fill("half a plan")
    page.goto(f"{host.url}/me/settings")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-out")
    assert page.evaluate("caches.match('/coach/me').then(Boolean)") is False
    assert page.evaluate("localStorage.length") == 0


def test_a_phone_that_is_a_day_fast_still_shows_a_dose_as_taken(enter, host, name):
    settle_in(host, name)
    host.send(name, "task_completed", task="pills", dose=f"{host.date()}T08:00")
    page = enter()
    page.clock.set_system_time(host.now() + 86400)
    page.reload()
    expect(page.locator(MORNING_DOSE)).to_have_attribute("aria-pressed", "true")


def test_with_no_scripts_going_back_from_an_error_finds_what_was_typed(enter, host, name):
    settle_in(host, name)
    page = enter("/habits/edit", java_script_enabled=False)
    page.get_by_label("Name").fill("walk")
    page.get_by_label("Name").press("Enter")
    expect(page.locator("main")).to_contain_text("already have a habit")
    page.go_back()
    expect(page.get_by_label("Name")).to_have_value("walk")


def test_a_pushed_dose_has_buttons_that_work(enter, host, name):
    settle_in(host, name)
    host.send(name, "snoozed", task="pills", dose=f"{host.date()}T08:00", minutes=1)
    host.wait(minutes=2)
    reminder = next(
        each
        for each in host.today(name).messages
        if each.channel == "notification" and "pills" in each.tasks
    )
    labels = [action.label for action in reminder.actions]
    page = enter(service_workers="allow", permissions=["notifications"])
    (worker,) = page.context.service_workers
    devtools, registered = page.context.new_cdp_session(page), []
    devtools.on(
        "ServiceWorker.workerRegistrationUpdated", lambda e: registered.extend(e["registrations"])
    )
    devtools.send("ServiceWorker.enable")
    eventually(lambda: page.evaluate("1") and registered)
    data = json.dumps({"id": reminder.id, "text": reminder.text, "actions": labels})
    to = {
        "origin": re.sub("/coach$", "", host.url),
        "registrationId": registered[0]["registrationId"],
    }
    # The push must not race the worker's start, nor the listing race the notification.
    eventually(lambda: worker.evaluate("registration.active?.state === 'activated'"))
    worker.evaluate(
        """() => {
            const show = registration.showNotification.bind(registration);
            registration.showNotification = (...all) => show(...all).then(() => (self.shown = true));
        }"""
    )
    devtools.send("ServiceWorker.deliverPushMessage", {**to, "data": data})
    eventually(lambda: worker.evaluate("self.shown"))

    def shown():
        return worker.evaluate(
            """registration.getNotifications().then((all) =>
                all.map((each) => [each.body, each.actions.map((action) => action.title)]))"""
        )

    def click():
        """No test can reach the system's tray, so the event is made here."""
        return worker.evaluate(
            """async () => {
                const [notification] = await registration.getNotifications();
                const { action } = notification.actions[0];
                let opened = null, work;
                clients.openWindow = (address) => (opened = address);
                const event = new NotificationEvent("notificationclick", { notification, action });
                dispatchEvent(Object.assign(event, { waitUntil: (promise) => (work = promise) }));
                await work;
                return opened;
            }"""
        )

    assert eventually(shown) == [[reminder.text, labels[:2]]]
    host.revoke(name)
    assert click() == "/coach/me?said=not_answered"
    assert shown() and host.sent(name, "task_completed") == []
    host.sign_in(page.context, name)
    assert click() is None
    eventually(lambda: not shown())
    assert [dose.state for dose in host.today(name).habits[1].doses] == ["taken", "due"]


def test_what_is_entered_before_the_scripts_arrive_is_kept(enter, host, name):
    settle_in(host, name)
    page, late = enter(), []
    page.route("**/forms.js", lambda route: late.append(route))
    page.goto(f"{host.url}/me/settings", wait_until="commit")
    page.locator("input[name=name]").fill("Ana")
    diary = {"name": "d.csv", "mimeType": "text/csv", "buffer": b"date,mood"}
    page.locator("[type=file]").set_input_files(diary)
    eventually(lambda: page.title() and late)
    late[0].continue_()
    page.wait_for_load_state()
    expect(page.locator("input[name=name]")).to_have_value("Ana")
    assert page.locator("[type=file]").input_value().endswith("d.csv")


@pytest.mark.parametrize("scripts_come", [True, False])
def test_a_form_sent_offline_before_the_scripts_arrive_keeps_its_page(
    enter, host, name, scripts_come
):
    settle_in(host, name)
    page, late = enter(), []
    page.route("**/forms.js", lambda route: late.append(route))
    page.goto(f"{host.url}/me/keepsakes", wait_until="commit")
    page.locator("#plan").fill("Ring Sam")
    save = page.get_by_role("button", name="Save my plan")
    eventually(lambda: page.title() and late)
    with page.route(lambda url: "/files/" not in url, lambda route: route.abort()):
        save.click()
        late[0].continue_() if scripts_come else late[0].abort()
        expect(page.locator(".remark")).to_contain_text("Please try again")
    expect(page.locator("#plan")).to_have_value("Ring Sam")
    assert host.sent(name, "safety_plan") == []
    save.click()
    expect(page.locator(".toast")).to_have_text("Your plan is saved.")
    assert [each["text"] for each in host.sent(name, "safety_plan")] == ["Ring Sam"]


def test_the_ways_in_wait_for_a_connection_and_go_once(browser, host, name):
    page, posts = browser.new_page(viewport=PHONE), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    for path, heading in ((host.invite(name), "Welcome"), ("/sign-in", "Who needs")):
        page.goto(host.url + path)
        for field in page.get_by_label("Token").all():
            field.fill(TOKEN)
        page.context.set_offline(True)
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("no connection")
        page.context.set_offline(False)
        with page.expect_event("load"):
            page.get_by_role("button").evaluate("(button) => { button.click(); button.click() }")
        expect(page.locator("main[data-owner] h1")).to_contain_text(heading)
    assert len(posts) == 2
    page.close()


def test_a_download_of_over_4_mb_comes_back_and_says_that_it_is_being_read(enter, host, name):
    entry = {"type": "journal", "text": "The sea again. " * 4, "at": "2025-01-01T10:00Z"}
    download = (json.dumps(entry)[:-1] + " " * 50_000 + "}\n") * 90
    page, slow = enter(), []
    page.route("**/import", lambda route: slow.append(route))
    page.get_by_text("or your download").click()
    file = {"name": "handrail.jsonl", "mimeType": "text/plain", "buffer": download.encode()}
    page.set_input_files("[type=file]", file)
    page.get_by_role("button", name="Bring it in").click()
    expect(page.get_by_role("alert")).to_contain_text("Reading it in")
    eventually(lambda: page.title() and slow)[0].continue_()
    expect(page.locator(".lead")).to_contain_text("90 entries were added")
