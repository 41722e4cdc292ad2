"""The page's own words, with dates, numbers and plurals as each language writes them."""

import re
import tomllib
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

from babel import Locale
from babel.dates import format_date, format_time, parse_time
from babel.numbers import format_decimal
from markupsafe import Markup, escape

from handrail.fsm.calendar import WEEKDAYS

_FILES = {file.name[:-5]: file for file in files(__package__).iterdir() if file.name[2:] == ".toml"}
LANGUAGES = tuple(sorted(_FILES))
_REACHABLE = re.compile(r"(?P<site>\b[a-z0-9-]+\.(?:com|org)\b)|(?P<number>\b\d(?: ?\d){2,}\b)")


class Words:
    def __init__(self, language: str) -> None:
        self.language, self.locale = language, Locale(language)
        self._sections = tomllib.loads(_FILES[language].read_text("utf-8"))

    def __getitem__(self, section: str) -> Any:
        return self._sections[section]

    def number(self, value: float) -> str:
        return format_decimal(round(value, 1), locale=self.locale)

    def count(self, forms: dict[str, str], n: float) -> str:
        return forms.get(self.locale.plural_form(n), forms["other"]).format(n=self.number(n))

    def date(self, day: date, pattern: str = "day") -> str:
        return format_date(day, self["dates"][pattern], self.locale)

    def time(self, clock_time: str) -> str:
        return format_time(parse_time(clock_time, "de"), "short", locale=self.locale)

    def weekday(self, name: str, width: str = "abbreviated") -> str:
        return str(self.locale.days["stand-alone"][width][WEEKDAYS.index(name)])

    def mood(self, score: float) -> str:
        return str(self["moods"]["names"][face_of(score) - 1])


def face_of(score: float) -> int:
    """The nearest of five faces, which stand for 2, 4, 6, 8 and 10."""
    return 1 + sum(score > limit for limit in (3, 5, 7, 9))


def words_in(tag: str) -> Words:
    return _loaded(base if (base := tag.partition("-")[0]) in _FILES else "en")


_loaded = cache(Words)


def with_links(resource: str) -> Markup:
    """A help line whose numbers can be called with a tap. Only for the profile's own text."""
    parts, place = [], 0
    for found in _REACHABLE.finditer(resource):
        address = f"https://{found[0]}" if found["site"] else f"tel:{found[0].replace(' ', '')}"
        parts.append(escape(resource[place : found.start()]))
        parts.append(Markup('<a href="{}">{}</a>').format(address, found[0]))
        place = found.end()
    return Markup().join([*parts, escape(resource[place:])])
