"""The monthly analysis: what a stretch of episodes adds up to, for one subject or many."""

from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from math import sqrt
from typing import Any, NamedTuple

from handrail.fsm.calendar import DAY, day_of, iso_date, wall_instant
from handrail.handlers.storage.records import dates_present, episodes_detected
from handrail.persistence.store import Transaction

# It opens every weekend, whatever the person does, so its count says nothing about them.
PREVENTIVE = "weekend_regression"
FOLLOWS_WITHIN_DAYS = 7
LEAST_FOLLOWS = 2  # a tendency needs this many, and a third of the first mode's episodes
LEAST_DAYS = 14  # coached, in each of two months that are compared
LEAST_DAYS_TO_HALVE = 21  # with no month before, a month's own halves are compared


class Occurrence(NamedTuple):
    mode: str
    at: float
    day: int
    intervention: str | None  # the first message that went out; None if none did
    score: int | None


def direction(now: float, before: float) -> int:
    """1 or -1 if two counts differ by more than noise would explain; otherwise 0.

    That takes two episodes (rounded), a fifth, and the Poisson standard error of the difference.
    """
    if abs(now - before) < max(1.5, before / 5, sqrt(now + before)):
        return 0
    return 1 if now > before else -1


def followers(episodes: Sequence[Occurrence], days: range) -> Iterator[tuple[str, set[str]]]:
    """Each setback that opened on these days, with the modes that opened in the week after it."""
    setbacks = [each for each in episodes if each.mode != PREVENTIVE]
    for index, first in enumerate(setbacks):
        if first.day in days:
            after, end = set(), first.at + FOLLOWS_WITHIN_DAYS * DAY
            for later in range(index + 1, len(setbacks)):
                if setbacks[later].at > end:
                    break
                if setbacks[later].at > first.at:
                    after.add(setbacks[later].mode)
            yield first.mode, after


def setbacks_in(rank: Mapping[str, int]) -> list[str]:
    """Every machine whose episodes would count, from a program's `rank`."""
    return [name for name in rank if name != PREVENTIVE]


class Analysis:
    def __init__(self, rank: Mapping[str, int]) -> None:
        self._rank, self._setbacks = rank, setbacks_in(rank)
        self._counts: Counter[str] = Counter()
        self._scores: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._follows: Counter[tuple[str, str]] = Counter()
        self._later: Counter[str] = Counter()
        self._earlier: defaultdict[str, float] = defaultdict(float)
        self._against: set[str] = set()

    def add(
        self, episodes: Sequence[Occurrence], coached: Collection[int], month: range, before: range
    ) -> None:
        """Adds one subject: episodes oldest first, and the days on which they were coached."""
        for each in episodes:
            if each.day in month:
                self._counts[each.mode] += 1
                if each.intervention and each.score:
                    self._scores[each.mode, each.intervention].append(each.score)
        for first, after in followers(episodes, month):
            self._follows.update((first, then) for then in after)
        later, earlier = ([day for day in span if day in coached] for span in (month, before))
        if len(later) < LEAST_DAYS:
            return
        if len(earlier) >= LEAST_DAYS:
            self._against.add("month_before")
        elif len(later) < LEAST_DAYS_TO_HALVE:
            return
        else:
            self._against.add("first_half")
            earlier, later = later[: len(later) // 2], later[len(later) // 2 :]
        for each in episodes:
            if each.day in later:
                self._later[each.mode] += 1
            elif each.day in earlier:
                self._earlier[each.mode] += len(later) / len(earlier)

    def result(self) -> dict[str, Any]:
        seen = [name for name in self._setbacks if self._counts[name]]
        pairs = sorted(self._follows.items(), key=lambda pair: (-pair[1], pair[0]))
        return {
            "most_frequent": max(seen, key=self._counts.__getitem__, default=None),
            "most_effective": self._most_effective(),
            "rising": self._moving(1),
            "falling": self._moving(-1),
            "follows": [
                {"first": first, "then": then, "count": count, "of": self._counts[first]}
                for (first, then), count in pairs
                if count >= max(LEAST_FOLLOWS, self._counts[first] / 3) and first != then
            ],
        }

    def _most_effective(self) -> dict[str, dict[str, Any]]:
        ranked = sorted(
            (self._rank[mode], -sum(scores) / len(scores), -len(scores), mode, key)
            for (mode, key), scores in self._scores.items()
        )
        best: dict[str, dict[str, Any]] = {}
        for _, score, count, mode, key in ranked:
            found = {"intervention": key, "mean_score": round(-score, 2), "episodes": -count}
            best.setdefault(mode, found)
        return best

    def _moving(self, way: int) -> dict[str, dict[str, Any]]:
        against = min(self._against) if len(self._against) == 1 else "mixed"
        return {
            name: {
                "episodes": self._later[name],
                "before": round(self._earlier[name], 1),
                "against": against,
            }
            for name in self._setbacks
            if direction(self._later[name], self._earlier[name]) == way
        }


def days_of_month(day: int) -> range:
    found = date.fromordinal(day)
    first = day - found.day + 1
    return range(first, first + monthrange(found.year, found.month)[1])


def analyse_month(
    tx: Transaction, subject: str, month: str, timezone: str, rank: Mapping[str, int]
) -> dict[str, Any]:
    """The five results for a month "YYYY-MM" of one subject, from two months of their rows."""
    days = days_of_month(date.fromisoformat(f"{month}-01").toordinal())
    before = days_of_month(days.start - 1)
    start, end = (wall_instant(day, 0, timezone) for day in (before.start, days.stop))
    rows = episodes_detected(tx, subject, start, end)
    episodes = [
        Occurrence(mode, at, day_of(at, timezone), key, score) for mode, at, key, score in rows
    ]
    analysis = Analysis(rank)
    analysis.add(episodes, _coached_days(tx, subject, before.start, days.stop), days, before)
    return analysis.result()


def _coached_days(tx: Transaction, subject: str, first: int, stop: int) -> set[int]:
    dates = dates_present(tx, subject, iso_date(first), iso_date(stop))
    return {date.fromisoformat(text).toordinal() for text in dates}
