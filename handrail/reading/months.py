"""The names of the months, in the form that they take in a date."""

from functools import cache

_LOCALES = ("en", "de", "de_AT", "fr", "es", "pt", "it", "nl", "sv", "da", "nb", "pl", "ru")
_FROM_WINDOWS = {"mrz": {3}}  # which shortens the German March in its own way


@cache
def _by_prefix() -> dict[str, set[int]]:
    from babel.dates import get_month_names

    months: dict[str, set[int]] = dict(_FROM_WINDOWS)
    for locale in _LOCALES:
        for width in ("wide", "abbreviated"):
            for month, name in get_month_names(width, locale=locale).items():
                for length in range(3, len(name) + 1):
                    months.setdefault(name[:length].lower(), set()).add(month)
    return months


def month_named(word: str) -> int | None:
    """The month that a lower-case name or abbreviation stands for, if there is just one."""
    months = _by_prefix().get(word, set())
    return min(months) if len(months) == 1 else None
