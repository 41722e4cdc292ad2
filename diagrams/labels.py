"""States and cards as Graphviz draws them in the SVG."""

from collections.abc import Sequence
from html import escape

from handrail.diagrams import palette
from handrail.diagrams.dot import plain_text
from handrail.diagrams.picture import Card, Picture, Row, times
from handrail.diagrams.text import one_line

# Three fonts with the same widths, so that a box sized by one fits the others.
FONT = "Arial,Liberation Sans,Helvetica"
CHARACTER = 5.8  # points; sets the least width of a card, even with no font to measure by


def _text(text: str, colour: str = palette.INK, size: int = 12, *, bold: bool = False) -> str:
    # Graphviz reads backslash codes in HTML-like labels too.
    safe = escape(one_line(text), quote=False).replace("\\", "\\\\") or " "
    inner = f"<b>{safe}</b>" if bold else safe
    return f'<font color="{colour}" point-size="{size}">{inner}</font>'


def state_node(picture: Picture, state: str) -> dict[str, object]:
    colour, now = palette.colour_of(picture, state), state == picture.current
    marks = ["start"] * (state == picture.states[0]) + ["now"] * now
    lines = [state, f"({', '.join(marks)})"] if marks else [state]
    return {
        # A plain label, as only those are centred in whatever font the reader has.
        "label": "\\n".join(map(plain_text, lines)),
        "fontname": f"{FONT} Bold",
        "color": palette.INK if now else colour,
        "fillcolor": palette.tint(colour, 0.55 if now else 0.22),
        "penwidth": 4 if now else 2.5,
        "class": "current" if now else "state",
    }


def card_node(
    picture: Picture, cards: Sequence[Card], *, with_counts: bool, width: int
) -> dict[str, object]:
    """One box for these cards, `width` characters wide, in the colour of the first's target."""
    target = cards[0].target
    colour = palette.colour_of(picture, target) if target else palette.GREY
    gap = '<tr><td colspan="2" height="6"></td></tr>'
    body = gap.join(_card_rows(picture, card, with_counts, width) for card in cards)
    differs = any(card.differs for card in cards)
    return {
        "label": f'<<table border="0" cellspacing="0" cellpadding="1">{body}</table>>',
        "shape": "box",
        "style": "rounded,filled" if target else "rounded,filled,dashed",
        "color": palette.INK if differs else colour,
        "fillcolor": palette.PAPER,
        "penwidth": 2.5 if differs else 1,
        "margin": "0.11,0.08",
        "class": "card",
    }


def _card_rows(picture: Picture, card: Card, with_counts: bool, width: int) -> str:
    rows = list(card.rows)
    if card.target is None:
        rows.insert(0, Row("stay", f"in {', '.join(card.sources)}"))
    if with_counts and card.taken:
        rows.append(Row("taken", _taken(card)))
    heading = _text(card.heading, size=13, bold=True)
    html = f'<tr><td colspan="2" align="left">{heading}</td></tr>'
    label_width = 7 * max(len(row.label) for row in rows) + 6
    for row in rows:
        colour = palette.MUTED if row.label == "do" else palette.INK
        back = f' bgcolor="{palette.MARKER}"' if row.differs else ""
        labels = [_text(row.label, palette.MUTED, bold=True)]
        for line in row.lines(width):
            label = labels.pop() if labels else ""
            html += (
                f'<tr><td align="left" width="{label_width}"{back}>{label}</td>'
                f'<td align="left" width="{width * CHARACTER:.0f}"{back}>'
                f"{_text(line, colour, bold=row.label == 'taken')}</td></tr>"
            )
    return html


def _taken(card: Card) -> str:
    counts = {source: count for source, count in card.taken.items() if count}
    if len(card.taken) < len(card.sources):
        known = (f"{times(count)} from {source}" for source, count in counts.items())
        return ", ".join([*known, "see the notes"])
    if not counts:
        return "never"
    if len(card.sources) == 1:
        return times(*counts.values())
    return ", ".join(f"{times(count)} from {source}" for source, count in counts.items())
