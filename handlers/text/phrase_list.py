"""One phrase list, compiled. grammar.toml explains the notation."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from handrail.handlers.text.sieve import Sieve, patterns_in

_DENIAL_REACH = 80  # characters before a phrase
_HINT_REACH = 240  # characters on either side of a hint
_CLAUSE_END = re.compile(r"(?= [.,] | and | but )")
_CLAUSE_WORDS = 14  # a longer clause may well say something else too

Pattern = re.Pattern[str]


class _Hint(NamedTuple):
    any: Pattern
    near: str
    unless: str
    reach: int


class Searches:
    """Those of one entry. The verdict and `unexplained` ask the same, and most find nothing."""

    def __init__(self) -> None:
        self._found: dict[tuple[int, str], bool] = {}

    def find(self, pattern: Pattern, text: str) -> bool:
        key = id(pattern), text  # to hash a pattern is to read all its code
        if (found := self._found.get(key)) is None:
            found = self._found[key] = bool(pattern.search(text))
        return found

    def blanked(self, pattern: Pattern, text: str) -> str:
        return pattern.sub(" _", text) if self.find(pattern, text) else text


class PhraseList:
    """Its methods take respelled text."""

    def __init__(self, *tables: Mapping[str, Any], only_for: str | None = None) -> None:
        """The tables add to one another, and a later part replaces an earlier one.

        A list that is `only_for` one text leaves out what cannot match it, and so compiles quickly.
        """
        self._parts = {name: part for t in tables for name, part in t.get("parts", {}).items()}
        self._sieve = None if only_for is None else Sieve(only_for, self._parts)
        # Most entries never need a hint's second half, so that is compiled on demand.
        self._compile = cache(self._compiled)

        def joined(key: str, then: str = "(?= )") -> Pattern:
            return self._compile("\n".join(table.get(key, "") for table in tables), then)

        self._denial = joined("denials", then=r" \Z")
        self._false_denial = joined("false_denials", then=r" \Z")
        self._certain = joined("certain")
        self._harmless = joined("harmless")
        self._misleading = joined("misleading")
        self._phrases = joined("phrases")
        self._asides = [
            (self._compile(aside["any"]), self._compile(aside["unless"]))
            for table in tables
            for aside in table.get("asides", [])
        ]
        self._hints = [
            _Hint(
                self._compile(hint["any"]),
                hint.get("near", hint["any"]),
                hint["unless"],
                hint.get("reach", _HINT_REACH),
            )
            for table in tables
            for hint in table.get("hints", [])
        ]

    def occurs_in(self, text: str, seen: Searches) -> bool:
        for aside, unless in self._asides:
            if seen.find(aside, text):
                if not seen.find(unless, text):
                    text = aside.sub(" _", text)
                elif any(self._affirmed(aside, text)):
                    return True
        if any(self._affirmed(self._certain, text)):
            return True
        text = seen.blanked(self._harmless, text)
        if seen.find(self._phrases, text) and any(self._affirmed(self._phrases, text)):
            return True
        return any(self._hinted(hint, text) for hint in self._hints if seen.find(hint.any, text))

    def unexplained(self, text: str, seen: Searches) -> str:
        """The text without what only sounds like the list: asides, idioms and denied phrases."""
        for aside, unless in self._asides:
            if seen.find(aside, text) and not seen.find(unless, text):
                text = aside.sub(" _", text)
        for hint in self._hints if len(text) < _HINT_REACH else ():
            if seen.find(hint.any, text) and self._compile(hint.unless).search(text):
                text = hint.any.sub(" _", text)
        text = self._misleading.sub(" _", seen.blanked(self._harmless, text))
        if seen.find(self._phrases, text):
            text = self._phrases.sub(lambda found: " _" if self._denied(found) else found[0], text)
        clauses = _CLAUSE_END.split(text) if "_" in text else [text]
        return "".join(c for c in clauses if "_" not in c or c.count(" ") > _CLAUSE_WORDS)

    def has_aside(self, text: str, seen: Searches) -> bool:
        asides = (aside for aside, _ in self._asides if seen.find(aside, text))
        return any(any(self._affirmed(aside, text)) for aside in asides)

    def _compiled(self, lines: str, then: str = "(?= )") -> Pattern:
        return re.compile(re.sub(r"\((?!\?)", "(?:", f" {self._either(lines)}{then}"))

    def _either(self, lines: str) -> str:
        either = self._sieve.sift(lines) if self._sieve else "|".join(patterns_in(lines))
        expanded = re.sub(r"<(\w+)>", lambda name: self._either(self._parts[name[1]]), either)
        return f"({expanded or '(?!)'})"

    def _affirmed(self, pattern: Pattern, text: str) -> Iterator[re.Match[str]]:
        position = 0
        while found := pattern.search(text, position):
            position = found.start() + 1
            if not self._denied(found):
                yield found

    def _denied(self, found: re.Match[str]) -> bool:
        end = found.start() + 1
        before = (found.string, max(0, end - _DENIAL_REACH), end)
        return bool(self._denial.search(*before)) and not self._false_denial.search(*before)

    def _hinted(self, hint: _Hint, text: str) -> bool:
        places = [found.start() for found in self._affirmed(hint.any, text)]
        if not places:
            return False
        supports = [found.start() for found in self._affirmed(self._compile(hint.near), text)]
        excuses = [found.start() for found in self._compile(hint.unless).finditer(text)]
        return any(
            _near(place, supports, hint.reach) and not _near(place, excuses, _HINT_REACH)
            for place in places
        )


def _near(place: int, others: list[int], reach: int) -> bool:
    first = bisect_left(others, place - reach)
    return first < len(others) and others[first] <= place + reach
