"""Graphviz's DOT: a node for each state and an edge for each source, for other tools to read.

A state that holds others is a cluster, with a node of its own inside for edges to name.
"""

from collections.abc import Iterable, Iterator
from html import escape

from handrail.diagrams import palette
from handrail.diagrams.picture import ANY_STATE, DrawnState, EdgeCard, Picture, Row
from handrail.diagrams.text import one_line, wrap

FONT = "Helvetica"
WIDTH, PAGE = 36, 110  # characters


def to_dot(picture: Picture) -> str:
    texts = (picture.name, *picture.rules, *picture.notes)
    heading = _label(line for text in texts for line in wrap(text, PAGE))
    lines = [
        "compound=true",
        f"graph [label={heading}, labelloc=t, labeljust=l, fontname={FONT}, pad=0.3]",
        f'node [shape=box, style="rounded,filled", penwidth=2, margin=0.2, fontname={FONT}]',
        f"edge [fontname={FONT}, fontsize=10]",
        *_states(picture, None),
        *[f'{_identifier(ANY_STATE)} [shape=plain, style=""]']
        * any(not card.sources for card in picture.cards),
        *(
            _edge(picture, card, source, target)
            for card in picture.cards
            for source in card.origins
            for target in card.targets or (source,)
        ),
    ]
    return f"digraph {_identifier(picture.name)} {{\n" + "".join(f"  {x}\n" for x in lines) + "}\n"


def _states(picture: Picture, holder: str | None) -> Iterator[str]:
    for place in picture.children(holder):
        if not place.is_box:
            yield _node(picture, place)
            continue
        wash = palette.WASHES[len(place.holders) % 2]
        yield f"subgraph {_cluster(place.name)} {{"
        colours = f'color="{palette.GREY}", fillcolor="{wash}"'
        dashed = ",dashed" * picture.is_region(place.name)
        yield f'  graph [label="", style="rounded,filled{dashed}", {colours}]'
        yield from (f"  {line}" for line in (_node(picture, place), *_states(picture, place.name)))
        yield "}"


def _node(picture: Picture, place: DrawnState) -> str:
    colour = palette.colour_of(picture, place.name)
    title = picture.title(place.name, start=True)
    label = _label([title, *_wrapped(place.rows)]) if place.rows else _identifier(title)
    settings = f'color="{colour}", fillcolor="{palette.tint(colour)}", label={label}'
    if place.is_box:
        settings += ", shape=tab, style=filled"
    if place.history:
        settings += ", shape=ellipse"
    if place.final:
        settings += ", peripheries=2"
    if place.name in picture.current:
        settings += ", penwidth=5"
    return f"{_identifier(place.name)} [{settings}]"


def _edge(picture: Picture, card: EdgeCard, source: str, target: str) -> str:
    """One that stays put is a dashed loop."""
    settings = f"label={_label([card.heading_from(source), *_wrapped(card.rows)])}"
    settings += f', color="{palette.colour_of(picture, target)}"'
    for side, end, other in (("ltail", source, target), ("lhead", target, source)):
        is_box = end != ANY_STATE and picture.places[end].is_box
        if is_box and (other == ANY_STATE or not picture.is_within(other, end)):
            settings += f", {side}={_cluster(end)}"
    if card.target is None:
        settings += ", style=dashed"
    if card.differs:
        settings += ", penwidth=3"
    return f"{_identifier(source)} -> {_identifier(target)} [{settings}]"


def plain_text(text: str) -> str:
    """Graphviz reads backslash codes and HTML entities even in a label that is not HTML."""
    return escape(one_line(text)).replace("&#x27;", "'").replace("\\", "\\\\")


def _wrapped(rows: Iterable[Row]) -> list[str]:
    return [line for row in rows for line in wrap(str(row), WIDTH)]


def _identifier(name: str) -> str:
    return f'"{plain_text(name)}"'


def _cluster(name: str) -> str:
    return _identifier(f"cluster {name}")


def _label(lines: Iterable[str]) -> str:
    return '"' + "".join(f"{plain_text(line)}\\l" for line in lines) + '"'
