"""What can be expected: each field, its kind, and the names that it can hold.

It is all read from the models and machines that run. A misspelt name is refused against it,
because `expect no …` would otherwise hold for ever.
"""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from enum import Enum
from functools import cached_property, reduce
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from handrail.checks.promises import data_of
from handrail.checks.scenarios.conditions import FLAG, NUMBER, TEXT, TIME, Shape
from handrail.checks.scenarios.lines import Tokens, Value
from handrail.checks.scenarios.steps import Pattern
from handrail.fsm.actions import Action
from handrail.fsm.effects import EngineEffect, Event
from handrail.fsm.errors import InputError
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.scope import Term
from handrail.fsm.status import EngineStatus
from handrail.fsm.written import WrittenAction

Fields = dict[str, Shape]

_ANY = Shape("any")
_KINDS: dict[object, Shape] = {
    **dict.fromkeys(("number", "integer", "decimal", int, float, Decimal), NUMBER),
    **dict.fromkeys(("bool", bool), FLAG),
    **dict.fromkeys(("label", str), TEXT),
    **dict.fromkeys(("time", datetime), TIME),
}


class Vocabulary:
    """A program with things of its own to expect has a subclass."""

    status: type[BaseModel] = EngineStatus
    effects: tuple[type[BaseModel], ...] = get_args(EngineEffect)

    def __init__(self, program: Runnable) -> None:
        self.program = program
        self.subjects: set[str] = set()  # those that the story has named so far
        actions = (each for machine in program.own.values() for _, each in machine.actions())
        self._deeds = {each.kind if isinstance(each, Action) else "other" for each in actions}
        self.sends = bool(self._deeds & {"send", "other"})  # and so may bring in new subjects

    def variables(self) -> dict[str, Value]:
        return {}

    @cached_property
    def _kinds(self) -> dict[str, type[BaseModel]]:
        return {model.model_fields["kind"].default: model for model in self.effects}

    def _things(self) -> dict[str, str]:
        """By each word that may name one."""
        plurals = {f"{kind}s": kind for kind in self._kinds}
        return plurals | {name: name for name in ("status", "machine", "promises", *self._kinds)}

    def read_thing(self, words: Tokens) -> Pattern:
        things = self._things()
        return self._pattern(things[words.one_of(things, "thing to expect")], words)

    def _pattern(self, thing: str, words: Tokens) -> Pattern:
        if thing == "promises":
            raise InputError("promises have one form: `expect promises kept`")
        if thing == "status":
            return Pattern("status", thing, [], "the subject", "is unknown")
        if thing != "machine":
            return Pattern("effect", thing, [])
        if not self.program.own:
            raise InputError("the scenario has no machine; add a `machine` line, or --machine")
        name = words.one_of(self.program.own, "machine")
        return Pattern("named", thing, [], name, "has not started")

    def _fields(self) -> dict[str, Fields]:
        return {k: fields_of(model) for k, model in {"status": self.status, **self._kinds}.items()}

    def _names(self) -> dict[str, Collection[str]]:
        """By the names of fields, all that they can hold."""
        own = self.program.own.values()
        machines = [machine for machine in self.program.machines.values() if not machine.silent]
        return {
            **({} if self.sends else {"subject": self.subjects}),
            "machine": [*(machine.name for machine in machines), *self.program.own],
            "source target": {n for each in machines for n in _innermost_state(each).names or ()},
            "work": {name.partition(".")[0] for each in own for name in each.endings},
            "signal": self.program.signals,
            "trigger": {name for machine in machines for name in _triggers(machine)},
        }

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """By thing. A key such as `event event=ask_human` has what is left after that condition."""
        found, own = self._fields(), self.program.own
        names = {field: each for group, each in self._names().items() for field in group.split()}
        for fields in found.values():
            for name, shape in fields.items():
                if shape.kind == "text" and shape.names is None:
                    fields[name] = shape._replace(names=names.get(name))
        statuses = {name: _status_fields(machine) for name, machine in own.items()}
        found["status"]["machines"] = record({name: record(f) for name, f in statuses.items()})
        for name, machine in own.items():
            found[f"machine {name}"] = {
                **statuses[name]["data"].fields,
                **statuses[name],
                "states": Shape("text", many=True, names=machine.paths),
                "subject": found["status"]["subject"],
            }
            found[f"transition machine={name}"] = found["transition"] | {
                **dict.fromkeys(("source", "target"), _innermost_state(machine)),
                "trigger": Shape("text", names=_triggers(machine)),
            }
        return {thing: record(f) for thing, f in found.items()} | self._event_shapes(found["event"])

    def _built_in_events(self, fields: Fields) -> dict[str, Fields]:
        return {"machine_failed": fields}

    def _event_shapes(self, fields: Fields) -> dict[str, Shape]:
        common = {name: fields[name] for name in Event.model_fields}
        built_in, events = self._built_in_events(fields), dict[str, Fields]()
        for machine in self.program.own.values():
            for event, declared in _events_of(machine):
                events[event] = _joined(events.get(event, {}), declared)
        is_open = "other" in self._deeds  # a function may emit events that nothing declares
        named = {"event": Shape("text", names=[*built_in, *events], is_open=is_open)}
        return {
            "event": record(reduce(_joined, events.values(), fields) | named, is_open),
            **{f"event event={n}": record(common | f | named, is_open) for n, f in events.items()},
            **{f"event event={n}": record(f | named, True) for n, f in built_in.items()},
        }


