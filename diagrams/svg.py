"""SVG, laid out by the Graphviz inside pygraphviz and set on a white sheet that suits any page."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from handrail.diagrams import chart, labels, palette, ring
from handrail.diagrams.picture import Picture, picture_of
from handrail.diagrams.text import one_line, wrap
from handrail.fsm.errors import InputError
from handrail.fsm.machine import Definition
from handrail.fsm.profile import Profile

# Fonts with Helvetica's widths, by which Graphviz sized the boxes.
FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
MARGIN, GAP, LINE, LEAST_WIDTH, CHARACTER = 24, 14, 19, 760, 6.5
NAMESPACE = "http://www.w3.org/2000/svg"

_GRAPHVIZ = threading.Lock()  # it keeps global state


def machine_svg(
    definition: Definition[Any],
    profile: Profile,
    *,
    current: str | None = None,
    traffic: Mapping[tuple[str, str], int] | None = None,
) -> str:
    """An `<svg>` element to inline in HTML. `traffic` counts moves by (source, target)."""
    return to_svg(picture_of(definition, profile, current=current, traffic=traffic))


def to_svg(picture: Picture) -> str:
    with _GRAPHVIZ:
        if ring.fits(picture):
            key, drawings = ring.key(picture), [ring.draw(picture, _new_graph)]
        else:
            key, drawings = chart.key(picture), chart.draw(picture, _new_graph)
        parts = [fromstring(drawing) for drawing in drawings]
    sheet = _sheet(picture, key, parts)
    indent(sheet, space="")
    return tostring(sheet, encoding="unicode") + "\n"


def _new_graph() -> Any:
    try:
        from pygraphviz import AGraph
    except ImportError:
        raise InputError('SVG needs an extra: pip install ".[svg]"') from None
    graph = AGraph(directed=True, strict=False)
    graph.graph_attr.update(bgcolor="transparent", outputorder="edgesfirst", fontname=labels.FONT)
    graph.node_attr.update(fontname=labels.FONT, fontcolor=palette.INK)
    return graph


def _sheet(picture: Picture, key: str, parts: Sequence[Element]) -> Element:
    sizes = [[float(number) for number in part.attrib["viewBox"].split()[2:]] for part in parts]
    inner = max(LEAST_WIDTH, *(width for width, _ in sizes))
    sheet = Element("svg", {"xmlns": NAMESPACE, "role": "img", "font-family": FONTS})
    SubElement(sheet, "title").text = one_line(f"The {picture.name} machine")
    paper = SubElement(sheet, "rect", x="0.5", y="0.5", rx="12", fill=palette.PAPER)
    y = _write(sheet, [picture.name], MARGIN, inner, palette.INK, size=20) + 4
    y = _write(sheet, [key], y, inner, palette.MUTED)
    for part, (width, height) in zip(parts, sizes, strict=True):
        y += GAP
        place = f"translate({MARGIN + (inner - width) / 2:.0f} {y:.0f})"
        SubElement(sheet, "g", transform=place).extend(map(_plain, part))
        y += height
    y = _write(sheet, picture.notes, y + GAP * bool(picture.notes), inner, palette.INK)
    width, height = round(inner + 2 * MARGIN), round(y + MARGIN)
    paper.attrib.update(width=str(width - 1), height=str(height - 1), stroke=palette.RULE)
    sheet.attrib.update(width=str(width), height=str(height), viewBox=f"0 0 {width} {height}")
    return sheet


def _write(
    sheet: Element, texts: Sequence[str], y: float, width: float, colour: str, size: int = 13
) -> float:
    """Adds lines of text below `y`, and returns where they end."""
    for text in texts:
        for line in wrap(text, int(LEAST_WIDTH / CHARACTER)):
            y += LINE
            look = {"font-size": str(size), "fill": colour}
            if size > 13:
                look["font-weight"] = "bold"
            SubElement(sheet, "text", look, x=str(MARGIN), y=f"{y:.0f}").text = line
    return y


def _plain(element: Element) -> Element:
    """A copy without namespaces, tooltips or ids, which would clash when two share a page."""
    kept = {
        name: value
        for name, value in element.attrib.items()
        if name not in ("id", "font-family") and not name.startswith("{")
    }
    copy = Element(element.tag.removeprefix(f"{{{NAMESPACE}}}"), kept)
    copy.text = element.text
    copy.extend(_plain(child) for child in element if child.tag != f"{{{NAMESPACE}}}title")
    return copy
