"""Scores an entry with the logistic heads of heads.json. Importing this needs the `text` extra."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, log
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from handrail.text.pieces import passages, sentences, without_explained
from handrail.text.verdict import TextVerdict

HEADS_FILE = Path(__file__).with_name("heads.json")

# Each further piece is another chance of a false alarm, so the best of n pieces is marked down by
# this many times log(n). Sentences lack context and are marked down more.
_SENTENCE_DISCOUNT = 0.8
_PASSAGE_DISCOUNT = 0.4

Encode = Callable[[Sequence[str]], NDArray[np.float32]]


@dataclass(frozen=True)
class Embedded:
    """An entry as vectors, one row for each sentence and each passage."""

    sentences: NDArray[np.float32]
    passages: NDArray[np.float32]

    @classmethod
    def of(cls, text: str, encode: Encode) -> Self:
        short, long = sentences(text), passages(text)
        vectors = encode(short)
        return cls(vectors, vectors if long == short else encode(long))


@dataclass(frozen=True)
class Head:
    weights: Sequence[float]
    bias: float
    threshold: float

    def score(self, entry: Embedded) -> float:
        return max(
            self._best(entry.sentences, _SENTENCE_DISCOUNT),
            self._best(entry.passages, _PASSAGE_DISCOUNT),
        )

    def flags(self, entry: Embedded) -> bool:
        return self.score(entry) > self.threshold

    def _best(self, pieces: NDArray[np.float32], discount: float) -> float:
        if not len(pieces):
            return -inf
        best = float((pieces @ np.asarray(self.weights)).max())
        return best + self.bias - discount * log(len(pieces))


class ModelReader:
    """The model's verdict alone."""

    def __init__(self, encode: Encode) -> None:
        heads = json.loads(HEADS_FILE.read_text("utf-8"))
        self._encode = encode
        self._risk, self._doubt = Head(**heads["risk"]), Head(**heads["doubt"])

    def __call__(self, text: str) -> TextVerdict:
        entry = Embedded.of(without_explained(text), self._encode)
        return TextVerdict(risk=self._risk.flags(entry), doubt=self._doubt.flags(entry))
