"""Reads an entry with the phrase lists, with figures of speech and plain denials left out."""

import tomllib
from functools import cache, cached_property
from itertools import count, product
from pathlib import Path
from threading import Lock
from typing import Any

from handrail.handlers.text.phrase_list import PhraseList, Searches
from handrail.handlers.text.plain import without_markup
from handrail.handlers.text.spelling import respell
from handrail.handlers.text.verdict import TextVerdict

LANGUAGES = ("en", "es")
"""The languages that have risk phrases. Every entry is read in all of them."""
_COMPILING = Lock()
_entries = count()

Lists = dict[str, list[PhraseList]]


class Entry:
    """A text as the phrase lists see it."""

    def __init__(self, text: str) -> None:
        lines = without_markup(text).strip().splitlines()
        # A line break may end a thought or only wrap it, so it is read both ways.
        joints = [" ", " . "] if lines[1:] else [" "]
        self._readings = [respell(joint.join(lines)) for joint in joints]
        self.words = sum(len(line.split()) for line in lines)
        self._lists = _lists_for(" ".join(self._readings))
        self._seen = Searches()

    def by_phrases(self) -> TextVerdict:
        def noticed(name: str) -> bool:
            pairs = product(self._lists[name], self._readings)
            return any(each.occurs_in(text, self._seen) for each, text in pairs)

        # Someone who writes of a friend's suicide is no emergency, and should still hear of help.
        aside = any(each.has_aside(self._readings[0], self._seen) for each in self._lists["risk"])
        return TextVerdict(
            risk=noticed("risk"),
            doubt=noticed("doubt"),
            all_or_nothing=noticed("all_or_nothing"),
            distress=aside or noticed("distress"),
        )

    @cached_property
    def unexplained(self) -> str:
        """Respelled, without the denials, idioms and asides that would mislead a model."""
        text = self._readings[-1]
        for each in (*self._lists["risk"], *self._lists["distress"], *self._lists["doubt"]):
            text = each.unexplained(text, self._seen)
        return text


def _lists_for(text: str) -> Lists:
    """Compiling every list is slow, and a command reads only one entry."""
    if next(_entries) == 0:
        return _compile(only_for=text)
    with _COMPILING:  # or each entry that came meanwhile would begin it anew
        return _whole()


@cache
def _whole() -> Lists:
    return _compile(only_for=None)


def _compile(only_for: str | None) -> Lists:
    grammar, spanish = _load("grammar"), _load("spanish")

    def in_english(*names: str) -> PhraseList:
        return PhraseList(grammar, *map(_load, names), only_for=only_for)

    def in_spanish(name: str) -> PhraseList:
        return PhraseList({"parts": grammar["parts"]}, spanish, spanish[name], only_for=only_for)

    risk = in_english("risk", "risk_means", "risk_signs", "risk_hints", "risk_asides")
    return {
        "risk": [risk, in_spanish("risk")],
        "distress": [in_english("distress"), in_spanish("distress")],
        "doubt": [in_english("doubt")],
        "all_or_nothing": [in_english("all_or_nothing")],
    }


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
