"""Makes names and words safe to show in a terminal."""

import re

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that cannot move the cursor, change colours or turn the line around."""
    return _CONTROL.sub(" ", text)
