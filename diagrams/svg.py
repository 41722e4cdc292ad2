"""SVG, laid out by the Graphviz inside pygraphviz and set on a white sheet that suits any page."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from handrail.diagrams import chart, labels, palette, ring
from handrail.diagrams.describe import picture_of
from handrail.diagrams.picture import EdgeCard, Picture
from handrail.diagrams.text import either, one_line, wrap
from handrail.fsm.errors import InputError, extra
from handrail.fsm.machine import Machine
from handrail.fsm.program import Program

# Fonts with Helvetica's widths, by which Graphviz sized the boxes.
FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
MARGIN, GAP, LINE, LEAST_WIDTH = 24, 14, 19, 760  # pixels
LINE_LENGTH, CARD_WIDTH = 116, 46  # characters
MOST_EDGES = 300  # one from several states counts once for each
NAMESPACE = "http://www.w3.org/2000/svg"

_GRAPHVIZ = threading.Lock()  # it keeps global state


def machine_svg(machine: Machine[Any], program: Program, **marks: Any) -> str:
    """An `<svg>` element to inline in HTML. The `marks` are those of `picture_of`."""
    return to_svg(picture_of(machine, program, **marks))


class TooLargeError(InputError):
    """Graphviz would take minutes over it, and nobody could read the result."""


def to_svg(picture: Picture) -> str:
    edges = sum(len(card.sources) for card in picture.cards)
    if edges > MOST_EDGES:
        raise TooLargeError(
            f"the {picture.name} machine has {edges:,} edges, and an SVG may have "
            f"{MOST_EDGES} at most; use --format dot or --format mermaid"
        )
    with _GRAPHVIZ:
        if ring.fits(picture):
            key, main, apart = ring.key(picture), ring.draw(picture, _new_graph), picture.stays
        else:
            key, main = chart.key(picture), chart.draw(picture, _new_graph)
            apart = chart.apart(picture)
        drawings = [main, *(_card_alone(picture, card) for card in apart)]
    sheet = _sheet(picture, key, [fromstring(drawing) for drawing in drawings])
    for anchor in sheet.iter("a"):
        state = [*picture.places][int(anchor.attrib["href"])]
        anchor.attrib.update({"href": picture.links[state], "aria-label": picture.title(state)})
        sheet.set("role", "group")  # the parts of an image cannot be reached
    indent(sheet, space="")
    return tostring(sheet, encoding="unicode") + "\n"


def _card_alone(picture: Picture, card: EdgeCard) -> bytes:
    graph = _new_graph()
    graph.add_node("card", **labels.card_node(picture, card, CARD_WIDTH))
    drawing: bytes = graph.draw(format="svg", prog="dot")
    return drawing


@cache
def _load_fonts(graph_class: Any) -> None:
    """Graphviz's own Fontconfig warns, once and straight to the descriptor, of newer settings."""
    graph = graph_class(label="a")
    with Path(os.devnull).open("w") as nowhere:
        kept = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            graph.draw(format="svg", prog="dot")
        finally:
            os.dup2(kept, 2)
            os.close(kept)


def _new_graph() -> Any:
    with extra("svg", "SVG"):
        from pygraphviz import AGraph
    _load_fonts(AGraph)
    graph = AGraph(directed=True, strict=False)
    graph.graph_attr.update(bgcolor="transparent", outputorder="edgesfirst", fontname=labels.FONT)
    graph.node_attr.update(fontname=labels.FONT, fontcolor=palette.INK)
    return graph


def _sheet(picture: Picture, key: Sequence[str], parts: Sequence[Element]) -> Element:
    """The heading, the first part, the other parts in columns, and the notes."""
    (main_width, main_height), *sizes = (
        [float(number) for number in part.attrib["viewBox"].split()[2:]] for part in parts
    )
    column = max((width for width, _ in sizes), default=LEAST_WIDTH)
    inner = max(LEAST_WIDTH, main_width, column * min(len(sizes), 3))
    sheet = Element("svg", {"xmlns": NAMESPACE, "role": "img", "font-family": FONTS})
    SubElement(sheet, "title").text = heading = one_line(f"The {picture.name} machine")
    SubElement(sheet, "desc").text = " ".join(
        one_line(f"{card.title}: from {either(card.origins)} to {target}.")
        for card in picture.cards
        for target in card.targets
    )
    paper = SubElement(sheet, "rect", x="0.5", y="0.5", rx="12", fill=palette.PAPER)
    y = _write(sheet, [heading], MARGIN, {"font-size": "20", "font-weight": "bold"}) + 4
    legend = [" ".join(key)] * bool(key) + [*picture.rules]
    y = _write(sheet, legend, y, {"fill": palette.MUTED}) + GAP
    _place(sheet, parts[0], (inner - main_width) / 2, y)
    y += main_height
    feet = [y + GAP] * min(len(sizes), int(inner / column + 0.001))
    left = (inner - column * len(feet)) / 2
    for part, (_, part_height) in zip(parts[1:], sizes, strict=True):
        shortest = feet.index(min(feet))
        _place(sheet, part, left + shortest * column, feet[shortest])
        feet[shortest] += part_height
        y = max(feet)
    y = _write(sheet, picture.notes, y + GAP * bool(picture.notes), {})
    width, height = round(inner + 2 * MARGIN), round(y + MARGIN)
    paper.attrib.update(width=str(width - 1), height=str(height - 1), stroke=palette.RULE)
    sheet.attrib.update(width=str(width), height=str(height), viewBox=f"0 0 {width} {height}")
    return sheet


def _place(sheet: Element, part: Element, x: float, y: float) -> None:
    group = SubElement(sheet, "g", transform=f"translate({MARGIN + x:.0f} {y:.0f})")
    group.extend(map(_plain, part))


def _write(sheet: Element, texts: Sequence[str], y: float, look: dict[str, str]) -> float:
    """Adds lines of text below `y`, and returns where they end."""
    look = {"font-size": "13", "fill": palette.INK} | look
    for text in texts:
        for line in wrap(text, LINE_LENGTH):
            y += LINE
            SubElement(sheet, "text", look, x=str(MARGIN), y=f"{y:.0f}").text = line
    return y


def _plain(element: Element) -> Element:
    """A copy without namespaces, tooltips or ids, which would clash when two share a page."""
    kept = {
        name: value
        for name, value in element.attrib.items()
        if name not in ("id", "font-family") and not name.startswith("{")
    }
    if href := element.get("{http://www.w3.org/1999/xlink}href"):
        kept["href"] = href
    copy = Element(element.tag.removeprefix(f"{{{NAMESPACE}}}"), kept)
    if element.get("font-family", "").endswith(" Bold"):
        copy.set("font-weight", "bold")
    copy.text = element.text and element.text.strip()
    copy.extend(_plain(child) for child in element if child.tag != f"{{{NAMESPACE}}}title")
    return copy
