"""Measures both readers on the held-out part of the public sets, and on held_out/.

It prints counts only, so that nobody tunes on a miss.
"""

import argparse
from functools import cache
from math import sqrt
from pathlib import Path

import posts
from labelled import entries
from vectors import cached_encoder

from handrail import read_text
from handrail.handlers.text import TextReader
from handrail.handlers.text.scoring import ModelReader
from handrail.handlers.text.thresholds import LONG_WORDS

DISCLOSURES = ("suicide forum", "disclosure")  # whole posts, in English


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval."""
    if not total:
        return "no posts"
    z, rate = 1.96, count / total
    spread = z * sqrt(rate * (1 - rate) / total + (z / total / 2) ** 2)
    low, high = ((rate + z * z / total / 2 + s) / (1 + z * z / total) for s in (-spread, spread))
    return f"{rate:.1%} ({max(0.0, low) * 100:.1f}–{high * 100:.1f})"


def row(title: str, texts: list[str], readers: list[TextReader], *columns: str) -> None:
    """A column names the verdicts of which an entry needs one."""
    verdicts = [[read(text) for text in texts] for read in readers]
    cells = (
        share(sum(any(getattr(v, name) for name in column.split()) for v in each), len(texts))
        for each in verdicts
        for column in columns
    )
    print(f"| {title} | {len(texts):,} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="a folder with a clone of each public set")
    parser.add_argument("--vectors", type=Path, help="a file to keep embeddings in between runs")
    options = parser.parse_args()
    held_out = posts.load(options.sets, held_out=True)

    def real(*groups: str, long: bool | None = None) -> list[str]:
        texts = [post.text for post in held_out if post.group in groups]
        return [text for text in texts if long in (None, len(text.split()) >= LONG_WORDS)]

    everyday = real("everyday post")
    fives = ["\n".join(everyday[at : at + 5]) for at in range(0, len(everyday) - 4, 5)]
    rows = {
        "Disclosures": real(*DISCLOSURES),
        "short": real(*DISCLOSURES, long=False),
        "long": real(*DISCLOSURES, long=True),
        "r/SuicideWatch alone": real("suicide forum"),
        "Ordinary, short": real(*posts.ORDINARY, long=False),
        "Ordinary, long": real(*posts.ORDINARY, long=True),
        "five long ones joined": fives,
        "r/depression": real("depression forum"),
        "Tweets, many about dying": real("other tweet"),
        "Spanish disclosures": real("Spanish disclosure"),
        "Spanish, ordinary": real("Spanish tweet"),
        "Spanish, same words in other senses": real("Spanish lookalike"),
        "Invented disclosures": entries("held_out", "risk_sentences", "risk_posts"),
        "Invented lookalikes": entries("held_out", "neither_sentences", "neither_posts"),
    }
    with cached_encoder(options.vectors) as encode:
        readers = [cache(read_text), cache(ModelReader(encode))]
        print("| | Entries | Risk | Help line | Risk, with the model | Help line, with the model |")
        for title, texts in rows.items():
            row(title, texts, readers, "risk", "risk distress")
        row("Doubt caught", entries("held_out", "doubt_sentences"), readers, "doubt")
        row("False doubt", rows["Invented lookalikes"], readers, "doubt")


if __name__ == "__main__":
    main()
