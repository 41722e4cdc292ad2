import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from importlib.resources import files

import pytest

from handrail.cli import main
from handrail.reports import report
from tests.pages.browsing import browser

__all__ = ["browser"]

MONDAY = date(2025, 1, 6)  # day 0 of every story
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
PAIN_FLARE = """
name = "{name}"
initial = "calm"
outranks = "work_stress"
signals.check_in = {{ pain = "number?" }}
states.calm.on.check_in = {{ if = "signal.pain >= 7", to = "flare" }}
states.flare.coach = {{ mode = "caretaker" }}
states.flare.on.check_in = {{ if = "signal.pain <= 3", to = "calm" }}
"""


@pytest.fixture
def handrail(capfd):
    """Runs the command line in this process, and gives (exit code, output, errors)."""

    def run(*arguments):
        capfd.readouterr()
        code = 0
        try:
            with ThreadPoolExecutor(1) as pool:  # Playwright keeps an event loop on this thread
                pool.submit(main, [str(argument) for argument in arguments]).result()
        except SystemExit as stop:
            code = stop.code or 0
        return (code, *capfd.readouterr())

    return run


@pytest.fixture
def visit(browser):
    """Opens a report's file, and checks what must hold for every page."""
    context = browser.new_context(offline=True)

    def opened(path):
        page, complaints, requests = context.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (320, 390, 740, 970, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        assert (complaints, requests) == ([], [path.as_uri()])
        assert page.locator("script, img, iframe, [onerror]").count() == 0
        return page

    yield opened
    context.close()


def assert_accessible(page):
    from axe_playwright_python.sync_playwright import Axe

    papers = set()
    for viewport, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page)
        assert found.violations_count == 0, found.generate_report()
        papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(papers) == 2


class Story:
    """Signals by day number and time, replayed into a database and then reported on."""

    def __init__(self, folder, handrail):
        self.folder, self.handrail = folder, handrail
        self.db = folder / "story.db"
        self.subject = "me"
        self._signals, self._options = [], []

    def date(self, day):
        return (MONDAY + timedelta(day)).isoformat()

    def send(self, days, time, kind, **fields):
        for day in [days] if isinstance(days, int) else days:
            at = f"{self.date(day)}T{time}"
            self._signals.append({"subject": self.subject, "type": kind, "at": at, **fields})

    def mood(self, days, mood, time="09:00", **fields):
        self.send(days, time, "check_in", mood=mood, **fields)

    def task(self, days, time, task="skincare", **fields):
        self.send(days, time, "task_completed", task=task, **fields)

    def tasks(self, days, count):
        for number in range(count):
            self.task(days, f"13:{number:02}", f"task_{number}")

    def moods_with_collapses(self, days, collapses):
        """Mood 6 each day, but 2 in each {first day: length}; recovery is at 11:00 after it."""
        low = {first + n for first, length in collapses.items() for n in range(length)}
        self.mood([day for day in days if day not in low], 6)
        self.mood(sorted(low), 2)
        self.mood([first + length for first, length in collapses.items()], 6, "11:00")

    def doubt(self, days, **fields):
        for time in ("11:59", "12:00"):  # at a middling mood, only the second opens a crisis
            self.send(days, time, "journal", text="I am just kidding myself.", **fields)

    def small_catalogue(self):
        """Leaves so few tasks that a test knows which are offered."""
        default = tomllib.loads(
            (files("handrail.handlers.profile") / "default_profile.toml").read_text("utf-8")
        )
        gone = set(default["catalogue"]) - {"mood_log", "skincare", "posture", "warm_drink"}
        self.profile("[catalogue]\n" + "".join(f"{name} = false\n" for name in gone))

    def profile(self, text):
        (path := self.folder / "profile.toml").write_text(text)
        self._options = ["--profile", path]

    def machines(self, *definitions):
        for number, definition in enumerate(definitions):
            path = self.folder / f"machine_{number}.toml"
            path.write_text(definition)
            self._options += ["--machine", path]

    def end(self, day, time="23:00", **options):
        self.send(day, time, "tick")
        path = self.folder / "story.jsonl"
        path.write_text("".join(json.dumps(signal) + "\n" for signal in self._signals))
        code, _, errors = self.handrail("replay", path, "--db", self.db, "--json", *self._options)
        assert code == 0, errors
        return self.look(**options)

    def look(self, **options):
        self.report = report(self.db, **options)
        return self.report

    def metric(self, name):
        return next(metric for metric in self.report["metrics"] if metric["id"] == name)

    def __getitem__(self, name):
        """A metric's (value, cases, verdict). Reports round to three places."""
        found = self.metric(name)
        return found["value"], found["cases"], found["verdict"]

    def failure_mode(self, name):
        return next(mode for mode in self.report["failure_modes"] if mode["failure_mode"] == name)

    @property
    def flags(self):
        return {flag["flag"]: flag for flag in self.report["red_flags"]}


@pytest.fixture
def story(tmp_path, handrail):
    return Story(tmp_path, handrail)
