"""Gives each recorded move to the edge that made it, where only one edge can have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from handrail.diagrams.picture import ANY_STATE, EdgeCard, times
from handrail.diagrams.text import either
from handrail.fsm.machine import Edge, Machine

# How often moves were made, by (source, target) or by (source, target, trigger).
Traffic = Mapping[tuple[str, str], int] | Mapping[tuple[str, str, str], int]


def could_make(machine: Machine[Any], edge: Edge[Any], source: str, move: Sequence[str]) -> bool:
    """A move has a source, a target and perhaps a trigger. It names whole parallel states."""
    left, entered, *trigger = move
    if edge.to is None or not {left, entered} <= machine.paths.keys():
        return False

    def meets(moved: str, written: str) -> bool:
        there, here = machine.paths[moved], machine.paths[written]
        return here[-1] in there or (there[-1] in here and there[-1].parallel)

    goal = machine.paths[edge.to]
    aim = goal[-2].name if goal[-1].history else machine.innermost(edge.to)
    is_named = not trigger or trigger[0] in {edge.name or on.name for on in edge.on}
    return is_named and (source == ANY_STATE or meets(left, source)) and meets(entered, aim)


def counted(
    machine: Machine[Any], cards: Sequence[tuple[Edge[Any], EdgeCard]], traffic: Traffic
) -> tuple[list[EdgeCard], list[str]]:
    """The cards with their counts, and a note for each count that fits no single edge."""
    taken = [dict.fromkeys(card.origins if edge.to else (), 0) for edge, card in cards]
    notes, unsure = [], set()
    for key, count in sorted((tuple(key), count) for key, count in traffic.items() if count):
        arrows = [
            (index, source)
            for index, (edge, card) in enumerate(cards)
            for source in card.origins
            if could_make(machine, edge, source, key)
        ]
        if len(arrows) == 1:
            index, source = arrows[0]
            taken[index][source] += count
            continue
        unsure.update(arrows)
        by = _makers_words([cards[index][1] for index, _ in arrows], key)
        notes.append(f"{key[0]} → {key[1]} was taken {times(count)}, by {by}.")
    for index, source in unsure:
        del taken[index][source]
    return [replace(card, taken=each) for (_, card), each in zip(cards, taken, strict=True)], notes


def _makers_words(cards: Sequence[EdgeCard], key: tuple[str, ...]) -> str:
    if not cards:
        return f"{key[2]}, which is not an edge here" if key[2:] else "an edge that is gone"
    alike = len({card.title for card in cards}) < len(cards)
    return either(card.heading if alike else card.title for card in cards)
