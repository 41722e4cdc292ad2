"""People's real words, from the two public training files. None of their text is in this project.

A fixed hash puts each post in the part that is tuned on, or in the part that is only measured.
"""

import csv
from argparse import ArgumentParser
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

MEASURED_SHARE = 0.4
# Dreaddit's other forums are about abuse and trauma, where many posts do speak of suicide.
EVERYDAY_FORUMS = frozenset(
    {
        "almosthomeless",
        "anxiety",
        "assistance",
        "food_pantry",
        "homeless",
        "relationships",
        "stress",
    }
)


class Posts(NamedTuple):
    suicide_watch: list[str]
    depression: list[str]
    everyday_stressed: list[str]
    everyday_calm: list[str]
    trauma: list[str]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sdcnl", type=Path, help="data/training-set.csv of ayaanzhaque/SDCNL")
    parser.add_argument("dreaddit", type=Path, help="dreaddit-train.csv of rradulov/dreaddit")


def load(sdcnl: Path, dreaddit: Path, *, measured: bool) -> Posts:
    """One part of both files. An author's posts stay together, as do a post's excerpts."""
    posts = Posts([], [], [], [], [])
    for row in _rows(sdcnl, "author", "title", "selftext", "is_suicide"):
        if _is_measured(row["author"]) == measured:
            body = "" if row["selftext"] == "emptypost" else row["selftext"]
            group = posts.suicide_watch if row["is_suicide"] == "1" else posts.depression
            group.append(f"{row['title']}\n{body}".strip())
    for row in _rows(dreaddit, "post_id", "subreddit", "text", "label"):
        if _is_measured(row["post_id"]) == measured:
            everyday = posts.everyday_stressed if row["label"] == "1" else posts.everyday_calm
            (everyday if row["subreddit"] in EVERYDAY_FORUMS else posts.trauma).append(row["text"])
    return Posts(*(list(dict.fromkeys(group)) for group in posts))


def _is_measured(key: str) -> bool:
    return sha256(key.encode()).digest()[0] < 256 * MEASURED_SHARE


def _rows(path: Path, *columns: str) -> list[dict[str, str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if missing := [name for name in columns if name not in (reader.fieldnames or ())]:
                raise SystemExit(f"{path}: has no {missing[0]} column; SDCNL's file comes first")
            return list(reader)
    except (OSError, UnicodeError, csv.Error) as error:
        raise SystemExit(f"{path}: cannot be read: {error}") from None
