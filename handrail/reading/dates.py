"""Dates and times as apps and spreadsheets spell them.

Day and month are told apart once for the whole file. A general parser decides row by row, and so
reads 01/02 and 13/02 in one column as January and February.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cached_property

from handrail.fsm.errors import InputError, SignalError
from handrail.fsm.fields import parse_moment
from handrail.reading.cells import name_key, number
from handrail.reading.months import month_named

_LONGEST = 80
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+Z-]*)?")
_NUMERIC = re.compile(r"(\d{1,4}) ?([./-]) ?(\d\d?) ?\2 ?(\d{1,4})\.?")
_HALF_DAY = r"(?: ?(?P<half>[ap])\.? ?m\b\.?)"
_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d\d?)"
    r"(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?|(?= ?[ap]\.? ?m\b))"
    rf"{_HALF_DAY}?(?: uhr)? ?(?P<zone>[a-z]{{1,4}})? ?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_YEAR_LAST = re.compile(r"( \d\d:\d\d:\d\d(?: [a-z]+)?) (\d{4})$")
_DOTTED_CLOCK = re.compile(r"(^|(?<=\d{4}) )(\d\d?)\.(\d\d)(?=$| ?[ap])")
# Abbreviations with more than one meaning (CST, IST, BST) are left out, and so refused.
_ZONE_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "jst": 9, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_NO_DATE = "expected a date such as 2025-03-01, or a time such as 2025-03-01 08:30"
_NO_TIME = "expected a time of day such as 08:30 or 8:30 pm"


class DateReader:
    """Reads one file's dates. `samples` gives them all, and is called only if the order matters."""

    def __init__(self, name: str, order: str | None, samples: Callable[[], Iterable[str]]) -> None:
        self._name = name
        self._given_order = order
        self._samples = samples

    def moment(self, field: str, text: str, clock: str = "") -> datetime:
        """A date, with the time that it holds or that a second cell gives, or else noon."""
        try:
            if not text:
                raise ValueError("is empty")
            moment = parse_moment(self._read(text))
        except ValueError as error:
            if isinstance(error, InputError):
                raise
            raise SignalError(field, str(error)) from None
        if not clock:
            return moment
        if _holds_a_date(clock):
            return self.moment("time", clock)
        try:
            return datetime.combine(moment.date(), time_of_day(clock))
        except ValueError as error:
            raise SignalError("time", str(error)) from None

    def _read(self, text: str) -> date:
        if ISO_TIME.fullmatch(text):
            with suppress(ValueError):
                return parse_moment(text)
        if len(text) > _LONGEST:
            raise ValueError(_NO_DATE)
        if (count := number(text)) is not None:
            return _from_number(count)
        day_text, clock = _split(text)
        if numeric := _NUMERIC.fullmatch(day_text):
            order = "ymd" if len(numeric[1]) > 2 else self._given_order or self._order
            day = _in_order(numeric, order)
            if day is None:
                raise ValueError(f"{day_text} is not a date, when read as {order}")
        elif (day := _in_words(day_text)) is None:
            try:
                return datetime.fromisoformat(text.upper())
            except ValueError:
                raise ValueError(_NO_DATE) from None
        return datetime.combine(day, _time(clock)) if clock else day

    @cached_property
    def _order(self) -> str:
        texts = {_split(text)[0] for text in self._samples() if len(text) <= _LONGEST}
        found = [m for text in sorted(texts) if (m := _NUMERIC.fullmatch(text)) and len(m[1]) < 3]
        orders = ["dmy", "mdy"]
        # 25-03-14 may start with its year, if the first part changes less than the last.
        if len({m[1] for m in found}) < len({m[4] for m in found}):
            orders.append("ymd")
        readings = {order: [_in_order(m, order) for m in found] for order in orders}
        fewest = min(days.count(None) for days in readings.values())
        best = [order for order, days in readings.items() if days.count(None) == fewest]
        if best == ["dmy", "mdy"] and all(m[2] == "." for m in found):
            return "dmy"  # those who write dots put the day first
        for position, match in enumerate(found):
            if len({readings[order][position] for order in best}) > 1:
                flags = " or ".join(f"--date-order {order}" for order in best)
                raise InputError(
                    f"{self._name}: in dates such as {match[0]}, the day and the month could be "
                    f"either way round; add {flags}"
                )
        return best[0]


