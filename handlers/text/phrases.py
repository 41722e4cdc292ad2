"""The offline reader: phrase lists, with figures of speech and plain denials left out."""

import tomllib
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from handrail.handlers.text.phrase_list import PhraseList
from handrail.handlers.text.plain import without_markup
from handrail.handlers.text.spelling import respell
from handrail.handlers.text.verdict import TextVerdict

LANGUAGES = ("en", "es")
"""The languages that have risk phrases. Every entry is read in all of them."""
_COMPILING = Lock()


def read_text(text: str) -> TextVerdict:
    """Reads an entry with the built-in phrase lists, in time proportional to its length."""
    lines = without_markup(text).strip().splitlines()
    # A line break may end a thought or only wrap it, so it is read both ways.
    readings = [respell(joint.join(lines)) for joint in ([" ", " . "] if lines[1:] else [" "])]

    def noticed(name: str) -> bool:
        return any(each.occurs_in(reading) for each in _lists()[name] for reading in readings)

    # Someone who writes of a friend's suicide is no emergency, and should still hear of help.
    aside = any(each.has_aside(readings[0]) for each in _lists()["risk"])
    return TextVerdict(
        risk=noticed("risk"),
        doubt=noticed("doubt"),
        all_or_nothing=noticed("all_or_nothing"),
        distress=aside or noticed("distress"),
    )


def is_explained(clause: str) -> bool:
    """Whether a clause only sounds like risk or doubt: a known idiom, accident, aside or denial."""
    text, lists = respell(clause), [*_lists()["risk"], *_lists()["doubt"]]
    sounds_so = any(each.resembles(text) for each in lists)
    return sounds_so and not any(each.occurs_in(text) for each in lists)


def is_distress_alone(clause: str) -> bool:
    verdict = read_text(clause)
    return verdict.distress and not verdict.risk


def _lists() -> dict[str, list[PhraseList]]:
    # Compiling takes half a second, and each entry that came meanwhile would begin it anew.
    with _COMPILING:
        return _compiled()


@cache
def _compiled() -> dict[str, list[PhraseList]]:
    grammar, spanish = _load("grammar"), _load("spanish")

    def in_english(*names: str) -> PhraseList:
        return PhraseList(grammar, *map(_load, names))

    def in_spanish(name: str) -> PhraseList:
        return PhraseList({"parts": grammar["parts"]}, spanish, spanish[name])

    return {
        "risk": [in_english("risk", "risk_means", "risk_hints", "risk_asides"), in_spanish("risk")],
        "distress": [in_english("distress"), in_spanish("distress")],
        "doubt": [in_english("doubt")],
        "all_or_nothing": [in_english("all_or_nothing")],
    }


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
