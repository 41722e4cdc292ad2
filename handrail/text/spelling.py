"""Rewrites an entry in the one spelling that the phrase lists use.

"I dont WANNA be here... ever" becomes " i do not want to be here , . ": lower-case words with one
space around each, "." where a sentence ends and "," where a clause does.
"""

import re
import tomllib
import unicodedata
from functools import cache
from pathlib import Path

_LONGEST_WORD = 30


class _Speller:
    def __init__(self) -> None:
        table = tomllib.loads(Path(__file__).with_name("spelling.toml").read_text("utf-8"))
        self.words = dict.fromkeys(table["dropped"].split(), "")
        self.words |= dict.fromkeys(".!?", ".") | dict.fromkeys([*",;:()—–", "..", " - "], ",")
        for word, spellings in table["words"].items():
            self.words |= dict.fromkeys(spellings.split(), word)
        self.undisguised = list(table["disguises"])
        disguises = "|".join(f"({pattern})" for pattern in table["disguises"].values())
        self.disguise = re.compile(rf"\b(?:{disguises})(?!\w)")
        # The first two are a curly apostrophe read in the wrong encoding, and one escaped for HTML.
        self.apostrophe = re.compile(r"â€™|&(?:#0?39|#x27|#8217|apos|rsquo);|['‘’‛ʼ`´′]")
        self.invisible = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")
        self.stretched = re.compile(r"([a-z])\1\1+")
        self.token = re.compile(r"[a-z0-9]+|\.\.|[.!?,;:()—–]| - ")

    def __call__(self, text: str) -> str:
        text = self.apostrophe.sub("", text)
        if not text.isascii():
            text = self.invisible.sub("", unicodedata.normalize("NFKD", text))
        text = self.stretched.sub(r"\1", text.casefold().replace("...", ".."))
        text = self.disguise.sub(lambda found: self.undisguised[(found.lastindex or 1) - 1], text)
        words = (self.words.get(word, word[:_LONGEST_WORD]) for word in self.token.findall(text))
        return f" {' '.join(filter(None, words))} . "


_speller = cache(_Speller)


def respell(text: str) -> str:
    return _speller()(text)
