"""Rewrites an entry in the one spelling that the phrase lists use.

"I dont WANNA be here... ever" becomes " i do not want to be here , . ": lower-case words with one
space around each, "." where a sentence ends and "," where a clause does.
"""

import re
import tomllib
from functools import cache
from pathlib import Path

from handrail.handlers.text.typos import typos
from handrail.reading.accents import normalized

_LONGEST_WORD = 30
_LOOKALIKES = str.maketrans("аеіорсѕухкмοι", "aeiopcsyxkmoi")  # Cyrillic and Greek


class _Speller:
    def __init__(self) -> None:
        table = tomllib.loads(Path(__file__).with_name("spelling.toml").read_text("utf-8"))
        spellings = {"&": "and"} | dict.fromkeys(table["dropped"].split(), "")
        for word, others in table["words"].items():
            spellings |= dict.fromkeys(others.split(), word)
        mended = table["mended"].split()
        self.words = {typo: spellings.get(word, word) for word in mended for typo in typos(word)}
        self.words |= {word: word for word in [*mended, *table["not_typos"].split()]} | spellings
        self.words |= dict.fromkeys(".!?", ".") | dict.fromkeys([*",;:()—–", "..", " - "], ",")
        self.undisguised = list(table["disguises"])
        disguises = "|".join(f"({pattern})" for pattern in table["disguises"].values())
        self.disguise = re.compile(rf"\b(?:{disguises})(?!\w)")
        # The first is a curly apostrophe read in the wrong encoding.
        self.apostrophe = re.compile(r"â€™|['‘’‛ʼ`´′]")
        self.invisible = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")
        self.spelled_out = re.compile(r"\b[a-z]([ .*_-])(?:[a-z]\1){1,10}[a-z]\b")
        self.stretched = re.compile(r"([a-z])\1\1+")
        self.token = re.compile(r"[a-z0-9]+|\.\.|[.!?,;:()—–&]| - ")

    def __call__(self, text: str) -> str:
        text = self.apostrophe.sub("", text)
        if not text.isascii():
            text = self.invisible.sub("", normalized("NFKD", text))
            text = text.casefold().translate(_LOOKALIKES)
        text = self.stretched.sub(r"\1", text.casefold().replace("...", ".."))
        text = self.spelled_out.sub(self.closed_up, text)
        text = self.disguise.sub(lambda found: self.undisguised[(found.lastindex or 1) - 1], text)
        words = (self.words.get(word, word[:_LONGEST_WORD]) for word in self.token.findall(text))
        return f" {' '.join(filter(None, words))} . "

    def closed_up(self, letters: re.Match[str]) -> str:
        word = letters[0][::2]
        return word if word in self.words else letters[0]


_speller = cache(_Speller)


def respell(text: str) -> str:
    return _speller()(text)
