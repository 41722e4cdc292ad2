"""Names and numbers as people type them."""

import math

from handrail.reading.accents import normalized

_ABSENT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "."})
_INVISIBLE = "\0\ufeff\u200b"
_MARKS = str.maketrans("−,_", "-.?")  # Python alone would read "1_0" as ten


def tidy(text: str) -> str:
    """Without stray spaces, and with accents in one form whichever system wrote them."""
    return normalized("NFC", text.strip().strip(_INVISIBLE).strip().replace("\xa0", " "))


def name_key(text: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(normalized("NFKC", tidy(text)).casefold().split())


def column_key(text: str) -> str:
    """Like `name_key`, so that "Exec Function" is `exec_function`."""
    return name_key(text).replace(" ", "_").replace("-", "_")


def is_absent(cell: str) -> bool:
    return cell.lower() in _ABSENT


def number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    try:
        value = float(normalized("NFKC", text).translate(_MARKS))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
