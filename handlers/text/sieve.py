"""Leaves out of a phrase list the patterns that need a word which a text does not have."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import compress

_NEVER = "~"
# A part, or else letters that must be there, or else what is no plain letter or may be absent.
_PIECE = re.compile(r"(<\w+>|[a-z]+(?![?*{])|\\.|\[.*?\]|[a-z].)")
_INNERMOST = re.compile(r"\([^()]*+\)")
# One that must match, though none of its alternatives can.
_HOPELESS = re.compile(r"\((?!\?)(?>(?:[^()|~]*+~[^()|]*+\|?)+)(?<!\|)\)(?![?*]|\{0)")


def patterns_in(lines: str) -> list[str]:
    return [line for line in lines.splitlines() if line and line[0] != "#"]


def _alternatives(pattern: str) -> Iterator[str]:
    depth, pending = 0, []
    for piece in pattern.split("|"):
        pending.append(piece)
        if not (depth := depth + piece.count("(") - piece.count(")")):
            yield "|".join(pending)
            pending.clear()


class Sieve:
    def __init__(self, text: str, parts: Mapping[str, str]) -> None:
        self._text, self._parts = text, parts
        self.sift, self._mark = cache(self._sift), cache(self._marked)

    def _sift(self, lines: str) -> str:
        """Those of the lines' alternatives that might match, in their order."""
        patterns = patterns_in(lines)
        pieces = _PIECE.split("\n".join(patterns))
        pieces[1::2] = map(self._mark, pieces[1::2])
        rest, groups = "".join(pieces), 1
        while groups:
            rest, groups = _HOPELESS.subn(_NEVER, rest)
            if not groups:
                rest, groups = _INNERMOST.subn(".", rest)
        kept: list[str] = []
        for pattern, marked in zip(patterns, rest.splitlines(), strict=True):
            if any(might := [_NEVER not in each for each in marked.split("|")]):
                kept += compress(_alternatives(pattern), might)
        return "|".join(kept)

    def _marked(self, piece: str) -> str:
        if piece[0] == "<":
            return "()" if self.sift(self._parts[piece[1:-1]]) else f"({_NEVER})"
        return _NEVER if piece.isalpha() and piece not in self._text else "."
