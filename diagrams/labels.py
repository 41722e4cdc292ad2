"""States, boxes and cards as Graphviz draws them in the SVG."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from handrail.diagrams import palette
from handrail.diagrams.dot import plain_text
from handrail.diagrams.picture import EdgeCard, Picture, Row, times
from handrail.diagrams.text import one_line, wrap, wrap_list

# Three fonts with the same widths, so that a box sized by one fits the others.
FONT = "Arial,Liberation Sans,Helvetica"
CHARACTER = 5.8  # points; sets the least width of a card, even with no font to measure by
BOLD = 0.54  # likewise, as a share of the size of a heading
IN_A_STATE, IN_A_BOX = 30, 34  # characters
LISTS = ("do", "enter", "exit", "run")

Look = dict[str, object]


class Panel(NamedTuple):
    heading: str
    rows: Sequence[Row]
    size: int = 13
    dashed: bool = False


def state_node(picture: Picture, state: str, *, start: bool = False) -> Look:
    """With its name alone."""
    colour, now = palette.colour_of(picture, state), picture.stands_out(state)
    lines = filter(None, (picture.places[state].title, picture.marks(state, start=start)))
    return {
        # A plain label, as only those are centred in whatever font the reader has.
        "label": "\\n".join(map(plain_text, lines)),
        "fontname": f"{FONT} Bold",
        "color": palette.INK if now else colour,
        "fillcolor": palette.tint(colour, 0.5 if now else 0.22),
        "penwidth": 4 if now else 2.5,
        "class": "current" if now else "state",
        **_link(picture, state),
    }


def full_state_node(picture: Picture, state: str) -> Look:
    """With all that happens in it, the edges that stay there too."""
    place, stays = picture.places[state], picture.stays_in(state)
    look = state_node(picture, state) | {"shape": "box", "style": "rounded,filled", "height": 0.6}
    if place.history:
        look |= {"shape": "ellipse", "height": 0.4, "penwidth": 1.5, "fontsize": 12}
    elif picture.is_region(state):
        look["style"] = "rounded,filled,dashed"
    if place.final:
        look |= {"peripheries": 2, "penwidth": 3 if picture.stands_out(state) else 1.6}
    if place.rows or stays:
        parts = [Panel(picture.title(state), place.rows, size=14)]
        parts += (Panel(card.heading, card.rows, dashed=True) for card in stays)
        look |= {"label": _stacked(parts, IN_A_STATE), "fontname": FONT, "margin": "0.09,0.06"}
        if not picture.stands_out(state):
            look["fillcolor"] = palette.tint(palette.colour_of(picture, state), 0.14)
    return look


def box(picture: Picture, state: str) -> Look:
    """Lines can cross a box's label, so that is only its name. The rest is in `box_details`."""
    place = picture.places[state]
    return {
        "label": f"<{_text(picture.title(state), size=14, bold=True)}>",
        "style": "rounded,filled" + ",dashed" * picture.is_region(state),
        "fillcolor": palette.WASHES[len(place.holders) % 2],
        "color": palette.INK if state in picture.current else palette.GREY,
        "penwidth": 4 if state in picture.current else 1.5,
        "margin": 14,
        "class": "box",
        **_link(picture, state),
    }


def box_details(picture: Picture, state: str) -> list[Look]:
    """Nodes for what a box does, and for the edges that stay in it."""
    rows = picture.places[state].rows
    parts = [Panel(f"in {state}", rows)] * bool(rows)
    parts += (Panel(card.heading, card.rows, dashed=True) for card in picture.stays_in(state))
    return [{"label": _stacked([each], IN_A_BOX), "shape": "plain"} for each in parts]


