"""Where the time comes from. Deciding never asks: it is told."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Protocol

from handrail.fsm.calendar import instant_of, utc
from handrail.fsm.errors import InputError
from handrail.fsm.fields import parse_moment


class HasNow(Protocol):
    def now(self) -> datetime: ...


Clock = HasNow | Callable[[], datetime | float]


def instant_from(
    moment: datetime | str, name: str, timezone: str = "UTC", *, whole_day: bool = False
) -> float:
    """Epoch seconds from the argument `name`. With no offset it is read in `timezone`.

    A bare date is noon, as in a signal; with `whole_day` it is the start of that date.
    """
    try:
        parsed = parse_moment(moment)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if whole_day and len(str(moment).strip()) <= len("2025-01-31"):
        parsed = parsed.replace(hour=0)
    return instant_of(parsed, timezone)


class VirtualClock:
    """A clock that moves only when told to. A time with no offset is UTC.

    `Controller.advance` moves it and fires each timer at its own time. Moving it with `set`
    instead looks to the controller like downtime.
    """

    def __init__(self, start: datetime | str = "2025-01-06T09:00:00Z") -> None:
        self._now = utc(instant_from(start, "start"))

    def now(self) -> datetime:
        return self._now

    def set(self, to: datetime | str | timedelta) -> None:
        self._now = self._now + to if isinstance(to, timedelta) else utc(instant_from(to, "to"))


def seconds_from(clock: Clock | None) -> Callable[[], float]:
    """The clock as epoch seconds, to the microsecond that stored times keep."""
    if clock is None:
        return lambda: time.time_ns() // 1000 / 1e6
    read = clock if callable(clock) else clock.now

    def seconds() -> float:
        now = read()
        return instant_of(now, "UTC") if isinstance(now, datetime) else round(float(now), 6)

    return seconds
