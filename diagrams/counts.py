"""Gives each recorded move to the edge that made it, where only one edge can have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from handrail.diagrams.picture import Card, times
from handrail.diagrams.text import either
from handrail.fsm.machine import Edge, Machine

# How often moves were made, by (source, target) or by (source, target, trigger).
Traffic = Mapping[tuple[str, str], int] | Mapping[tuple[str, str, str], int]


def counted(
    machine: Machine[Any], cards: Sequence[tuple[Edge[Any], Card]], traffic: Traffic
) -> tuple[list[Card], list[str]]:
    """The cards with their counts, and a note for each count that fits no single edge."""
    # By a move's key: the arrows that can make it, each as its card's index and its source.
    makers: dict[tuple[str, ...], list[tuple[int, str]]] = defaultdict(list)
    taken: list[dict[str, int]] = [{} for _ in cards]
    leaves = machine.leaves
    within = {
        name: [leaf for leaf in leaves if path[-1] in machine.paths[leaf]]
        for name, path in machine.paths.items()
    }
    for index, (edge, card) in enumerate(cards):
        if edge.to is None:
            continue
        target, triggers = machine.innermost(edge.to), {edge.name or on.name for on in edge.on}
        for source in card.sources:
            taken[index][source] = 0
            for leaf in within[source]:
                for key in ((leaf, target), *((leaf, target, each) for each in triggers)):
                    makers[key].append((index, source))
    notes, unsure = [], set()
    for key, count in sorted((tuple(key), count) for key, count in traffic.items() if count):
        if len(arrows := makers[key]) == 1:
            index, source = arrows[0]
            taken[index][source] += count
            continue
        unsure.update(arrows)
        by = _makers_words([cards[index][1] for index, _ in arrows], key)
        notes.append(f"{key[0]} → {key[1]} was taken {times(count)}, by {by}.")
    for index, source in unsure:
        del taken[index][source]
    return [replace(card, taken=each) for (_, card), each in zip(cards, taken, strict=True)], notes


def _makers_words(cards: Sequence[Card], key: tuple[str, ...]) -> str:
    if not cards:
        return f"{key[2]}, which is not an edge here" if key[2:] else "an edge that is gone"
    alike = len({card.title for card in cards}) < len(cards)
    return either(card.heading if alike else card.title for card in cards)
