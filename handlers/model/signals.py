"""What can be sent to the controller, and how it is checked."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, Field, model_validator

from handrail.fsm import fields as f
from handrail.fsm.errors import SignalError
from handrail.fsm.signals import STRICT, Signal, parse
from handrail.handlers.model.agent_signals import AgentSignal
from handrail.handlers.model.habit_signals import (
    DayExcused,
    DoseName,
    HabitArchived,
    HabitSet,
    MessageSeen,
    Retracted,
    Snoozed,
    Weekdays,
)
from handrail.handlers.vocabulary import CapsuleType, ExecFunction, ItemType, RampName

MOST_ACTIVITIES = 200
Names = Annotated[tuple[f.Name, ...], Field(max_length=64)]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


def _country(code: str) -> str:
    if code and not (len(code) == 2 and code.isascii() and code.isalpha()):
        raise ValueError('expected two letters such as "GB", or "" for none')
    return "GB" if code.upper() == "UK" else code.upper()


def _language(tag: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}", tag):
        raise ValueError('expected a language such as "en", "es" or "es-MX"')
    language, *rest = re.split("[-_]", tag)
    return "-".join([language.lower(), *(p.title() if len(p) == 4 else p.upper() for p in rest)])


def _not_all_week(days: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(days)) == 7:
        raise ValueError("a weekend cannot be the whole week")
    return days


class Settings(Signal):
    type: Literal["settings"] = "settings"
    timezone: f.Zone | None = None
    day_start: f.ClockTime | None = None
    briefing_at: f.ClockTime | None = None
    quiet_hours: f.Span | None = None
    private_hours: f.Span | None = None
    country: Annotated[str, AfterValidator(_country)] | None = None
    tone: Literal["gentle", "firm"] | None = None
    reward_gating: bool | None = None
    cooling_off: bool | None = None
    read_journal: bool | None = None
    research: bool | None = None
    watched_domains: Names | None = None
    old_self_terms: Names | None = None
    rest_days: Weekdays | None = None
    weekend_days: Annotated[Weekdays, AfterValidator(_not_all_week)] | None = None
    work_hours: f.Span | None = None
    week_starts: f.Weekday | None = None
    suggestions: bool | None = None
    language: Annotated[str, AfterValidator(_language)] | None = None
    name: f.Label | None = None


class CheckIn(Signal):
    text_field, own_labels = "note", ("trigger", "activities")
    type: Literal["check_in"] = "check_in"
    mood: f.Score | None = None
    energy: f.Score | None = None
    anxiety: f.Score | None = None
    identity_score: f.Score | None = None
    exec_function: ExecFunction | None = None
    odometer: (
        Literal["survival", "caution", "coasting", "progress", "momentum", "breakthrough"] | None
    ) = None
    context: Literal["post_release", "morning", "random", "crisis"] | None = None
    triggered_by: Literal["handler", "user", "scheduled", "post_session"] | None = None
    note: f.Text | None = None
    trigger: f.Label | None = None
    activities: Annotated[tuple[f.Name, ...], Field(max_length=MOST_ACTIVITIES)] | None = None


class TaskSignal(Signal):
    task: f.Name
    domain: f.Name | None = None
    minutes: f.Minutes | None = None
    level: f.Amount | None = None


class TaskRequested(TaskSignal):
    type: Literal["task_requested"] = "task_requested"


class TaskCompleted(TaskSignal):
    type: Literal["task_completed"] = "task_completed"
    amount: f.Amount | None = None
    dose: DoseName | None = None


class TaskSkipped(TaskSignal):
    type: Literal["task_skipped"] = "task_skipped"
    dose: DoseName | None = None


class Activity(Signal):
    type: Literal["activity"] = "activity"
    activity: Literal["protocol_task", "building", "session", "idle", "work_stress", "offline"]
    minutes: f.Minutes


class SessionPeak(Signal):
    type: Literal["session_peak"] = "session_peak"
    intensity: f.OneToFive


class RewardRequested(Signal):
    type: Literal["reward_requested"] = "reward_requested"
    reward: Literal["session", "content"]


class Journal(Signal):
    text_field, own_labels = "text", ("trigger",)
    type: Literal["journal"] = "journal"
    text: f.Text
    trigger: f.Label | None = None
    keep: bool | None = None


class CapsuleWritten(Signal):
    text_field = "text"
    type: Literal["capsule_written"] = "capsule_written"
    text: Annotated[f.Text, Field(min_length=1)]
    capsule_type: CapsuleType = "post_release"


class EvidenceAdded(Signal):
    text_field = "preview"
    type: Literal["evidence_added"] = "evidence_added"
    evidence_id: f.Name
    item_type: ItemType
    preview: f.Text | None = None
    amount: f.Amount | None = None
    keep: bool | None = None


class DeletionRequested(Signal):
    type: Literal["deletion_requested"] = "deletion_requested"
    evidence_ids: Annotated[tuple[f.Name, ...], Field(max_length=2000)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self._within_size()


class Rating(Signal):
    type: Literal["rating"] = "rating"
    item: f.Name
    score: f.OneToFive


class DialChanged(Signal):
    type: Literal["dial_changed"] = "dial_changed"
    level: f.OneToFive
    reason: Literal["ill", "pain", "busy", "other"] | None = None


class Company(Signal):
    type: Literal["company"] = "company"
    present: bool


class DayPlan(BaseModel):
    """One day of a manual ramp. A bare list of tasks, or one task's name, will do."""

    model_config = STRICT

    day: f.AtLeastOne | None = None
    tasks: Annotated[tuple[f.Name, ...], Field(max_length=16)] = ()
    cap: f.AtLeastOne | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"tasks": [value]}
        return {"tasks": value} if isinstance(value, list | tuple) else value


