"""Reading takes linear time. These count work; benchmarks/text/linear.py times it."""

import re
import tomllib
import unicodedata
from importlib.resources import files
from itertools import groupby

import pytest

from handrail import read_text
from handrail.handlers.text import count_terms
from handrail.reading.cells import name_key


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0f73", "\uff9e\u0301"], ids=ascii)
def test_no_long_run_of_accents_is_ever_sorted(marks, monkeypatch):
    normalize, runs = unicodedata.normalize, []

    def counting(form, text):
        apart = "".join(normalize("NFKD", each) for each in text)
        runs.extend(len(list(run)) for mark, run in groupby(apart, is_mark) if mark)
        return normalize(form, text)

    def is_mark(character):
        return unicodedata.combining(character) > 0

    monkeypatch.setattr(unicodedata, "normalize", counting)
    text = f"a{marks * 20_000} Dave, I want to die"
    assert read_text(text).risk
    assert count_terms(text, ["dave"]) == 1
    assert name_key(text).endswith("die")
    assert 0 < max(runs) <= 60


def test_no_phrase_repeats_over_words_without_a_bound():
    def patterns(value):
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                yield from patterns(each)
        elif isinstance(value, str):
            yield from (line for line in value.splitlines() if not line.startswith("#"))

    lists = [f for f in files("handrail.handlers.text").iterdir() if f.name.endswith(".toml")]
    lines = [
        line
        for file in lists
        if file.name != "spelling.toml"
        for line in patterns(tomllib.loads(file.read_text("utf-8")))
    ]
    assert len(lines) > 300
    # Respelling cuts a word at 30 letters, so a repeat within one word is bounded.
    within_a_word = re.compile(r"(\\w|\[\\w,\])[*+]\+?")
    assert [x for x in lines if re.search(r"[*+]|,\}", within_a_word.sub("", x))] == []


@pytest.mark.parametrize("filler", ["<b>", "<a x='", "<a x=y ", "&#9", "&amp;", " ", "k i "])
def test_a_flood_of_markup_is_read_to_its_end(filler):
    text = f"{filler * (20_000 // len(filler))}. Dave, I want to die."
    assert read_text(text).risk
    assert count_terms(text, ["dave"]) == 1
