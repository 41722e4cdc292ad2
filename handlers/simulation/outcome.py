"""What a simulation came to, as its tables and its picture read it."""

from dataclasses import dataclass, field
from typing import Any

from handrail.handlers.simulation.life import Life
from handrail.handlers.simulation.summary import Summary

CAVEAT = "Simulated people show how the controller behaves, not that it helps."


@dataclass(frozen=True)
class Outcome:
    days: int
    seed: int
    by_persona: dict[str, Summary] = field(repr=False)
    lives: list[Life] = field(repr=False)

    @property
    def summary(self) -> Summary:
        return sum(self.by_persona.values(), Summary())

    def to_dict(self) -> dict[str, Any]:
        return {
            "note": CAVEAT,
            "days": self.days,
            "seed": self.seed,
            "summary": self.summary.to_dict(),
            "by_persona": {name: each.to_dict() for name, each in self.by_persona.items()},
        }
