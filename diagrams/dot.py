"""Graphviz's DOT: a node for each state and an edge for each source, for other tools to read."""

from html import escape

from handrail.diagrams import palette
from handrail.diagrams.picture import Card, Picture, times
from handrail.diagrams.text import one_line, wrap

FONT = "Helvetica"
WIDTH = 36  # characters


def to_dot(picture: Picture) -> str:
    heading = [picture.name, *picture.notes]
    lines = [
        f"digraph {_identifier(picture.name)} {{",
        f"  graph [label={_label(heading)}, labelloc=t, labeljust=l, fontname={FONT}, pad=0.3]",
        f'  node [shape=box, style="rounded,filled", penwidth=2, margin=0.2, fontname={FONT}]',
        f"  edge [fontname={FONT}, fontsize=10]",
    ]
    for state in picture.states:
        colour = palette.colour_of(picture, state)
        settings = f'color="{colour}", fillcolor="{palette.tint(colour)}"'
        if state == picture.states[0]:
            settings += ", peripheries=2"
        if state == picture.current:
            settings += f", penwidth=5, label={_label([f'{state} (now)'])}"
        lines.append(f"  {_identifier(state)} [{settings}]")
    for card in picture.cards:
        lines += (_edge(picture, card, source) for source in card.sources)
    return "\n".join([*lines, "}", ""])


def _edge(picture: Picture, card: Card, source: str) -> str:
    """A reaction is a dashed loop."""
    target = card.target or source
    count = f" ({times(card.taken[source])})" if source in card.taken else ""
    rows = [line for row in card.rows for line in wrap(f"{row.label} {row.text}", WIDTH)]
    settings = f"label={_label([card.heading + count, *rows])}"
    settings += f', color="{palette.colour_of(picture, target)}"'
    if card.target is None:
        settings += ", style=dashed"
    if card.differs:
        settings += ", penwidth=3"
    return f"  {_identifier(source)} -> {_identifier(target)} [{settings}]"


def plain_text(text: str) -> str:
    """Graphviz reads backslash codes and HTML entities even in a label that is not HTML."""
    return escape(one_line(text)).replace("&#x27;", "'").replace("\\", "\\\\")


def _identifier(name: str) -> str:
    return f'"{plain_text(name)}"'


def _label(lines: list[str]) -> str:
    return '"' + "".join(f"{plain_text(line)}\\l" for line in lines) + '"'
