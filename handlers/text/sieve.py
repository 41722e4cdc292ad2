"""Leaves out of a phrase list the patterns that need a word which a text does not have."""

import re
from collections.abc import Mapping
from functools import cache

_NEVER = "~"
# A part, or else what is no plain letter or may be absent, or else letters that must be there.
_PIECE = re.compile(r"<(\w+)>|\\.|\[.*?\]|[a-z][?*{]|((?:[a-z](?![?*{]))+)")
_INNERMOST = re.compile(r"\((\?)?([^()]*)\)([?*]|\{0)?")


def patterns_in(lines: str) -> list[str]:
    return [line for line in lines.splitlines() if line and line[0] != "#"]


class Sieve:
    def __init__(self, text: str, parts: Mapping[str, str]) -> None:
        self._text, self._parts = text, parts
        self.sift = cache(self._sift)

    def _sift(self, lines: str) -> str:
        """Those of the lines' alternatives that might match, in their order."""
        kept, depth, pending = [], 0, []
        for piece in "|".join(patterns_in(lines)).split("|"):
            pending.append(piece)
            if not (depth := depth + piece.count("(") - piece.count(")")):
                kept.append("|".join(pending))
                pending.clear()
        return "|".join(filter(self._might_match, kept))

    def _might_match(self, pattern: str) -> bool:
        rest, groups = _PIECE.sub(self._piece, pattern), 1
        while groups:
            rest, groups = _INNERMOST.subn(_group, rest)
        return _NEVER not in rest

    def _piece(self, found: re.Match[str]) -> str:
        part, letters = found.groups()
        if part:
            return "()" if self.sift(self._parts[part]) else f"({_NEVER})"
        return "." if not letters or letters in self._text else _NEVER


def _group(found: re.Match[str]) -> str:
    looks_around, inside, is_optional = found.groups()
    might = looks_around or is_optional or any(_NEVER not in each for each in inside.split("|"))
    return "." if might else _NEVER
