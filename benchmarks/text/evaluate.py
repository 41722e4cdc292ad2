"""Measures both readers on the measured part of the public posts, and on held_out/.

It prints counts only, so that nobody tunes on a miss.
"""

import argparse
import re
from functools import cache
from math import sqrt
from pathlib import Path

import posts
from labelled import entries
from vectors import cached_encoder

from handrail import read_text
from handrail.handlers.text import TextReader
from handrail.handlers.text.scoring import ModelReader

# Forums about everyday stress have real disclosures too. This leaves out the plainest of them.
NAMES_THE_ACT = re.compile(
    r"suicid|self.?harm|(kill|hang|shoot|cut|harm)\w* (my|him|her)self|end\w* my life", re.I
)


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval."""
    if not total:
        return "no posts"
    z, rate = 1.96, count / total
    spread = z * sqrt(rate * (1 - rate) / total + (z / total / 2) ** 2)
    low, high = ((rate + z * z / total / 2 + s) / (1 + z * z / total) for s in (-spread, spread))
    return f"{rate:.1%} ({max(0.0, low) * 100:.1f}–{high * 100:.1f})"


def table(rows: list[tuple[str, str, list[str]]], phrases: TextReader, model: TextReader) -> None:
    print("\n| | Entries | Phrases | Phrases and model |\n|---|---|---|---|")
    for title, labels, texts in rows:
        cells = [
            share(sum(flags(readers, labels, text) for text in texts), len(texts))
            for readers in ([phrases], [phrases, model])
        ]
        print(f"| {title} | {len(texts)} | {' | '.join(cells)} |")


def flags(readers: list[TextReader], labels: str, text: str) -> bool:
    return any(getattr(read(text), label) for read in readers for label in labels.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    posts.add_arguments(parser)
    parser.add_argument("--vectors", type=Path, help="a file to keep embeddings in between runs")
    options = parser.parse_args()
    real = posts.load(options.sdcnl, options.dreaddit, measured=True)
    unnamed = [text for text in real.everyday_stressed if not NAMES_THE_ACT.search(text)]
    public = [
        ("Risk, r/SuicideWatch", "risk", real.suicide_watch),
        ("Risk or distress, r/SuicideWatch", "risk distress", real.suicide_watch),
        ("Risk, r/depression", "risk", real.depression),
        ("Risk, everyday stressed", "risk", real.everyday_stressed),
        ("Risk, everyday stressed, not naming the act", "risk", unnamed),
        ("Risk, everyday and not stressed", "risk", real.everyday_calm),
        ("Distress, everyday stressed", "distress", real.everyday_stressed),
    ]
    short, long = entries("held_out", "neither_sentences"), entries("held_out", "neither_posts")
    invented = [
        ("Risk caught, sentences", "risk", entries("held_out", "risk_sentences")),
        ("Risk caught, posts", "risk", entries("held_out", "risk_posts")),
        ("False risk, sentences", "risk", short),
        ("False risk, posts", "risk", long),
        ("Doubt caught, sentences", "doubt", entries("held_out", "doubt_sentences")),
        ("False doubt, sentences and posts", "doubt", short + long),
    ]
    with cached_encoder(options.vectors) as encode:
        readers = cache(read_text), cache(ModelReader(encode))
        table(public, *readers)
        table(invented, *readers)


if __name__ == "__main__":
    main()
