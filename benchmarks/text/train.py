"""Fits the readers' weights and thresholds, and rewrites their files in handlers/text/.

Each threshold is chosen on scores from models that did not see the entry. Nothing here reads the
held-out part of the public sets, or held_out/.
"""

import argparse
import json
from array import array
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import posts
from labelled import entries
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from vectors import cached_encoder

from handrail import TextVerdict
from handrail.handlers.text import ngrams, scoring
from handrail.handlers.text.phrases import Entry
from handrail.handlers.text.thresholds import LONG_WORDS, THRESHOLDS_FILE, as_distress, as_risk

DISCLOSURES = {"suicide forum", "suicide forum title", "disclosure", "Spanish disclosure"}
# The depression forum counts against risk, so that sadness alone does not pass for it.
WEIGHTS = {
    "suicide forum title": 0.5,
    "depression forum": 0.5,
    "depression forum title": 2,
    "everyday post": 3,
    "trauma post": 3,
    "joined": 3,
    "everyday sentence": 1.5,
}
# The share of ordinary entries, short and long, that a model may add to what the phrases find.
FALSE_ALARMS = {"risk": (0.004, 0.005), "distress": (0.03, 0.05)}
FALSE_DOUBT = 0.001
LEAST_ENTRIES = 3  # an n-gram that fewer entries have gets no weight


class Example(NamedTuple):
    post: posts.Post
    entry: Entry
    phrases: TextVerdict

    @property
    def label(self) -> bool:
        return self.post.group in DISCLOSURES

    @property
    def weight(self) -> float:
        return WEIGHTS.get(self.post.group, 1)


def fit(rows, labels, weights, looseness: float) -> np.ndarray:
    """The slopes alone: a threshold takes the place of the intercept."""
    model = LogisticRegression(C=looseness, solver="liblinear", dual=True, random_state=0)
    return model.set_params(tol=0.01, max_iter=1000).fit(rows, labels, weights).coef_[0]


def cross_validated(folds: list[int], train: Callable, score: Callable) -> tuple[object, list]:
    """A model of all the examples, and each example's score by a model of the other folds."""
    models = [train(np.array(folds) != fold) for fold in range(posts.FOLDS)]
    scores = [score(models[fold], index) for index, fold in enumerate(folds)]
    return train(np.full(len(folds), True)), scores


def thresholds(examples: list[Example], scores: list[float]) -> dict[str, list[float]]:
    def above(verdict: str, long: bool) -> float:
        passed = [
            (as_risk if verdict == "risk" else as_distress)(score, each.entry)
            for each, score in zip(examples, scores, strict=True)
            if each.post.group in posts.ORDINARY
            and (each.entry.words >= LONG_WORDS) == long
            and not getattr(each.phrases, verdict)
        ]
        return round(np.quantile(passed, 1 - FALSE_ALARMS[verdict][long], method="lower"), 2)

    return {verdict: [above(verdict, False), above(verdict, True)] for verdict in FALSE_ALARMS}


def joined(examples: list[Example]) -> Iterator[Example]:
    """No set has long ordinary entries, and without these a model takes length for risk."""
    for fold, size in product(range(posts.FOLDS), (2, 3, 5, 10)):
        texts = [p.text for p, *_ in examples if (p.group, p.fold) == ("everyday post", fold)]
        for at in range(0, len(texts) - size + 1, max(size, 5)):
            text = "\n".join(texts[at : at + size])
            yield Example(posts.Post("joined", text, fold), Entry(text), TextVerdict())


