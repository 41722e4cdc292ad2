"""The offline reader: phrase lists, with figures of speech and plain denials left out.

The lists are risk.toml, doubt.toml and all_or_nothing.toml; grammar.toml explains their notation.
"""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from handrail.text.spelling import respell
from handrail.text.verdict import TextVerdict

_DENIAL_REACH = 80  # characters before a phrase
_HINT_REACH = 240  # characters on either side of a hint


def read_phrases(text: str) -> TextVerdict:
    """Reads an entry with the phrase lists, in time proportional to its length."""
    lines = text.strip().splitlines()
    # A line break may end a thought or only wrap it, so it is read both ways.
    readings = [respell(joint.join(lines)) for joint in ([" ", " . "] if lines[1:] else [" "])]

    def noticed(name: str) -> bool:
        return any(map(_phrase_list(name).occurs_in, readings))

    return TextVerdict(noticed("risk"), noticed("doubt"), noticed("all_or_nothing"))


def is_explained(clause: str) -> bool:
    """Whether a clause only sounds like risk or doubt: a known idiom, accident or denial."""
    text, lists = respell(clause), [_phrase_list("risk"), _phrase_list("doubt")]
    sounds_so = any(each.harmless.search(text) or each.phrases.search(text) for each in lists)
    return sounds_so and not any(each.occurs_in(text) for each in lists)


class _PhraseList:
    def __init__(self, name: str) -> None:
        grammar, table = _load("grammar"), _load(name)
        self.parts: dict[str, str] = grammar["parts"] | table.get("parts", {})
        self.denial = self.compile(grammar["denials"], then=r" \Z")
        self.false_denial = self.compile(grammar["false_denials"], then=r" \Z")
        self.certain = self.compile(table.get("certain", "(?!)"))
        self.harmless = self.compile(table["harmless"])
        self.phrases = self.compile(table["phrases"])
        self.hints = [
            [
                self.compile(part)
                for part in (hint["any"], hint.get("near", hint["any"]), hint["unless"])
            ]
            for hint in table.get("hints", [])
        ]

    def compile(self, lines: str, then: str = "(?= )") -> re.Pattern[str]:
        either = "|".join(line for line in lines.splitlines() if line and line[0] != "#")
        return re.compile(re.sub(r"\((?!\?)", "(?:", f" ({self.expand(either)}){then}"))

    def expand(self, pattern: str) -> str:
        return re.sub(r"<(\w+)>", lambda name: f"({self.expand(self.parts[name[1]])})", pattern)

    def occurs_in(self, text: str) -> bool:
        if any(self.affirmed(self.certain, text)):
            return True
        text = self.harmless.sub(" _", text)
        if any(self.affirmed(self.phrases, text)):
            return True
        return any(self.hinted(hint, near, unless, text) for hint, near, unless in self.hints)

    def affirmed(self, pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
        position = 0
        while found := pattern.search(text, position):
            position = found.start() + 1
            before = (text, max(0, position - _DENIAL_REACH), position)
            if not self.denial.search(*before) or self.false_denial.search(*before):
                yield found

    def hinted(
        self, hint: re.Pattern[str], support: re.Pattern[str], unless: re.Pattern[str], text: str
    ) -> bool:
        places = [found.start() for found in self.affirmed(hint, text)]
        if not places:
            return False
        supports = [found.start() for found in self.affirmed(support, text)]
        excuses = [found.start() for found in unless.finditer(text)]
        return any(_near(place, supports) and not _near(place, excuses) for place in places)


def _near(place: int, others: list[int]) -> bool:
    first = bisect_left(others, place - _HINT_REACH)
    return first < len(others) and others[first] <= place + _HINT_REACH


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


_phrase_list = cache(_PhraseList)
