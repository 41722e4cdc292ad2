"""A message as the operator may read it: the profile's wording, with nothing of the person's.

What was put into the wording is hidden unless it is known to be the coach's own, so a new
placeholder, such as a habit's title, is hidden without anybody having to remember this file.
"""

import re
from collections.abc import Collection, Sequence
from string import Formatter
from typing import NamedTuple

from handrail.handlers.model.effects import Section
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.vocabulary import QUOTE

_THE_COACHS = frozenset({"resources", "watching", "days", "hours", "building", "practice", "owed"})
_TASKS = frozenset({"task", "tasks", "anchors"})
_NUMBERS = re.compile(r"[\d., ]+")
_STAND_INS = {
    "words": "their own words",
    "items": "things they kept",
    "evidence": "what they have done",
    "resources": "help lines",
    "habits": "their essential habits",
    "note": "a line about easing back in",
    "domain": "a watched area",
}


class Part(NamedTuple):
    text: str
    is_hidden: bool = False  # the text then says what stood here


def as_said(section: Section, program: CoachProgram, habits: Collection[str]) -> list[Part] | None:
    """None if the profile has no such wording now."""
    if (wording := program.profile.messages.get(section.key)) is None:
        return None
    cases = (variant for variants in wording.when.values() for variant in variants)
    templates, essential = (
        (*wording.text, *(wording.gentle or ()), *cases),
        program.profile.words.essential,
    )
    for template in (*(f"{each} {essential}" for each in templates), *templates, essential):
        pieces = [(literal, name) for literal, name, _, _ in Formatter().parse(template)]
        if (values := _values_in(section.wording, pieces)) is not None:
            return [
                part
                for (literal, name), value in zip(pieces, values, strict=True)
                for part in (Part(literal), *_shown(name, value, section, program, habits))
            ]
    return None


def in_outline(key: str, program: CoachProgram) -> list[Part]:
    """The first wording of a message, with nothing put into it."""
    if (wording := program.profile.messages.get(key)) is None:
        return [Part(key, True)]
    parts = []
    for literal, name, _, _ in Formatter().parse((wording.gentle or wording.text)[0]):
        parts += [Part(literal), _hidden(name)] if name else [Part(literal)]
    return parts


def _hidden(name: str) -> Part:
    return Part(_STAND_INS.get(name, name), True)


def _values_in(text: str, pieces: Sequence[tuple[str, str | None]]) -> list[str] | None:
    """What follows each literal in the text, or None if it was made from another template."""
    values, rest = [], text
    for place, (literal, name) in enumerate(pieces):
        if not rest.startswith(literal):
            return None
        rest = rest[len(literal) :]
        if name is None:
            end = 0
        elif not (later := pieces[place + 1 :]):
            end = len(rest)
        elif len(later) == 1 and later[0][1] is None:
            end = len(rest) - len(later[0][0])
        else:
            end = rest.find(later[0][0])
        if end < 0:
            return None
        values.append(rest[:end])
        rest = rest[end:]
    return None if rest else values


def _shown(
    name: str | None, value: str, section: Section, program: CoachProgram, habits: Collection[str]
) -> list[Part]:
    if name is None or not value:
        return []
    is_built_in = section.key.partition(".")[0] not in program.own
    if is_built_in and name in _TASKS and section.tasks:
        catalogue = program.profile.catalogue
        stock = catalogue.keys() - set(habits)
        titles = (catalogue[task].title if task in stock else task for task in section.tasks)
        return [Part(", ".join(titles))]
    if (is_built_in and name in _THE_COACHS) or _NUMBERS.fullmatch(value):
        first, *rest = value.split(QUOTE)
        return [Part(first), *(part for text in rest for part in (_hidden("words"), Part(text)))]
    return [_hidden(name)]
