"""Every form of the person's page and the desk: sent twice, with no connection, after the session
has ended, and from a stale tab."""

import re
from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from handrail import GiveUp
from handrail.service.pages.rendering import _UnderPrefix
from tests.handlers.me.living import Host, settle_in
from tests.handlers.me.people import DAYLIO
from tests.pages.browsing import PHONE
from tests.service.running import TOKEN, eventually

# Where a template makes a form. Each is known by its template and its place there, as `today2`.
SOURCE = re.compile(r"<form\b[^>]*>|\{% call form\(.*?%\}")
FOLDERS = ("handlers.pages.me", "handlers.pages.desk", "service.desk", "service.pages")
ENTRANCES = {"notice1", "sign_in1"}  # they come before any session; see test_in_a_browser.py


class Case(NamedTuple):
    sources: str
    screen: str
    button: str
    signal: str = ""  # that it stores
    typed: dict = {}  # noqa: RUF012
    before: tuple = ()
    waits: bool = False  # on the device, for a connection
    adds: bool = False  # a second tab is a second time, and not the same thing again
    count: Callable | None = None  # how often it was done, if it stores no signal
    shows: str = ""  # once it has worked
    opens: Callable | None = None  # the form, if no address leads to it
    leaves: bool = False  # the browser sends it, and loads another page
    ends_session: bool = False


def given(kind, **fields):
    return ((kind, fields),)


def diary(text):
    return {"[type=file]": {"name": "d.csv", "mimeType": "text/csv", "buffer": text.encode()}}


def by_bringing_odd_moods(tab):
    tab.page.set_input_files("[type=file]", ODD_DIARY["[type=file]"])
    tab.page.click("#import button")


def by_inviting(tab):
    tab.page.get_by_label("Name or id").fill(tab.name)
    tab.page.get_by_role("button", name="Make a link").click()
    tab.link = tab.page.get_by_label("Invitation link").input_value()


def links_ended(tab):
    return not tab.host.is_invited(tab.link)


def erased(tab):
    return not tab.host.sent(tab.name, "settings")


def tries(tab):
    failed = ["failed"]
    eventually(lambda: [f.state for f in tab.host.run(tab.host.coach.failures(tab.name))] == failed)
    return TRIED.count(tab.name)


