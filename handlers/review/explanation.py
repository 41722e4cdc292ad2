"""What `explain` answers with. It holds figures and names, never the person's own words."""

from datetime import date, datetime
from typing import Any

from pydantic import Field

from handrail.fsm.effects import Frozen


class Condition(Frozen):
    """An edge of a machine, with its guard in words and the values that the guard looks at."""

    machine: str
    source: str
    target: str
    trigger: str
    guard: str
    values: dict[str, Any] | None


class Taken(Condition):
    """An edge that was taken. `values` are as they were then, or None if they were not kept."""

    at: datetime


class Possible(Condition):
    """An edge out of the present state. `values` are as they are now."""

    asked_on: list[str]
    stays: bool = False  # it leads nowhere, so `target` is the present state
    does: list[str] = Field(default_factory=list)  # its actions, if a user wrote it


class Due(Frozen):
    """A timer that is running."""

    timer: str
    at: datetime


class Standing(Frozen):
    """Where one machine is, why, and since when."""

    machine: str
    state: str
    since: datetime
    reason: str
    taken: list[Taken]
    parents: list[str] = Field(default_factory=list)  # outermost first
    timers: list[Due] = Field(default_factory=list)
    own: bool = False  # a user wrote it; only such a machine has the rest
    data: dict[str, Any] | None = None
    restricts: list[str] = Field(default_factory=list)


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


class Explanation(Frozen):
    subject: str
    at: datetime
    timezone: str
    summary: str
    mode: str
    identity_status: str
    paused: bool
    dormant: bool
    machines: list[Standing]  # mode, identity, each open episode by priority, the users' others
    guards: list[Possible]
    withheld: list[HeldBack]
    would_change: list[str]
    coached: bool = True
    background: list[Standing] = Field(default_factory=list)  # risk, a rest, a ramp and the like
    missing: list[str] = Field(default_factory=list)  # Python machines that have no code here
    risk: str = "clear"
    flags: list[OpenFlag] = Field(default_factory=list)
    low_days: list[LowDay] = Field(default_factory=list)
    habits: list[HabitStanding] = Field(default_factory=list)
