"""Text made fit for a label. Each format then escapes it in its own way."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

LONGEST_NAME = 48

# Controls, surrogates and unassigned code points are not XML; format marks can turn a line around.
_UNSAFE = frozenset({"Cc", "Cf", "Cs", "Cn"})


def one_line(text: str) -> str:
    kept = (" " if unicodedata.category(each) in _UNSAFE else each for each in text)
    return " ".join("".join(kept).split())


def shorten(text: str, most: int) -> str:
    text = one_line(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def wrap(text: str, width: int) -> list[str]:
    """By characters and not by font, so that every machine breaks lines in the same places."""
    text = one_line(text)
    whole = min(LONGEST_NAME, max(map(len, text.split()), default=0))  # a name is not broken
    return textwrap.wrap(text, max(width, whole), break_on_hyphens=False) or [" "]


def wrap_list(text: str, width: int) -> list[str]:
    """Breaks after a comma or before a bracket, where it can."""
    lines: list[str] = []
    for item in re.split(r"(?<=,) | (?=\()", text):
        if lines and len(lines[-1]) + len(item) < width:
            lines[-1] += f" {item}"
        else:
            lines += wrap(item, width)
    return lines


def value_words(value: object, most: int = 120) -> str:
    if value is None:
        return "none"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    text = json.dumps(value, ensure_ascii=False, default=str)
    return shorten(text.strip('"') if isinstance(value, Decimal | datetime) else text, most)


def either(choices: Iterable[str]) -> str:
    *others, last = dict.fromkeys(choices)
    return f"{', '.join(others)} or {last}" if others else last