TRIED = []
ERRAND = {
    "name": "errand",
    "initial": "new",
    "signals": {"begun": {}, "asked": {}, "approved": {"by": "label"}},
    "states": {
        "new": {"on": {"begun": {"to": "running"}, "asked": {"to": "waiting"}}},
        "running": {"run": {"work": "run"}, "on": {"run.done": {"to": "new"}}},
        "waiting": {"on": {"approved": {"to": "new"}}},
    },
}
HELPED, NOTED = given("help_requested"), given("journal", id="note", text="Old words", keep=True)
TAKEN = HELPED + given("flag_taken", by="Kim")
CLOSED = HELPED + given("flag_closed", by="Kim", outcome="No answer.")
TAKEN_OUT = NOTED + given("keepsake_chosen", item="handrail:journal-6", keep=False)
YESTERDAY, FELT = "/me/day/2025-03-04", given("check_in", mood=6, note="So so", at="2025-03-04")
LONG_AGO, THEIRS, ITS = "/me/day/2025-01-10", "/desk/subject?name={}", "/desk/instance?name={}"
WORDS, SAM = {"textarea": "My own words"}, {"[name=by]": "Sam"}
DIARY, ODD_DIARY = diary(DAYLIO), diary(DAYLIO.replace("rad", "wobbly"))
TOGGLE, DOSE = "ticks1 ticks2", "ticks1 ticks3"
# fmt: off
CASES = {
    "start": Case("welcome1", "/me", "main .primary", "habit_set", {"[name=habit]": "Swim"}, None),
    "start_by_import": Case("welcome1", "/me", "[formaction]", "check_in", DIARY, None),
    "mood": Case("today4", "/me", "#moods [value='8']", "check_in", waits=True, adds=True),
    "tick": Case(TOGGLE, "/me", "#toggle-walk button", "task_completed", waits=True),
    "untick": Case(TOGGLE, "/me", "#toggle-walk button", "retracted", {}, given("task_completed", task="walk"), True, True),
    "dose": Case(DOSE, "/me", "[id='toggle-pills08:00'] .tick", "task_completed", waits=True),
    "skip": Case(DOSE, "/me", "[id='toggle-pills08:00'] .link", "task_skipped", waits=True),
    "amount": Case("ticks1 ticks5", "/me", "#amount-read button", "task_completed", {"[name=amount]": "4"}, waits=True, adds=True),
    "reset": Case("ticks1 ticks4", "/me", "#so-far-read button", "retracted", {}, given("task_completed", task="read", amount=4), True, True),
    "write": Case("today5", "/me", "#save", "journal", WORDS, adds=True),
    "answer": Case("today1", "/me", ".safety button", "all_right", {}, HELPED),
    "undo": Case("screen2", "/me?said=written&undo=note", "#undo button", "retracted", {}, NOTED, shows="taken back"),
    "help": Case("screen1", "/me", "#help button", "help_requested", adds=True, leaves=True, shows="116 123"),
    "safe": Case("help1", "/me/help", "main button", "all_right", {}, HELPED),
    "ill": Case("rest1", "/me/rest/ill", "main .primary", "day_excused", waits=True),
    "away": Case("rest2", "/me/rest/away", ".card button", "day_excused", {"[name=until]": "2025-12-01"}, waits=True),
    "pause": Case("rest2", "/me/rest/pause", "main .primary", "pause", {"[name=until]": "2025-12-01"}, adds=True),
    "resume": Case("today2", "/me", ".resting button", "resume", {}, given("pause")),
    "back": Case("today3", "/me", ".resting button", "retracted", {}, given("day_excused", id="off")),
    "keep": Case("keepsakes2", "/me/keepsakes", "[action$=keepsakes] button", "journal", WORDS),
    "take_out": Case("keepsakes1", "/me/keepsakes", ".keepsake button", "keepsake_chosen", {}, NOTED),
    "put_back": Case("screen2", "/me/keepsakes?said=taken_out&undo=handrail:journal-6", "#undo button", "keepsake_chosen", {}, TAKEN_OUT, adds=True, shows="Old words"),
    "plan": Case("keepsakes3", "/me/keepsakes", "[action$=plan] button", "safety_plan", WORDS),
    "new_habit": Case("habit1", "/me/habits/edit", "main .primary", "habit_set", {"[name=title]": "Swim"}),
    "habit": Case("habit1", "/me/habits/edit?habit=walk", "main .primary", "habit_set", {"[name=title]": "Run"}),
    "archive": Case("habit2", "/me/habits/edit?habit=walk", "main .link", "habit_archived"),
    "month": Case("history1", "/me/history", "form.inline:not([role]) button", leaves=True, shows="March 2025"),
    "search": Case("parts1", "/me/history", "[role=search] button", "", {"[name=words]": "old"}, NOTED, shows="Old words"),
    "past_tick": Case(TOGGLE, YESTERDAY, "#toggle-walk button", "task_completed"),
    "past_dose": Case(DOSE, YESTERDAY, "[id='toggle-pills20:00'] .tick", "task_completed"),
    "past_mood": Case("day1 day4", YESTERDAY, ".moods [value='8']", "check_in", {}, FELT),
    "old_mood": Case("day1 day3", LONG_AGO, ".moods [value='8']", "check_in"),
    "edit_note": Case("day1 day2", YESTERDAY, ".lived .primary", "check_in", WORDS, FELT),
    "add_note": Case("day1 day2", YESTERDAY, ".fold .primary", "journal", WORDS, adds=True),
    "delete_note": Case("day1 day5", YESTERDAY, "[name=only]", "retracted", {}, FELT),
    "settings": Case("settings1", "/me/settings", "main .primary", "settings", {"[name=name]": "Ana"}),
    "import": Case("settings2", "/me/settings", "#import button", "check_in", DIARY),
    "odd_moods": Case("moods1", "/me/settings", "#import:has([name=asked]) button", "check_in", ODD_DIARY, opens=by_bringing_odd_moods),
    "sign_out": Case("settings3", "/me/settings", ".foot button", ends_session=True, shows="You are signed out"),
    "erase": Case("erase1", "/me/erase", "main .danger", "", {"[name=sure]": True}, count=erased, ends_session=True),

    "take": Case("flags2", THEIRS, "[id^=take-] button", "flag_taken", SAM, HELPED, adds=True),
    "take_over": Case("flags3", THEIRS, "[id^=take-over] button", "flag_taken", SAM, TAKEN, adds=True),
    "close": Case("flags1", THEIRS, "[id^=close-] button", "flag_closed", WORDS | SAM, HELPED),
    "note": Case("flags1", THEIRS, "[id^=close-] button", "flag_noted", WORDS | SAM, CLOSED, adds=True, shows="Your note is added"),
    "link": Case("subject1", THEIRS, "[action*='invite?'] button", count=links_ended, shows="A link for"),
    "revoke": Case("subject2", THEIRS, "[action*='revoke?'] button", count=links_ended, shows="have all ended"),
    "invite": Case("desk-today3", "/desk", "[action$='/invite'] button", "", {"[name=name]": "{}"}, count=links_ended, shows="A link for"),
    "new_link": Case("desk-today1", "/desk", "[action$='invite?name={}'] button", count=links_ended, shows="A link for"),
    "withdraw": Case("desk-today2", "/desk", "[action$='revoke?name={}'] button", count=links_ended, shows="have all ended"),
    "withdraw_new": Case("invited1", "/desk", ".narrow form button", "", {}, None, count=links_ended, opens=by_inviting),
    "find_person": Case("desk1", "/desk", "[role=search] button", "", {"[name=q]": "{}"}, leaves=True, shows="{}"),
    "find_instance": Case("base1", "/desk/machines", "[role=search] button", "", {"[name=name]": "{}"}, given("asked"), leaves=True, shows="Send approved"),
    "filter": Case("machine1", "/desk/machine?name=errand", ".filter button", "", {}, given("asked"), leaves=True, shows="{}"),
    "signal": Case("instance1", ITS, "[aria-label=approved] button", "approved", {"[name='field.by']": "Sam"}, given("asked")),
    "retry": Case("failures1", ITS, "[action*=retry] button", "", {}, given("begun"), count=tries, shows="tried again already"),
    "leave_desk": Case("frame1", "/desk", "nav form button", leaves=True, ends_session=True, shows="Sign in"),
}
# fmt: on


