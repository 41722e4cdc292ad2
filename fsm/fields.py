"""The field types that signals and profiles share, with their limits."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema
from pydantic_core import ErrorDetails
from pydantic_core.core_schema import no_info_before_validator_function

from handrail.fsm.calendar import zone_name
from handrail.fsm.errors import InputError

MAX_NAME = 256
MAX_TEXT = 100_000
MAX_INTEGER = 2**53  # beyond it, JSON's readers lose digits
MAX_VECTOR = 8_192
MAX_SIGNAL_BYTES = 1_000_000
FIRST_YEAR, LAST_YEAR = 1970, 2100

_CLOCK_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?")
# PostgreSQL cannot store NUL, and a signal must mean the same on every store.
_NO_NUL = r"^[^\x00]*$"
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def _not_boolean(value: Any) -> Any:
    if value is True or value is False:
        raise ValueError("expected a number, not true or false")
    return value


def parse_moment(value: Any) -> datetime:
    """An ISO 8601 time, with or without an offset. A bare date is noon."""
    if isinstance(value, str):
        text = value.strip().upper()
        try:
            value = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        except ValueError:
            value = None
    if not isinstance(value, date):
        raise ValueError("expected an ISO 8601 time such as 2025-03-01T08:30:00+01:00")
    if not FIRST_YEAR <= value.year <= LAST_YEAR:
        raise ValueError(f"the year {value.year} is outside {FIRST_YEAR} to {LAST_YEAR}")
    return value if isinstance(value, datetime) else datetime.combine(value, time(12))


def in_utc(moment: datetime) -> datetime:
    """A time with no offset is read as UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _clock_time(value: Any) -> str:
    match = _CLOCK_TIME.fullmatch(str(value).strip()) if isinstance(value, str | time) else None
    if match is None:
        raise ValueError('expected a time of day such as "08:00"')
    return f"{int(match[1]):02}:{match[2]}"


def _span(value: tuple[str, ...]) -> tuple[str, ...]:
    if len(value) not in (0, 2):
        raise ValueError('expected a start and an end such as ["22:00", "08:00"], or [] for none')
    return value


# A `BeforeValidator` would read the function's signature for each field, at every start.
_Numeric = GetPydanticSchema(
    lambda number, schema_of: no_info_before_validator_function(_not_boolean, schema_of(number))
)

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=_NO_NUL)]
Label = Annotated[str, Field(max_length=MAX_NAME, pattern=_NO_NUL)]
Text = Annotated[str, Field(max_length=MAX_TEXT, pattern=_NO_NUL)]
Number = Annotated[float, Field(allow_inf_nan=False), _Numeric]
Integer = Annotated[int, Field(ge=-MAX_INTEGER, le=MAX_INTEGER), _Numeric]
Score = Annotated[float, Field(ge=1, le=10, allow_inf_nan=False), _Numeric]
Fraction = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), _Numeric]
Minutes = Annotated[float, Field(ge=0, le=1440, allow_inf_nan=False), _Numeric]
Amount = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False), _Numeric]
Positive = Annotated[float, Field(gt=0, le=100_000, allow_inf_nan=False), _Numeric]
Count = Annotated[int, Field(ge=0, le=100_000), _Numeric]
AtLeastOne = Annotated[int, Field(ge=1, le=100_000), _Numeric]
OneToFive = Annotated[int, Field(ge=1, le=5), _Numeric]
Vector = Annotated[list[Number], Field(min_length=1, max_length=MAX_VECTOR, fail_fast=True)]
Moment = Annotated[datetime, BeforeValidator(parse_moment)]
Exact = Annotated[Decimal, Field(allow_inf_nan=False, max_digits=28), _Numeric]
Instant = Annotated[Moment, AfterValidator(in_utc)]
Zone = Annotated[str, Field(max_length=MAX_NAME), AfterValidator(zone_name)]
ClockTime = Annotated[str, BeforeValidator(_clock_time)]
Span = Annotated[tuple[ClockTime, ...], Field(max_length=2), AfterValidator(_span)]

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def check_name(argument: str, value: object) -> None:
    """Holds a name that is given as an argument to the limits of one in a signal."""
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME:
        raise InputError(f"{argument}: must be text of 1 to {MAX_NAME} characters")
    if UNSTORABLE.search(value):
        raise InputError(f"{argument}: holds a NUL character or is not valid Unicode")


def cause_of(error: ErrorDetails) -> str:
    """One of pydantic's errors in plain words, without the value, which may be private."""
    match error["type"]:
        case "missing":
            return "is required"
        case "string_pattern_mismatch":
            return "holds a NUL character"
        case "string_unicode":
            return "is not valid Unicode"
        case "value_error":
            return error["msg"].removeprefix("Value error, ")
    message = error["msg"].removeprefix("Input ").replace(" after validation", "")
    return message[0].lower() + message[1:]
