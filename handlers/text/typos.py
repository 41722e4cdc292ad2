"""The ways in which a word gets mistyped, or is misspelled on purpose."""

from collections.abc import Iterator
from itertools import product

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_BESIDE = {
    key: row[max(0, place - 1) : place + 2] for row in _KEYBOARD for place, key in enumerate(row)
}
_DIGITS = {"a": "4", "e": "3", "i": "1", "l": "1", "o": "0", "s": "5"}
# A shorter word with a letter missing or wrong is too often some other word.
_LONG_WORD = 6


def typos(word: str) -> Iterator[str]:
    """The word with digits for letters, or with one slip of the fingers."""
    yield from map("".join, product(*(letter + _DIGITS.get(letter, "") for letter in word)))
    for place, letter in enumerate(word):
        before, after = word[:place], word[place + 1 :]
        yield before + after[:1] + letter + after[1:]
        yield before + letter * 2 + after
        if after.startswith(letter):
            yield before + after
        if place and len(word) >= _LONG_WORD:
            yield from (before + other + after for other in ("", *_BESIDE[letter]))
