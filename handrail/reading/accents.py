"""Normalises Unicode in time proportional to its length, however the accents are heaped."""

import unicodedata
from itertools import groupby, islice
from typing import Literal

_MOST_MARKS = 30  # on one letter: the limit of Unicode's stream-safe format


def normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Normalising sorts each run of marks in quadratic time, so long runs are cut short first."""
    if text.isascii():
        return text
    marks = {each for each in set(text) if _is_mark(each)}
    if marks:
        runs = groupby(text, marks.__contains__)
        text = "".join("".join(islice(run, _MOST_MARKS if cut else None)) for cut, run in runs)
    return unicodedata.normalize(form, text)


def _is_mark(character: str) -> bool:
    # A few characters are no marks themselves, and decompose into marks.
    return unicodedata.combining(unicodedata.normalize("NFKD", character)[0]) > 0
