"""Guards, actions and timers as a file writes them. They keep their expressions, for `verify`."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from handrail.fsm import actions, schema, values
from handrail.fsm.actions import Action, Guard
from handrail.fsm.errors import brief
from handrail.fsm.expressions import Expression, compile_expression
from handrail.fsm.fields import MAX_NAME
from handrail.fsm.parts import Edge
from handrail.fsm.scope import Scope, Term, fixed_term
from handrail.fsm.tables import Reader, within
from handrail.fsm.triggers import DELAY, DURATION_RULE, LONGEST_WAIT, Timer, literally, seconds_in
from handrail.fsm.values import MOST_LISTED, Kind

_NAMED = {"snapshot": actions.snapshot, "activate": actions.activate, "say": actions.say}
_VERBS = {
    "emit": "with",
    "send": "with to",
    "raise": "delay",
    **dict.fromkeys(("set", *_NAMED), ""),
}
MOST_DELAYED = 1000  # by one action of one instance
_STORED_AS: dict[Kind | None, Callable[[Any], object]] = {
    "number": float,
    "integer": int,
    "decimal": values.exactly,
    "bool": bool,
    "label": str,
    "list": tuple,
}


@dataclass(frozen=True, kw_only=True)
class WrittenGuard(Guard[Any]):
    expression: Expression


@dataclass(frozen=True, kw_only=True)
class WrittenAction(Action[Any]):
    # By the datum that it sets, or by the field that it gives. A `send` has its `to` as "subject".
    expressions: Mapping[str, Expression] = field(compare=False)


@dataclass(frozen=True)
class Computed:
    """A timer's length or time, or an argument of a job."""

    expression: Expression
    is_length: bool = False

    def __call__(self, turn: Any) -> Any:
        value = self.expression.evaluate(turn)
        if value is None or not self.is_length:
            return value
        seconds = seconds_in(value) if isinstance(value, str) else float(value)
        if seconds is None or seconds > LONGEST_WAIT:
            raise turn.failure(f"{self.expression.text!r} gives no duration of up to ten years")
        return seconds if seconds > 0 else 1.0


