"""Every form: sent twice, with no connection, after the session has ended, and from a stale tab."""

import re
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from tests.handlers.me.living import settle_in
from tests.handlers.me.people import DAYLIO
from tests.pages.browsing import PHONE


class Case(NamedTuple):
    screen: str
    button: str
    signal: str
    typed: dict = {}  # noqa: RUF012
    before: tuple = ()
    waits: bool = False  # on the device, for a connection
    adds: bool = False  # a second tab is a second time, and not the same thing again


def given(kind, **fields):
    return ((kind, fields),)


HELPED, NOTED = given("help_requested"), given("journal", id="note", text="Old words", keep=True)
YESTERDAY, FELT = "/day/2025-03-04", given("check_in", mood=6, note="So so", at="2025-03-04")
WORDS = {"textarea": "My own words"}
DIARY = {"[type=file]": {"name": "d.csv", "mimeType": "text/csv", "buffer": DAYLIO.encode()}}
# fmt: off
CASES = {
    "start": Case("", "main .primary", "habit_set", {"[name=habit]": "Swim"}, None),
    "mood": Case("", "#moods [value='8']", "check_in", waits=True, adds=True),
    "tick": Case("", "#toggle-walk button", "task_completed", waits=True),
    "untick": Case("", "#toggle-walk button", "retracted", {}, given("task_completed", task="walk"), True, True),
    "dose": Case("", "[id='toggle-pills08:00'] .tick", "task_completed", waits=True),
    "skip": Case("", "[id='toggle-pills08:00'] .link", "task_skipped", waits=True),
    "amount": Case("", "#amount-read button", "task_completed", {"[name=amount]": "4"}, waits=True, adds=True),
    "write": Case("", "#save", "journal", WORDS, adds=True),
    "answer": Case("", ".safety button", "all_right", {}, HELPED),
    "safe": Case("/help", "main button", "all_right", {}, HELPED),
    "ill": Case("/rest/ill", "main .primary", "day_excused", waits=True),
    "away": Case("/rest/away", ".card button", "day_excused", {"[name=until]": "2025-12-01"}, waits=True),
    "pause": Case("/rest/pause", "main .primary", "pause", {"[name=until]": "2025-12-01"}, adds=True),
    "resume": Case("", ".resting button", "resume", {}, given("pause")),
    "back": Case("", ".resting button", "retracted", {}, given("day_excused", id="off")),
    "keep": Case("/keepsakes", "[action$=keepsakes] button", "journal", WORDS),
    "take_out": Case("/keepsakes", ".keepsake button", "keepsake_chosen", {}, NOTED),
    "plan": Case("/keepsakes", "[action$=plan] button", "safety_plan", WORDS),
    "new_habit": Case("/habits/edit", "main .primary", "habit_set", {"[name=title]": "Swim"}),
    "habit": Case("/habits/edit?habit=walk", "main .primary", "habit_set", {"[name=title]": "Run"}),
    "archive": Case("/habits/edit?habit=walk", "main .link", "habit_archived"),
    "settings": Case("/settings", "main .primary", "settings", {"[name=name]": "Ana"}),
    "past_tick": Case(YESTERDAY, "#toggle-walk button", "task_completed"),
    "past_dose": Case(YESTERDAY, "[id='toggle-pills20:00'] .tick", "task_completed"),
    "past_mood": Case(YESTERDAY, ".moods [value='8']", "check_in", {}, FELT),
    "edit_note": Case(YESTERDAY, ".lived .primary", "check_in", WORDS, FELT),
    "add_note": Case(YESTERDAY, ".fold .primary", "journal", WORDS, adds=True),
    "delete_note": Case(YESTERDAY, "[name=only]", "retracted", {}, FELT),
    "import": Case("/settings", "#import button", "check_in", DIARY),
}
# fmt: on


class Tab:
    def __init__(self, page, host, name, case):
        self.page, self.case, self.button = page, case, page.locator(case.button)
        self.form = self.button.locator("xpath=ancestor::form")
        host.sign_in(page.context, name)
        page.goto(f"{host.url}/me{case.screen}")
        self.button.evaluate("b => b.closest('details')?.setAttribute('open', '')")

    def type(self):
        for field, value in self.case.typed.items():
            found = self.form.locator(field)
            found.fill(value) if isinstance(value, str) else found.set_input_files(value)

    def press(self, times=1):
        """Returns when the page has shown what came of it."""
        self.button.evaluate(
            """(button, times) => new Promise((shown) => {
                document.addEventListener("drawn", () => setTimeout(shown));
                while (times--) button.click();
            })""",
            times,
        )

    def says(self, words):
        expect(self.page.locator(".remark", has_text=words)).to_be_in_viewport()
        expect(self.page.locator(".toast")).to_be_empty()
        self.has_its_typing()

    def has_its_typing(self):
        for field, value in self.case.typed.items():
            wanted = value if isinstance(value, str) else re.compile(value["name"])
            expect(self.form.locator(field)).to_have_value(wanted)


@pytest.fixture(scope="module")
def devices(browser, host):
    options = {"viewport": PHONE, "service_workers": "block", "timezone_id": "UTC"}
    contexts = [browser.new_context(**options) for _ in range(2)]
    for context in contexts:
        context.clock.set_system_time(host.now())
    return [context.new_page() for context in contexts]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_nothing_is_lost_done_twice_or_falsely_claimed(devices, host, name, case):
    def stored():
        return len(host.sent(name, case.signal)) - before

    def lose_the_answer(route):
        request = route.request
        if "multipart" in request.headers.get("content-type", ""):
            page.request.post(request.url, multipart={"file": DIARY["[type=file]"]})
        elif request.method == "POST":
            route.fetch(max_redirects=0)
        route.abort()

    if case.before is not None:
        settle_in(host, name)
    for kind, fields in case.before or ():
        host.send(name, kind, **fields)
    tab, stale = (Tab(page, host, name, case) for page in devices)
    page, before = tab.page, len(host.sent(name, case.signal))
    tab.type()

    host.revoke(name)
    tab.press()
    tab.says("signed out")
    for each in devices:
        host.sign_in(each.context, name)
    if case.typed and case.typed is not DIARY:
        page.reload()
        tab.has_its_typing()

    with page.route("**/me**", lambda route: route.abort()):
        tab.press()
    if case.waits:
        expect(page.locator(".toast")).to_contain_text("will be sent later")
    else:
        tab.says("may not be saved")
    assert stored() == 0

    def try_again():
        if case.waits:
            page.evaluate(f"import('{host.url}/files/forms.js').then((f) => f.refresh())")
        else:
            tab.press(times=2)

    with page.route("**/me**", lose_the_answer):
        try_again()
    assert stored() == 1
    try_again()
    assert stored() == 1
    expect(page.locator(".remark, .toast .waiting")).to_have_count(0)

    stale.type()
    stale.press()
    assert stored() == 1 + case.adds
    if stale.page.locator(".remark").count():
        stale.has_its_typing()
