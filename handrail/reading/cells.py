"""Names and numbers as people type them."""

import math
import re

from handrail.fsm.errors import SignalError
from handrail.reading.accents import normalized

_ABSENT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "."})
_INVISIBLE = "\0\ufeff\u200b"
_MARKS = str.maketrans("−,_", "-.?")  # Python alone would read "1_0" as ten
# By the decimal mark. The other mark, or a space, may stand between thousands.
_GROUPED = {
    mark: re.compile(rf"[-−+]?[1-9]\d{{0,2}}([{other} ]\d{{3}})+([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}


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


def readings(text: str) -> dict[str, float]:
    """By each decimal mark under which it is a number. 1,234 is two different ones."""
    text, found = normalized("NFKC", text).strip(), {}
    for mark, other in (".,", ",."):
        digits = re.sub(f"[{other} ]", "", text) if _GROUPED[mark].fullmatch(text) else text
        if other not in digits and (value := number(digits)) is not None:
            found[mark] = value
    return found


def quantity(field: str, text: str) -> float | None:
    """A number that may run into thousands, so that a lone comma is never guessed at."""
    found = readings(text)
    if "," in text and len(found) > 1:
        raise SignalError(field, "its comma could mark thousands or decimals; write 1234 or 1.234")
    return next(iter(found.values()), None)
