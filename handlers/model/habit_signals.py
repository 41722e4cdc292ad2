"""The signals about a person's own habits and days, and the one that takes a signal back."""

from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, create_model, model_validator

from handrail.fsm import fields as f
from handrail.fsm.errors import SignalError
from handrail.fsm.signals import Signal

MOST_HABITS = 100
MOST_REMINDERS = 12
MOST_DAYS_EXCUSED = 366


def _date(value: Any) -> date:
    try:
        return f.parse_moment(value).date()
    except ValueError:
        raise ValueError("expected a date such as 2025-03-01") from None


def _dose(value: Any) -> str:
    with suppress(ValueError):
        if len(str(value).strip()) > 10 and (moment := f.parse_moment(value)).tzinfo is None:
            return moment.isoformat(timespec="minutes")
    raise ValueError("expected a local date and time such as 2025-03-03T08:00")


DoseName = Annotated[str, BeforeValidator(_dose)]
Date = Annotated[date, BeforeValidator(_date)]
Weekdays = Annotated[tuple[f.Weekday, ...], Field(max_length=7)]


class HabitSet(Signal):
    text_field = "title"
    type: Literal["habit_set"] = "habit_set"
    habit: f.Name
    title: f.Name | None = None
    days: Annotated[Weekdays, Field(min_length=1)] | None = None
    per_week: Annotated[f.AtLeastOne, Field(le=7)] | None = None
    at_least: f.Amount | None = None
    at_most: f.Amount | None = None
    unit: f.Label | None = None
    per: Literal["day", "week"] | None = None
    remind_at: Annotated[tuple[f.ClockTime, ...], Field(max_length=MOST_REMINDERS)] | None = None
    essential: bool | None = None
    domain: f.Name | None = None
    minutes: f.Minutes | None = None
    intensity: f.OneToFive | None = None
    private: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.habit == "mood_log":
            raise SignalError("habit", "mood_log is the check-in's name; choose another")
        if self.days and self.per_week:
            raise SignalError("per_week", "give days or per_week, not both")
        if self.at_least is not None and self.at_most is not None:
            raise SignalError("at_most", "give at_least or at_most, not both")
        if self.per and self.at_least is None and self.at_most is None:
            raise SignalError("per", "belongs to an amount; give at_least or at_most")
        if self.per == "week" and self.per_week:
            raise SignalError("per_week", "a weekly amount is judged on its sum; leave this out")
        return self


class HabitArchived(Signal):
    type: Literal["habit_archived"] = "habit_archived"
    habit: f.Name


class Snoozed(Signal):
    type: Literal["snoozed"] = "snoozed"
    minutes: Annotated[f.Minutes, Field(gt=0)]
    task: f.Name | None = None
    dose: DoseName | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.dose and not self.task:
            raise SignalError("task", "is needed with dose")
        return self


class MessageSeen(Signal):
    type: Literal["message_seen"] = "message_seen"
    message: f.Name


class Retracted(Signal):
    type: Literal["retracted"] = "retracted"
    signal: f.Name | None = None
    task: f.Name | None = None
    latest: bool | None = None
    dose: DoseName | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.signal, self.task, self.latest))) != 1:
            raise SignalError("signal", "give one of signal (an id), task, or latest: true")
        if self.dose and not self.task:
            raise SignalError("task", "is needed with dose")
        return self


if TYPE_CHECKING:
    _WithFrom = Signal
else:  # `from` is a keyword, so a class cannot declare it
    _WithFrom = create_model("_WithFrom", __base__=Signal, **{"from": (Date | None, None)})


class DayExcused(_WithFrom):
    type: Literal["day_excused"] = "day_excused"
    domain: f.Name | None = None
    reason: Literal["ill", "away", "other"] | None = None
    until: Date | None = None

    @property
    def first(self) -> date | None:
        given: date | None = vars(self)["from"]
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.first and self.until:
            if self.until < self.first:
                raise SignalError("until", "is before from")
            if (self.until - self.first).days >= MOST_DAYS_EXCUSED:
                raise SignalError("until", f"may be {MOST_DAYS_EXCUSED} days after from at most")
        return self
