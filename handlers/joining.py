"""What a user's machine brings to the coach, checked: restrictions, wording, ramps and a rank."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec
from pydantic import TypeAdapter, ValidationError

from handrail.fsm import values
from handrail.fsm.actions import Action
from handrail.fsm.errors import Mistakes, brief
from handrail.fsm.fields import cause_of
from handrail.fsm.machine import Machine
from handrail.fsm.setup import Changes
from handrail.fsm.triggers import Heard, Occasion
from handrail.handlers.model import occasions
from handrail.handlers.model.limits import Coach
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.model.turn import may_say
from handrail.handlers.profile.messages import Wording, placeholders
from handrail.handlers.profile.profile import RampDay, RampDays, shipped
from handrail.handlers.vocabulary import FAILURE_MODES

ABOVE_ALL = "risk"
_KEPT_PREFIXES = ("safety.", "deletion.", "reply.")

_adapter = cache(TypeAdapter[Any])


def _validated(kind: Any, keys: type[Any], raw: object, place: str, found: Mistakes) -> Any:
    try:
        return _adapter(kind).validate_python(raw)
    except ValidationError as invalid:
        for error in invalid.errors():
            parts = (f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error["loc"])
            where = place + "".join(parts)
            if error["type"] == "extra_forbidden":
                found.unknown(where, "key", error["loc"][-1], keys.model_fields)
            elif error["type"] == "literal_error":
                found.add(where, f"{cause_of(error)}, not {brief(error['input'])}")
            elif error["type"] != "too_short" or not error["input"]:
                found.add(where, cause_of(error))
    return None


def tables_of(machine: Machine[Any], found: Mistakes) -> dict[str, tuple[Coach, ...]]:
    """For each innermost state, the `coach` tables that hold in it."""
    tables = {
        name: _validated(Coach, Coach, state.restricts, f"{machine.place_of(name)}.coach", found)
        for name, state in machine.states.items()
        if state.restricts is not None
    }
    for name in tables:
        if any(state.parallel for state in machine.paths[name][:-1]):
            cause = "a region cannot have one; put it on the parallel state, or in another machine"
            found.add(f"{machine.place_of(name)}.coach", cause)
    return {
        name: tuple(tables[state.name] for state in path if tables.get(state.name))
        for name, path in machine.paths.items()
    }


def has_episodes(machine: Machine[Any]) -> bool:
    return machine.restricts


def check(own: Mapping[str, Machine[Any]], changes: Changes, found: Mistakes) -> None:
    for machine in (each for each in own.values() if not each.is_checked):
        if machine.name in (*shipped(), ABOVE_ALL) and machine.name not in FAILURE_MODES:
            found.add(machine.place("name"), "Handrail has a use for this name; choose another")
        _check_messages(machine, found)
        _check_ramps(machine, changes, found)
        for edge in machine.edges:
            for on in edge.on:
                if isinstance(on, Heard) and on.name in occasions.PUBLIC:
                    found.add(machine.place_of(edge), f"it is no signal; write {on.name.upper()}")
                elif isinstance(on, Occasion) and on not in occasions.PUBLIC.values():
                    found.add(machine.place_of(edge), "the occasions are DAY_CLOSED and BRIEFING")
        for where, action in machine.actions():
            if not isinstance(action, Action):
                continue
            place, key = action.place or where, action.target
            if action.kind == "say" and key in shipped()["messages"] and not may_say(key, own):
                found.add(place, f"the message {key!r} is Handrail's own; write one under messages")


def _check_messages(machine: Machine[Any], found: Mistakes) -> None:
    if machine.is_stand_in:
        return  # they were checked against its data when it was stored
    data = msgspec.to_builtins(machine.data()) if machine.data else {}
    known = [*data, *machine.params, "name"]
    for key, raw in machine.messages.items():
        place = machine.place("messages", f'"{key}"')
        if not all(map(values.is_name, str(key).split(".", 3))):
            found.add(place, 'a key is made of names, joined by dots, such as "flare.gentle"')
        elif key.startswith(_KEPT_PREFIXES):
            found.add(place, "keys that start like this are Handrail's own")
        if (wording := _validated(Wording, Wording, raw, place, found)) is None:
            continue
        if "safety" in wording.tags:
            found.add(place, "the tag 'safety' passes the gate, so only Handrail's own have it")
        if wording.when:
            found.add(f"{place}.when", "a machine's message has no special cases; write another")
        try:
            for name in sorted(set().union(*map(placeholders, wording.variants())) - {*known}):
                found.unknown(place, "placeholder", name, known)
        except ValueError as error:
            found.add(place, f"{error}; write {{{{ or }}}} for a brace")


def _check_ramps(machine: Machine[Any], changes: Changes, found: Mistakes) -> None:
    given = changes.table.get("catalogue")
    catalogue = {**shipped()["catalogue"], **(given if isinstance(given, Mapping) else {})}
    tasks = [name for name, task in catalogue.items() if task is not False]
    for name, raw in machine.protocols.items():
        place = machine.place("ramps", str(name))
        values.check_name(name, place, found)
        days = _validated(RampDays, RampDay, _days(raw), place, found) or ()
        for task in (task for day in days for task in day.tasks if task not in tasks):
            found.unknown(place, "task", task, tasks)


def _days(ramp: object) -> object:
    return [ramp] if isinstance(ramp, Mapping) else ramp


def profile_base(own: Mapping[str, Machine[Any]]) -> dict[str, Any]:
    """The shipped profile with the machines' messages and ramps, which a profile may change."""
    base = dict(shipped())
    for machine in own.values():
        base["messages"] = base["messages"] | machine.messages
        base["ramps"] = base["ramps"] | {k: _days(days) for k, days in machine.protocols.items()}
    return base


def ranking(own: Mapping[str, Machine[Any]], found: Mistakes) -> dict[str, int]:
    """A machine stands just above the one that it outranks, and otherwise last."""
    order = [*FAILURE_MODES, *(name for name, each in own.items() if each.outranks is None)]
    waiting = [machine for machine in own.values() if machine.outranks is not None]
    while placeable := [machine for machine in waiting if machine.outranks in order]:
        for machine in placeable:
            order.insert(order.index(machine.outranks or ""), machine.name)
            waiting.remove(machine)
    for machine in waiting:
        place = machine.place("outranks")
        if machine.outranks == ABOVE_ALL:
            found.add(place, f"no machine can outrank {ABOVE_ALL}")
        elif machine.outranks is None or machine.outranks not in own:
            found.unknown(place, "failure mode", machine.outranks, order)
        elif own[machine.outranks].outranks in own:
            found.add(place, "machines cannot outrank one another in a circle")
    return {name: rank for rank, name in enumerate(order)}


def check_declarations(machine: Machine[Any], found: Mistakes) -> None:
    """A signal of a machine's own must not be taken for the coach's one of that name."""
    for name, fields in machine.signals.items():
        are_extras = all(f.optional or f.labels for f in fields.values())  # a list takes no "?"
        if name in SIGNAL_TYPES and not (fields and are_extras):
            found.add(
                machine.place("signals", name),
                "is a signal of the coach's, which a machine may only add optional fields to, such"
                ' as "number?"; rename the signal, or run with no coach (Engine, or --no-coach)',
            )
