"""The story's clock. Every time is worked out as the file is read, so none can fail later."""

import re
from datetime import date, datetime

from handrail.checks.scenarios.lines import Tokens, Word
from handrail.fsm import calendar
from handrail.fsm.clock import instant_from
from handrail.fsm.errors import InputError, brief
from handrail.fsm.fields import LAST_YEAR
from handrail.fsm.protocol import Runnable

MOST_DAYS = 3660
DEFAULT_START = "2025-01-06T09:00"  # of a run of `verify` too

_UNITS = {"second": 1, "minute": calendar.MINUTE, "hour": calendar.HOUR, "day": 0, "week": 0}
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?")
_WHOLE = re.compile(r"[0-9]{1,7}")

OPENING_WORDS = ("at", "on", "today", "tomorrow")


def whole_number(words: Tokens) -> int:
    word = words.word("a whole number")
    if not _WHOLE.fullmatch(word):
        raise InputError(f"expected a whole number of at most 7 digits, but found {brief(word)}")
    return int(word)


class StoryClock:
    def __init__(self, timezone: str) -> None:
        self.timezone = timezone
        self.start = self.now = instant_from(DEFAULT_START, "start", timezone)
        self._first_day = self.today

    @classmethod
    def of(cls, program: Runnable) -> "StoryClock":
        return cls(program.zone_of(program.new_state("me", 0.0)))

    @property
    def today(self) -> int:
        return calendar.day_of(self.now, self.timezone)

    def begin(self, instant: float) -> None:
        self.start = self.now = instant
        self._first_day = self.today

    def move(self, to: float) -> None:
        if to < self.now:
            raise InputError(
                f"the story is already at {self.show(self.now)}, and cannot go back to "
                f"{self.show(to)}; name a later day, as in `tomorrow at 09:00`"
            )
        if to - self.start > MOST_DAYS * calendar.DAY or calendar.utc(to).year > LAST_YEAR:
            raise _too_long()
        self.now = to

    def show(self, instant: float) -> str:
        return f"{datetime.fromtimestamp(instant, calendar.zone(self.timezone)):%a %Y-%m-%d %H:%M}"

    def variables(self) -> dict[str, Word]:
        days = {name: calendar.iso_date(self.today + ahead) for name, ahead in _NEAR_DAYS.items()}
        times = days | {"now": calendar.utc(self.now).isoformat()}
        return {name: Word(text) for name, text in times.items()}

    def after(self, words: Tokens) -> float:
        """Reads `20 minutes`. Days and weeks keep the time on the wall clock."""
        count = whole_number(words)
        unit = words.one_of([*_UNITS, *(f"{unit}s" for unit in _UNITS)], "unit").removesuffix("s")
        if _UNITS[unit]:
            return self.now + count * _UNITS[unit]
        days = count * (7 if unit == "week" else 1)
        if days > MOST_DAYS:
            raise _too_long()
        minute = calendar.minute_of(self.now, self.timezone)
        return calendar.wall_instant(self.today + days, minute, self.timezone) + self.now % 60

    def moment(self, words: Tokens) -> float:
        """Reads `[on] [DAY] [at] 09:00`, or an ISO 8601 time."""
        words.skip("on")
        words.skip("at")
        if _DATE.match(words.peek()) and "t" in words.peek():
            return instant_from(words.word("a time"), "the time", self.timezone)
        weekday = words.peek() if words.peek() in calendar.WEEKDAYS else None
        by_weekday = weekday is not None and not _DATE.fullmatch(words.peek(1))
        day = self._day(words)
        words.skip("at")
        word = words.word("a time of day such as 09:00")
        if not (time := _TIME.fullmatch(word)):
            raise InputError(f"expected a time of day such as 09:00, but found {brief(word)}")
        minute, seconds = int(time[1]) * 60 + int(time[2]), int(time[3] or 0)
        if by_weekday and calendar.wall_instant(day, minute, self.timezone) + seconds < self.now:
            day += 7
        return calendar.wall_instant(day, minute, self.timezone) + seconds

    def moment_in(self, text: str) -> float:
        """A time that is given as a field's value."""
        if text.lower() == "now":
            return self.now
        words = Tokens(text, {})
        moment = self.moment(words)
        words.finish()
        return moment

    def _day(self, words: Tokens) -> int:
        word = words.peek()
        if word[:1].isdigit() and not re.search("[-/]", word):
            return self.today
        if _DATE.fullmatch(word):
            noon = instant_from(words.word("a date"), "the date")
            return calendar.utc(noon).toordinal()
        if word[:1].isdigit():
            raise InputError(f"expected a date such as 2025-03-01, but found {brief(word)}")
        word = words.one_of([*_NEAR_DAYS, *calendar.WEEKDAYS, "day"], "day")
        if word in _NEAR_DAYS:
            return self.today + _NEAR_DAYS[word]
        if word == "day":
            if not 1 <= (number := whole_number(words)) <= MOST_DAYS:
                raise InputError(f"days are numbered from 1 to {MOST_DAYS:,}")
            return self._first_day + number - 1
        if not _DATE.fullmatch(words.peek()):
            return self.today + (calendar.WEEKDAYS.index(word) - calendar.weekday(self.today)) % 7
        day = self._day(words)
        if calendar.WEEKDAYS[calendar.weekday(day)] != word:
            raise InputError(f"{calendar.iso_date(day)} is a {date.fromordinal(day):%A}")
        return day


def _too_long() -> InputError:
    return InputError(f"a story lasts at most {MOST_DAYS:,} days, and ends by {LAST_YEAR}")
