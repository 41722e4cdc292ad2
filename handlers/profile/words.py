"""The words around a profile's messages, and how a language writes numbers, lists and dates.

Babel is slow to import, so English messages ask it for nothing but dates.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, time
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import field_validator

from handrail.fsm import fields as f
from handrail.fsm.calendar import WEEKDAYS
from handrail.handlers.profile.thresholds import Rules

if TYPE_CHECKING:
    from babel import Locale

ENGLISH = "en-GB"
UNITS = ("day", "hour", "minute")  # Babel has these in every language

Form = Literal["zero", "one", "two", "few", "many", "other"]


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


def _form_for(number: float, forms: Mapping[Any, str], tag: str) -> str:
    if tag == ENGLISH:
        return forms["one" if number == 1 else "other"]
    return forms.get(locale_of(tag).plural_form(number), forms["other"])


def _decimal_in(value: float | str, pattern: str | None, tag: str, **options: Any) -> str:
    from babel.numbers import format_decimal

    return format_decimal(value, pattern, locale_of(tag), **options)


def date_in(day: date, pattern: str, tag: str) -> str:
    from babel.dates import format_date

    return format_date(day, pattern, locale_of(tag))


def spanish_and(before: str) -> str:
    """ "Francés e Inglés", but "agua y hielo". Babel's lists know only "y"."""
    return " e " if re.match(r"h?[ií](?![aeoáéó])", before, re.IGNORECASE) else " y "


class Words(Rules):
    locale: f.Name
    between_tasks: f.Label
    between_items: f.Label
    invested: f.Name
    essential: f.Name
    limit: f.Name
    counts: dict[str, dict[Form, f.Name]]
    domains: dict[f.Name, f.Name]
    answers: dict[str, f.Text]
    # Each text of these is checked against the shipped one at its place.
    page: dict[str, Any]
    report: dict[str, Any]

    @field_validator("locale")
    @classmethod
    def _known(cls, tag: str) -> str:
        if tag != ENGLISH:
            locale_of(tag)
        return tag

    def number(self, value: float) -> str:
        digits = f"{value:.12g}" if isinstance(value, float) else str(value)
        plain = {"decimal_quantization": False, "group_separator": False}
        return digits if self.locale == ENGLISH else _decimal_in(digits, None, self.locale, **plain)

    def money(self, amount: float) -> str:
        if self.locale == ENGLISH:
            return f"{amount:,.2f}".removesuffix(".00")
        return _decimal_in(amount, "#,##0.00" if round(amount, 2) % 1 else "#,##0", self.locale)

    def counted(self, number: float, what: str) -> str:
        whole, forms = round(number), self.counts[what]
        if forms:
            return _form_for(whole, forms, self.locale).format(n=whole)
        from babel.units import format_unit

        return format_unit(whole, f"duration-{what}", format="0", locale=locale_of(self.locale))

    def tasks(self, titles: Iterable[str]) -> str:
        return self._joined(list(titles), self.between_tasks)

    def items(self, parts: Iterable[str]) -> str:
        return self._joined(list(parts), self.between_items)

    def _joined(self, parts: list[str], between: str) -> str:
        if between or len(parts) < 2:
            return between.join(parts)
        from babel.lists import format_list

        text, last = format_list(parts, locale=locale_of(self.locale)), parts[-1]
        if text.endswith(f" y {last}"):
            return text.removesuffix(f" y {last}") + spanish_and(last) + last
        return text

    def date(self, day: int) -> str:
        return date_in(date.fromordinal(day), "long", self.locale)


class PageWords:
    """`words.page` or `words.report`, as a template reads it."""

    def __init__(self, sections: Mapping[str, Any], language: str, locale: str) -> None:
        self._sections, self.locale_tag = sections, locale
        self.language, self.locale = language, locale_of(locale)

    def __getitem__(self, section: str) -> Any:
        return self._sections[section]

    def number(self, value: float, pattern: str | None = None) -> str:
        return _decimal_in(round(value, 1), pattern, self.locale_tag)

    def amount(self, value: float) -> str:
        """As the person gave it: a quarter of a tablet is not a fifth."""
        return _decimal_in(value, "#,##0.######", self.locale_tag)

    def count(self, forms: dict[str, str], n: float, **others: str) -> str:
        return _form_for(round(n, 1), forms, self.locale_tag).format(n=self.number(n), **others)

    def date(self, day: date | str, pattern: str = "day") -> str:
        day = date.fromisoformat(day) if isinstance(day, str) else day
        return date_in(day, self["dates"][pattern], self.locale_tag)

    def weekday(self, name: str, width: str = "abbreviated") -> str:
        return str(self.locale.days["stand-alone"][width][WEEKDAYS.index(name)])

    def clock(self, country: str, clock_time: str) -> str:
        """With 12 hours or 24, as the country has it."""
        from babel import Locale, UnknownLocaleError
        from babel.dates import format_time

        custom = self.locale
        with suppress(UnknownLocaleError, ValueError):
            custom = Locale.parse(f"und_{country}") if country else custom
        pattern = "HH:mm" if "H" in custom.time_formats["short"].pattern else "h:mm\xa0a"
        return format_time(time.fromisoformat(clock_time), pattern, locale=self.locale)
