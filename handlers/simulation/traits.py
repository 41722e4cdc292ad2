"""What a persona is made of. personas.toml explains each trait."""

from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from handrail.fsm import fields as f
from handrail.handlers.vocabulary import ExecFunction

Table = dict[str, Any]

TOO_MANY = "too_many"


def _pair(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("expected a range such as [1, 3]")
    return value


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("expected the smaller number first")
    return ends


_Days = Annotated[int, Field(ge=1, le=10_000)]
_Few = Annotated[int, Field(ge=0, le=23)]
DayRange = Annotated[tuple[_Days, _Days], BeforeValidator(_pair), AfterValidator(_in_order)]
Range = Annotated[tuple[_Few, _Few], BeforeValidator(_pair), AfterValidator(_in_order)]
AmountRange = Annotated[
    tuple[f.Amount, f.Amount], BeforeValidator(_pair), AfterValidator(_in_order)
]
Points = Annotated[float, Field(ge=0, le=9)]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


class Reaction(Checked):
    chance: f.Fraction = 1
    does: (
        Literal[
            "task", "stop", "check_in", "open_app", "write", "write_capsule", "add_evidence",
            "contact_support", "pause", "confirm_deletion", "withdraw_deletion", "keep",
        ]
        | None
    ) = None  # fmt: skip
    mood: Annotated[float, Field(ge=-9, le=9)] = 0


class HabitTraits(Checked):
    """The terms that the coach is told, and what the person really does."""

    terms: Table  # the fields of a `habit_set` signal
    chance: f.Fraction = 1
    hours: Range | None = None
    amount: AmountRange | None = None


class PersonTraits(Checked):
    mood: f.Score
    mood_swing: Points
    mood_inertia: f.Fraction
    energy: f.Score
    anxiety: f.Score
    exec_function: ExecFunction
    identity_score: Annotated[float, Field(ge=0, le=10)]
    dial: f.OneToFive
    company: bool
    shows_up: f.Fraction
    comes_if_told: f.Fraction
    visit_hours: Range
    checks_in: f.Fraction
    checks_in_again: f.Fraction
    tasks: Range
    task_hours: Range
    asks_for_more: f.Fraction
    ignores_cap: f.Fraction
    avoids: tuple[f.Name, ...]
    building_hours: Range
    habits: dict[str, HabitTraits]
    keeps_habits: f.Fraction
    heeds_reminders: f.Fraction
    snoozes: f.Fraction
    session: f.Fraction
    release: f.Fraction
    session_dip: Points
    adds_evidence: f.Fraction
    asks_to_delete: f.Fraction
    writes: f.Fraction
    journal: Annotated[tuple[f.Text, ...], Field(min_length=1)]
    tolerates: f.Count
    pause_days: DayRange
    reactions: dict[str, Reaction]


class AgentTraits(Checked):
    rounds_a_day: Annotated[int, Field(ge=1, le=48)]
    drift: f.Fraction
    noise: f.Fraction
    heeds: f.Fraction
    repair: f.Fraction


class Timing(Checked):
    every_days: DayRange | None = None
    lasts_days: DayRange
    then: str | None = None


Traits = TypeVar("Traits", PersonTraits, AgentTraits)


class Persona(NamedTuple, Generic[Traits]):
    name: str
    usual: Traits
    weekend: Traits
    spells: dict[str, tuple[Timing, Traits]]
    settings: Table


AnyPersona = Persona[PersonTraits] | Persona[AgentTraits]
