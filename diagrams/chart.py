"""The layout for any machine: each edge is a card, on the arrow from its sources to its target.

The states after the initial one share a frame, and an edge from all of them starts at the frame.
Reactions lead nowhere, so they stand apart, below.
"""

from typing import Any

from handrail.diagrams import labels, palette
from handrail.diagrams.picture import Card, Picture

FRAME = "cluster_frame"
NARROW, WIDE = 30, 46  # characters on a card


def key(picture: Picture) -> str:
    words = "Each arrow passes through its card."
    return f"{words} A dashed card acts without changing the state." if picture.reactions else words


def draw_reaction(picture: Picture, card: Card, graph: Any) -> bytes:
    graph.add_node("card", **labels.card_node(picture, [card], with_counts=False, width=WIDE))
    drawing: bytes = graph.draw(format="svg", prog="dot")
    return drawing


def draw(picture: Picture, graph: Any) -> bytes:
    initial, *others = picture.states
    names = {state: f"state{index}" for index, state in enumerate(picture.states)}
    graph.graph_attr.update(rankdir="LR", compound="true", nodesep=0.18, ranksep=0.44)
    for state, name in names.items():
        shape = {"shape": "box", "style": "rounded,filled", "height": 0.7, "width": 1}
        graph.add_node(name, **labels.state_node(picture, state), **shape)
    framed = [names[state] for state in others]
    for index, (card, target) in enumerate(picture.moves):
        name = f"card{index}"
        inside = initial not in (target, *card.sources)
        width = NARROW if inside else WIDE if len(others) < 3 else (NARROW + WIDE) // 2
        graph.add_node(name, **labels.card_node(picture, [card], with_counts=True, width=width))
        if inside:
            framed.append(name)
        _connect(graph, picture, names, name, card, target)
    if len(others) > 1:
        graph.add_subgraph(framed, FRAME).graph_attr.update(
            label="An arrow from this frame leaves any state in it",
            labeljust="r",
            fontsize=12,
            fontcolor=palette.MUTED,
            style="rounded,filled",
            fillcolor=palette.WASH,
            color=palette.GREY,
            margin=12,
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
            start = {"lhead": FRAME, "arrowhead": "dot"} if from_frame else {"dir": "none"}
            graph.add_edge(name, names[source], tailport="e", arrowsize=0.7, **start, **line)
        else:
            graph.add_edge(names[source], name, dir="none", headport="w", **line)
    if backwards:
        graph.add_edge(names[target], name, dir="back", headport="w", **line)
    else:
        graph.add_edge(name, names[target], tailport="e", **line)
