"""Guards and actions as a file writes them. They keep their expressions, for `verify` to read."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from handrail.fsm import actions
from handrail.fsm.actions import Action, Guard
from handrail.fsm.errors import brief
from handrail.fsm.expressions import Expression, compile_expression
from handrail.fsm.fields import MAX_NAME
from handrail.fsm.scope import Scope, Term, fixed_term
from handrail.fsm.tables import Reader, Table, within
from handrail.fsm.triggers import literally
from handrail.fsm.values import MOST_LISTED, Kind

_NAMED_ACTIONS = {"snapshot": actions.snapshot, "activate": actions.activate, "say": actions.say}
_VERBS = ("emit", *_NAMED_ACTIONS)
_STORED_AS: dict[Kind | None, Callable[[Any], object]] = {
    "number": float,
    "integer": int,
    "bool": bool,
    "label": str,
    "list": tuple,
}


@dataclass(frozen=True, kw_only=True)
class WrittenGuard(Guard[Any]):
    expression: Expression


@dataclass(frozen=True, kw_only=True)
class WrittenAction(Action[Any]):
    # By the datum that it sets, or by the field of the event that it emits.
    expressions: Mapping[str, Expression] = field(compare=False)


def read_guard(text: object, scope: Scope, place: str, reader: Reader) -> WrittenGuard | None:
    if not isinstance(text, str):
        reader.reject(place, 'must be a condition in quotes, such as "spent > limit"')
        return None
    found = compile_expression(text, scope, place, reader)
    if found.term.kind not in ("bool", None):
        reader.add(place, f"must be true or false, but {brief(found.text)} is {found.term.words}")
    return WrittenGuard(found.holds, literally(found.text), found.sees, expression=found)


def read_set(
    table: Table, data: Mapping[str, object], scope: Scope, place: str, reader: Reader
) -> WrittenAction | None:
    sides: dict[str, Expression] = {}
    for name, value in table.items():
        where = within(place, name)
        sides[name] = _value(value, scope, where, reader)
        if name in data:
            _check_fit(name, scope.variables[name], sides[name], reader)
            if not isinstance(value, str) and sides[name].term.kind is None:
                listed = f"a list of up to {MOST_LISTED} numbers or texts"
                reader.add(where, f"must be an expression, a number, true or false, or {listed}")
        elif name in scope.variables:
            reader.add(where, f"only data can be set, and {name!r} is not data")
        else:
            reader.unknown(where, "data", name, data)
    writes = [
        (name, side.evaluate, _STORED_AS.get(scope.variables[name].kind, str))
        for name, side in sides.items()
        if name in data
    ]

    def run(turn: Any) -> None:
        for name, value, stored in [(name, read(turn), stored) for name, read, stored in writes]:
            if value is not None:
                setattr(turn.data, name, stored(value))

    words = ", ".join(f"{name} = {side.text}" for name, side in sides.items())
    return WrittenAction(run, words, "set", place=place, expressions=sides) if sides else None


def _check_fit(name: str, datum: Term, side: Expression, reader: Reader) -> None:
    given = side.term
    if datum.kind is None or given.kind is None:
        return
    cause = f"{name} is {datum.words}, but {brief(side.text)} is {given.words}"
    if (datum.kind, given.kind) == ("integer", "number"):
        hint = "to hold fractions, write its initial value with a point, as in 0.0"
        reader.add(side.place, f"{cause} that may have a fraction; {hint}")
    elif datum.family != given.family or len({datum.items, given.items} - {None}) > 1:
        reader.add(side.place, cause)


def _value(value: object, scope: Scope, place: str, reader: Reader) -> Expression:
    """A text is an expression, and any other value stands for itself."""
    if isinstance(value, str):
        return compile_expression(value, scope, place, reader)
    term = fixed_term(value)
    if term.kind is None:
        term = Term(lambda _turn: deepcopy(value), None)
    return Expression(json.dumps(value, ensure_ascii=False), place, term, {})


def read_actions(
    table: Table, key: str, scope: Scope, place: str, reader: Reader
) -> list[Action[Any]]:
    found = (_action(item, scope, where, reader) for item, where in reader.each(table, key, place))
    return [action for action in found if action]


def _action(item: object, scope: Scope, place: str, reader: Reader) -> WrittenAction | None:
    table = reader.table(item, place, (*_VERBS, "with"))
    verbs = [verb for verb in _VERBS if verb in table]
    fields = {
        name: _value(value, scope, within(f"{place}.with", name), reader)
        for name, value in reader.part(table, "with", place).items()
    }
    if len(verbs) != 1:
        if verbs or table.keys() <= {"with"}:  # otherwise its mistyped key has been named
            reader.add(place, "an action has exactly one of emit, snapshot, activate and say")
        return None
    verb = verbs[0]
    if verb != "emit" and "with" in table:
        reader.add(within(place, "with"), "only emit has fields")
    if (target := reader.text(table, verb, place, "a name")) is None:
        return None
    if verb == "snapshot" and len(target) > MAX_NAME:
        reader.add(within(place, verb), f"may have {MAX_NAME} characters at most")
    if verb == "emit":
        made = actions.emit(target, **{name: _as_json(each) for name, each in fields.items()})
    else:
        made = _NAMED_ACTIONS[verb](target)
    return WrittenAction(
        made.run, made.words, made.kind, target, made.fields, place, expressions=fields
    )


def _as_json(expression: Expression) -> Callable[[Any], object]:
    """An event must be the same before it is stored and after, and JSON has no tuples."""
    if expression.term.kind != "list":
        return expression.evaluate
    return lambda turn: None if (items := expression.evaluate(turn)) is None else list(items)
