"""A scenario once it is read: a flat list of steps, with repeats unrolled and times worked out."""

from dataclasses import dataclass, field
from typing import Any

from handrail.checks.scenarios.conditions import Condition
from handrail.handlers.model.program import CoachProgram

# Things that are expected by name, each with what is said when the subject lacks it.
NAMED = {"machine": "has not started", "habit": "is not a habit of theirs"}
# What `as` keeps of an effect. Of a row it keeps the id.
KEPT = {"event": ("flag",), "message": ("items", "1")}


@dataclass(frozen=True)
class Advance:
    to: float


@dataclass(frozen=True)
class Restart:
    """Closes the controller, and opens it again at this time."""

    at: float


@dataclass(frozen=True)
class Send:
    """Signals that are sent concurrently. Usually there is one."""

    signals: list[dict[str, Any]]


@dataclass(frozen=True)
class DoOffered:
    """Completes each task that is on offer at that moment."""


@dataclass(frozen=True)
class FromHere:
    """Later expectations do not see the effects so far."""


@dataclass(frozen=True)
class Pattern:
    thing: str  # status, machine, habit, a kind of effect or a table
    conditions: list[Condition]
    name: str = ""  # of the machine or the habit


def subject_of(status: Pattern) -> str:
    named = (each.value for each in status.conditions if each[:2] == (("subject",), "="))
    return next((name for name in named if isinstance(name, str)), "me")


@dataclass(frozen=True)
class Expect:
    patterns: list[Pattern]  # several must match in this order
    least: int
    most: int | None
    overall: bool
    save_as: str | None


@dataclass(frozen=True)
class ExpectRefusal:
    step: Send | Advance
    field: str  # or the machine that fails


@dataclass(frozen=True)
class ExpectPromisesKept:
    """No promise of a user's machine has been broken, after any step so far."""


Expectation = Expect | ExpectRefusal | ExpectPromisesKept
Action = Advance | Restart | Send | DoOffered | FromHere | Expectation


@dataclass(frozen=True)
class Step:
    line: int
    text: str
    timezone: str
    action: Action


@dataclass(frozen=True)
class Scenario:
    """One story of a scenario file. `run_scenario` runs it."""

    id: str
    title: str
    source: str
    line: int
    program: CoachProgram = field(repr=False)
    start: float = field(repr=False)
    steps: list[Step] = field(repr=False)

    @property
    def expectations(self) -> int:
        return sum(isinstance(step.action, Expectation) for step in self.steps)
