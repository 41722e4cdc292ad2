"""Mermaid's state diagram, with an arrow for each source of each edge."""

import re
from collections.abc import Iterable

from handrail.diagrams import palette
from handrail.diagrams.picture import Card, Picture, times
from handrail.diagrams.text import one_line

_RESERVED = frozenset(
    {"acctitle", "accdescr", "as", "class", "classdef", "click", "current", "default", "direction"}
    | {"end", "hide", "href", "note", "notes", "root", "scale", "state", "statediagram", "style"}
)
# All but letters, digits and a little punctuation. An underscore inside a word is not Markdown,
# "direction LR" is obeyed wherever it stands in a line, and "www." would start a link.
_SYNTAX = re.compile(
    r"[^\w ,.()/?“”‘’→×≠•…-]|(?<![^\W_])_|_(?![^\W_])|d(?=irection)|(?<=www)\.", re.IGNORECASE
)


def to_mermaid(picture: Picture) -> str:
    names = {state: _identifier(state, index) for index, state in enumerate(picture.states)}
    lines = [f"accTitle: The {_identifier(picture.name, 0)} machine"]
    for state, name in names.items():
        shown = f"{state} (now)" if state == picture.current else state
        lines.append(name if shown == name else f'state "{_escaped(shown)}" as {name}')
    lines.append(f"[*] --> {names[picture.states[0]]}")
    for card, target in picture.moves:
        for source in card.sources:
            count = f" ({times(card.taken[source])})" if source in card.taken else ""
            details = _details(card) if len(card.sources) == 1 else []
            label = _label([card.heading + count, *details])
            lines.append(f"{names[source]} --> {names[target]}: {label}")
    for state, name in names.items():
        if note := _note(picture, state):
            lines.append(f"note right of {name}: {note}")
    if picture.notes:
        lines.append(f'state "{_label(picture.notes)}" as notes')
    for index, (state, name) in enumerate(names.items()):
        colour = palette.colour_of(picture, state)
        look = f"fill:{palette.tint(colour)},stroke:{colour},color:{palette.INK}"
        lines.append(
            f"classDef look{index} {look},stroke-width:{5 if state == picture.current else 2}px"
        )
        lines.append(f"class {name} look{index}")
    return "stateDiagram-v2\n" + "".join(f"    {line}\n" for line in lines)


def _note(picture: Picture, state: str) -> str:
    """What several arrows into a state share, and the reactions that begin with this state."""
    paragraphs = [
        [card.heading, *_details(card)]
        for card, target in picture.moves
        if target == state and len(card.sources) > 1
    ] + [
        [card.heading, f"stay in {', '.join(card.sources)}", *_details(card)]
        for card in picture.reactions
        if card.sources[0] == state
    ]
    return "<br/>———<br/>".join(map(_label, paragraphs))


def _details(card: Card) -> list[str]:
    return [f"{row.label} {row.text}" for row in card.rows]


def _label(lines: Iterable[str]) -> str:
    """Mermaid wraps long lines by itself."""
    return "<br/>".join(map(_escaped, lines))


def _escaped(text: str) -> str:
    return _SYNTAX.sub(lambda found: f"#{ord(found[0])};", one_line(text))


def _identifier(name: str, index: int) -> str:
    """The name itself where Mermaid allows it. No such name looks like the stand-in."""
    plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name)
    allowed = plain and name.lower() not in _RESERVED and not name.lower().endswith("direction")
    return name if allowed else f"s__{index}"
