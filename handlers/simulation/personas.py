"""What is assumed about simulated people and agents, read from TOML and checked."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from handrail.fsm.errors import InputError, SignalError, brief, nearest
from handrail.fsm.fields import cause_of
from handrail.fsm.files import read_toml
from handrail.fsm.setup import overlaid
from handrail.fsm.signals import Signal
from handrail.handlers.model.habit_signals import MOST_HABITS, HabitSet
from handrail.handlers.model.signals import Settings, parse_signal
from handrail.handlers.profile.profile import default_profile
from handrail.handlers.simulation.traits import (
    TOO_MANY,
    AgentTraits,
    AnyPersona,
    Checked,
    HabitTraits,
    Persona,
    PersonTraits,
    Reaction,
    Table,
    Timing,
    Traits,
)
from handrail.handlers.vocabulary import Tag

Assumptions = Mapping[str, Any] | str | os.PathLike[str]
Model = TypeVar("Model", bound=Checked)

LONGEST_NAME = 40


def shipped_text() -> str:
    return files("handrail.handlers.simulation").joinpath("personas.toml").read_text("utf-8")


@cache
def _shipped() -> Table:
    return tomllib.loads(shipped_text())


def load_personas(source: Assumptions | None, names: Iterable[str]) -> list[AnyPersona]:
    """The named personas, or all, with a TOML file or a mapping laid over the shipped ones."""
    if source is None or isinstance(source, Mapping):
        origin, changes = "assumptions", source or {}
    else:
        origin, changes = str(source), read_toml(Path(source))
    wanted = list(names)
    try:
        _refuse_unknown(changes, _shipped(), "")
        personas = _personas(overlaid(_shipped(), changes))
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    return [_find(name, personas) for name in wanted] or list(personas.values())


def _plainly(name: str) -> str:
    return str(name).lower().replace("-", "_").replace(" ", "_")


def _find(name: str, personas: Mapping[str, AnyPersona]) -> AnyPersona:
    if found := personas.get(name) or personas.get(_plainly(name)):
        return found
    raise InputError(
        f"persona: none is named {brief(name)}; {nearest(name, personas)} "
        f"There are: {', '.join(personas)}"
    )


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
        raise InputError(f"{path}.{error['loc'][0]}: {cause_of(error)}") from None


def _person_traits(table: Table, path: str) -> PersonTraits:
    path_of_cues = f"{path}.reactions"
    entries = _entries(table["reactions"], path_of_cues)
    cues = (*default_profile().messages, *get_args(Tag), TOO_MANY)
    _refuse_unknown(entries, cues, f"{path_of_cues}.")
    reactions = {cue: _checked(Reaction, r, f"{path_of_cues}.{cue}") for cue, r in entries.items()}
    listed = _entries(table["habits"], f"{path}.habits")
    if len(listed) > MOST_HABITS:
        raise InputError(f"{path}.habits: a person may have {MOST_HABITS}")
    habits = {name: _habit(name, each, f"{path}.habits.{name}") for name, each in listed.items()}
    return _checked(PersonTraits, table | {"reactions": reactions, "habits": habits}, path)


def _habit(name: str, table: Table, path: str) -> HabitTraits:
    own, of_signal = HabitTraits.model_fields.keys() - {"terms"}, _fields_of(HabitSet, but="habit")
    _refuse_unknown(table, sorted(own | of_signal), f"{path}.")
    terms = {"habit": name} | {key: table.pop(key) for key in list(table) if key in of_signal}
    _check_signal({"type": "habit_set", **terms}, path)
    habit = _checked(HabitTraits, table | {"terms": terms}, path)
    if habit.amount is None and terms.keys() & {"at_least", "at_most"}:
        raise InputError(f"{path}.amount: give the range of what they log, such as [1, 3]")
    return habit


def _fields_of(signal: type[Signal], *, but: str) -> set[str]:
    return signal.model_fields.keys() - {*Signal.model_fields, but}


def _check_signal(fields: Table, path: str) -> None:
    try:
        parse_signal(fields)
    except SignalError as error:
        raise InputError(f"{path}.{error}") from None


def _terms_of(traits: PersonTraits | AgentTraits) -> list[Table]:
    return (
        [each.terms for each in traits.habits.values()] if isinstance(traits, PersonTraits) else []
    )


def _settings(value: object, path: str) -> Table:
    settings = _table(value, path)
    _refuse_unknown(settings, sorted(_fields_of(Settings, but="timezone")), f"{path}.")
    _check_signal({"type": "settings", **settings}, path)
    return settings


def _persona(
    name: str, table: Table, path: str, traits: Callable[[Table, str], Traits]
) -> Persona[Traits]:
    usual = dict(table)
    # An agent has no settings: they would make it someone to coach.
    chosen = usual.pop("settings", {}) if traits is _person_traits else {}
    settings = _settings(chosen, f"{path}.settings")
    weekend = _table(usual.pop("weekend", {}), f"{path}.weekend")
    entries = _entries(usual.pop("spells", {}), f"{path}.spells")
    ordinary = traits(usual, path)

    def changed(changes: Table, where: str) -> Traits:
        found = traits(overlaid(usual, changes), where)
        if _terms_of(found) != _terms_of(ordinary):
            raise InputError(f"{where}.habits: only a habit's chance, hours and amount may change")
        return found

    spells = {}
    for spell, changes in entries.items():
        where = f"{path}.spells.{spell}"
        when = {key: changes.pop(key) for key in Timing.model_fields if key in changes}
        timing = _checked(Timing, when, where)
        if timing.then is not None and timing.then not in entries:
            raise InputError(f"{where}.then: names no spell; {nearest(timing.then, entries)}")
        spells[spell] = (timing, changed(changes, where))
    sequels = {timing.then for timing, _ in spells.values()}
    for spell, (timing, _) in spells.items():
        if timing.every_days is None and spell not in sequels:
            raise InputError(f"{path}.spells.{spell}: never begins; give it every_days")
    return Persona(name, ordinary, changed(weekend, f"{path}.weekend"), spells, settings)


def _personas(document: Table) -> dict[str, AnyPersona]:
    personas: dict[str, AnyPersona] = {}
    kinds: dict[str, tuple[str, Callable[[Table, str], Any]]] = {
        "people": ("every_person", _person_traits),
        "agents": ("every_agent", partial(_checked, AgentTraits)),
    }
    for group, (defaults, traits) in kinds.items():
        common = _table(document[defaults], defaults)
        _persona(defaults, common, defaults, traits)  # so that a fault there is named there
        for name, table in _entries(document[group], group).items():
            if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or name in personas:
                raise InputError(
                    f"{group}: {brief(name)} must be a name of its own, "
                    f"of 1 to {LONGEST_NAME} printable characters"
                )
            personas[name] = _persona(name, overlaid(common, table), f"{group}.{name}", traits)
    if not personas:
        raise InputError("no persona is left")
    return personas