def sources_in(name, template):
    """The desk has a `today.html` too."""
    stem = "desk-" * (name == "today.html" and "desk.html" in template) + name.removesuffix(".html")
    return [f"{stem}{n}" for n, _ in enumerate(SOURCE.findall(template), 1)]


def test_every_form_of_every_template_has_a_case():
    templates = [file for folder in FOLDERS for file in files(f"handrail.{folder}").iterdir()]
    written = [
        source
        for file in templates
        if file.name.endswith(".html")
        for source in sources_in(file.name, file.read_text("utf-8"))
    ]
    covered = {source for case in CASES.values() for source in case.sources.split()}
    assert sorted(written) == sorted(covered | ENTRANCES)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """Each form that it draws says where it was written, so that no case can claim another's."""
    from handrail.handlers.pages.desk.frame import pages as desk
    from handrail.handlers.pages.me.visit import pages as mine
    from handrail.service.desk.routes import pages as machines

    def marked(self, source, name, filename=None):
        names = iter(sources_in(name, source))
        source = SOURCE.sub(lambda m: f'{m[0]}<i hidden data-source="{next(names)}"></i>', source)
        return preprocess(self, source, name, filename)

    def fail(job):
        TRIED.append(job.subject)
        raise GiveUp

    preprocess, started = (
        _UnderPrefix.preprocess,
        Host(tmp_path_factory.mktemp("forms") / "c.db", [ERRAND]),
    )
    started.coach.work("run")(fail)
    with pytest.MonkeyPatch.context() as patch, started:
        patch.setattr(_UnderPrefix, "preprocess", marked)
        for each in (desk, mine, machines):
            patch.setattr(each.environment, "cache", {})
        yield started


@pytest.fixture(scope="module")
def devices(browser, host):
    options = {"viewport": PHONE, "service_workers": "block", "timezone_id": "UTC"}
    contexts = [browser.new_context(**options) for _ in range(2)]
    for context in contexts:
        context.clock.set_system_time(host.now())
    return [context.new_page() for context in contexts]


