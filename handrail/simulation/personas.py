"""What is assumed about simulated people and agents, read from TOML and checked."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from handrail.fsm import fields as f
from handrail.fsm.errors import InputError, SignalError, brief, nearest
from handrail.fsm.files import read_toml
from handrail.fsm.signals import Signal
from handrail.handlers.model.signals import Settings, parse_signal
from handrail.handlers.profile.profile import default_profile
from handrail.handlers.vocabulary import ExecFunction, Tag

Assumptions = Mapping[str, Any] | str | os.PathLike[str]
Table = dict[str, Any]

TOO_MANY = "too_many"
LONGEST_NAME = 40


def _pair(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("expected a range such as [1, 3]")
    return value


def _in_order(ends: tuple[int, int]) -> tuple[int, int]:
    if ends[0] > ends[1]:
        raise ValueError("expected the smaller number first")
    return ends


_Days = Annotated[int, Field(ge=1, le=10_000)]
_Few = Annotated[int, Field(ge=0, le=23)]
DayRange = Annotated[tuple[_Days, _Days], BeforeValidator(_pair), AfterValidator(_in_order)]
Range = Annotated[tuple[_Few, _Few], BeforeValidator(_pair), AfterValidator(_in_order)]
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


class PersonHabits(Checked):
    """personas.toml explains each of these."""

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


class AgentHabits(Checked):
    rounds_a_day: Annotated[int, Field(ge=1, le=48)]
    drift: f.Fraction
    noise: f.Fraction
    heeds: f.Fraction
    repair: f.Fraction


class Timing(Checked):
    every_days: DayRange | None = None
    lasts_days: DayRange
    then: str | None = None


Habits = TypeVar("Habits", PersonHabits, AgentHabits)
Model = TypeVar("Model", bound=Checked)


class Persona(NamedTuple, Generic[Habits]):
    name: str
    usual: Habits
    weekend: Habits
    spells: dict[str, tuple[Timing, Habits]]
    settings: Table


AnyPersona = Persona[PersonHabits] | Persona[AgentHabits]


def shipped_text() -> str:
    return files("handrail.simulation").joinpath("personas.toml").read_text("utf-8")


@cache
def _shipped() -> Table:
    return tomllib.loads(shipped_text())


def load_personas(source: Assumptions | None = None) -> dict[str, AnyPersona]:
    """The shipped personas, with a TOML file or a mapping of the same shape laid over them."""
    if source is None or isinstance(source, Mapping):
        origin, changes = "assumptions", source or {}
    else:
        origin, changes = str(source), read_toml(Path(source))
    try:
        _refuse_unknown(changes, _shipped(), "")
        return _personas(_laid_over(_shipped(), changes))
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def choose(personas: Mapping[str, AnyPersona], names: Iterable[str]) -> list[AnyPersona]:
    """The named personas, or all. A hyphen or a space may stand for an underscore."""

    def find(name: str) -> AnyPersona:
        for spelling in (name, str(name).lower().replace("-", "_").replace(" ", "_")):
            if spelling in personas:
                return personas[spelling]
        raise InputError(
            f"persona: none is named {brief(name)}; {nearest(name, personas)} "
            f"There are: {', '.join(personas)}"
        )

    return [find(name) for name in names] or list(personas.values())


def _laid_over(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    return dict(base) | {
        key: _laid_over(base[key], value)
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        else value
        for key, value in changes.items()
    }


def _table(value: object, path: str) -> Table:
    if not isinstance(value, Mapping):
        raise InputError(f"{path}: expected a table")
    return dict(value)


def _entries(value: object, path: str) -> dict[str, Table]:
    """A table of tables, less those that were removed with `name = false`."""
    entries = _table(value, path).items()
    return {name: _table(each, f"{path}.{name}") for name, each in entries if each is not False}


def _refuse_unknown(names: Iterable[str], known: Iterable[str], path: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{path}{str(name)[:60]}: unknown name; {nearest(name, known)}")


def _checked(model: type[Model], table: Table, path: str) -> Model:
    _refuse_unknown(table, model.model_fields, f"{path}.")
    try:
        return model.model_validate(table)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(f"{path}.{error['loc'][0]}: {f.cause_of(error)}") from None


def _person_habits(table: Table, path: str) -> PersonHabits:
    path_of_cues = f"{path}.reactions"
    entries = _entries(table["reactions"], path_of_cues)
    cues = (*default_profile().messages, *get_args(Tag), TOO_MANY)
    _refuse_unknown(entries, cues, f"{path_of_cues}.")
    reactions = {cue: _checked(Reaction, r, f"{path_of_cues}.{cue}") for cue, r in entries.items()}
    return _checked(PersonHabits, table | {"reactions": reactions}, path)


def _agent_habits(table: Table, path: str) -> AgentHabits:
    return _checked(AgentHabits, table, path)


def _settings(value: object, path: str) -> Table:
    settings = _table(value, path)
    own = Settings.model_fields.keys() - {*Signal.model_fields, "timezone"}
    _refuse_unknown(settings, sorted(own), f"{path}.")
    try:
        parse_signal({"type": "settings", **settings})
    except SignalError as error:
        raise InputError(f"{path}.{error}") from None
    return settings


def _persona(
    name: str, table: Table, path: str, habits: Callable[[Table, str], Habits]
) -> Persona[Habits]:
    usual = dict(table)
    # An agent has no settings: they would make it someone to coach.
    chosen = usual.pop("settings", {}) if habits is _person_habits else {}
    settings = _settings(chosen, f"{path}.settings")
    weekend = _table(usual.pop("weekend", {}), f"{path}.weekend")
    entries = _entries(usual.pop("spells", {}), f"{path}.spells")
    ordinary = habits(usual, path)
    spells = {}
    for spell, changes in entries.items():
        where = f"{path}.spells.{spell}"
        when = {key: changes.pop(key) for key in Timing.model_fields if key in changes}
        timing = _checked(Timing, when, where)
        if timing.then is not None and timing.then not in entries:
            raise InputError(f"{where}.then: names no spell; {nearest(timing.then, entries)}")
        spells[spell] = (timing, habits(_laid_over(usual, changes), where))
    sequels = {timing.then for timing, _ in spells.values()}
    for spell, (timing, _) in spells.items():
        if timing.every_days is None and spell not in sequels:
            raise InputError(f"{path}.spells.{spell}: never begins; give it every_days")
    at_weekend = habits(_laid_over(usual, weekend), f"{path}.weekend")
    return Persona(name, ordinary, at_weekend, spells, settings)


def _personas(document: Table) -> dict[str, AnyPersona]:
    personas: dict[str, AnyPersona] = {}
    kinds: dict[str, tuple[str, Callable[[Table, str], Any]]] = {
        "people": ("every_person", _person_habits),
        "agents": ("every_agent", _agent_habits),
    }
    for group, (defaults, habits) in kinds.items():
        common = _table(document[defaults], defaults)
        _persona(defaults, common, defaults, habits)  # so that a fault there is named there
        for name, table in _entries(document[group], group).items():
            if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or name in personas:
                raise InputError(
                    f"{group}: {brief(name)} must be a name of its own, "
                    f"of 1 to {LONGEST_NAME} printable characters"
                )
            personas[name] = _persona(name, _laid_over(common, table), f"{group}.{name}", habits)
    if not personas:
        raise InputError("no persona is left")
    return personas
