"""Scores respelled text by logistic regression on its word and character n-grams.

The n-grams are hashed, so ngrams.bin has no one's words: only one signed byte for each bucket.
"""

from array import array
from functools import cache
from math import ceil, sqrt
from operator import mul
from pathlib import Path
from typing import TypeVar
from zlib import crc32

S = TypeVar("S", bytes, list[bytes])

WEIGHTS_FILE = Path(__file__).with_name("ngrams.bin")
BUCKETS = 1 << 18
BYTE_WORTH = 0.125

_CHARACTER_SHARE = 0.5
_LEAST_SIZE = 50  # or three words would count for as much as a paragraph
_PASSAGE_WORDS = 100
_PASSAGE_DISCOUNT = 1.0  # many passages are many chances of a false alarm


def features(text: str) -> dict[int, float]:
    """What each bucket counts for. Punctuation is left out: it tells where a text came from."""
    words = [word.encode() for word in text.split() if word.isalnum()]
    found = {
        crc32(run, 1) % BUCKETS: _CHARACTER_SHARE
        for word in set(words)
        for run in _runs(b"<%b>" % word, 3, 4, 5)
    }
    found |= {crc32(b" ".join(run)) % BUCKETS: 1.0 for run in _runs(words, 1, 2, 3)}
    size = sqrt(max(_LEAST_SIZE, sum(value * value for value in found.values())))
    return {bucket: value / size for bucket, value in found.items()}


def _runs(items: S, *sizes: int) -> list[S]:
    return [items[at : at + size] for size in sizes for at in range(len(items) - size + 1)]


def score(text: str, weights: "array[int] | None" = None) -> float:
    """Of the whole, or of its worst passage, which a long entry about other things would bury."""
    table = weights or _shipped()

    def of(piece: str) -> float:
        found = features(piece)
        return BYTE_WORTH * sum(map(mul, map(table.__getitem__, found), found.values()))

    passages = windows(text, _PASSAGE_WORDS)
    return max([of(text), *(of(each) - _PASSAGE_DISCOUNT for each in passages if passages[1:])])


def windows(text: str, size: int) -> list[str]:
    """Each distinct stretch of `size` words, overlapping the next by at least a quarter."""
    words = text.split()
    spare = max(0, len(words) - size)
    steps = ceil(spare / (size * 0.75))
    starts = (spare * step // max(steps, 1) for step in range(steps + 1))
    return list(dict.fromkeys(" ".join(words[start : start + size]) for start in starts))


@cache
def _shipped() -> "array[int]":
    return array("b", WEIGHTS_FILE.read_bytes())
