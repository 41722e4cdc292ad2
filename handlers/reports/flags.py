"""The red flags: signs that a person needs attention, or that the programme may be harming."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple

from handrail.fsm.calendar import iso_date
from handrail.fsm.plurals import counted
from handrail.handlers.live.flags import TITLES
from handrail.handlers.reports.cases import MONTH, QUARTER
from handrail.handlers.reports.facts import ClosedDay
from handrail.handlers.reports.history import History
from handrail.handlers.reports.metrics_lows import COLLAPSE, CRASH, CRISIS, mood_drop
from handrail.handlers.reports.targets import LEAST
from handrail.handlers.reports.wording import amount, number

SURVIVAL_DAYS = 14
CRASH_DAYS = 90
GOOD_SCORE = 4
UNANSWERED = "Words that came from a replay got no reply, so no help was offered for them."

Found = tuple[list[int], str] | None  # the days of it, and what was seen


class Flag(NamedTuple):
    advice: str
    find: Callable[[History, range], Found]


def _occurred(times: Callable[[History], Sequence[float]]) -> Callable[[History, range], Found]:
    def find(h: History, days: range) -> Found:
        seen = [day for day in map(h.day_of, times(h)) if day in days]
        if not seen:
            return None
        return sorted(set(seen)), {1: "Once.", 2: "Twice."}.get(len(seen), f"{len(seen):,} times.")

    return find


def _long_runs(h: History) -> Iterator[tuple[list[ClosedDay], list[ClosedDay]]]:
    """Each long run of survival days: through its last reported day, and the silence after that."""
    for survival, days in groupby(h.present, key=attrgetter("survival")):
        if survival and len(run := list(days)) >= SURVIVAL_DAYS:
            heard = max((n for n, day in enumerate(run, 1) if not day.presumed), default=0)
            yield run[:heard], run[heard:]


def _long_survival(h: History, days: range) -> Found:
    found = None
    for heard, silence in _long_runs(h):
        if len(heard) >= SURVIVAL_DAYS and (run := heard + silence)[-1].day in days:
            presumed = sum(day.presumed for day in run)
            seen = f"{len(run) - presumed} reported low, and {presumed} silent and presumed so."
            found = [run[-1].day], seen if presumed else f"{len(run)} in a row."
    return found


def _went_silent(h: History, days: range) -> Found:
    found = None
    for heard, silence in _long_runs(h):
        if len(heard) < SURVIVAL_DAYS and silence[-1].day in days:
            low = counted(sum(not day.presumed for day in heard), "day")
            seen = f"{low} reported low, then {counted(len(silence), 'day')} of silence."
            found = [silence[-1].day], seen
    return found


def _more_frequent(mode: str) -> Callable[[History, range], Found]:
    def find(h: History, _days: range) -> Found:
        opened = [episode.day for episode in h.of(mode)]
        for period in (MONTH, QUARTER) if len(opened) >= 2 else ():
            latest, before = periods(h, period)
            now, then = (sum(day in span for day in opened) for span in (latest, before))
            seen_before = len(before) >= period // 2 - 1
            if seen_before and now >= 2 and now > then and now * len(before) > then * len(latest):
                seen = f"{now} in the latest {period} days, {then} in the {period} before."
                return opened[-1:], seen
        return None

    return find


def periods(h: History, length: int) -> tuple[set[int], set[int]]:
    """The coached days among the latest so many, and among as many before those."""
    split = h.last_day + 1 - length
    return (
        h.coached.intersection(range(split, split + length)),
        h.coached.intersection(range(split - length, split)),
    )


def _crashes_no_better(h: History, _days: range) -> Found:
    crashes = h.of(CRASH)
    if not crashes or h.last_day - crashes[0].day < CRASH_DAYS:
        return None

    def first_and_latest(cases: Sequence[tuple[int, float]]) -> tuple[float, float] | None:
        first = [value for day, value in cases if day < crashes[0].day + MONTH]
        latest = [value for day, value in cases if day > h.last_day - MONTH]
        enough = min(len(first), len(latest)) >= LEAST
        return (round(fmean(first), 9), round(fmean(latest), 9)) if enough else None

    if drops := first_and_latest([(d, v) for d, v, _ in mood_drop.cases(h) if v is not None]):
        then, now = drops
        no_better = now >= then and now > 0
        seen = f"Mood drops by {amount(now, 'points')}; at first it dropped by {number(then)}."
    elif scores := first_and_latest([(each.day, each.score) for each in crashes if each.score]):
        # Someone who never checks in afterwards has no drop to measure, and may be the worst off.
        then, now = scores
        no_better = now <= then and now < GOOD_SCORE
        seen = f"What happened afterwards scores {number(now)} of 5; at first, {number(then)}."
    else:
        return None
    return ([crashes[-1].day], seen) if no_better else None


# Most urgent first.
FLAGS = {
    "risk_language": Flag(
        "Follow your safeguarding procedure.",
        _occurred(lambda h: h.events["risk_language"]),
    ),
    "long_survival": Flag(
        "This is beyond what coaching can help with. Offer professional support.",
        _long_survival,
    ),
    "went_silent": Flag(
        "Nothing is known of the silent days. Try to reach the person some other way.",
        _went_silent,
    ),
    "possible_harm": Flag(
        "Deep collapses became more frequent and longer. Review it with a professional.",
        _occurred(lambda h: h.events["possible_harm"]),
    ),
    "collapses_more_frequent": Flag(
        "Look at what comes before them, and whether the programme asks too much.",
        _more_frequent(COLLAPSE),
    ),
    "crises_more_frequent": Flag(
        "Ask whether the person still wants this. Stopping is theirs to choose.",
        _more_frequent(CRISIS),
    ),
    "baseline_shift": Flag(
        "At most one gentle message is sent about this. The rest is yours to follow up.",
        _occurred(lambda h: h.events["baseline_shift"]),
    ),
    "deletion_request": Flag(
        "That is their right. It can also be a sign of doubt.",
        _occurred(lambda h: h.times["deletion_requested"]),
    ),
    "crashes_no_better": Flag(
        "Reconsider how intense or how frequent the sessions are.",
        _crashes_no_better,
    ),
}


def flags_of(history: History, days: range) -> Iterator[dict[str, Any]]:
    for name, flag in FLAGS.items():
        if found := flag.find(history, days):
            yield {
                "subject": history.subject,
                "flag": name,
                "title": TITLES[name],
                "date": iso_date(found[0][-1]),
                "dates": [iso_date(day) for day in found[0]],
                "recent": found[0][-1] > history.last_day - MONTH,
                "detail": found[1],
                "replayed": any(history.day_of(at) in days for at in history.replayed[name]),
            }


def earlier_findings(h: History) -> list[tuple[str, float]]:
    """Each red flag of a whole history, and when it was last seen."""
    if not h.is_of_a_person:
        return []
    times = {name: h.events[name] for name in FLAGS}
    times["deletion_request"] = h.times["deletion_requested"]
    return [
        (name, max(times[name], default=h.start_of(found[0][-1])))
        for name, flag in FLAGS.items()
        if (found := flag.find(h, range(1, h.last_day + 1)))
    ]
