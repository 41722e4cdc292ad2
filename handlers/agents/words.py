"""The telling words of a goal or a step."""

import re
import string
from itertools import product
from typing import NamedTuple

from handrail.handlers.agents.everyday import EVERYDAY
from handrail.reading.accents import normalized

MOST_CHARACTERS_READ = 10_000  # of each field, so that a huge output costs no more than this
_LETTERS = string.ascii_lowercase + string.digits + "_"
_IGNORED = EVERYDAY | {*_LETTERS, *map("".join, product(_LETTERS, repeat=2))}
_ASCII = bytes(c if c > 127 or chr(c) in _LETTERS else 32 for c in bytes(range(256)).lower())
# Thai, Japanese and Chinese put no spaces between words, so each pair of characters stands for one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# These two are slow to compile, so that waits for a text that needs them.
_PAIR = f"(?=([{_UNSPACED}]{{2}}))"
_WORD = f"(?:[^\\W{_UNSPACED}]|[\u0900-\u0dff])+"  # \w lacks the vowel signs of India
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # a terminal's, which would stick to the next word
# In `search {"query": "tides"}`, only the value says what the work is about.
_FORM_OF_A_CALL = re.compile(r'^[\w.-]+ ?(?=\{)|"\w+":', re.MULTILINE)


def words_in(text: str | None) -> set[str]:
    if not text:
        return set()
    # An action is often JSON, where an escaped line end would stick to the next word.
    text = text[:MOST_CHARACTERS_READ].replace("\\n", " ")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if text.isascii():
        return set(text.encode().translate(_ASCII).decode().split()) - _IGNORED
    text = normalized("NFC", text)
    return {*re.findall(_WORD, text.lower()), *re.findall(_PAIR, text)} - _IGNORED


class StepWords(NamedTuple):
    own: set[str]  # what the agent said and did; a result is judged only if it stands alone
    result: set[str]
    outcome: int  # the same for the same action with the same result, within one process

    @classmethod
    def of(
        cls, text: str | None = None, action: str | None = None, result: str | None = None
    ) -> "StepWords":
        if not (deed := action or text):
            return cls(words_in(result), set(), hash(result))
        if action and "{" in action:
            action = _FORM_OF_A_CALL.sub(" ", action[:MOST_CHARACTERS_READ])
        return cls(words_in(text) | words_in(action), words_in(result), hash((deed, result or "")))