def record(fields: Mapping[str, Shape], is_open: bool = False) -> Shape:
    return Shape("record", fields=fields, is_open=is_open)


def fields_of(model: type[BaseModel]) -> Fields:
    shown = {name: field for name, field in model.model_fields.items() if not field.exclude}
    return {name: _shape_of_type(field.annotation) for name, field in shown.items()}


def _shape_of_type(annotation: Any) -> Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return Shape("text", names=arguments)
    if origin is list:
        return _shape_of_type(arguments[0])._replace(many=True)
    if origin is dict:
        return Shape("json")
    if arguments:  # optional
        return _shape_of_type(arguments[0])
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return Shape("text", names=[member.value for member in annotation])
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return record(fields_of(annotation))
    return _KINDS.get(annotation, TEXT)


def _triggers(machine: Machine[Any]) -> set[str]:
    return {edge.name or on.name for edge in machine.edges for on in edge.on}


def _innermost_state(machine: Machine[Any]) -> Shape:
    """Or the one that holds all the innermost, which is parallel."""
    names = [*machine.leaves, *(name for name, each in machine.states.items() if each.parallel)]
    return Shape("text", names=names, parents=machine.paths.keys() - names)


def _status_fields(machine: Machine[Any]) -> dict[str, Shape]:
    """As `status.machines` has them."""
    initial = data_of(machine, None)
    data = {
        name: _shape_like(value) if machine.definition is None or value is not None else TIME
        for name, value in initial.items()
    }
    return {
        "state": _innermost_state(machine),
        "states": Shape("text", many=True, names=machine.leaves),
        "since": TIME,
        "data": record(data),
    }


def _shape_like(value: object) -> Shape:
    if isinstance(value, list | tuple):
        return _shape_like(value[0] if value else None)._replace(many=True)
    return _KINDS.get(type(value), _ANY)


def _events_of(machine: Machine[Any]) -> Iterator[tuple[str, dict[str, Shape]]]:
    """Each event that it declares, with its fields; once for each action that emits it."""
    for _, action in machine.actions():
        if isinstance(action, WrittenAction) and action.kind == "emit":
            written = action.expressions.items()
            yield action.target, {name: _shape_of(each.term) for name, each in written}
        elif isinstance(action, Action) and action.kind == "emit":
            yield action.target, dict.fromkeys(action.fields, _ANY)


def _shape_of(term: Term) -> Shape:
    kind = term.items if term.kind == "list" else term.kind
    if kind not in _KINDS:
        return _ANY._replace(many=term.kind == "list")
    return _KINDS[kind]._replace(many=term.kind == "list", names=term.labels)


def _joined(first: Mapping[str, Shape], second: Mapping[str, Shape]) -> dict[str, Shape]:
    """The fields of either. One that both have may hold what either allows."""
    both = {name: _either(first[name], second[name]) for name in first if name in second}
    return {**first, **second, **both}


def _either(first: Shape, second: Shape) -> Shape:
    if (first.kind, first.many) != (second.kind, second.many):
        return _ANY
    if first.names is None or second.names is None:
        return first._replace(names=None)
    return first._replace(names=[*first.names, *second.names])
