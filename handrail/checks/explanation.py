"""What `explain` answers with."""

from datetime import datetime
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


class Awaited(Frozen):
    """A job whose ending a state waits for."""

    work: str
    state: str
    job: str  # its id


class MachineStanding(Frozen):
    """Where one machine is, why, and since when."""

    machine: str
    state: str
    states: list[str]  # the innermost; in a parallel state there are several
    since: datetime
    reason: str
    taken: list[Taken]
    parents: list[str] = Field(default_factory=list)  # outermost first
    timers: list[Due] = Field(default_factory=list)
    own: bool = False  # a user wrote it; only such a machine has the rest
    data: dict[str, Any] | None = None
    jobs: list[Awaited] = Field(default_factory=list)
    restricts: list[str] = Field(default_factory=list)  # what the program makes of its `restricts`


class EngineExplanation(Frozen):
    subject: str
    at: datetime
    timezone: str
    summary: str
    machines: list[MachineStanding]
    guards: list[Possible]
    would_change: list[str]
    missing: list[str]  # Python machines that have no code here
