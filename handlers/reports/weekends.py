"""Which days were a person's weekend. They choose its days, and may choose again."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator

from handrail.fsm.calendar import WEEKDAYS, weekday
from handrail.handlers.model.person import Preferences


class ChosenWeekends:
    def __init__(self) -> None:
        self._since = [0]
        self._weekdays = [Preferences().weekend_days]

    def choose(self, day: int, names: Iterable[str]) -> None:
        """From this day on. Choices must come oldest first."""
        self._since.append(day)
        self._weekdays.append(tuple(map(WEEKDAYS.index, names)))

    def __contains__(self, day: int) -> bool:
        return weekday(day) in self._weekdays[bisect_right(self._since, day) - 1]

    def wholly_in(self, days: Collection[int]) -> Iterator[range]:
        """Each weekend of which every day is one of `days`."""
        for first in sorted(days):
            if first in self and first - 1 not in self:
                stop = first + 1
                while stop in self:
                    stop += 1
                if all(day in days for day in range(first, stop)):
                    yield range(first, stop)

    def week_before(self, weekend: range) -> range:
        """The working days that led up to it."""
        first = weekend.start - 1
        while first - 1 not in self and weekend.start - first < 6:
            first -= 1
        return range(first, weekend.start)
