"""The days that a simulation covers."""

import time
from datetime import date, datetime
from typing import NamedTuple

from handrail.fsm.calendar import HOUR, day_of, wall_instant
from handrail.fsm.clock import instant_from
from handrail.fsm.errors import InputError

USUAL_START = date(2024, 1, 1).toordinal()  # a Monday
EARLIEST_START = date(1971, 1, 1).toordinal()


class Dates(NamedTuple):
    """The first day is day 0. The last may be cut short."""

    first: int  # its date, as an ordinal
    days: int
    timezone: str
    ends_at: float

    def midnight_before(self, day: int) -> float:
        return min(wall_instant(self.first + day, 0, self.timezone), self.ends_at)

    def time_on(self, day: int, seconds: float) -> float:
        # Counted from noon, so that waking hours are right on the days when the clocks change.
        return wall_instant(self.first + day, 12 * 60, self.timezone) + seconds - 12 * HOUR


def dates_of(days: int, until: datetime | str | None, timezone: str) -> Dates:
    if until is None:
        return Dates(USUAL_START, days, timezone, wall_instant(USUAL_START + days, 0, timezone))
    now = time.time()
    ends_at = float(
        int(now if until in ("now", "today") else instant_from(until, "until", timezone))
    )
    if ends_at > now:
        raise InputError('until: is in the future; give "now" or an earlier time')
    first = day_of(ends_at - 1, timezone) - days + 1
    if first < EARLIEST_START:
        raise InputError("until: the simulation would begin before 1971")
    return Dates(first, days, timezone, ends_at)
