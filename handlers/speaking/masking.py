"""A message's values as the operator may read them.

A value is hidden unless it is known to be the coach's own, so that a new placeholder is safe
without anybody having to remember this file.
"""

import re
from collections.abc import Mapping

from handrail.handlers.vocabulary import QUOTE, TITLE_CLOSES, TITLE_OPENS

# The person's words, the number of a habit's title, or the name of a hidden value.
MARK = re.compile(f"{QUOTE}|{TITLE_OPENS}([^{TITLE_CLOSES}]*){TITLE_CLOSES}")

_THE_COACHS = frozenset(
    {"resources", "watching", "days", "hours", "building", "practice", "owed"}
    | {"task", "tasks", "anchors", "habits"}  # these have marks in place of their titles
)
_NUMBERS = re.compile(r"[\d.,: ]*")


def hidden(name: str) -> str:
    return f"{TITLE_OPENS}{name}{TITLE_CLOSES}"


def masked(values: Mapping[str, object], is_built_in: bool) -> dict[str, object]:
    return {
        name: value
        if (is_built_in and name in _THE_COACHS) or _NUMBERS.fullmatch(str(value))
        else hidden(name)
        for name, value in values.items()
        if name != "name"
    }