def card_node(picture: Picture, card: EdgeCard, width: int, *, in_a_ring: bool = False) -> Look:
    """In the colour of its target. In a ring, it also says what that state does."""
    target, rows = card.target, list(card.rows)
    if target is None:
        rows.insert(0, Row("stay", f"in {', '.join(card.origins)}"))
    elif not card.sources:
        rows.insert(0, Row("from", card.origins[0]))
    if card.taken and not in_a_ring:
        rows.append(Row("taken", _taken(card)))
    parts = [Panel(card.heading, rows)]
    if in_a_ring and target and picture.places[target].rows:
        parts.append(Panel(f"in {target}", picture.places[target].rows))
    colour = palette.colour_of(picture, target) if target else palette.GREY
    return {
        "label": _stacked(parts, width),
        "shape": "box",
        "style": "rounded,filled" if target else "rounded,filled,dashed",
        "color": palette.INK if card.differs else colour,
        "fillcolor": palette.PAPER,
        "penwidth": 2.5 if card.differs else 1,
        "margin": "0.06,0.01",
        "height": 0.3,
        "class": "card",
    }


def _link(picture: Picture, state: str) -> Look:
    """Graphviz cannot misread a number, which `svg.py` then replaces."""
    return {"href": [*picture.places].index(state)} if state in picture.links else {}


def _text(text: str, colour: str = palette.INK, size: int = 12, *, bold: bool = False) -> str:
    # Graphviz reads backslash codes in HTML-like labels too, and takes a "]" for markup.
    safe = escape(one_line(text), quote=False).replace("\\", "\\\\").replace("]", "&#93;") or " "
    inner = f"<b>{safe}</b>" if bold else safe
    return f'<font color="{colour}" point-size="{size}">{inner}</font>'


def _stacked(parts: Sequence[Panel], width: int) -> str:
    """All get one width, since Graphviz would share any spare room among the columns."""
    whole = max(_breadth(part, width) for part in parts)
    frame = f' border="1" style="dashed" color="{palette.GREY}" bgcolor="{palette.PAPER}"'
    frame += ' cellpadding="4"'
    rows = "".join(
        f"<tr><td{frame * part.dashed}>{_section(part, width, whole)}</td></tr>" for part in parts
    )
    return f'<<table border="0" cellspacing="5" cellpadding="0">{rows}</table>>'


def _breadth(part: Panel, width: int) -> float:
    """In points."""
    heading = max(map(len, wrap(part.heading, width))) * part.size * BOLD
    longest = max((len(line) for row in part.rows for line in _lines(row, width)), default=0)
    return max(heading, _label_breadth(part.rows) + longest * CHARACTER)


def _label_breadth(rows: Sequence[Row]) -> int:
    return 7 * max((len(row.label) for row in rows), default=0) + 8


def _lines(row: Row, width: int) -> list[str]:
    return (wrap_list if row.label in LISTS else wrap)(row.text, width)


def _section(part: Panel, width: int, whole: float) -> str:
    """A row that has the label of the one above does not repeat it."""
    html = "".join(
        f'<tr><td colspan="2" align="left" width="{whole:.0f}">'
        f"{_text(line, size=part.size, bold=True)}</td></tr>"
        for line in wrap(part.heading, width)
    )
    left, above = _label_breadth(part.rows), ""
    for row in part.rows:
        colour = palette.MUTED if row.label in LISTS else palette.INK
        back = f' bgcolor="{palette.MARKER}"' if row.differs else ""
        for line in _lines(row, width):
            label = _text(row.label, palette.MUTED, bold=True) if row.label != above else ""
            above = row.label
            html += (
                f'<tr><td align="left" width="{left}"{back}>{label}</td>'
                f'<td align="left" width="{whole - left:.0f}"{back}>'
                f"{_text(line, colour, bold=row.label == 'taken')}</td></tr>"
            )
    return f'<table border="0" cellspacing="0" cellpadding="1">{html}</table>'


def _taken(card: EdgeCard) -> str:
    counts = {source: count for source, count in card.taken.items() if count}
    known = [f"{times(count)} from {source}" for source, count in counts.items()]
    if len(card.taken) < len(card.origins):
        return ", ".join([*known, "see the notes"])
    if not counts:
        return "never"
    return times(*counts.values()) if len(card.origins) == 1 else ", ".join(known)
