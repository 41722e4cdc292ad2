"""The layout for any machine: each edge is a card, on the arrow from its sources to its target.

The states after the initial one share a frame, and an edge from all of them starts at the frame.
Reactions lead nowhere, so they stand apart, below.
"""

from collections.abc import Callable
from typing import Any

from handrail.diagrams import labels, palette
from handrail.diagrams.picture import Card, Picture

FRAME = "cluster_frame"
REACTIONS_IN_A_ROW = 4


def key(picture: Picture) -> str:
    words = "Each arrow passes through its card."
    if len(picture.states) > 2:
        words += " One from the frame starts at any state inside."
    return f"{words} A dashed card acts without moving." if picture.reactions else words


def draw(picture: Picture, new_graph: Callable[[], Any]) -> list[bytes]:
    drawings = [_moves(picture, new_graph())]
    for first in range(0, len(picture.reactions), REACTIONS_IN_A_ROW):
        graph = new_graph()
        for index, card in enumerate(picture.reactions[first : first + REACTIONS_IN_A_ROW]):
            graph.add_node(f"card{index}", **labels.card_node(picture, [card], with_counts=False))
        drawings.append(graph.draw(format="svg", prog="dot"))
    return drawings


def _moves(picture: Picture, graph: Any) -> bytes:
    initial, *others = picture.states
    names = {state: f"state{index}" for index, state in enumerate(picture.states)}
    graph.graph_attr.update(rankdir="LR", compound="true", nodesep=0.2, ranksep=0.38)
    for state, name in names.items():
        shape = {"shape": "box", "style": "rounded,filled", "height": 0.7, "width": 1.2}
        graph.add_node(name, **labels.state_node(picture, state), **shape)
    framed = [names[state] for state in others]
    for index, (card, target) in enumerate(picture.moves):
        name = f"card{index}"
        graph.add_node(name, **labels.card_node(picture, [card], with_counts=True))
        if initial not in (target, *card.sources):
            framed.append(name)
        _connect(graph, picture, names, name, card, target)
    if len(others) > 1:
        graph.add_subgraph(
            framed, FRAME, style="rounded,filled", fillcolor=palette.WASH, color=palette.RULE
        )
    drawing: bytes = graph.draw(format="svg", prog="dot")
    return drawing


def _connect(
    graph: Any, picture: Picture, names: dict[str, str], name: str, card: Card, target: str
) -> None:
    """Lines that lead to an earlier state are given backwards, so that states keep their order."""
    order, others = picture.states.index, picture.states[1:]
    line = {"color": palette.colour_of(picture, target), "penwidth": 1.8}
    from_frame = len(others) > 1 and set(card.sources) == set(others)
    backwards = min(map(order, card.sources)) > order(target)
    for source in others[:1] if from_frame else card.sources:
        if backwards:
            graph.add_edge(name, names[source], dir="none", lhead=FRAME * from_frame, **line)
        else:
            graph.add_edge(names[source], name, dir="none", **line)
    if backwards:
        graph.add_edge(names[target], name, dir="back", **line)
    else:
        graph.add_edge(name, names[target], **line)