def time_of_day(text: str) -> time:
    if len(text) > _LONGEST:
        raise ValueError(_NO_TIME)
    part = number(text)
    if part is not None and 0 <= part < 1:  # a spreadsheet's fraction of a day
        if re.fullmatch(r"0\.[0-5]\d", text):
            raise ValueError("could be minutes past midnight or part of a day; write it like 06:00")
        if not text.startswith("00"):
            return (datetime.min + timedelta(seconds=round(part * 86400))).time()
    before, clock = _split(text)
    if before or not clock:
        raise ValueError(_NO_TIME)
    return _time(clock)


def is_time_of_day(text: str) -> bool:
    before, clock = _split(text[:_LONGEST])
    return bool(clock) and not before and number(text) is None


def is_date(text: str) -> bool:
    """Whether a cell is spelled like a date, right or wrong."""
    day_text = _split(text[:_LONGEST])[0]
    return bool(_NUMERIC.fullmatch(day_text) or _in_words(day_text))


def _holds_a_date(text: str) -> bool:
    return len(text) > 8 and is_date(text)


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    text = re.sub(r" \([^()]*\)$", "", name_key(text))  # JavaScript adds the zone's long name
    text = _DOTTED_CLOCK.sub(r"\1\2:\3", _YEAR_LAST.sub(r" \2\1", text))
    clock = _CLOCK.search(text)
    if clock is None:
        return text, None
    return re.sub(r"(?<=\d)t$| at$", "", text[: clock.start()].rstrip(" ,")), clock


def _time(clock: re.Match[str]) -> time:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if clock["half"]:
        if hour > 12 and clock["half"] == "a":
            raise ValueError(_NO_TIME)
        hour = hour if hour > 12 else hour % 12 + 12 * (clock["half"] == "p")
    if clock["zone"] and clock["zone"] not in _ZONE_HOURS:
        raise ValueError("ends in a zone that is unknown or unclear; use an offset such as +01:00")
    offset = timedelta(hours=_ZONE_HOURS.get(clock["zone"], 0))
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        offset *= -1 if clock["sign"] == "-" else 1
    microsecond = int((clock["fraction"] or ".")[1:7].ljust(6, "0"))
    try:
        zone = timezone(offset) if clock["zone"] or clock["sign"] else None
        return time(hour, minute, second, microsecond, zone)
    except ValueError:
        raise ValueError(_NO_TIME) from None


def _from_number(count: float) -> date:
    if 25_569 <= count < 73_416:  # a spreadsheet's days, for 1970 to 2100
        moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(count * 86400))
        return moment.date() if count.is_integer() else moment
    if 1970_01_01 <= count <= 2100_12_31 and count.is_integer():
        digits = str(int(count))
        if day := _date(digits[:4], int(digits[4:6]), digits[6:]):
            return day
    for per_second in (1, 1000):  # Unix time
        if 1e8 <= count / per_second < 5e9:
            return datetime.fromtimestamp(count / per_second, UTC)
    raise ValueError(_NO_DATE)


def _date(year: str, month: int, day: str) -> date | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
    try:
        return date(century + int(year), month, int(day))
    except ValueError:
        return None


def _in_order(numeric: re.Match[str], order: str) -> date | None:
    parts = dict(zip(order, numeric.group(1, 3, 4), strict=True))
    return _date(parts["y"], int(parts["m"]), parts["d"])


def _in_words(text: str) -> date | None:
    """1 March 2025, Sat, Mar 1st 2025, 01-Mar-25, 2017 7 września or 2025年3月1日."""
    numbers = re.findall(r"\d{1,5}", text)
    if len(numbers) == 3 and re.fullmatch(r"\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일]", text):
        return _date(numbers[0], int(numbers[1]), numbers[2])
    # The last one, because a weekday in front can look like a month: mar. for mardi.
    months = [month for word in re.findall(r"[^\W\d_]+", text) if (month := month_named(word))]
    if len(numbers) != 2 or not months:
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return _date(year, months[-1], day)
