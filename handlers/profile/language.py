"""How a language writes plurals, lists and dates, and the files that hold its words.

Messages and pages both come here. Babel is slow to import, so English messages ask it for nothing
but dates.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from handrail.fsm.calendar import WEEKDAYS

if TYPE_CHECKING:
    from babel import Locale

ENGLISH = "en-GB"


@lru_cache(maxsize=256)
def locale_of(tag: str) -> "Locale":
    """A region that Babel does not know is left off."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(tag, sep="-")
    except (UnknownLocaleError, ValueError, OSError):
        if "-" not in tag:
            raise ValueError("Babel has no plurals and dates for this language") from None
    return locale_of(tag.rpartition("-")[0])


def form_for(number: float, forms: Mapping[Any, str], tag: str) -> str:
    if tag == ENGLISH:
        return forms["one" if number == 1 else "other"]
    return forms.get(locale_of(tag).plural_form(number), forms["other"])


def decimal_in(value: float | str, pattern: str | None, tag: str, **options: Any) -> str:
    from babel.numbers import format_decimal

    return format_decimal(value, pattern, locale_of(tag), **options)


def date_in(day: date, pattern: str, tag: str) -> str:
    from babel.dates import format_date

    return format_date(day, pattern, locale_of(tag))


def spanish_and(before: str) -> str:
    """ "Francés e Inglés", but "agua y hielo". Babel's lists know only "y"."""
    return " e " if re.match(r"h?[ií](?![aeoáéó])", before, re.IGNORECASE) else " y "


def list_in(parts: Iterable[str], tag: str) -> str:
    from babel.lists import format_list

    listed = list(parts)
    text, last = format_list(listed, locale=locale_of(tag)), "".join(listed[-1:])
    if len(listed) > 1 and text.endswith(f" y {last}"):
        return text.removesuffix(f" y {last}") + spanish_and(last) + last
    return text


@cache
def languages_of(package: str) -> tuple[str, ...]:
    """Those for which the package has a file, such as `es.toml`."""
    return tuple(sorted(f.name[:2] for f in files(package).iterdir() if f.name[2:] == ".toml"))


def shipped(package: str, language: str) -> str:
    return (files(package) / f"{language}.toml").read_text("utf-8")


class PageWords:
    """A page's own words in one language, by section."""

    def __init__(self, package: str, language: str) -> None:
        self.language, self.locale = language, locale_of(language)
        self._sections = tomllib.loads(shipped(package, language))

    def __getitem__(self, section: str) -> Any:
        return self._sections[section]

    def number(self, value: float, pattern: str | None = None) -> str:
        return decimal_in(round(value, 1), pattern, self.language)

    def count(self, forms: dict[str, str], n: float, **others: str) -> str:
        return form_for(round(n, 1), forms, self.language).format(n=self.number(n), **others)

    def date(self, day: date | str, pattern: str = "day") -> str:
        day = date.fromisoformat(day) if isinstance(day, str) else day
        return date_in(day, self["dates"][pattern], self.language)

    def weekday(self, name: str, width: str = "abbreviated") -> str:
        return str(self.locale.days["stand-alone"][width][WEEKDAYS.index(name)])


def words_of(package: str, tag: str) -> PageWords:
    """In English if the package has no file for the language."""
    base = tag.partition("-")[0]
    return _loaded(package, base if base in languages_of(package) else "en")


_loaded = cache(PageWords)
