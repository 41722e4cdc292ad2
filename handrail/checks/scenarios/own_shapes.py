"""What can be expected of the users' machines: their states, their data and their events."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec

from handrail.checks.scenarios.conditions import Shape
from handrail.fsm.actions import Action
from handrail.fsm.machine import Machine
from handrail.fsm.scope import Term
from handrail.fsm.written import WrittenAction

_KINDS: dict[object, Literal["text", "number", "flag"]] = {
    **dict.fromkeys(("number", "integer", int, float), "number"),
    **dict.fromkeys(("bool", bool), "flag"),
    **dict.fromkeys(("label", str), "text"),
}
ANY_VALUE = Shape("any")


def innermost_state(machine: Machine[Any]) -> Shape:
    return Shape("text", names=machine.leaves, parents=machine.paths.keys() - machine.leaves)


def status_fields(machine: Machine[Any]) -> dict[str, Shape]:
    """As `status.machines` has them."""
    initial = msgspec.to_builtins(machine.data()) if machine.data else {}
    data = {name: _shape_like(value) for name, value in initial.items()}
    return {
        "state": innermost_state(machine),
        "since": Shape("time"),
        "data": Shape("record", fields=data),
    }


def _shape_like(value: object) -> Shape:
    if isinstance(value, list | tuple):
        return _shape_like(value[0] if value else None)._replace(many=True)
    return Shape(_KINDS[type(value)]) if type(value) in _KINDS else ANY_VALUE


def actions_of(machine: Machine[Any]) -> Iterator[object]:
    yield from (action for _, action in machine.actions())
    yield from (edge.set for edge in machine.edges if edge.set)


def has_functions(machine: Machine[Any]) -> bool:
    """Whether it may emit events that nothing declares."""
    return any(not isinstance(each, Action) or each.kind == "other" for each in actions_of(machine))


def events_of(machine: Machine[Any]) -> Iterator[tuple[str, dict[str, Shape]]]:
    """Each event that it declares, with its fields; once for each action that emits it."""
    for action in actions_of(machine):
        if isinstance(action, WrittenAction) and action.kind == "emit":
            written = action.expressions.items()
            yield action.target, {name: _shape_of(each.term) for name, each in written}
        elif isinstance(action, Action) and action.kind == "emit":
            yield action.target, dict.fromkeys(action.fields, ANY_VALUE)


def _shape_of(term: Term) -> Shape:
    kind = term.items if term.kind == "list" else term.kind
    if kind not in _KINDS:
        return ANY_VALUE._replace(many=term.kind == "list")
    return Shape(_KINDS[kind], many=term.kind == "list", names=term.labels)


def joined(first: Mapping[str, Shape], second: Mapping[str, Shape]) -> dict[str, Shape]:
    """The fields of either. One that both have may hold what either allows."""
    both = {name: _either(first[name], second[name]) for name in first if name in second}
    return {**first, **second, **both}


def _either(first: Shape, second: Shape) -> Shape:
    if (first.kind, first.many) != (second.kind, second.many):
        return ANY_VALUE
    if first.names is None or second.names is None:
        return first._replace(names=None)
    return first._replace(names=[*first.names, *second.names])
