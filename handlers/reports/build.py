"""Reads a database one subject at a time, and adds it up into a report."""

from collections.abc import Callable
from datetime import date
from hashlib import sha256
from heapq import nsmallest
from math import ceil
from typing import Any, NamedTuple

from handrail.fsm.calendar import day_of, iso_date, iso_time, utc
from handrail.fsm.errors import InputError, brief
from handrail.fsm.fields import check_name
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.stored import decode_state
from handrail.handlers.reports import attention
from handrail.handlers.reports.attention import is_pressing
from handrail.handlers.reports.cases import Case
from handrail.handlers.reports.flags import flags_of
from handrail.handlers.reports.history import History
from handrail.handlers.reports.metrics import Scorecard, cases_of
from handrail.handlers.reports.people import RANK, line_on
from handrail.handlers.reports.totals import ReportTotals
from handrail.handlers.reports.trials import Trials
from handrail.handlers.storage.reporting import steps_of
from handrail.persistence.journal import latest_step_at
from handrail.persistence.store import Transaction, chunks
from handrail.persistence.subjects import load_subjects, origin_of, subject_names
from handrail.runtime.held import unknown_subject
from handrail.runtime.programs import Programs

Report = dict[str, Any]
OnSubject = Callable[[History, range, list[list[Case]]], None]

PAGE, SAMPLE = 100, 200
SMALLEST_SAMPLE, STEPS_IN_A_SAMPLE = 50, 150_000


class Page(NamedTuple):
    """A report of too many to read while someone waits: a page of them, and a sample's figures."""

    everyone: list[str]  # the most urgent first
    number: int
    sample: list[str]

    @classmethod
    def of(cls, tx: Transaction, everyone: list[str], number: int) -> "Page":
        """The sample is the same on every page, and drawn with no regard to how anyone is doing."""
        drawn = nsmallest(SAMPLE, everyone, key=lambda name: sha256(name.encode()).digest())
        steps = sum(steps_of(tx, name) for name in drawn)
        size = max(SMALLEST_SAMPLE, len(drawn) * STEPS_IN_A_SAMPLE // max(1, steps))
        return cls(everyone, min(number, ceil(len(everyone) / PAGE)), drawn[:size])

    @property
    def last(self) -> int:
        return ceil(len(self.everyone) / PAGE)

    @property
    def listed(self) -> list[str]:
        return self.everyone[(self.number - 1) * PAGE : self.number * PAGE]


def day_named(given: date | str | None, name: str) -> int | None:
    if given is None:
        return None
    try:
        day = given if isinstance(given, date) else date.fromisoformat(given.strip())
    except (ValueError, AttributeError):
        raise InputError(f"{name}: {brief(given)} is not a date such as 2025-03-31") from None
    if not 1970 <= day.year <= 2100:
        raise InputError(f"{name}: the year must be from 1970 to 2100")
    return day.toordinal()


def _last_day(tx: Transaction, names: list[str], latest: float) -> int:
    """The date of the latest step, on the clock that is furthest ahead."""
    clocks = (
        decode_state(row.state).preferences
        for chunk in chunks(names, 100)
        for row in load_subjects(tx, chunk)
    )
    days = (day_of(latest, each.timezone, each.day_start) for each in clocks)
    return max(days, default=day_of(latest, "UTC"))


def build(
    tx: Transaction,
    *,
    now: float,
    subject: str | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    on_subject: OnSubject | None = None,
    page: Page | None = None,
) -> Report:
    """docs/coach/dashboard.md describes the result. `now` only dates it."""
    first, last = day_named(since, "since"), day_named(until, "until")
    if first and last and first > last:
        raise InputError(f"since ({iso_date(first)}) is after until ({iso_date(last)})")
    if subject is not None:
        check_name("subject", subject)
        if origin_of(tx, subject) is None:
            raise unknown_subject(subject)
    names = subject_names(tx) if subject is None else [subject]
    listed, measured = (set(page.listed), set(page.sample)) if page else (set(names), set(names))
    names = [name for name in names if name in listed or name in measured]
    latest = latest_step_at(tx, subject) or now
    last_day = _last_day(tx, names, latest)
    if names and first and first > last_day:
        raise InputError(f"since is after the latest stored step, on {iso_date(last_day)}")
    last_day = min(last_day, last or last_day)
    programs, people, red_flags, flags = Programs(COACH), [], [], []
    totals, scorecard = ReportTotals(programs.current(tx), last_day), Scorecard()
    trials = Trials()
    for name in names:
        history = History(tx, programs, name, latest, last)
        if not history.is_of_a_person:
            continue
        days = range(first or 1, history.last_day + 1)
        if name in measured:
            scorecard.add(cases := cases_of(history), days)
            totals.add(history, days)
            trials.add(history.decisions_in(days))
            if on_subject:
                on_subject(history, days, cases)
        if name not in listed:
            continue
        stored = attention.stored_flags(history, days)
        raised = [attention.with_standing(each, stored) for each in flags_of(history, days)]
        red_flags += raised
        flags += stored
        people.append(line_on(history, days, raised, stored))
    people.sort(key=lambda entry: entry[0].rank)
    red_flags.sort(key=lambda flag: flag["date"], reverse=True)
    red_flags.sort(key=lambda flag: (not is_pressing(flag), RANK[flag["flag"]]))
    added = totals.result()
    began = added["timeline"][0]["date"] if added["timeline"] else None
    return {
        "generated_at": iso_time(utc(now), "seconds"),
        "latest_step_at": iso_time(utc(latest), "seconds") if names else None,
        "subject": subject if subject is not None or len(names) != 1 else names[0],
        "since": iso_date(first) if first else began,
        "until": iso_date(last_day) if names else None,
        "not_coached": len(listed) - len(people),
        "red_flags": red_flags,
        "flags": attention.in_order(flags),
        "subjects": [person for _, person in people],
        "metrics": scorecard.results(),
        "trials": trials.result(),
        **added,
    }
