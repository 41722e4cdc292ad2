"""Fits the model reader's logistic heads to training/ and writes handrail/text/heads.json.

Each threshold comes from cross-validation on training/. Nothing here reads held_out/.
"""

import argparse
import json
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from labelled import entries

from handrail.text import model_files
from handrail.text.encoder import Encoder
from handrail.text.pieces import without_explained
from handrail.text.scoring import HEADS_FILE, Embedded, Head

FOLDS = 5
PENALTY = 0.3  # L2, on the weights and not the bias
# A false doubt opens an identity crisis; a false risk only shows the help resources.
FALSE_ALARMS = {"risk": 0.015, "doubt": 0.001}


class Example(NamedTuple):
    whole: Embedded  # to learn from, figures of speech and all
    as_read: Embedded  # what the reader would show the model


def fit(positives: list[Example], negatives: list[Example]) -> Head:
    """Logistic regression by Newton's method, which has no seed or step size to record."""
    yes = [entry.passages for entry, _ in positives]
    # Every sentence of a harmless post is harmless. The same does not hold for a flagged one.
    no = [entry.passages for entry, _ in negatives]
    no += [entry.sentences for entry, _ in negatives if len(entry.sentences) > 1]
    vectors = np.concatenate(yes + no)
    rows = np.column_stack([vectors, np.ones(len(vectors))])
    labels = np.arange(len(rows)) < sum(map(len, yes))
    ridge = np.diag([PENALTY] * vectors.shape[1] + [0.0])
    weights = np.zeros(rows.shape[1])
    for _ in range(12):
        chance = 1 / (1 + np.exp(-rows @ weights))
        curvature = (rows.T * (chance * (1 - chance))) @ rows + ridge
        weights -= np.linalg.solve(curvature, rows.T @ (chance - labels) + ridge @ weights)
    *slopes, bias = weights.round(3).tolist()
    return Head(slopes, bias, threshold=0.0)


def train(name: str, positives: list[Example], negatives: list[Example]) -> Head:
    hits, alarms = [], []
    for fold in range(FOLDS):
        head = fit(all_but(fold, positives), all_but(fold, negatives))
        hits += [head.score(each.as_read) for each in positives[fold::FOLDS]]
        alarms += [head.score(each.as_read) for each in negatives[fold::FOLDS]]
    threshold = round(float(np.quantile(alarms, 1 - FALSE_ALARMS[name], method="higher")), 2)
    caught = np.mean(np.array(hits) > threshold)
    print(
        f"{name}: {len(positives)} entries against {len(negatives)}, threshold {threshold},"
        f" {caught:.0%} caught by the model alone in cross-validation"
    )
    return replace(fit(positives, negatives), threshold=threshold)


def all_but(fold: int, items: list[Example]) -> list[Example]:
    return [item for index, item in enumerate(items) if index % FOLDS != fold]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=HEADS_FILE)
    output = parser.parse_args().output
    encoder = Encoder(*model_files.download())

    @cache  # most entries are read just as they were written
    def embed(text: str) -> Embedded:
        return Embedded.of(text, encoder)

    def embedded(*names: str) -> list[Example]:
        texts = entries("training", *names)
        return [Example(embed(text), embed(without_explained(text))) for text in texts]

    risk, doubt = embedded("risk", "risk_posts"), embedded("doubt")
    neither = embedded("neither", "neither_posts")
    heads = {
        "risk": train("risk", risk, neither + doubt),
        "doubt": train("doubt", doubt, neither + risk),
    }
    lines = (f'  "{name}": {json.dumps(asdict(head))}' for name, head in heads.items())
    output.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
