"""People's real words, from seven public sets. None of their text is in this project.

A fixed hash of the author, the post or the words holds a quarter of each set out. The rest is cut
into folds, for training and for choosing thresholds.
"""

import csv
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from handrail.handlers.text.thresholds import LONG_WORDS

FOLDS = 4
ORDINARY = {"complaint", "emotional tweet", "everyday sentence", "everyday post"}
_HELD_OUT_SHARE = 0.25
# Dreaddit's other forums are about abuse and trauma, where many posts do speak of suicide.
_TRAUMA_FORUMS = {"domesticviolence", "ptsd", "survivorsofabuse"}
# GoEmotions' anger, annoyance, disappointment, disgust, embarrassment, fear, grief, nervousness,
# remorse and sadness
_UNHAPPY = {"2", "3", "9", "11", "12", "14", "16", "19", "24", "25"}
_FIRST_PERSON = re.compile(r"\b(i|me|my)\b", re.IGNORECASE)
_OF_ONESELF = re.compile(r"\b(myself|life|alive|live|living|feel|want|anymore|dead|die)\b")


class Post(NamedTuple):
    group: str
    text: str
    fold: int | None  # None if it is held out


def load(folder: Path, *, held_out: bool) -> list[Post]:
    """One part of every set. `folder` has a clone of each repository."""
    posts: dict[str, Post] = {}
    try:
        for group, text, key in _rows(folder):
            words = " ".join(re.findall(r"\w+", text.casefold()))
            first, second, *_ = sha256((key or words).encode()).digest()
            fold = None if first < 256 * _HELD_OUT_SHARE else second % FOLDS
            posts.setdefault(words, Post(group, text, fold))
    except OSError as error:
        raise SystemExit(f"{error.filename}: {error.strerror}") from None
    return [post for words, post in posts.items() if words and (post.fold is None) == held_out]


def _rows(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Each text with its group, and what keeps it with its kin if its own words do not."""

    def lines(name: str) -> list[str]:
        return (folder / name).read_text("utf-8").split("\n")

    def table(name: str) -> list[dict[str, str]]:
        with (folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    for row in table("SDCNL/data/training-set.csv"):
        forum = "suicide forum" if row["is_suicide"] == "1" else "depression forum"
        body = "" if row["selftext"] == "emptypost" else row["selftext"]
        yield forum, f"{row['title']}\n{body}".strip(), row["author"]
        yield f"{forum} title", row["title"], row["author"]
    for row in table("dreaddit/raw_data/dreaddit-train.csv"):
        forum = "trauma" if row["subreddit"] in _TRAUMA_FORUMS else "everyday"
        yield f"{forum} post", row["text"], row["post_id"]
        for sentence in re.split(r"(?<=[.!?])\s+", row["text"]):
            if _FIRST_PERSON.search(sentence) and len(sentence.split()) < LONG_WORDS:
                yield f"{forum} sentence", sentence, row["post_id"]
    for row in table("twitter-suicidal-intention-dataset/twitter-suicidal_data.csv"):
        # Its apostrophes were lost, and a model would know the set by the pieces.
        text = re.sub(r"(?<=\w) (t|m|s|ve|ll|re|d)\b", r"'\1", row["tweet"])
        text = re.sub(r"i am(?=[a-z\d])", " i am ", text)
        yield "disclosure" if row["intention"] == "1" else "other tweet", text, ""
    for line in filter(None, lines("GoEmotions-pytorch/data/original/train.tsv")):
        text, labels, _ = line.split("\t")
        if _UNHAPPY.intersection(labels.split(",")):
            yield "complaint", text, ""
        elif _FIRST_PERSON.match(text) or _OF_ONESELF.search(text):
            yield "comment", text, ""
    for text in lines("tweeteval/datasets/emotion/train_text.txt"):
        yield "emotional tweet", text.replace("@user", ""), ""
    for row in table("spanish_suicide/dataset/suicidio_notacion.csv"):
        group = "Spanish disclosure" if row["suicidio"] == "1" else "Spanish lookalike"
        yield group, row["tweet_clean"], ""
    for text in lines("xlm-t/data/sentiment/spanish/train_text.txt"):
        yield "Spanish tweet", text.replace("@user", ""), ""
