"""The signals of one type that are worth sending to some machines, where they now stand."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise, product
from operator import ge, gt, le, lt
from random import Random
from types import SimpleNamespace
from typing import Any, NamedTuple

from handrail.checks.promises import data_of
from handrail.checks.verifying import boundaries
from handrail.checks.verifying.boundaries import LARGEST, Gap
from handrail.checks.verifying.clues import Clues, parts_of
from handrail.fsm import values
from handrail.fsm.calendar import DAY, HOUR, utc
from handrail.fsm.errors import SignalError
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.signals import Signal
from handrail.fsm.triggers import ALWAYS, DONE, Heard
from handrail.fsm.turn import Turn

JUST = 0.01  # as in just below and just above
MOST_SIGNALS = 800  # of one type, from one state
MOST_NUMBERS = 12  # of those that a machine mentions, for one field

Fields = dict[str, Any]
_WITHIN = {"minimum": ge, "maximum": le, "exclusiveMinimum": gt, "exclusiveMaximum": lt}


class Probe(NamedTuple):
    fields: Fields  # with its `type`
    signal: Signal


def around(points: Iterable[float], whole: bool) -> list[float]:
    """Each point, and a value in each stretch that the points divide the numbers into."""
    known = sorted(set(points))
    if whole:
        near = {n for p in known for n in (math.ceil(p) - 1, round(p), math.floor(p) + 1)}
        return sorted(near, key=_plainest)
    found = {*map(float, known), *((a + b) / 2 for a, b in pairwise(known) if b - a <= 2 * JUST)}
    for point in known:
        step = max(JUST, abs(point) * 1e-9)
        found |= {round(point - step, 9), round(point + step, 9)}
    return sorted(found, key=_plainest)


def _plainest(value: float) -> tuple[bool, bool, float]:
    """Of two failing runs that are as short, the one with the plainer values is found first."""
    return value < 0, value != round(value), abs(value)


@lru_cache(maxsize=256)
def _ranges(model: type[Signal]) -> dict[str, dict[str, float]]:
    """The limits that each field has."""
    ranges = {name: dict[str, float]() for name in model.model_fields}
    for name, schema in model.model_json_schema(by_alias=False)["properties"].items():
        for form in (schema, *schema.get("anyOf", ())):
            ranges[name] |= {key: form[key] for key in _WITHIN if key in form}
    return ranges


class _Listener(NamedTuple):
    name: str
    params: Any
    parts: list[object]  # what the signal may run
    clues: Clues  # in those
    everywhere: Clues
    gaps: list[Gap]


class SignalValues:
    """`sampled` names the fields that have values for which none that is sent can stand."""

    def __init__(
        self,
        kind: str,
        states: Sequence[tuple[Machine[Any], Sequence[str], Clues]],
        program: Runnable,
        send: Callable[[Fields], Probe],
    ) -> None:
        self._send = send
        self.kind, self._program, self._model = kind, program, program.signals[kind]
        self._listeners = [self._listener(*each) for each in states]
        self._types = values.visible_fields(self._model)
        self._parsed: dict[str, Probe | None] = {}
        self._fixed: dict[str, list[Any]] = {}
        self._required: Fields = {"type": kind}
        self._varying: list[str] = []  # the fields whose values depend on the machines' data
        self.sampled: dict[str, None] = {}
        for name, field in self._model.model_fields.items():
            if field.is_required():
                self._required[name] = self._example(name)
        for name, found in self._types.items():
            if any(each.clues.mention(f"signal.{name}") for each in self._listeners):
                self._fixed[name] = self._values_of(name, found)
        self._always = None if self._varying else list(self._combined(self._fixed))

    def to_send(self, turns: Callable[[str], Turn[Any]]) -> list[Probe]:
        """`turns` gives, for a machine's name, what its expressions would see."""
        if self._always is not None:
            return self._always
        choices = dict(self._fixed)
        for name in self._varying:
            near = self._near_the_data(name, turns)
            choices[name] = list(dict.fromkeys([*choices[name], *near]))
        return list(self._combined(choices))

    def _listener(
        self, machine: Machine[Any], states: Sequence[str], everywhere: Clues
    ) -> _Listener:
        params = self._program.params[machine.name]
        edges = [e for s in states for e in machine.edges_from(s) if Heard(self.kind) in e.on]
        edges += [edge for edge in machine.edges if {ALWAYS, DONE}.intersection(edge.on)]
        gaps = boundaries.gaps_in(parts := parts_of(machine, edges), machine)
        return _Listener(machine.name, params, parts, Clues.of(parts, params), everywhere, gaps)

    def _ends(self, name: str) -> list[float]:
        return [end for end in _ranges(self._model)[name].values() if abs(end) <= LARGEST]

    def _example(self, name: str) -> Any:
        found = self._types.get(name, values.Type("label"))
        if found.kind in ("number", "integer", "decimal"):
            limits = _ranges(self._model)[name].items()
            near = [1, *around(self._ends(name), found.kind == "integer")]
            return next((n for n in near if all(_WITHIN[k](n, end) for k, end in limits)), 1)
        plain = {"bool": True, "label": "a", "time": "2030-01-01T09:00:00+00:00"}
        return found.labels[0] if found.labels else plain[found.kind]

    def _values_of(self, name: str, found: values.Type) -> list[Any]:
        has_functions = any(each.clues.has_functions for each in self._listeners)
        compared = [boundaries.fixed_points(name, e.parts, e.params) for e in self._listeners]
        points = [point for each in compared for point in each or ()]
        labels = [label for each in self._listeners for label in each.everywhere.labels]
        numbers = [n for e in self._listeners for n in e.everywhere.numbers if abs(n) <= LARGEST]
        is_exact, whole = not has_functions and None not in compared, found.kind == "integer"
        choices: list[Any]
        if found.kind == "list":
            choices, is_exact = [[], *([each] for each in (*labels, *numbers))], False
        elif found.kind == "time":
            choices, is_exact = [], False
        elif found.kind == "bool" or found.labels:
            choices, is_exact = list(found.labels or (False, True)), True
        elif found.kind == "label":
            known = points if is_exact else labels
            unknown = [n for n in range(len(known) + 2) if f"a{n or ''}" not in known]
            choices = [*known, *(f"a{n or ''}" for n in unknown[: 1 if is_exact else 2])]
            # Such a field as a time zone takes few texts, and one that stands for them is lacking.
            is_exact &= self._parse({**self._required, name: choices[-1]}) is not None
        elif is_exact:
            choices = [*around(points, whole), *self._ends(name), *([] if points else [1])]
        else:
            choices = [1, 0, *around(points + numbers[:MOST_NUMBERS], whole), -1, *self._ends(name)]
        if not is_exact:
            self.sampled[name] = None
            self._varying += [name] if found.kind != "list" else []
        is_optional = not self._model.model_fields[name].is_required()
        choices = list({repr(each): each for each in choices}.values())
        return [*choices, None] if is_optional else choices

    def _near_the_data(self, name: str, turns: Callable[[str], Turn[Any]]) -> list[Any]:
        points: list[Any] = []
        kind = self._types[name].kind
        for machine, params, _, clues, everywhere, gaps in self._listeners:
            turn, held = turns(machine), Clues()
            held.take(data := list(data_of(turn.machine, turn.data).values()))
            if kind == "time":
                known = [each for each in (*data, *vars(params).values()) if type(each) is datetime]
                steps = [(utc(turn.now), n) for n in (HOUR, 400 * DAY, -DAY)]
                steps += product(known, (0, 1, -1))
                points += [(time + timedelta(seconds=n)).isoformat() for time, n in steps]
                continue
            if kind == "label":
                points += held.labels
                continue
            turn.signal = SimpleNamespace(type=self.kind)
            points += [gap.closed_by(name, turn) for gap in gaps if name in gap.fields]
            if clues.has_functions:
                limits = [0, *everywhere.numbers][:MOST_NUMBERS]
                for limit, datum in product(limits, list(held.numbers)[:MOST_NUMBERS]):
                    points += [limit - datum, datum - limit]
        if kind in ("label", "time"):
            return points
        return around([p for p in points if p is not None and abs(p) <= LARGEST], kind == "integer")

    def _combined(self, choices: Mapping[str, Sequence[Any]]) -> Iterator[Probe]:
        rows: Iterable[Sequence[Any]] = product(*choices.values())
        if math.prod(map(len, choices.values())) > MOST_SIGNALS:
            chance = Random(0)
            rows = [[*map(chance.choice, choices.values())] for _ in range(MOST_SIGNALS)]
            self.sampled.update(dict.fromkeys(choices))
        parsed = [self._parse(self._required | dict(zip(choices, r, strict=True))) for r in rows]
        if not any(parsed):
            self.sampled.update(dict.fromkeys(self._types))
        return filter(None, parsed)

    def _parse(self, chosen: Fields) -> Probe | None:
        """None if such a signal is refused."""
        if (key := repr(chosen)) not in self._parsed:
            fields = {name: value for name, value in chosen.items() if value is not None}
            try:
                self._parsed[key] = self._send(fields)
            except SignalError:
                self._parsed[key] = None
        return self._parsed[key]