class Writing:
    """Turns the parts of one file into functions."""

    def __init__(self, reader: Reader, data: Mapping[str, object]) -> None:
        self.reader, self.data = reader, data
        self.watched: dict[str, str] = {}
        self.delays: dict[Timer, Edge[Any]] = {}
        self._delayed_times = Counter[str]()

    def expression(
        self, text: str, scope: Scope, place: str, *kinds: Kind, exact: bool = False
    ) -> Expression:
        found = compile_expression(text, scope, place, self.reader, exact)
        if kinds and found.term.family not in (*kinds, None):
            needed, given = found.term._replace(kind=kinds[0], items=None).words, found.term.words
            self.reader.add(place, f"must be {needed}, but {brief(found.text)} is {given}")
        self.watched |= {n.split(".")[1]: place for n in found.names if n.startswith("machines.")}
        return found

    def value(self, value: object, scope: Scope, place: str, exact: bool = False) -> Expression:
        """A text is an expression, and any other value stands for itself."""
        if isinstance(value, str):
            return self.expression(value, scope, place, exact=exact)
        term = fixed_term(values.native(value))
        if term.kind is None:
            term = Term(lambda _turn: deepcopy(value), None)
        return Expression(json.dumps(value, ensure_ascii=False), place, term, {})

    def fields(self, part: schema.Action | schema.Run, scope: Scope) -> dict[str, Computed]:
        return {
            name: Computed(self.value(value, scope, within(part.at("with"), name)))
            for name, value in part.with_.items()
        }

    def guard(self, text: str, scope: Scope, place: str) -> WrittenGuard:
        found = self.expression(text, scope, place, "bool")
        return WrittenGuard(found.evaluate, literally(found.text), found.sees, expression=found)

    def setting(
        self, table: Mapping[str, object], scope: Scope, place: str
    ) -> WrittenAction | None:
        sides: dict[str, Expression] = {}
        for name, value in table.items():
            where, datum = within(place, name), scope.variables.get(name)
            sides[name] = self.value(value, scope, where, bool(datum and datum.kind == "decimal"))
            if datum and name in self.data:
                self._check_fit(name, datum, sides[name])
                if not isinstance(value, str) and sides[name].term.kind is None:
                    kinds = f"a number, true or false, or a list of up to {MOST_LISTED} of them"
                    self.reader.add(where, f"must be an expression, {kinds}")
            elif datum:
                self.reader.add(where, f"only data can be set, and {name!r} is not data")
            else:
                self.reader.unknown(where, "data", name, self.data)
        writes = [
            (name, side.evaluate, _STORED_AS.get(scope.variables[name].kind, copy))
            for name, side in sides.items()
            if name in self.data
        ]

        def run(turn: Any) -> None:
            data, found = turn.data, {}  # every side sees the data as it was
            for name, read, kept in writes:
                if (value := read(turn)) is not None:
                    found[name] = kept(value)
            for name in found:
                setattr(data, name, found[name])

        words = ", ".join(f"{name} = {side.text}" for name, side in sides.items())
        return WrittenAction(run, words, "set", place=place, expressions=sides) if sides else None

    def _check_fit(self, name: str, datum: Term, side: Expression) -> None:
        given = side.term
        if datum.kind is None or given.kind is None:
            return
        cause = f"{name} is {datum.words}, but {brief(side.text)} is {given.words}"
        if datum.kind == "integer" and given.kind in ("number", "decimal"):
            hint = "to hold fractions, write its initial value with a point, as in 0.0"
            self.reader.add(side.place, f"{cause} that may have a fraction; {hint}")
        elif datum.family != given.family or len({datum.items, given.items} - {None}) > 1:
            self.reader.add(side.place, cause)

    def actions(self, parts: list[schema.Action], scope: Scope) -> list[WrittenAction]:
        return [action for part in parts if (action := self._action(part, scope))]

    def _action(self, part: schema.Action, scope: Scope) -> WrittenAction | None:
        written = {key.rstrip("_"): getattr(part, key) for key in part.model_fields_set}
        fields, verbs = self.fields(part, scope), [verb for verb in _VERBS if verb in written]
        if len(verbs) != 1:
            self.reader.lacks(part.at(), f"an action has exactly one of {', '.join(_VERBS)}")
            return None
        verb, target = verbs[0], written[verbs[0]]
        for key in written.keys() - {verb, *_VERBS[verb].split()}:
            self.reader.add(part.at(key), f"{verb} has no `{key}`")
        if verb == "set" or target is None:
            return self.setting(part.set, scope, part.at("set"))
        if verb == "snapshot" and len(target) > MAX_NAME:
            self.reader.add(part.at(verb), f"may have {MAX_NAME} characters at most")
        expressions = {name: each.expression for name, each in fields.items()}
        if verb == "emit":
            made = actions.emit(target, **{name: _as_json(each) for name, each in fields.items()})
        elif verb == "send":
            if part.to is None:
                self.reader.lacks(part.at(), "needs `to`, an expression that names a subject")
            to = self.expression(part.to or "''", scope, part.at("to"), "label")
            made, expressions["subject"] = actions.send(target, to.evaluate, **fields), to
        elif verb == "raise":
            made = self._delayed(target, part) if part.delay else actions.raise_(target)
        else:
            made = _NAMED[verb](target)
        return WrittenAction(
            made.run, made.words, made.kind, target, made.fields, part.at(), expressions=expressions
        )

    def _delayed(self, signal: str, part: schema.Action) -> Action[Any]:
        """Its timer is the machine's, so it outlives the state."""
        if not (seconds := seconds_in(part.delay, shortest=0.001)):
            self.reader.add(part.at("delay"), f"must be a duration {DURATION_RULE}")
        self._delayed_times[signal] += 1
        name = f"{signal}{DELAY}{self._delayed_times[signal]}"
        timer = Timer(name, label=literally(f"a delay of {part.delay}"))
        raising = actions.raise_(signal)

        def start(turn: Any) -> None:
            due = turn.subject.timers.get(turn.machine.name + timer.key)
            queued = turn.instance.queued.pop(name, ())
            waiting = () if due is None else (due, *queued)
            if len(waiting) >= MOST_DELAYED:
                raise turn.failure(f"{signal} is already waiting {MOST_DELAYED:,} times")
            turn.queue_timer(timer, (*waiting, turn.now + seconds))

        def fire(turn: Any) -> None:
            turn.queue_timer(timer, turn.instance.queued.pop(name, ()))
            raising.run(turn)

        self.delays[timer] = Edge("*", timer, do=replace(raising, run=fire), place=part.at())
        return Action(start, f"raise {signal} in {part.delay}")


def _as_json(field: Computed) -> Callable[[Any], object]:
    """An event must be the same before it is stored and after, and JSON has no tuples."""
    if field.expression.term.kind in ("list", "decimal", "time", None):
        return lambda turn: turn.as_json({"": field(turn)})[""]
    return field.expression.evaluate


def expressions_of(part: object) -> list[Expression]:
    if isinstance(part, WrittenAction):
        return [*part.expressions.values()]
    return [part.expression] if isinstance(part, WrittenGuard | Computed) else []