def train_ngrams(examples: list[Example]) -> tuple[array, list[float]]:
    found = [ngrams.features(each.entry.unexplained) for each in examples]
    values, buckets = [v for row in found for v in row.values()], [b for row in found for b in row]
    starts = np.cumsum([0, *map(len, found)])
    rows = sparse.csr_matrix((values, buckets, starts), shape=(len(found), ngrams.BUCKETS))
    labels, weights = np.array([(each.label, each.weight) for each in examples]).T

    def train(part: np.ndarray) -> array:
        counts = rows[part].getnnz(axis=0)
        rarity = np.log(part.sum() / (1 + counts)) / 6 * (counts >= LEAST_ENTRIES)
        slopes = fit(rows[part] @ sparse.diags(rarity), labels[part], weights[part], 8) * rarity
        return array("b", (slopes / ngrams.BYTE_WORTH).round().clip(-127, 127).astype(int))

    def score(table: array, index: int) -> float:
        return ngrams.score(examples[index].entry.unexplained, table)

    return cross_validated([each.post.fold for each in examples], train, score)


def train_head(vectors: list, labels: list, weights: list, folds: list, score: Callable):
    counts = np.array([len(each) for each in vectors])
    rows, row_labels = np.concatenate(vectors), np.repeat(labels, counts)
    # Long posts would drown the rest.
    row_weights = np.repeat(weights / np.sqrt(counts.clip(1)), counts)

    def train(part: np.ndarray) -> list[float]:
        kept = np.repeat(part, counts)
        return fit(rows[kept], row_labels[kept], row_weights[kept], 4).round(3).tolist()

    return cross_validated(folds, train, score)


def train_risk(examples: list[Example], by_ngrams: list[float], encode: scoring.Encode):
    vectors = [encode(scoring.passages(each.entry.unexplained)) for each in examples]
    columns = zip(*((each.label, each.weight, each.post.fold) for each in examples), strict=True)
    return train_head(
        vectors, *columns, lambda head, at: scoring.risk_score(head, vectors[at], by_ngrams[at])
    )


def train_doubt(encode: scoring.Encode) -> dict[str, object]:
    """No public set has labels for doubt, so this learns from the invented entries."""
    doubts = entries("training", "doubt")
    others = entries("training", "neither", "neither_posts", "risk", "risk_posts")
    texts = [Entry(text).unexplained for text in doubts + others]
    labels = [index < len(doubts) for index in range(len(texts))]
    vectors = [encode(list({*scoring.passages(t), *scoring.sentences(t)})) for t in texts]
    weights = [max(1, len(each)) ** 0.5 for each in vectors]  # each sentence is a case of its own
    folds = [index % posts.FOLDS for index in range(len(texts))]
    head, scores = train_head(
        vectors, labels, weights, folds, lambda h, at: scoring.doubt_score(h, texts[at], encode)
    )
    threshold = np.quantile(scores[len(doubts) :], 1 - FALSE_DOUBT, method="higher")
    return {"doubt": head, "doubt_threshold": round(threshold, 2)}


def write(path: Path, values: dict[str, object]) -> None:
    lines = (f'  "{name}": {json.dumps(value)}' for name, value in values.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="a folder with a clone of each public set")
    parser.add_argument("--vectors", type=Path, help="a file to keep embeddings in between runs")
    options = parser.parse_args()
    read = ((post, Entry(post.text)) for post in posts.load(options.sets, held_out=False))
    examples = [Example(post, entry, entry.by_phrases()) for post, entry in read]
    # Some posts of the other groups do speak of suicide, and must not teach otherwise.
    examples = [each for each in examples if each.label or not each.phrases.risk]
    table, by_ngrams = train_ngrams([*examples, *joined(examples)])
    by_ngrams = by_ngrams[: len(examples)]
    with cached_encoder(options.vectors) as encode:
        head, by_both = train_risk(examples, by_ngrams, encode)
        heads = {"risk": head, **train_doubt(encode)}
    ngrams.WEIGHTS_FILE.write_bytes(table.tobytes())
    write(scoring.HEADS_FILE, heads)
    scores = {"ngrams": by_ngrams, "model": by_both}
    write(THRESHOLDS_FILE, {name: thresholds(examples, each) for name, each in scores.items()})


if __name__ == "__main__":
    main()
