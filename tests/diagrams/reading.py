"""Reads diagrams back, as the programs that show them would."""

import re
from html import unescape
from xml.etree.ElementTree import fromstring

from pygraphviz import AGraph

SVG = "{http://www.w3.org/2000/svg}"


def svg_lines(svg):
    return [text.text or "" for text in fromstring(svg).iter(f"{SVG}text")]


def dot_lines(dot):
    return svg_lines(AGraph(string=dot).draw(format="svg", prog="dot"))


def mermaid_lines(mermaid):
    lines = re.split(r"<br/>|\n", mermaid)
    return [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), line) for line in lines]


LINES = {"svg": svg_lines, "dot": dot_lines, "mermaid": mermaid_lines}


def words(diagram, file_format):
    """All that a reader sees, with the line breaks taken out."""
    return " ".join(" ".join(LINES[file_format](diagram)).split())


def dot_edges(dot):
    """(source, target) and the first line of the label."""
    graph = AGraph(string=dot)  # an edge does not keep its graph alive
    labels = ((*edge, edge.attr["label"].split("\\l")[0]) for edge in graph.edges())
    return sorted((source, target, unescape(label)) for source, target, label in labels)


def mermaid_edges(mermaid):
    """Likewise. An arrow that passes through a card has that card's first line."""
    arrows = re.findall(r"^ +(\w+) --> (\w+)(?:: (.*))?$", mermaid, re.MULTILINE)
    cards = {name: text for text, name in re.findall(r'state "(.*)" as (card__\d+)', mermaid)}
    onward = {source: target for source, target, _ in arrows if source in cards}
    return sorted(
        (source, onward.get(target, target), mermaid_lines(cards.get(target, label))[0])
        for source, target, label in arrows
        if source not in cards
    )


def unnumbered(edges):
    return sorted((*ends, re.sub(r"^\[\d+\] ", "", label)) for *ends, label in edges)
