"""What the coach adds to an explanation. It holds figures and names, never the person's words."""

from datetime import date, datetime

from pydantic import Field

from handrail.checks.explanation import EngineExplanation, MachineStanding
from handrail.fsm.effects import Frozen


class HeldBack(Frozen):
    """A message that one rule stopped, once or more."""

    key: str
    rule: str
    reason: str
    times: int
    last_at: datetime
    waits_for: str | None
    machines: list[str] = Field(default_factory=list)  # the users' that brought the rule in


class OpenFlag(Frozen):
    flag: str  # its id
    reason: str
    urgency: str
    state: str  # waiting, overdue or taken
    since: datetime  # in that state
    times: int
    overdue_at: datetime | None  # while it is waiting


class LowDay(Frozen):
    date: date
    reported: bool  # otherwise nothing was heard, and the day before was low


class HabitStanding(Frozen):
    habit: str  # its id, and never its title
    essential: bool
    offered: bool
    reason: str
    reminder_at: datetime | None  # the next; it is sent only if the habit is on offer then


class Explanation(EngineExplanation):
    """`machines` has the mode, identity, each open episode by priority, and the users' others."""

    mode: str
    identity_status: str
    paused: bool
    dormant: bool
    withheld: list[HeldBack]
    coached: bool
    background: list[MachineStanding]  # risk, a rest, a ramp and the like
    risk: str
    flags: list[OpenFlag]
    low_days: list[LowDay]
    habits: list[HabitStanding]