class RecoveryPlanned(Signal):
    type: Literal["recovery_planned"] = "recovery_planned"
    protocol: RampName
    day_plans: Annotated[tuple[DayPlan, ...], Field(min_length=1, max_length=31)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        for number, plan in enumerate(self.day_plans, 1):
            if plan.day not in (None, number):
                raise SignalError("day_plans", f"entry {number} is marked as day {plan.day}")
        return self


class Pause(Signal):
    type: Literal["pause"] = "pause"
    until: f.Moment | None = None
    keep_essential: bool | None = None


class Tick(Signal):
    from_person = False
    type: Literal["tick"] = "tick"


class AppOpened(Signal):
    type: Literal["app_opened"] = "app_opened"


class SessionEnded(Signal):
    type: Literal["session_ended"] = "session_ended"


class Release(Signal):
    type: Literal["release"] = "release"


class WorkStressReported(Signal):
    type: Literal["work_stress_reported"] = "work_stress_reported"


class SupportContacted(Signal):
    type: Literal["support_contacted"] = "support_contacted"


class DeletionConfirmed(Signal):
    type: Literal["deletion_confirmed"] = "deletion_confirmed"


class DeletionWithdrawn(Signal):
    type: Literal["deletion_withdrawn"] = "deletion_withdrawn"


class Resume(Signal):
    type: Literal["resume"] = "resume"


class HelpRequested(Signal):
    type: Literal["help_requested"] = "help_requested"


class AllRight(Signal):
    type: Literal["all_right"] = "all_right"


class SafetyPlan(Signal):
    text_field = "text"
    type: Literal["safety_plan"] = "safety_plan"
    text: f.Text


class KeepsakeChosen(Signal):
    type: Literal["keepsake_chosen"] = "keepsake_chosen"
    item: f.Name
    keep: bool


_Remark = Annotated[f.Text, Field(max_length=2000), AfterValidator(_not_blank)]


class OperatorSignal(Signal):
    """From whoever looks after the person. Their own token cannot send one."""

    from_person = False
    flag: f.Name
    by: Annotated[f.Name, AfterValidator(_not_blank)]


class FlagTaken(OperatorSignal):
    type: Literal["flag_taken"] = "flag_taken"
    instead_of: f.Name | None = None  # whoever has it now


class FlagClosed(OperatorSignal):
    type: Literal["flag_closed"] = "flag_closed"
    outcome: _Remark
    times: f.AtLeastOne | None = None  # the flag's, as whoever closes it last saw it


class FlagNoted(OperatorSignal):
    type: Literal["flag_noted"] = "flag_noted"
    note: _Remark


AnySignal = (
    Settings | CheckIn | TaskRequested | TaskCompleted | TaskSkipped | Activity | SessionPeak
    | RewardRequested | Journal | CapsuleWritten | EvidenceAdded | DeletionRequested | Rating
    | DialChanged | Company | DayExcused | RecoveryPlanned | Pause | AgentSignal | Tick
    | AppOpened | SessionEnded | Release | WorkStressReported | SupportContacted
    | DeletionConfirmed | DeletionWithdrawn | Resume | HelpRequested | AllRight | SafetyPlan
    | KeepsakeChosen | FlagTaken | FlagClosed | FlagNoted | HabitSet | HabitArchived | Snoozed
    | MessageSeen | Retracted
)  # fmt: skip

SIGNAL_TYPES: dict[str, type[Signal]] = {
    model.model_fields["type"].default: model for model in get_args(AnySignal)
}


def parse_signal(raw: object) -> Signal:
    """One of the built-in signals. `Program.parse` also knows those that machines declare."""
    return parse(raw, SIGNAL_TYPES)
