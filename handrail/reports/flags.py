"""The red flags: signs that a person needs attention, or that the programme may be harming."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from handrail.fsm.calendar import iso_date
from handrail.reports.cases import MONTH, QUARTER
from handrail.reports.history import History
from handrail.reports.metrics_lows import COLLAPSE, CRASH, CRISIS, mood_drop
from handrail.reports.targets import LEAST
from handrail.reports.wording import amount, counted, number

SURVIVAL_DAYS = 14
CRASH_DAYS = 90
GOOD_SCORE = 4

Found = tuple[list[int], str] | None  # the days of it, and what was seen


class Flag(NamedTuple):
    title: str
    advice: str
    find: Callable[[History, range], Found]


def _occurred(times: Callable[[History], Sequence[float]]) -> Callable[[History, range], Found]:
    def find(h: History, days: range) -> Found:
        seen = [day for day in map(h.day_of, times(h)) if day in days]
        if not seen:
            return None
        return sorted(set(seen)), {1: "Once.", 2: "Twice."}.get(len(seen), f"{len(seen):,} times.")

    return find


def _long_survival(h: History, days: range) -> Found:
    found, run = None, 0
    for day in h.present:
        run = run + 1 if day.survival else 0
        if run >= SURVIVAL_DAYS and day.day in days:
            found = [day.day], f"{run} in a row."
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
        seen = f"Effectiveness is {number(now)} of 5; at first it was {number(then)}."
    else:
        return None
    return ([crashes[-1].day], seen) if no_better else None


# Most urgent first.
FLAGS = {
    "risk_language": Flag(
        "Words about suicide or self-harm",
        "Help resources were offered at once. Follow your safeguarding procedure.",
        _occurred(lambda h: h.events["risk_language"]),
    ),
    "long_survival": Flag(
        f"{counted(SURVIVAL_DAYS, 'survival day')} or more in a row",
        "This is beyond what coaching can help with. Offer professional support.",
        _long_survival,
    ),
    "possible_harm": Flag(
        "The programme may be doing harm",
        "Deep collapses became more frequent and longer. Review it with a professional.",
        _occurred(lambda h: h.events["possible_harm"]),
    ),
    "collapses_more_frequent": Flag(
        "Collapses are getting more frequent",
        "Look at what comes before them, and whether the programme asks too much.",
        _more_frequent(COLLAPSE),
    ),
    "crises_more_frequent": Flag(
        "Identity crises are getting more frequent",
        "Ask whether the person still wants this. Stopping is theirs to choose.",
        _more_frequent(CRISIS),
    ),
    "baseline_shift": Flag(
        "Mood fell below their own baseline",
        "The Handler says nothing about this, so it is yours to follow up.",
        _occurred(lambda h: h.events["baseline_shift"]),
    ),
    "deletion_request": Flag(
        "Asked to delete evidence",
        "That is their right. It can also be a sign of doubt.",
        _occurred(lambda h: h.times["deletion_requested"]),
    ),
    "crashes_no_better": Flag(
        f"Crashes are no better after {CRASH_DAYS} days",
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
                "title": flag.title,
                "date": iso_date(found[0][-1]),
                "dates": [iso_date(day) for day in found[0]],
                "recent": found[0][-1] > history.last_day - MONTH,
                "detail": found[1],
            }
