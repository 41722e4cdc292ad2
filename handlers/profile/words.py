"""The small words that fill a message, and how numbers, lists and dates are written.

Babel is slow to import, so English asks it for nothing but dates.
"""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from pydantic import field_validator

from handrail.fsm import fields as f
from handrail.handlers.profile.thresholds import Rules

if TYPE_CHECKING:
    from babel import Locale

ENGLISH = "en-GB"
UNITS = ("day", "hour", "minute")  # Babel has these in every language

Forms = dict[Literal["zero", "one", "two", "few", "many", "other"], f.Name]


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
    counts: dict[str, Forms]
    domains: dict[f.Name, f.Name]
    answers: dict[str, f.Text]

    @field_validator("locale")
    @classmethod
    def _known(cls, tag: str) -> str:
        if tag != ENGLISH:
            locale_of(tag)
        return tag

    def number(self, value: float) -> str:
        if self.locale == ENGLISH:
            return f"{value:.12g}" if isinstance(value, float) else str(value)
        from babel.numbers import format_decimal

        digits = f"{value:.12g}" if isinstance(value, float) else value
        return format_decimal(
            digits, locale=locale_of(self.locale), decimal_quantization=False, group_separator=False
        )

    def money(self, amount: float) -> str:
        if self.locale == ENGLISH:
            return f"{amount:,.2f}".removesuffix(".00")
        from babel.numbers import format_decimal

        pattern = "#,##0.00" if round(amount, 2) % 1 else "#,##0"
        return format_decimal(amount, pattern, locale=locale_of(self.locale))

    def counted(self, number: float, what: str) -> str:
        whole, forms = round(number), self.counts[what]
        if not forms:
            from babel.units import format_unit

            return format_unit(whole, f"duration-{what}", format="0", locale=locale_of(self.locale))
        if self.locale == ENGLISH:
            wording = forms["one" if whole == 1 else "other"]
        else:
            plural = locale_of(self.locale).plural_form(whole)
            wording = forms.get(plural, forms["other"])  # type: ignore[call-overload]
        return wording.format(n=whole)

    def tasks(self, titles: Iterable[str]) -> str:
        return self._joined(titles, self.between_tasks)

    def items(self, parts: Iterable[str]) -> str:
        return self._joined(parts, self.between_items)

    def _joined(self, parts: Iterable[str], between: str) -> str:
        if between:
            return between.join(parts)
        from babel.lists import format_list

        listed = list(parts)
        text, last = format_list(listed, locale=locale_of(self.locale)), "".join(listed[-1:])
        if len(listed) > 1 and text.endswith(f" y {last}"):
            return text.removesuffix(f" y {last}") + spanish_and(last) + last
        return text

    def date(self, day: int) -> str:
        from babel.dates import format_date

        return format_date(date.fromordinal(day), "long", locale=locale_of(self.locale))
