"""Notes on a comparison of two profiles: what differs but is printed on no state or edge."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from handrail.diagrams.text import LONGEST_NAME, shorten, value_words
from handrail.fsm.program import Program

MOST_LISTED = 6
LONGEST_VALUE = 32

# By its path in a profile, a setting's value under A and under B.
Changes = Mapping[tuple[str, ...], tuple[object, object]]


class ProfilePair(NamedTuple):
    """The program under profile B, what to call the two profiles, and all that differs."""

    program: Program
    names: tuple[str, str]
    changes: Changes


def notes_on(
    comparison: ProfilePair, machine: str, contrasted: Collection[tuple[str, ...]]
) -> list[str]:
    """`contrasted` has the params that the picture shows already."""
    a, b = (shorten(name, LONGEST_NAME) for name in comparison.names)
    lines, changes = [f"Profile A is “{a}” and B is “{b}”."], comparison.changes
    if not changes:
        return [*lines, "The two profiles are the same."]
    if not contrasted:
        lines.append("No edge of this machine reads differently under B.")
    shown = {*contrasted, *((machine, *path) for path in contrasted)}
    rest = sorted(changes.keys() - shown, key=lambda path: (path[0] != machine, path))
    if rest:
        lines.append("Not shown on these edges, though it may change what happens (A → B):")
    for path in rest[:MOST_LISTED]:
        before, after = (value_words(value, LONGEST_VALUE) for value in changes[path])
        change = "differs" if before == after else f"{before} → {after}"
        lines.append(f"• {shorten('.'.join(path), 60)}: {change}")
    if len(rest) > MOST_LISTED:
        lines.append(f"• and {len(rest) - MOST_LISTED:,} more")
    return lines
