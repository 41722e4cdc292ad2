"""The rows that describe a state or an edge, with the values of its machine's params."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from string import Formatter
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from handrail.diagrams.picture import Row
from handrail.diagrams.text import either, value_words
from handrail.fsm.actions import Guard, words_of
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.triggers import Timer
from handrail.fsm.written import WrittenAction, WrittenGuard

Step = Callable[[Any], object]


class Wording:
    """Reads a machine with two sets of params, A and B, which are the same unless it compares."""

    def __init__(self, machine: Machine[Any], a: object, b: object) -> None:
        self._machine, self._params = machine, (a, b)
        # Params that a row prints, and prints differently: rounding can hide a small change.
        self.contrasted: set[tuple[str, ...]] = set()

    def edge(self, edge: Edge[Any]) -> tuple[str, tuple[Row, ...]]:
        """Its title and its rows. With no name of its own, it goes by what it waits for."""
        rows = self._quoting("on", [on.words for on in edge.on])
        title = edge.name or either(on.name for on in edge.on)
        if len(rows) == 1 and not _has_a_name(edge):
            title = rows.pop().text
        if edge.guard:
            rows += self._quoting("if", [edge.guard.words])
        if isinstance(edge.set, WrittenAction):
            rows += (Row("set", each) for each in _assignments(edge.set))
        elif edge.set:
            rows.append(Row("set", words_of(edge.set)))
        rows += _actions("do", edge.do)
        return title, (*rows, *self._values([edge.guard, edge.set, *edge.do]))

    def state(self, state: State[Any], timers: Iterable[Timer]) -> tuple[Row, ...]:
        return (
            *_actions("enter", state.enter),
            *_actions("exit", state.exit),
            *self._values([*state.enter, *state.exit]),
            *(row for timer in timers for row in self._quoting("starts", [timer.words])),
            *(Row("limits", each) for each in _restrictions(state.restricts)),
        )

    def promise(self, never: Guard[Any]) -> str:
        rows = [*self._quoting("never", [never.words]), *self._values([never])]
        return f"Promise: {', '.join(map(str, rows))}."

    def _quoting(self, label: str, templates: Sequence[str]) -> list[Row]:
        a, b = (either(_filled(each, params) for each in templates) for params in self._params)
        for template in templates if a != b else ():
            for path, quotation in _quotations(template):
                if len({_filled(quotation, params) for params in self._params}) > 1:
                    self.contrasted.add(path)
        return _rows(label, a, b)

    def _values(self, parts: Iterable[object]) -> list[Row]:
        """Those of the params that these guards and actions name in their expressions."""
        rows = []
        for name in dict.fromkeys(name for part in parts for name in _names_in(part)):
            if name in self._machine.params:
                a, b = (f"{name} = {value_words(getattr(each, name))}" for each in self._params)
                rows += _rows("where", a, b)
                if a != b:
                    self.contrasted.add((name,))
        return rows


def _has_a_name(edge: Edge[Any]) -> bool:
    """A file's `after` edges are all named after their kind of timer."""
    if all(isinstance(on, Timer) for on in edge.on) and edge.name in ("wait", "silence"):
        return False
    return edge.name is not None


def _rows(label: str, a: str, b: str) -> list[Row]:
    return [Row(label, a)] if a == b else [Row(f"A {label}", a, True), Row(f"B {label}", b, True)]


def _filled(template: str, params: object) -> str:
    try:
        return template.format(p=params)
    except (AttributeError, LookupError, TypeError, ValueError):
        return template  # nothing checks the braces in a timer's label or in a promise


def _quotations(template: str) -> list[tuple[tuple[str, ...], str]]:
    """Each param that the words quote, with a template for it alone."""
    try:
        parts = list(Formatter().parse(template))
    except ValueError:
        return []
    return [(tuple(name.split(".")[1:]), f"{{{name}:{how}}}") for _, name, how, _ in parts if name]


def _names_in(part: object) -> list[str]:
    if isinstance(part, WrittenAction):
        return [name for each in part.expressions.values() for name in each.names]
    return [*part.expression.names] if isinstance(part, WrittenGuard) else []


def _assignments(action: WrittenAction) -> list[str]:
    return [f"{name} = {side.text}" for name, side in action.expressions.items()]


def _actions(label: str, actions: Sequence[Step]) -> list[Row]:
    return [Row(label, ", ".join(map(_action, actions)))] if actions else []


def _action(action: Step) -> str:
    if isinstance(action, WrittenAction) and action.expressions:
        return f"{action.words} ({', '.join(_assignments(action))})"
    return words_of(action)


def _restrictions(restricts: object) -> list[str]:
    """The engine does not know what they mean, so each that is set is shown as it is written."""
    if isinstance(restricts, BaseModel):
        restricts = restricts.model_dump(mode="json", exclude_defaults=True)
    table = to_jsonable_python(
        dict(restricts) if isinstance(restricts, Mapping) else restricts, serialize_unknown=True
    )
    if not isinstance(table, dict):
        return [] if table is None else [_listed(table)]
    return [
        key if value is True else f"{key}: {_listed(value)}"
        for key, value in table.items()
        if value is not False and value not in (None, [])
    ]


def _listed(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_listed, value))
    return value if isinstance(value, str) else value_words(value)
