"""Text made fit for a label. Each format then escapes it in its own way."""

import textwrap
import unicodedata
from collections.abc import Iterable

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
    return textwrap.wrap(one_line(text), width, break_on_hyphens=False) or [" "]


def either(choices: Iterable[str]) -> str:
    *others, last = dict.fromkeys(choices)
    return f"{', '.join(others)} or {last}" if others else last
