"""Mermaid's state diagram, with an arrow for each source of each edge.

In a state's title or a note that has a `<br/>`, Mermaid undoes our escapes and then reads Markdown.
So titles have one line, with the rest in a description, and notes have real line breaks.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from handrail.diagrams import palette
from handrail.diagrams.picture import ANY_STATE, EdgeCard, Picture, times
from handrail.diagrams.text import one_line, wrap

WIDTH, NOTES_WIDTH = 40, 60  # characters

_RESERVED = frozenset(
    {"acctitle", "accdescr", "as", "class", "classdef", "click", "current", "default", "direction"}
    | {"end", "hide", "href", "note", "notes", "root", "scale", "state", "statediagram", "style"}
    # Its layout looks states up in plain JavaScript objects, which all have these.
    | {"constructor", "hasownproperty", "isprototypeof", "propertyisenumerable"}
    | {"tolocalestring", "tostring", "valueof"}
)
# All but letters, digits and a little punctuation. An underscore inside a word is not Markdown,
# "direction LR" is obeyed wherever it stands in a line, "www." would start a link, and
# "end note" would end one.
_SYNTAX = re.compile(
    r"[^\w ,.()/?=+“”‘’→×≠•…-]|(?<![^\W_])_|_(?![^\W_])|d(?=irection)|(?<=www)\."
    r"|e(?=nd note)",
    re.IGNORECASE,
)


def to_mermaid(picture: Picture) -> str:
    names = {state: _identifier(state, index) for index, state in enumerate(picture.places)}
    lines = [f"accTitle: The {_identifier(picture.name, 0)} machine"]
    lines += _states(picture, names, None)
    lines += _arrows(picture, names)
    for state, name in names.items():
        if note := _note(picture, state):
            lines += (f"note right of {name}", *(f"    {_escaped(x)}" for x in note), "end note")
    if picture.rules or picture.notes:
        lines += _described("notes", "Notes", [*picture.rules, *picture.notes], NOTES_WIDTH)
    for index, (state, name) in enumerate(names.items()):
        colour = palette.colour_of(picture, state)
        look = f"fill:{palette.tint(colour)},stroke:{colour},color:{palette.INK}"
        width = 5 if state in picture.current else 2
        if not picture.places[state].is_box:
            lines.append(f"classDef look__{index} {look},stroke-width:{width}px")
            lines.append(f"class {name} look__{index}")
    return "stateDiagram-v2\n" + "".join(f"    {line}\n" for line in lines)


def _states(picture: Picture, names: Mapping[str, str], holder: str | None) -> Iterator[str]:
    places = picture.children(holder)
    # Mermaid ties a box's arrows to the state written first in it. Those that leave it are
    # clearest from its far end.
    is_entered = holder is None or any(holder in card.targets for card in picture.cards)
    in_regions = holder is not None and picture.places[holder].parallel
    if in_regions:  # Mermaid 11 fails if it ties them to a region that no arrow enters or leaves
        places.sort(key=lambda place: not _is_crossed(picture, place.name))
    for place in places if is_entered or in_regions else reversed(places):
        name, title = names[place.name], picture.title(place.name)
        if in_regions and place is not places[0]:
            yield "--"
        if place.is_box:
            yield f'state "{_escaped(title)}" as {name} {{'
            yield from (f"    {line}" for line in _states(picture, names, place.name))
            yield "}"
            continue
        yield from _described(name, title, _ruled(_inside(picture, place.name)))
        if place.final:
            yield f"{name} --> [*]"
    if not in_regions:
        yield f"[*] --> {names[places[0].name if holder else picture.start]}"


def _is_crossed(picture: Picture, state: str) -> bool:
    for card, target in picture.moves:
        inside = {picture.is_within(end, state) for end in (*card.sources, *card.targets)}
        if True in inside and (False in inside or _needs_a_card(picture, card, target)):
            return True
    return False


def _arrows(picture: Picture, names: Mapping[str, str]) -> Iterator[str]:
    for index, (card, target) in enumerate(picture.moves):
        if _needs_a_card(picture, card, target):
            name = f"card__{index}"
            rows = [f"from {ANY_STATE}"] * (not card.sources) + [*map(str, card.rows)]
            yield from _described(name, card.heading_from(ANY_STATE), rows)
            yield f"style {name} fill:{palette.PAPER},stroke:{palette.GREY},color:{palette.INK}"
            for source in card.sources:
                count = f": {times(card.taken[source])}" if source in card.taken else ""
                yield f"{names[source]} --> {name}{count}"
            yield from (f"{name} --> {names[each]}" for each in card.targets)
            continue
        for source in card.sources:
            details = card.rows if len(card.sources) == 1 else ()
            label = _label([card.heading_from(source), *map(str, details)])
            yield f"{names[source]} --> {names[target]}: {label}"


def _needs_a_card(picture: Picture, card: EdgeCard, target: str) -> bool:
    """Mermaid misplaces the label of an arrow from a box, or to the box around its source, and
    it draws only one of a state's loops. Such an edge has its words on a card instead."""
    if card.targets[1:] or not card.sources:
        return True
    if target in card.sources:
        loops = [each for each, to in picture.moves if to == target and to in each.sources]
        if len(loops) > 1:
            return True
    sources = [picture.places[source] for source in card.sources]
    return any(place.is_box or target in place.holders for place in sources)


def _inside(picture: Picture, state: str) -> list[list[str]]:
    """What a state does, and the edges that stay in it."""
    rows = [*map(str, picture.places[state].rows)]
    return [rows] * bool(rows) + [_stay(card) for card in picture.stays_in(state)]


def _note(picture: Picture, state: str) -> list[str]:
    """What cannot be written in a box, and what several states or arrows share."""
    paragraphs = _inside(picture, state) if picture.places[state].is_box else []
    for card in picture.cards:
        if len(card.sources) == 1 or state != (*card.targets, *card.sources, picture.start)[0]:
            continue
        if card.target is None:
            paragraphs.append(_stay(card))
        elif not _needs_a_card(picture, card, state):
            paragraphs.append([card.heading, *map(str, card.rows)])
    return _ruled(paragraphs)


def _stay(card: EdgeCard) -> list[str]:
    return [card.heading, f"stay in {', '.join(card.origins)}", *map(str, card.rows)]


def _ruled(paragraphs: Iterable[Iterable[str]]) -> list[str]:
    return [line for paragraph in paragraphs for line in ("———", *paragraph)][1:]


def _described(name: str, title: str, texts: Sequence[str], width: int = WIDTH) -> Iterator[str]:
    """Mermaid does not wrap a description by itself."""
    yield f'state "{_escaped(title)}" as {name}'
    if texts:
        yield f"{name}: {_label(line for text in texts for line in wrap(text, width))}"


def _label(lines: Iterable[str]) -> str:
    return "<br/>".join(map(_escaped, lines))


def _escaped(text: str) -> str:
    return _SYNTAX.sub(lambda found: f"#{ord(found[0])};", one_line(text))


def _identifier(name: str, index: int) -> str:
    """The name itself where Mermaid allows it. No such name looks like the stand-in."""
    plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name)
    # Mermaid calls the dots in a box "<box>_start" and "<box>_end".
    taken = name.lower() in _RESERVED or name.lower().endswith(("direction", "_start", "_end"))
    return name if plain and not taken else f"s__{index}"
