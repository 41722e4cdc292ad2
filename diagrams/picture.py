"""What a diagram says, whatever its format: states, a card for each edge, and notes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from handrail.diagrams import differences
from handrail.diagrams.text import either, shorten, wrap
from handrail.fsm.actions import words_of
from handrail.fsm.errors import InputError, brief
from handrail.fsm.machine import Edge, Machine
from handrail.fsm.program import Program

# How often edges were taken, by (source, target) or by (source, target, trigger).
Traffic = Mapping[tuple[str, str], int] | Mapping[tuple[str, str, str], int]

LONGEST_NAME = 48


class Row(NamedTuple):
    label: str
    text: str
    differs: bool = False

    def lines(self, width: int) -> list[str]:
        """A list of callbacks breaks between them, where it can."""
        if self.label != "do":
            return wrap(self.text, width)
        lines: list[str] = []
        for item in re.split("(?<=,) ", self.text):
            if lines and len(lines[-1]) + len(item) < width:
                lines[-1] += f" {item}"
            else:
                lines += wrap(item, width)
        return lines


@dataclass(frozen=True)
class Card:
    """One declared edge. Without a target it is a reaction."""

    trigger: str
    sources: tuple[str, ...]
    target: str | None
    rows: tuple[Row, ...]
    taken: Mapping[str, int]  # by source; empty where that is not known

    @property
    def differs(self) -> bool:
        return any(row.differs for row in self.rows)

    @property
    def heading(self) -> str:
        return f"{self.trigger}  ≠ differs" if self.differs else self.trigger


@dataclass(frozen=True)
class Picture:
    name: str
    states: tuple[str, ...]  # the initial one first
    cards: tuple[Card, ...]
    current: str | None
    notes: tuple[str, ...]

    @property
    def moves(self) -> list[tuple[Card, str]]:
        """Each card that has a target, with it."""
        return [(card, card.target) for card in self.cards if card.target is not None]

    @property
    def reactions(self) -> list[Card]:
        return [card for card in self.cards if card.target is None]


class Comparison(NamedTuple):
    """Profile B, and what to call the two."""

    program: Program
    names: tuple[str, str]
    settings: tuple[Mapping[str, Any], Mapping[str, Any]]


def picture_of(
    machine: Machine[Any],
    program: Program,
    *,
    current: str | None = None,
    traffic: Traffic | None = None,
    subject: str | None = None,
    comparison: Comparison | None = None,
) -> Picture:
    if current is not None and current not in machine.states:
        raise InputError(f"current: the {machine.name} machine has no state {brief(current)}")
    notes = []
    if subject is not None and current is not None:
        notes.append(f"Subject “{shorten(subject, LONGEST_NAME)}” is now in {current}.")
    counts: dict[tuple[str, ...], int] | None = None
    if traffic is not None:
        counts, left_over = _attribute(machine, traffic)
        notes += left_over
    if comparison is not None:
        a, b = (shorten(name, LONGEST_NAME) for name in comparison.names)
        notes.append(f"Profile A is “{a}” and B is “{b}”.")
    params = other = program.params[machine.name]
    if comparison is not None:
        other = comparison.program.params[machine.name]
        notes += differences.unshown(machine, params, other, comparison.settings)
    cards = tuple(_card(machine, edge, params, other, counts or {}) for edge in machine.edges)
    return Picture(machine.name, machine.leaves, cards, current, tuple(notes))


def times(count: int) -> str:
    return f"{count:,}×"


def _card(
    machine: Machine[Any],
    edge: Edge[Any],
    a: object,
    b: object,
    counts: Mapping[tuple[str, ...], int],
) -> Card:
    rows = _rows("on", *(either(on.words.format(p=p) for on in edge.on) for p in (a, b)))
    if edge.guard is not None:
        rows += _rows("if", edge.guard.describe(a), edge.guard.describe(b))
    if edge.do:
        rows.append(Row("do", ", ".join(map(words_of, edge.do))))
    name, sources = edge.name or edge.on[0].name, _sources(machine, edge)
    target = edge.to and machine.innermost(edge.to)
    keys = {source: (source, target or "", name) for source in sources}
    taken = {source: counts[key] for source, key in keys.items() if key in counts}
    return Card(name, sources, target, tuple(rows), taken)


def _rows(label: str, a: str, b: str) -> list[Row]:
    return [Row(label, a)] if a == b else [Row(f"A {label}", a, True), Row(f"B {label}", b, True)]


def _sources(machine: Machine[Any], edge: Edge[Any]) -> tuple[str, ...]:
    return tuple(leaf for leaf in machine.leaves if edge in machine.edges_from(leaf))


def _attribute(
    machine: Machine[Any], traffic: Traffic
) -> tuple[dict[tuple[str, ...], int], list[str]]:
    """Counts by (source, target, trigger), and a note for each that fits no single edge."""
    counts: dict[tuple[str, ...], int] = {
        (source, machine.innermost(edge.to), edge.name or edge.on[0].name): 0
        for edge in machine.edges
        for source in _sources(machine, edge)
        if edge.to is not None
    }
    declared, notes = list(counts), []
    for key, count in sorted((tuple(key), count) for key, count in traffic.items() if count):
        fitting = [each for each in declared if each[: len(key)] == key]
        if len(fitting) == 1:
            counts[fitting[0]] = count
            continue
        for each in fitting:
            counts.pop(each, None)
        by = either(each[2] for each in fitting) if fitting else "an edge that is gone"
        notes.append(f"{key[0]} → {key[1]} was taken {times(count)}, by {by}.")
    return counts, notes
