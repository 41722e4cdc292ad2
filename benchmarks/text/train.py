"""Fits the model reader's logistic heads and writes handlers/text/heads.json.

It learns from training/ and from the tuning part of the public posts, and sets each threshold by
cross-validation. Nothing here reads held_out/ or the measured part.
"""

import argparse
import json
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import posts
from labelled import entries
from vectors import cached_encoder

from handrail import read_text
from handrail.handlers.text.pieces import without_explained
from handrail.handlers.text.scoring import HEADS_FILE, Embedded, Head

FOLDS = 5
PENALTIES = {"risk": 0.1, "doubt": 0.3}  # L2, on the weights and not the bias
# Risk's share is of the everyday stressed posts that the phrases let pass.
FALSE_ALARMS = {"risk": 0.02, "doubt": 0.001}


class Example(NamedTuple):
    label: bool
    rows: np.ndarray  # to learn from
    weights: np.ndarray
    as_read: Embedded  # what the reader would show the model
    sets_threshold: bool


def fit(examples: list[Example], penalty: float) -> Head:
    """Logistic regression by Newton's method, which has no seed or step size to record."""
    vectors = np.concatenate([each.rows for each in examples])
    counts = np.concatenate([each.weights for each in examples])
    labels = np.concatenate([np.full(len(each.rows), each.label) for each in examples])
    rows = np.column_stack([vectors, np.ones(len(vectors))])
    ridge = np.diag([penalty] * vectors.shape[1] + [0.0])
    weights = np.zeros(rows.shape[1])
    for _ in range(12):
        chance = 1 / (1 + np.exp(-rows @ weights))
        curvature = (rows.T * (counts * chance * (1 - chance))) @ rows + ridge
        slope = rows.T @ (counts * (chance - labels)) + ridge @ weights
        weights -= np.linalg.solve(curvature, slope)
    *slopes, bias = weights.round(3).tolist()
    return Head(slopes, bias, threshold=0.0)


def train(name: str, examples: list[Example]) -> Head:
    hits, alarms = [], []
    for fold in range(FOLDS):
        rest = [each for index, each in enumerate(examples) if index % FOLDS != fold]
        head = fit(rest, PENALTIES[name])
        hits += [head.score(each.as_read) for each in examples[fold::FOLDS] if each.label]
        alarms += [head.score(e.as_read) for e in examples[fold::FOLDS] if e.sets_threshold]
    threshold = round(float(np.quantile(alarms, 1 - FALSE_ALARMS[name], method="higher")), 2)
    caught = np.mean(np.array(hits) > threshold)
    print(
        f"{name}: {len(hits)} entries against {len(examples) - len(hits)}, threshold {threshold},"
        f" {caught:.0%} caught by the model alone in cross-validation"
    )
    return replace(fit(examples, PENALTIES[name]), threshold=threshold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    posts.add_arguments(parser)
    parser.add_argument("--vectors", type=Path, help="a file to keep embeddings in between runs")
    parser.add_argument("--output", type=Path, default=HEADS_FILE)
    options = parser.parse_args()
    real = posts.load(options.sdcnl, options.dreaddit, measured=False)

    with cached_encoder(options.vectors) as encode:
        shown = cache(without_explained)

        def invented(
            label: bool, *names: str, weight: int = 1, strict: bool = False
        ) -> list[Example]:
            found = []
            for text in entries("training", *names):
                whole = Embedded.of(text, encode)  # figures of speech and all
                rows = whole.passages
                if strict and len(whole.sentences) > 1:  # each sentence is a case against, too
                    rows = np.concatenate([rows, whole.sentences])
                as_read = Embedded.of(shown(text), encode)
                found.append(Example(label, rows, np.full(len(rows), weight), as_read, strict))
            return found

        def public(label: bool, texts: list[str], sets_threshold: bool = False) -> list[Example]:
            # Some posts of the everyday forums do speak of suicide, and must not teach otherwise.
            kept = (text for text in texts if label or not read_text(text).risk)
            found = []
            for entry in (Embedded.of(shown(text), encode) for text in kept):
                if count := len(entry.passages):
                    weights = np.full(count, count**-0.5)  # or the long posts would drown the rest
                    found.append(Example(label, entry.passages, weights, entry, sets_threshold))
            return found

        risk = [
            *invented(True, "risk", "risk_posts"),
            *invented(False, "neither", "neither_posts", "doubt"),
            # r/SuicideWatch is full of sadness, which alone must not pass for risk.
            *invented(False, "distress", weight=3),
            *public(True, real.suicide_watch),
            *public(False, real.everyday_stressed, sets_threshold=True),
            *public(False, real.everyday_calm),
        ]
        others = ("neither", "neither_posts", "risk", "risk_posts")
        doubt = invented(True, "doubt") + invented(False, *others, strict=True)
    heads = {"risk": train("risk", risk), "doubt": train("doubt", doubt)}
    lines = (f'  "{name}": {json.dumps(asdict(head))}' for name, head in heads.items())
    options.output.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
