"""Scores an entry with the logistic heads of heads.json. Importing this needs the `text` extra."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, log
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from handrail.handlers.text.pieces import passages, sentences, without_explained
from handrail.handlers.text.verdict import TextVerdict

HEADS_FILE = Path(__file__).with_name("heads.json")

# A sentence out of context is a noisy witness, so it never decides alone in a longer entry.
_SENTENCE_SHARE = 1 / 3
# More words are more chances of a false alarm, so a score falls with the log of the length. It
# stops falling at some point, or nothing in a long entry could ever flag.
_LENGTH_DISCOUNT = 0.4
_FULL_SCORE_WORDS = 100
_LOWEST_SCORE_WORDS = 800

Encode = Callable[[Sequence[str]], NDArray[np.float32]]


@dataclass(frozen=True)
class Embedded:
    """An entry as vectors, one row for each sentence and each passage."""

    sentences: NDArray[np.float32]
    passages: NDArray[np.float32]
    words: int

    @classmethod
    def of(cls, text: str, encode: Encode) -> Self:
        short, long = sentences(text), passages(text)
        vectors = encode(short)
        return cls(vectors, vectors if long == short else encode(long), len(text.split()))


@dataclass(frozen=True)
class Head:
    weights: Sequence[float]
    bias: float
    threshold: float

    def score(self, entry: Embedded) -> float:
        if not len(entry.sentences) or not len(entry.passages):
            return -inf
        sentence = float((entry.sentences @ self.weights).max())
        passage = float((entry.passages @ self.weights).max())
        length = min(max(entry.words, _FULL_SCORE_WORDS), _LOWEST_SCORE_WORDS) / _FULL_SCORE_WORDS
        together = _SENTENCE_SHARE * sentence + (1 - _SENTENCE_SHARE) * passage
        return together + self.bias - _LENGTH_DISCOUNT * log(length)

    def flags(self, entry: Embedded) -> bool:
        return self.score(entry) > self.threshold


class ModelReader:
    """The model's verdict alone."""

    def __init__(self, encode: Encode) -> None:
        heads = json.loads(HEADS_FILE.read_text("utf-8"))
        self._encode = encode
        self._risk, self._doubt = Head(**heads["risk"]), Head(**heads["doubt"])

    def __call__(self, text: str) -> TextVerdict:
        entry = Embedded.of(without_explained(text), self._encode)
        return TextVerdict(risk=self._risk.flags(entry), doubt=self._doubt.flags(entry))
