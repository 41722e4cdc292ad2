"""The small words that fill a message, with its numbers, lists and dates."""

from collections.abc import Iterable
from datetime import date
from typing import Literal

from pydantic import field_validator

from handrail.fsm import fields as f
from handrail.handlers.profile.language import (
    ENGLISH,
    date_in,
    decimal_in,
    form_for,
    list_in,
    locale_of,
)
from handrail.handlers.profile.thresholds import Rules

UNITS = ("day", "hour", "minute")  # Babel has these in every language

Forms = dict[Literal["zero", "one", "two", "few", "many", "other"], f.Name]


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
        digits = f"{value:.12g}" if isinstance(value, float) else str(value)
        plain = {"decimal_quantization": False, "group_separator": False}
        return digits if self.locale == ENGLISH else decimal_in(digits, None, self.locale, **plain)

    def money(self, amount: float) -> str:
        if self.locale == ENGLISH:
            return f"{amount:,.2f}".removesuffix(".00")
        return decimal_in(amount, "#,##0.00" if round(amount, 2) % 1 else "#,##0", self.locale)

    def counted(self, number: float, what: str) -> str:
        whole, forms = round(number), self.counts[what]
        if forms:
            return form_for(whole, forms, self.locale).format(n=whole)
        from babel.units import format_unit

        return format_unit(whole, f"duration-{what}", format="0", locale=locale_of(self.locale))

    def tasks(self, titles: Iterable[str]) -> str:
        return self._joined(titles, self.between_tasks)

    def items(self, parts: Iterable[str]) -> str:
        return self._joined(parts, self.between_items)

    def _joined(self, parts: Iterable[str], between: str) -> str:
        return between.join(parts) if between else list_in(parts, self.locale)

    def date(self, day: int) -> str:
        return date_in(date.fromordinal(day), "long", self.locale)
