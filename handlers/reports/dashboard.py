"""The report as one HTML page with no script, for the operator or for the person.

Importing this needs the `report` extra, so a command does that before its work and not after.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from handrail.diagrams.svg import machine_svg
from handrail.fsm.errors import InputError, extra
from handrail.fsm.plurals import counted
from handrail.handlers.live.flags import TITLES
from handrail.handlers.live.kind import COACH
from handrail.handlers.live.monthly import setbacks_in
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.reports import charts, trials, wording
from handrail.handlers.reports.attention import is_pressing
from handrail.handlers.reports.audience import Audience
from handrail.handlers.reports.build import Page, Report, day_named
from handrail.handlers.reports.flags import FLAGS, UNANSWERED
from handrail.handlers.reports.history import History
from handrail.handlers.reports.metrics import METRICS
from handrail.handlers.reports.personal import story_of
from handrail.persistence.journal import latest_step_at
from handrail.persistence.store import Transaction
from handrail.runtime.programs import Programs

with extra("report", "the dashboard"):
    import jinja2

    from handrail.handlers.reports.help_links import with_links

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    amount=wording.amount,
    counted=counted,
    date=wording.long_date,
    described=wording.description,
    duration=wording.duration,
    mood=wording.mood_of,
    month=wording.month_name,
    named=wording.title,
    number=wording.number,
    mood_line=charts.line,
    why_no_score=wording.why_no_score,
)
_TEMPLATES.tests.update(pressing=is_pressing)
_TEMPLATES.globals.update(
    TITLES=TITLES,
    FLAGS=FLAGS,
    UNANSWERED=UNANSWERED,
    DEFINITIONS={metric.id: metric.definition for metric in METRICS},
    findings=wording.findings,
    with_links=with_links,
    interval=trials.interval,
)


class Site(NamedTuple):
    """The service's other pages, when the report is one of them."""

    back: str | None  # the path of the visitor's own page
    signed_in: bool
    page_of: Callable[[str], str] | None = None  # a subject's path, if the visitor may go there


def render(
    tx: Transaction,
    report: Report,
    audience: Audience = Audience.OPERATOR,
    *,
    site: Site | None = None,
    db: str | None = None,
    page: Page | None = None,
) -> str:
    """`db` is where the report came from, for an empty page to name in its advice."""
    alone = report["subject"] is not None
    if audience == Audience.PERSON and not alone and report["subjects"]:
        raise InputError("a page for the person is about one subject; add --subject NAME")
    if audience == Audience.PERSON and alone:
        name, values = "personal.html", _for_the_person(tx, report)
    else:
        name, values = "dashboard.html", _for_the_operator(report, Programs(COACH).current(tx))
    flagged = [day for flag in report["red_flags"] for day in flag["dates"]] if alone else []
    names = [each["failure_mode"] for each in report["failure_modes"]]
    rows, language = report["timeline"], values["w"].locale_tag
    return _TEMPLATES.get_template(name).render(
        values,
        r=report,
        site=site,
        page=page,
        alone=alone,
        db_option=_db_option(db),
        made_on=date.today().isoformat(),  # a replay's or a simulation's clock would not do
        timeline=rows and charts.timeline(rows, flagged, names, language),
    )


def _for_the_person(tx: Transaction, report: Report) -> dict[str, Any]:
    subject, first, last = report["subject"], report["since"], report["until"]
    latest = latest_step_at(tx, subject) or 0
    h = History(tx, Programs(COACH), subject, latest, day_named(last, "until"))
    language, country = h.preferences.language, h.preferences.country
    w = h.profile.page_words(language, "report")
    days = range(day_named(first, "since") or 1, h.last_day + 1)
    nothing_yet = dict.fromkeys(("person", "risk", "is_low"))
    story = story_of(h, days, report, w) if report["subjects"] else nothing_yet
    return {"w": w, "help": h.profile.help_for(language, country), **story}


def _for_the_operator(report: Report, program: CoachProgram) -> dict[str, Any]:
    traffic = {(move["source"], move["target"]): move["count"] for move in report["traffic"]}
    people = report["subjects"]
    current = people[0]["mode"] if people and report["subject"] is not None else None
    names = [each["failure_mode"] for each in report["failure_modes"]]
    flags_by_subject = defaultdict(list)
    for flag in report["red_flags"]:
        flags_by_subject[flag["subject"]].append(flag)
    return {
        "w": program.profile.page_words("en", "report"),
        "flags_by_subject": flags_by_subject,
        "help": program.profile.help_resources,
        "verdicts": Counter(metric["verdict"] for metric in report["metrics"]),
        "setbacks": setbacks_in(program.rank),
        "turned_off": program.turned_off,
        # A user's machine could have the name of a section or a metric.
        "anchors": {name: f"machine-{name}" if name in program.own else name for name in names},
        "follows": {(pair["first"], pair["then"]): pair for pair in report["follows"]},
        "diagram": people and machine_svg(MODE, program, current=current, traffic=traffic),
    }


def _db_option(db: str | None) -> str | None:
    if db is None:
        return None
    # A URL may hold a password, and the page gets passed around.
    return "--db " + ("<this database's URL>" if "://" in db else quote(str(Path(db).resolve())))
