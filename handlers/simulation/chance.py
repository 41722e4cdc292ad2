"""Seeded chance, and the spells that it brings."""

from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from typing import TypeVar

from handrail.fsm.calendar import WEEKDAYS, weekday
from handrail.handlers.simulation.traits import Persona, Traits

T = TypeVar("T")


class Dice:
    """Built on `random()` alone, the one draw that Python keeps the same across versions."""

    def __init__(self, seed: str) -> None:
        self.draw = Random(seed).random

    def chance(self, of: float) -> bool:
        return self.draw() < of

    def between(self, low: int, high: int) -> int:
        return low + int(self.draw() * (high - low + 1))

    def amount(self, low: float, high: float) -> float:
        """A whole number if both ends are."""
        if low == int(low) and high == int(high):
            return self.between(int(low), int(high))
        return round(low + self.draw() * (high - low), 2)

    def swing(self, most: float) -> float:
        """Up to `most` either way, and usually near 0."""
        return (self.draw() - self.draw()) * most

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.draw() * len(choices))]


def traits_by_day(persona: Persona[Traits], dice: Dice, first_date: int) -> Iterator[Traits]:
    """The traits of each day in turn."""
    weekend_days = persona.settings.get("weekend_days", WEEKDAYS[5:])
    due = {
        name: dice.between(1, timing.every_days[1])
        for name, (timing, _) in persona.spells.items()
        if timing.every_days
    }
    spell: str | None = None
    ends = 0
    for day in count():
        if day >= ends:
            sequel = persona.spells[spell][0].then if spell else None
            waiting = (name for name in due if due[name] <= day)
            spell = sequel or min(waiting, key=due.__getitem__, default=None)
            if spell:
                timing = persona.spells[spell][0]
                ends = day + dice.between(*timing.lasts_days)
                if timing.every_days:
                    due[spell] = ends + dice.between(*timing.every_days)
        if spell:
            yield persona.spells[spell][1]
        else:
            is_weekend = WEEKDAYS[weekday(first_date + day)] in weekend_days
            yield persona.weekend if is_weekend else persona.usual
