"""Reads with the embedding model and heads.json. Importing this needs the `text` extra."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from handrail.handlers.text import ngrams
from handrail.handlers.text.phrases import Entry
from handrail.handlers.text.thresholds import shipped
from handrail.handlers.text.verdict import TextVerdict

HEADS_FILE = Path(__file__).with_name("heads.json")
_PASSAGE_WORDS = 120
_SENTENCE_WORDS = 30

Encode = Callable[[Sequence[str]], NDArray[np.float32]]


def passages(text: str) -> list[str]:
    """Without punctuation, which the largest set of disclosures lacks."""
    return list(filter(None, ngrams.windows(re.sub("[.,_]", "", text), _PASSAGE_WORDS)))


def sentences(text: str) -> list[str]:
    pieces = (each for part in text.split(".") for each in ngrams.windows(part, _SENTENCE_WORDS))
    return list(filter(None, dict.fromkeys(pieces)))


def risk_score(head: Sequence[float], vectors: NDArray[np.float32], by_ngrams: float) -> float:
    """The two models err in different places, so their mean is better than either."""
    return (_highest(head, vectors) + by_ngrams) / 2


def doubt_score(head: Sequence[float], text: str, encode: Encode) -> float:
    # A sentence out of context is a noisy witness, so it never decides alone in a longer entry.
    return (
        _highest(head, encode(sentences(text))) + 2 * _highest(head, encode(passages(text)))
    ) / 3


def _highest(head: Sequence[float], vectors: NDArray[np.float32]) -> float:
    return float((vectors @ head).max(initial=-inf))


class ModelReader:
    def __init__(self, encode: Encode) -> None:
        self._encode = encode
        self._heads = json.loads(HEADS_FILE.read_text("utf-8"))

    def __call__(self, text: str) -> TextVerdict:
        entry, heads = Entry(text), self._heads
        said = entry.unexplained
        score = risk_score(heads["risk"], self._encode(passages(said)), ngrams.score(said))
        verdict = shipped("model").add_to(entry.by_phrases(), entry, score)
        doubt = doubt_score(heads["doubt"], said, self._encode) > heads["doubt_threshold"]
        return replace(verdict, doubt=verdict.doubt or doubt)
