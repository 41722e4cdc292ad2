"""The layout for a machine in which any state can follow any other.

The states stand in a ring, with an arrow each way between each two. All the arrows into a state
are one declared edge, so its card is drawn once, beside that state.
"""

import cmath
import math
from collections.abc import Callable
from typing import Any

from handrail.diagrams import labels, palette
from handrail.diagrams.picture import Card, Picture, times

# In points. Places are complex numbers, with up as positive.
STATE_RADIUS = 60
SIDE = 250  # from a state's centre to its neighbour's
LANE = 8  # from the middle of a pair of arrows to each
ARROWHEAD = 11
CARD_GAP = 18
LONGEST_STATE = 14  # characters that fit a circle


def fits(picture: Picture) -> bool:
    states = picture.states
    return (
        3 <= len(states) <= 6
        and max(map(len, states)) <= LONGEST_STATE
        and sorted(target for _, target in picture.moves) == sorted(states)
        and all(len(card.sources) == len(states) - 1 for card, _ in picture.moves)
    )


def key(picture: Picture) -> str:
    words = "Any state can follow any other. The card beside a state holds for every arrow into it."
    counted = any(card.taken for card in picture.cards)
    return f"{words} A dashed arrow was never taken." if counted else words


def draw(picture: Picture, new_graph: Callable[[], Any]) -> bytes:
    graph, count = new_graph(), len(picture.states)
    radius = SIDE / 2 / math.sin(math.pi / count)
    first = math.pi / 2 + (0 if count % 2 else math.pi / count)
    places = {
        state: cmath.rect(radius, first - 2 * math.pi * index / count)
        for index, state in enumerate(picture.states)
    }
    names = {state: f"state{index}" for index, state in enumerate(picture.states)}
    for card, state in picture.moves:
        graph.add_node(
            names[state],
            **labels.state_node(picture, state),
            shape="circle",
            style="filled",
            fixedsize="shape",
            width=2 * STATE_RADIUS / 72,
            pos=_point(places[state]),
        )
        cards = [card, *(each for each in picture.reactions if state in each.sources)]
        node = labels.card_node(picture, cards, with_counts=False)
        place = _beside(places[state], _size(node, new_graph()))
        graph.add_node(f"{names[state]}card", **node, pos=_point(place))
        colour = palette.colour_of(picture, state)
        graph.add_edge(names[state], f"{names[state]}card", dir="none", color=colour)
    for card, target in picture.moves:
        for source in card.sources:
            arrow, badge = _arrow(picture, card, source, target, places)
            graph.add_edge(names[source], names[target], **arrow)
            if badge:
                graph.add_node(f"{names[source]}to{names[target]}", **badge)
    drawing: bytes = graph.draw(format="svg", prog="nop2")
    return drawing


def _point(place: complex) -> str:
    return f"{place.real:.1f},{place.imag:.1f}"


def _size(node: dict[str, object], graph: Any) -> complex:
    graph.add_node("card", **node)
    graph.layout(prog="dot")
    measured = graph.get_node("card").attr
    return 72 * complex(float(measured["width"]), float(measured["height"]))


def _beside(place: complex, size: complex) -> complex:
    """Outside the ring. The card of a state at the very top goes to its right, and a little up."""
    reach = STATE_RADIUS + CARD_GAP + size.real / 2
    if abs(place.real) < 1:
        return place + complex(reach + CARD_GAP, max(0, size.imag / 2 - STATE_RADIUS / 2))
    return place + math.copysign(reach, place.real)


def _arrow(
    picture: Picture, card: Card, source: str, target: str, places: dict[str, complex]
) -> tuple[dict[str, object], dict[str, object] | None]:
    """A straight arrow that keeps to the right, and the badge that says how often it was taken."""
    along = (places[target] - places[source]) / abs(places[target] - places[source])
    aside, rim = -1j * along * LANE, math.sqrt(STATE_RADIUS**2 - LANE**2)
    start = places[source] + aside + along * rim
    tip = places[target] + aside - along * (rim + 3)
    end = tip - along * ARROWHEAD
    colour, taken = palette.colour_of(picture, target), card.taken.get(source)
    arrow: dict[str, object] = {
        "pos": f"e,{_point(tip)} " + " ".join(map(_point, (start, start, end, end))),
        "color": palette.tint(colour, 0.45) if taken == 0 else colour,
        "penwidth": 1 if taken == 0 else 2.6 if taken else 1.8,
        "style": "dashed" if taken == 0 else "solid",
    }
    if not taken:
        return arrow, None
    return arrow, {
        "label": times(taken),
        "pos": _point(start + along * 34 + aside * 0.5),
        "shape": "box",
        "style": "rounded,filled",
        "color": colour,
        "fillcolor": palette.PAPER,
        "fontsize": 11,
        "width": 0.3,
        "height": 0.23,
        "margin": "0.04,0.01",
        "class": "count",
    }
