"""Turns a machine into a picture, whose rows have the values of its params."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from string import Formatter
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from handrail.diagrams.counts import Traffic, counted
from handrail.diagrams.differences import ProfilePair, notes_on
from handrail.diagrams.picture import DrawnState, EdgeCard, Picture, Row
from handrail.diagrams.text import either, value_words
from handrail.fsm.actions import Guard, words_of
from handrail.fsm.errors import InputError, brief
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.parts import Work
from handrail.fsm.program import Program
from handrail.fsm.triggers import DONE, Inner, Timer
from handrail.fsm.written import WrittenAction, expressions_of

ORDERED = (
    "Where several edges answer one trigger, the lowest [number] whose condition holds is taken."
)
SETTLES = "Edges that stay put all act first. After a move, the same trigger is tried again."
STAND_IN = (
    "Drawn from the outline that the database keeps. For all of it, give --machine module:name."
)


def picture_of(
    machine: Machine[Any],
    program: Program,
    *,
    current: str | Collection[str] | None = None,
    counts: Mapping[str, int] | None = None,
    links: Mapping[str, str] | None = None,
    traffic: Traffic | None = None,
    notes: Sequence[str] = (),
    comparison: ProfilePair | None = None,
) -> Picture:
    active = frozenset([current] if isinstance(current, str) else current or ())
    for state in active - machine.paths.keys():
        raise InputError(f"current: the {machine.name} machine has no state {brief(state)}")
    other = comparison.program if comparison else program
    wording = RowWriter(machine, program.params[machine.name], other.params[machine.name])
    edges = _cards(machine, wording)
    cards = [card for _, card in edges]
    defaults = [EdgeCard("by default", (n,), s.to, ()) for n, s in machine.states.items() if s.to]
    places = {each.name: each for each in _places(machine, machine.root, edges, wording)}
    notes = [*map(wording.promise, machine.promises), *[STAND_IN] * machine.is_stand_in, *notes]
    notes += [f"It is for subjects named {either(machine.subjects)}."] if machine.subjects else []
    if (starts := machine.root.initials)[1:]:
        notes.append(f"It starts in {' and '.join(starts)}.")
    if traffic is not None and not machine.silent:
        cards, left_over = counted(machine, edges, traffic)
        notes += left_over
    if comparison is not None:
        notes += notes_on(comparison, machine.name, wording.contrasted)
    rules = [ORDERED] * any(card.order for card in cards) + [SETTLES] * machine.settles
    cards += defaults
    marks = active, counts or {}, links or {}
    return Picture(machine.name, places, machine.initial, cards, rules, notes, *marks)


def _places(
    machine: Machine[Any],
    holder: State[Any],
    cards: Sequence[tuple[Edge[Any], EdgeCard]],
    wording: "RowWriter",
) -> Iterator[DrawnState]:
    """Each box comes before what it holds, and among siblings the initial one comes first."""
    first = machine.paths[holder.initial] if holder.initial else ()
    for state in sorted(holder.states, key=lambda each: each not in first):
        # Its timers go without saying if their edges all leave from this state.
        sources = ({card.sources for edge, card in cards if t in edge.on} for t in state.timers)
        timers = () if all(each == {(state.name,)} for each in sources) else state.timers
        holders = tuple(each.name for each in machine.paths[state.name][:-1])
        rows, kind = wording.state(state, timers), (state.parallel, state.history)
        yield DrawnState(
            state.name, holders, bool(state.states), state in first, state.final, rows, *kind
        )
        yield from _places(machine, state, cards, wording)


def _cards(machine: Machine[Any], wording: "RowWriter") -> list[tuple[Edge[Any], EdgeCard]]:
    """An edge has a card for each depth that it leaves from, since depth decides its turn."""
    cards, depths = [], []
    for edge in machine.edges:
        title, rows = wording.edge(edge)
        by_depth = defaultdict[int, list[str]](list, {0: []} if edge.anywhere else {})
        for source in () if edge.anywhere else dict.fromkeys(edge.sources):
            by_depth[len(machine.paths[source])].append(source)
        for depth, sources in by_depth.items():
            card = EdgeCard(title, _folded(machine, edge, sources), edge.targets, rows)
            cards.append((edge, card))
            depths.append(depth)
    asked = sorted(range(len(cards)), key=lambda index: -depths[index])
    for index, order in zip(asked, _orders(machine, [cards[each] for each in asked]), strict=True):
        cards[index] = cards[index][0], replace(cards[index][1], order=order)
    return cards


def _folded(machine: Machine[Any], edge: Edge[Any], sources: Sequence[str]) -> tuple[str, ...]:
    """A box stands for its children when they are all among the sources."""
    for source in sources:
        for holder in machine.paths[source][-2:-1]:
            children = {child.name for child in holder.children}
            if children.issubset(sources) and not (holder.parallel or DONE in edge.on):
                boxed = (holder.name if each in children else each for each in sources)
                return _folded(machine, edge, [*dict.fromkeys(boxed)])
    return tuple(sources)


def _orders(machine: Machine[Any], cards: Sequence[tuple[Edge[Any], EdgeCard]]) -> list[int | None]:
    """For cards in the order of asking: a number above that of each rival asked before it."""
    within = defaultdict(list)
    for leaf in machine.leaves:
        for state in machine.paths[leaf]:
            within[state.name].append(leaf)
    latest: dict[tuple[str, str], int] = {}  # by innermost state and trigger
    numbers: list[int] = []
    rivalled = set()
    for index, (edge, card) in enumerate(cards):
        rivalling = () if machine.settles and edge.to is None else edge.on  # or else it always acts
        leaves = [leaf for each in card.sources or edge.sources for leaf in within[each]]
        triggers = [on.key + str(card.sources) * (on is DONE) for on in rivalling]
        keys = [*product(leaves, triggers)]
        if rivals := {latest[key] for key in keys if key in latest}:
            rivalled |= {index, *rivals}
        numbers.append(1 + max((numbers[rival] for rival in rivals), default=0))
        latest.update(dict.fromkeys(keys, index))
    return [number if index in rivalled else None for index, number in enumerate(numbers)]


class RowWriter:
    """Reads a machine with two sets of params, A and B, which are the same unless it compares."""

    def __init__(self, machine: Machine[Any], a: object, b: object) -> None:
        self._machine, self._params = machine, (a, b)
        # Params that a row prints, and prints differently: rounding can hide a small change.
        self.contrasted: set[tuple[str, ...]] = set()

    def edge(self, edge: Edge[Any]) -> tuple[str, tuple[Row, ...]]:
        """Its title and its rows. With no name of its own, it goes by what it waits for."""
        awaited = [on.name if isinstance(on, Inner) else on.words for on in edge.on]
        rows = self._quoting("on", awaited)
        title = edge.name or either(on.name for on in edge.on)
        if len(rows) == 1 and not _has_a_name(edge):
            title = rows.pop().text
        if edge.guard:
            rows += self._quoting("if", [edge.guard.words])
        if isinstance(edge.set, WrittenAction):
            rows += (Row("set", each) for each in _assignments(edge.set))
        elif edge.set:
            rows.append(Row("set", words_of(edge.set)))
        rows += _actions("do", edge.do) + [Row("and", "leaves its state first")] * edge.reenter
        timed = [on.at or on.duration for on in edge.on if isinstance(on, Timer)]
        return title, (*rows, *self._values([*timed, edge.guard, edge.set, *edge.do]))

    def state(self, state: State[Any], timers: Iterable[Timer]) -> tuple[Row, ...]:
        children, work = [child.name for child in state.states], state.run
        is_deep = state.initials[1:] or state.initial not in (None, *children)
        return (
            *[Row("from", " and ".join(state.initials))] * bool(is_deep),
            *_actions("enter", state.enter),
            *([Row("run", _work(work))] if work else []),
            *_actions("exit", state.exit),
            *self._values([*state.enter, *state.exit, *(work.arguments.values() if work else ())]),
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
        rows, names = [], (n for part in parts for e in expressions_of(part) for n in e.names)
        for name in dict.fromkeys(names):
            if name in self._machine.params:
                a, b = (f"{name} = {value_words(getattr(each, name))}" for each in self._params)
                rows += _rows("where", a, b)
                if a != b:
                    self.contrasted.add((name,))
        return rows


def _has_a_name(edge: Edge[Any]) -> bool:
    """A file's `after` edges are all named after their kind of timer."""
    if edge.place and isinstance(edge.on[0], Timer) and edge.name in ("wait", "silence", "at"):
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


def _work(work: Work) -> str:
    given = [f"{k} = {e.text}" for k, v in work.arguments.items() for e in expressions_of(v)]
    arguments = ", ".join(given or work.arguments)
    parts = [
        f"{work.name} ({arguments})" if arguments else work.name,
        f"{work.retries + 1} attempts" * bool(work.retries),
        f"timeout {work.timeout}" * bool(work.timeout),
    ]
    return ", ".join(filter(None, parts))


def _assignments(action: WrittenAction) -> list[str]:
    return [f"{name} = {side.text}" for name, side in action.expressions.items()]


def _actions(label: str, actions: Sequence[Callable[[Any], object]]) -> list[Row]:
    return [Row(label, ", ".join(map(_action, actions)))] if actions else []


def _action(action: Callable[[Any], object]) -> str:
    if isinstance(action, WrittenAction) and action.kind == "set":
        return f"set {action.words}"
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
