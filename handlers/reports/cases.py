"""What a metric is made of: cases, pooled over any number of subjects in bounded memory."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from handrail.fsm.calendar import DAY
from handrail.handlers.reports.history import History

MONTH, QUARTER = 30, 91
BASELINE = "baseline"  # a group whose cases count whatever the range

# (day, value, group). The value is None while the case's window is still open.
Case = tuple[int, float | None, str]
Cases = Iterator[Case]
Values = Counter[float]  # how often each value came up
Statistic = Callable[[Values], float]


def mean(values: Values) -> float:
    return sum(value * count for value, count in values.items()) / values.total()


def median(values: Values) -> float:
    ordered = sorted(values)
    through = list(accumulate(values[value] for value in ordered))
    middle = ((through[-1] - 1) // 2, through[-1] // 2)
    return sum(ordered[bisect_right(through, place)] for place in middle) / 2


def per(days: float) -> Statistic:
    return lambda values: mean(values) * days


class Pool:
    """A metric's values by group: in the range, in its latest period, and in the one before."""

    def __init__(self, period: int) -> None:
        self.period = period
        self.range: defaultdict[str, Values] = defaultdict(Counter)
        self.latest: defaultdict[str, Values] = defaultdict(Counter)
        self.before: defaultdict[str, Values] = defaultdict(Counter)
        self.waiting = 0

    def add(self, cases: Iterable[Case], first_day: int, last_day: int) -> None:
        in_range, latest, before = self.range, last_day - self.period, last_day - 2 * self.period
        for day, value, group in cases:
            if value is None:
                self.waiting += day >= first_day
                continue
            if day >= first_day or group == BASELINE:
                in_range[group][value] += 1
            if day > before:
                (self.latest if day > latest else self.before)[group][value] += 1


def next_after(times: Sequence[float], at: float) -> float | None:
    index = bisect_right(times, at)
    return times[index] if index < len(times) else None


def _paused(history: History, start: float, stop: float) -> bool:
    """A pause is the person's right, so a wait that meets one is no case at all."""
    pauses, day = history.times["pause"], history.by_day.get(history.day_of(start))
    began_paused = start >= history.paused_since or bool(day and day.away)
    return began_paused or bisect_left(pauses, start) < bisect_right(pauses, stop)


def wait(
    history: History,
    start: float,
    times: Sequence[float],
    unit: float,
    limit: float,
    group: str = "",
) -> Cases:
    """The time to the next of `times`. Someone who never came counts as `limit`, not as nobody."""
    came = next_after(times, start)
    stop = start + limit if came is None else min(came, start + limit)
    if not _paused(history, start, stop):
        value = round((stop - start) / unit, 1) if stop < history.end else None
        yield history.day_of(start), value, group


def wait_in_days(history: History, start: float, times: Sequence[float], limit: int) -> Cases:
    """As `wait`, in calendar days: 0 is the same day."""
    came = next_after(times, start)
    stop = start + limit * DAY if came is None else min(came, start + limit * DAY)
    if not _paused(history, start, stop):
        day = history.day_of(start)
        yield day, history.day_of(stop) - day if stop < history.end else None, ""


def followed(
    history: History, start: float, times: Sequence[float], stop: float, group: str = ""
) -> Cases:
    """Whether one of `times` came by `stop`. Counting early answers only would skew the share."""
    came = next_after(times, start)
    hit = came is not None and came <= stop
    if not _paused(history, start, came if came and hit else stop):
        yield history.day_of(start), hit if stop <= history.end else None, group


def each_day(history: History, days: Iterable[int]) -> Cases:
    """How many of `days` fall on each coached day: the cases of a rate."""
    counts = Counter(days)
    return ((day, counts.get(day, 0), "") for day in sorted(history.coached))


def ramp_days(history: History, protocol: str) -> Cases:
    return ((day.day, bool(day.plan_done), "") for day in history.days if day.protocol == protocol)


class Streak(NamedTuple):
    first_day: int
    broke_on: int | None
    length: int


def streaks(history: History) -> list[Streak]:
    found, first, length = [], 0, 0
    for day in history.days:
        if length and not day.streak_days:
            found.append(Streak(first, day.day, length))
        elif day.streak_days and not length:
            first = day.day
        length = day.streak_days
    return [*found, Streak(first, None, length)] if length else found