class Tab:
    def __init__(self, page, host, name, case):
        self.page, self.host, self.name, self.case = page, host, name, case
        self.is_desk, self.link = case.screen.startswith("/desk"), ""
        self.button = page.locator(case.button.format(name))
        self.form = self.button.locator("xpath=ancestor::form")
        self.open()

    def open(self):
        self.sign_in()
        self.page.goto(self.host.url + self.case.screen.format(self.name))
        if self.case.opens:
            self.case.opens(self)
        self.button.evaluate(
            "b => { while (b = b.parentElement.closest('details')) b.open = true }"
        )

    def sign_in(self):
        self.host.sign_in(self.page.context, None if self.is_desk else self.name)

    def end_session(self):
        self.page.context.clear_cookies() if self.is_desk else self.host.revoke(self.name)

    def done(self):
        count = self.case.count
        return count(self) if count else len(self.host.sent(self.name, self.case.signal))

    def type(self):
        for field, value in self.case.typed.items():
            found = self.form.locator(field)
            if isinstance(value, str):
                found.fill(value.format(self.name))
            else:
                found.check() if value is True else found.set_input_files(value)

    def press(self, times=1):
        """Returns when the page has shown what came of it."""
        self.button.evaluate(
            """(button, times) => new Promise((shown) => {
                document.addEventListener("drawn", () => setTimeout(shown));
                while (times--) button.click();
            })""",
            times,
        )

    def press_and_leave(self):
        with self.page.expect_event("load"):
            self.button.evaluate("(button) => { button.click(); button.click() }")

    def says(self, words):
        expect(self.page.locator(".remark", has_text=words)).to_be_in_viewport()
        expect(self.page.locator(".toast:not(:has(#undo)) > *, main .done")).to_have_count(0)
        self.has_its_typing()

    def shows_that_it_worked(self):
        expect(self.page.locator("body")).to_contain_text(self.case.shows.format(self.name))
        expect(self.page.locator(".remark, .toast .waiting")).to_have_count(0)

    def has_its_typing(self):
        for field, value in self.case.typed.items():
            found = self.form.locator(field)
            if value is True:
                expect(found).to_be_checked()
            else:
                is_text = isinstance(value, str)
                wanted = value.format(self.name) if is_text else re.compile(value["name"])
                expect(found).to_have_value(wanted)

    def offline(self):
        return self.page.route("**/*", lambda route: route.abort())

    def losing_the_answer(self):
        def lose(route):
            request = route.request
            if "multipart" in request.headers.get("content-type", ""):  # the file is not shown
                fields = {"asked": "yes", "timezone": "UTC", "file": self.case.typed["[type=file]"]}
                self.page.request.post(request.url, multipart=fields)
            elif request.method == "POST":
                route.fetch(max_redirects=0)
            route.abort()

        return self.page.route("**/*", lose)


def in_place(tab, stale, stored):
    case, page = tab.case, tab.page
    tab.end_session()
    tab.press()
    tab.says("signed out")
    assert stored() == 0
    for each in (tab, stale):
        each.sign_in()
    if any(isinstance(each, str) for each in case.typed.values()) and case.signal:
        page.reload()
        tab.has_its_typing()

    with tab.offline():
        tab.press()
    if case.waits:
        expect(page.locator(".toast")).to_contain_text("will be sent later")
    else:
        tab.says("may not be saved")
    assert stored() == 0

    def try_again():
        if case.waits:
            page.evaluate(f"import('{tab.host.url}/files/forms.js').then((f) => f.refresh())")
        else:
            tab.press(times=2)

    once = bool(case.signal or case.count)
    with tab.losing_the_answer():
        try_again()
    assert stored() == once
    try_again()
    assert stored() == once
    tab.says("signed out") if case.ends_session else tab.shows_that_it_worked()

    stale.type()
    stale.press()
    assert stored() == once + case.adds
    if stale.page.locator(".remark").count():
        stale.has_its_typing()


def by_leaving(tab, stale, stored):
    case, page, once = tab.case, tab.page, bool(tab.case.signal)
    if case.signal:  # help opens whatever becomes of the request, which then waits
        with page.route("**/help", lambda route: route.abort()):
            tab.press_and_leave()
        assert stored() == 0
        eventually(lambda: page.reload() and stored())
    else:
        with tab.offline():
            tab.button.click()
            tab.says("no connection" if case.leaves else "may not be saved")
        tab.press_and_leave()
    tab.shows_that_it_worked()
    assert stored() == once

    stale.type()
    stale.press_and_leave()
    stale.shows_that_it_worked()
    assert stored() == once + case.adds

    tab.open()
    tab.type()
    tab.end_session()
    tab.press_and_leave()
    assert stored() == once + case.adds
    if case.signal or case.ends_session:
        tab.shows_that_it_worked()
    elif tab.is_desk:  # signing in leads on to what was asked for
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.wait_for_url("**/desk*?*" if case.screen == "/desk" else "**/desk/*")
        tab.shows_that_it_worked()
    else:
        expect(page.locator("h1")).to_contain_text("not signed in")


@pytest.mark.parametrize("form", CASES)
def test_nothing_is_lost_done_twice_or_falsely_claimed(devices, host, form):
    case, name = CASES[form], f"x-{form}"
    if case.before is not None:
        settle_in(host, name)
    for kind, fields in case.before or ():
        if kind.startswith("flag_"):
            fields = {**fields, "flag": host.run(host.coach.flags(name))[0].flag}
        host.send(name, kind, **fields)
    link = host.invite(name) if case.count is links_ended else ""
    if case.count is tries:
        eventually(lambda: host.run(host.coach.failures(name)))
    stale, tab = (Tab(page, host, name, case) for page in devices)
    tab.link = tab.link or link
    before = tab.done()
    marks = tab.form.locator("[data-source]").evaluate_all("all => all.map(i => i.dataset.source)")
    assert marks == case.sources.split()
    tab.type()
    is_in_place = not case.leaves and form != "sign_out"
    (in_place if is_in_place else by_leaving)(tab, stale, lambda: tab.done() - before)
