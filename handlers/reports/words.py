"""A page's own words, with dates, numbers and plurals as each language writes them."""

import tomllib
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

from babel import Locale
from babel.dates import format_date, format_time, parse_time
from babel.numbers import format_decimal

from handrail.fsm.calendar import WEEKDAYS


class Words:
    """The file of one language, such as `es.toml`, in a package."""

    def __init__(self, package: str, language: str) -> None:
        self.language, self.locale = language, Locale(language)
        self._sections = tomllib.loads((files(package) / f"{language}.toml").read_text("utf-8"))

    def __getitem__(self, section: str) -> Any:
        return self._sections[section]

    def number(self, value: float, pattern: str | None = None) -> str:
        return format_decimal(round(value, 1), pattern, self.locale)

    def count(self, forms: dict[str, str], n: float, **others: str) -> str:
        form = forms.get(self.locale.plural_form(round(n, 1)), forms["other"])
        return form.format(n=self.number(n), **others)

    def date(self, day: date | str, pattern: str = "day") -> str:
        day = date.fromisoformat(day) if isinstance(day, str) else day
        return format_date(day, self["dates"][pattern], self.locale)

    def time(self, clock_time: str) -> str:
        return format_time(parse_time(clock_time, "de"), "short", locale=self.locale)

    def weekday(self, name: str, width: str = "abbreviated") -> str:
        return str(self.locale.days["stand-alone"][width][WEEKDAYS.index(name)])


@cache
def languages_of(package: str) -> tuple[str, ...]:
    return tuple(sorted(f.name[:2] for f in files(package).iterdir() if f.name[2:] == ".toml"))


def words_of(package: str, tag: str) -> Words:
    """In English if the package has no file for the language."""
    base = tag.partition("-")[0]
    return _loaded(package, base if base in languages_of(package) else "en")


_loaded = cache(Words)
