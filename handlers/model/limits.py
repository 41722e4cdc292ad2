"""What a state restricts while it is active. The gate, the offers and the streak read only this."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from handrail.fsm import fields as f
from handrail.handlers.profile.thresholds import Rules
from handrail.handlers.vocabulary import CARETAKER, WORK_STRESS

# A message's tags, but never `safety`; the messages about the cap; and the gating of rewards.
Forbidden = Literal[
    "pressure", "reward", "commitment", "personal", "task", "feelings", "cap", "gating"
]


class Coach(Rules):
    """A state's `coach` table. Every part of it asks less of the person, and none asks more."""

    mode: Literal["caretaker", "work_stress"] | None = None
    forbid: tuple[Forbidden, ...] = ()
    minimum_only: bool = False  # no task beyond the profile's minimum
    intensity: f.OneToFive = 5  # of the most intense task
    protect_streak: bool = False

    @property
    def rule(self) -> str:
        """The gate's name for it, in `withheld` effects."""
        return "G11"


class NamedRule(Coach):
    """The same table for a built-in state, under the name that the gate has for it."""

    name: str

    @property
    def rule(self) -> str:
        return self.name


class ModeRule(NamedRule):
    """A mode that shelters the person: the daily cap is lifted, and ramps stand still."""

    spares_working_hours: bool = False


class RiskRule(NamedRule):
    """While the person may be at risk."""

    care_only: bool = False  # nothing is said but help, and short answers to what they do


class Limits(NamedTuple):
    """The tables of all active states, taken together."""

    tables: tuple[Coach, ...]
    by_rule: Mapping[str, Sequence[Coach]]
    mode: str | None
    no_tasks: bool
    minimum_only: bool
    intensity: int
    protect_streak: bool
    uncapped: bool
    spares_working_hours: bool

    @classmethod
    def of(cls, tables: Sequence[Coach]) -> "Limits":
        asked = {table.mode for table in tables}
        shelters = [table for table in tables if isinstance(table, ModeRule)]
        return cls(
            tuple(tables),
            {each.rule: [t for t in tables if t.rule == each.rule] for each in tables},
            next((mode for mode in (CARETAKER, WORK_STRESS) if mode in asked), None),
            any("task" in table.forbid for table in tables),
            any(table.minimum_only for table in tables),
            min((table.intensity for table in tables), default=5),
            any(table.protect_streak for table in tables),
            bool(shelters),
            any(table.spares_working_hours for table in shelters),
        )

    def under(self, rule: str) -> Sequence[Coach]:
        return self.by_rule.get(rule, ())
