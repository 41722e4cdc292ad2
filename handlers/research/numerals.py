"""Numbers as R and spreadsheets save them, with either decimal mark."""

import re
from collections.abc import Iterable

from handrail.fsm.errors import InputError, brief
from handrail.reading.cells import number

_WORDS: dict[str, float | None] = {
    **dict.fromkeys(("", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", ".")),
    **dict.fromkeys(("true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n"), 0.0),
}
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?%?", re.ASCII
    )
    for mark, group in (".,", ",.")
}


class Numerals:
    """1,234 could be either of two numbers, so the file's other cells say which mark it uses."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._marks: set[str] = set()
        for text in cells:
            if ("," in text or "." in text) and len(readings := _readings(text)) == 1:
                self._marks.update(readings)

    def value(self, text: str, column: str) -> float | None:
        """None is a missing value."""
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        readings = _readings(text)
        if not readings:
            raise InputError(f"{column} is {brief(text)}, which is not a number")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if len(self._marks) == 1:
            return readings[next(iter(self._marks))]
        if "," not in text and not self._marks:
            return readings["."]
        raise InputError(
            f"{column} is {brief(text)}, which could be {readings['.']:g} or {readings[',']:g}; "
            "save the file with one decimal mark, and with no mark between thousands"
        )


def _readings(text: str) -> dict[str, float]:
    """By the decimal mark under which it is a finite number."""
    text, readings = text.lower().replace("\u2212", "-").replace("\u202f", " "), {}
    for mark, pattern in _WITH_MARK.items():
        if pattern.fullmatch(text):
            value = number(re.sub(rf"[^\de+\-{mark}]", "", text))
            if value is not None:
                readings[mark] = value / (100 if text.endswith("%") else 1)
    return readings
