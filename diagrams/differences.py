"""What differs between two profiles, and which of that a machine's edges leave unsaid."""

import json
from collections.abc import Iterator, Mapping
from string import Formatter
from typing import Any

from handrail.diagrams.text import shorten
from handrail.fsm.machine import Machine

MOST_LISTED = 6
LONGEST_VALUE = 32


def unshown(
    machine: Machine[Any], a: object, b: object, settings: tuple[object, object]
) -> list[str]:
    """Lines that name the differences which no guard or occasion of this machine shows."""
    changes = dict(_changes(*settings))
    if not changes:
        return ["The two profiles are the same."]
    shown = set(_shown(machine, a, b))
    lines = [] if shown else ["No edge of this machine reads differently under B."]
    rest = sorted(changes.keys() - shown, key=lambda path: (path[0] != machine.name, path))
    if rest:
        lines.append("Not shown on these edges, though it may change what happens (A → B):")
    for path in rest[:MOST_LISTED]:
        before, after = map(_value, changes[path])
        change = "differs" if before == after else f"{before} → {after}"
        lines.append(f"• {shorten('.'.join(path), 60)}: {change}")
    if len(rest) > MOST_LISTED:
        lines.append(f"• and {len(rest) - MOST_LISTED:,} more")
    return lines


def _changes(
    a: object, b: object, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], tuple[object, object]]]:
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        for key in {**a, **b}:
            yield from _changes(a.get(key), b.get(key), (*path, key))
        # Tasks are offered in the catalogue's order.
        if path == ("catalogue",) and [k for k in a if k in b] != [k for k in b if k in a]:
            yield path, ("one order", "another")
    elif a != b:
        yield path, (a, b)


def _shown(machine: Machine[Any], a: object, b: object) -> Iterator[tuple[str, ...]]:
    """The values that an edge prints, and prints differently: rounding can hide a small change."""
    for edge in machine.edges:
        templates = [*(on.words for on in edge.on), edge.guard.words if edge.guard else ""]
        for template in templates:
            for _, field, specification, _ in Formatter().parse(template):
                if field:
                    one = f"{{{field}:{specification}}}"
                    if one.format(p=a) != one.format(p=b):
                        yield tuple(field.split(".")[1:])


def _value(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return shorten(json.dumps(value, ensure_ascii=False), LONGEST_VALUE)
