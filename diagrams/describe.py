"""Turns a machine of a program into a picture."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from handrail.diagrams.counts import Traffic, counted
from handrail.diagrams.differences import Comparison, notes_on
from handrail.diagrams.picture import Card, Picture, Place
from handrail.diagrams.wording import Wording
from handrail.fsm.errors import InputError, brief
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.program import Program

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
    traffic: Traffic | None = None,
    notes: Sequence[str] = (),
    comparison: Comparison | None = None,
) -> Picture:
    active = frozenset([current] if isinstance(current, str) else current or ())
    for state in active - machine.paths.keys():
        raise InputError(f"current: the {machine.name} machine has no state {brief(state)}")
    other = comparison.program if comparison else program
    wording = Wording(machine, program.params[machine.name], other.params[machine.name])
    edges = _cards(machine, wording)
    cards = [card for _, card in edges]
    places = {each.name: each for each in _places(machine, machine.top, edges, wording)}
    notes = [*map(wording.promise, machine.promises), *[STAND_IN] * machine.is_stand_in, *notes]
    if traffic is not None and not machine.silent:
        cards, left_over = counted(machine, edges, traffic)
        notes += left_over
    if comparison is not None:
        notes += notes_on(comparison, machine.name, wording.contrasted)
    rules = [ORDERED] * any(card.order for card in cards) + [SETTLES] * machine.settles
    return Picture(
        machine.name,
        places,
        machine.initial,
        tuple(cards),
        active,
        tuple(rules),
        tuple(notes),
        counts or {},
    )


def _places(
    machine: Machine[Any],
    states: Sequence[State[Any]],
    cards: Sequence[tuple[Edge[Any], Card]],
    wording: Wording,
) -> Iterator[Place]:
    """Each box comes before what it holds, and among siblings the initial one comes first."""
    for state in sorted(states, key=lambda each: not _leads_to_the_start(machine, each)):
        # Its timers go without saying if their edges all leave from this state.
        sources = ({card.sources for edge, card in cards if t in edge.on} for t in state.timers)
        timers = () if all(each == {(state.name,)} for each in sources) else state.timers
        holders = tuple(each.name for each in machine.paths[state.name][:-1])
        initial, rows = _leads_to_the_start(machine, state), wording.state(state, timers)
        yield Place(state.name, holders, bool(state.states), initial, state.final, rows)
        yield from _places(machine, state.states, cards, wording)


def _leads_to_the_start(machine: Machine[Any], state: State[Any]) -> bool:
    path = machine.paths[state.name]
    return (
        state is machine.paths[machine.initial][0]
        if len(path) == 1
        else path[-2].initial == state.name
    )


def _cards(machine: Machine[Any], wording: Wording) -> list[tuple[Edge[Any], Card]]:
    """An edge has a card for each depth that it leaves from, since depth decides its turn."""
    cards, depths = [], []
    for edge in machine.edges:
        title, rows = wording.edge(edge)
        by_depth = defaultdict(list)
        for source in dict.fromkeys(edge.sources):
            by_depth[len(machine.paths[source])].append(source)
        for depth, sources in by_depth.items():
            cards.append(
                (edge, Card(title, _folded(machine, sources), (edge.to,) if edge.to else (), rows))
            )
            depths.append(depth)
    asked = sorted(range(len(cards)), key=lambda index: -depths[index])
    for index, order in zip(asked, _orders(machine, [cards[each] for each in asked]), strict=True):
        cards[index] = cards[index][0], replace(cards[index][1], order=order)
    return cards


def _folded(machine: Machine[Any], sources: Sequence[str]) -> tuple[str, ...]:
    """A box stands for its children when they are all among the sources."""
    for source in sources:
        for holder in machine.paths[source][-2:-1]:
            children = {child.name for child in holder.states}
            if children.issubset(sources):
                boxed = (holder.name if each in children else each for each in sources)
                return _folded(machine, [*dict.fromkeys(boxed)])
    return tuple(sources)


def _orders(machine: Machine[Any], cards: Sequence[tuple[Edge[Any], Card]]) -> list[int | None]:
    """For cards in the order of asking: a number above that of each rival asked before it."""
    within = defaultdict(list)
    for leaf in machine.leaves:
        for state in machine.paths[leaf]:
            within[state.name].append(leaf)
    latest: dict[tuple[str, str], int] = {}  # by innermost state and trigger
    numbers: list[int] = []
    rivalled = set()
    for index, (edge, card) in enumerate(cards):
        always_acts = machine.settles and edge.to is None
        leaves = [] if always_acts else [leaf for each in card.sources for leaf in within[each]]
        keys = [(leaf, on.key) for leaf in leaves for on in edge.on]
        if rivals := {latest[key] for key in keys if key in latest}:
            rivalled |= {index, *rivals}
        numbers.append(1 + max((numbers[rival] for rival in rivals), default=0))
        latest.update(dict.fromkeys(keys, index))
    return [number if index in rivalled else None for index, number in enumerate(numbers)]
