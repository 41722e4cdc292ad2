"""The layout for a machine in which any state can follow any other.

The states stand in a ring, with an arrow each way between each two. All the arrows into a state
are one declared edge, so its card is drawn once, beside that state.
"""

import cmath
import math
from collections.abc import Callable
from itertools import combinations
from typing import Any

from handrail.diagrams import labels, palette
from handrail.diagrams.picture import EdgeCard, Picture, times

# In points. Places are complex numbers, with up as positive.
STATE_RADIUS = 62
SIDE = 256  # from a state's centre to its neighbour's
LANE = 8  # from the middle of a pair of arrows to each
ARROWHEAD = 11
CARD_GAP = 18
CARD_WIDTH = 34  # characters
LONGEST_STATE = 14  # characters that fit a circle


def fits(picture: Picture) -> bool:
    states = set(picture.places)
    return (
        3 <= len(states) <= 6
        and max(map(len, states)) <= LONGEST_STATE
        and not any(place.is_box or place.history for place in picture.places.values())
        and sorted(target for _, target in picture.moves) == sorted(states)
        and all(set(card.sources) == states - {target} for card, target in picture.moves)
    )


def key(picture: Picture) -> list[str]:
    words = "Any state can follow any other. The card beside a state holds for every arrow into it."
    counted = any(card.taken for card in picture.cards)
    return [words, *["A dashed arrow was never taken."] * counted]


def draw(picture: Picture, new_graph: Callable[[], Any]) -> bytes:
    cards = {
        state: labels.card_node(picture, card, CARD_WIDTH, in_a_ring=True)
        for card, state in picture.moves
    }
    sizes = {state: _size(cards[state], new_graph()) for state in picture.places}
    graph, places = new_graph(), _places(sizes)
    names = {state: f"state{index}" for index, state in enumerate(picture.places)}
    for state in picture.places:
        graph.add_node(
            names[state],
            **labels.state_node(picture, state, start=True),
            shape="circle",
            style="filled",
            fixedsize="shape",
            width=2 * STATE_RADIUS / 72,
            pos=_point(places[state]),
        )
        place = _beside(places[state], sizes[state])
        graph.add_node(f"{names[state]}card", **cards[state], pos=_point(place))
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


def _places(sizes: dict[str, complex]) -> dict[str, complex]:
    """Clockwise from the top, on a ring that grows until no two of the cards touch."""
    step, side = 2 * math.pi / len(sizes), SIDE
    first = math.pi / 2 + (0 if len(sizes) % 2 else step / 2)
    while True:
        radius = side / 2 / math.sin(step / 2)
        places = {state: cmath.rect(radius, first - step * n) for n, state in enumerate(sizes)}
        boxes = [(_beside(places[state], size), size) for state, size in sizes.items()]
        if all(
            abs((a - b).real) > (size_a + size_b).real / 2 + LANE
            or abs((a - b).imag) > (size_a + size_b).imag / 2 + LANE
            for (a, size_a), (b, size_b) in combinations(boxes, 2)
        ):
            return places
        side += CARD_GAP


def _beside(place: complex, size: complex) -> complex:
    """Outside the ring. The top state's card goes to its right, clear of the arrows."""
    reach = STATE_RADIUS + CARD_GAP + size.real / 2
    if abs(place.real) < 1:
        return place + complex(reach + CARD_GAP, max(0, size.imag / 2 - STATE_RADIUS * 0.8))
    return place + math.copysign(reach, place.real)


def _arrow(
    picture: Picture, card: EdgeCard, source: str, target: str, places: dict[str, complex]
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
        "pos": _point(start + along * 42 + aside * 0.5),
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
