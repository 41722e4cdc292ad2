"""A scenario once it is read: a flat list of steps, with repeats unrolled and times worked out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from handrail.checks.scenarios.conditions import FieldTest
from handrail.fsm.protocol import Runnable


@dataclass(frozen=True)
class Advance:
    to: float


@dataclass(frozen=True)
class Restart:
    """Closes the engine, and opens it again at this time."""

    at: float


@dataclass(frozen=True)
class SendSignals:
    """Signals that are sent concurrently. Usually there is one."""

    signals: list[dict[str, Any]]


@dataclass(frozen=True)
class Do:
    """A step that only one program has."""

    act: Callable[[Any], Awaitable[object]]  # given the engine


@dataclass(frozen=True)
class FromHere:
    """Later expectations do not see the effects so far."""


@dataclass(frozen=True)
class Pattern:
    sort: Literal["status", "named", "effect", "row"]
    thing: str  # such as machine, a kind of effect or a table
    conditions: list[FieldTest]
    name: str = ""  # of a named thing
    lacking: str = ""  # what is said when the subject has no such thing
    keeps: tuple[str, ...] = ()  # the field that `as` keeps

    def subject(self, usual: str) -> str:
        named = (each.value for each in self.conditions if each[:2] == (("subject",), "="))
        return next((name for name in named if isinstance(name, str)), usual)


@dataclass(frozen=True)
class Expect:
    patterns: list[Pattern]  # several must match in this order
    least: int
    most: int | None
    overall: bool
    save_as: str | None


@dataclass(frozen=True)
class ExpectRefusal:
    step: SendSignals | Advance
    field: str  # or the machine that fails


@dataclass(frozen=True)
class ExpectPromisesKept:
    """No promise of a user's machine has been broken, after any step so far."""


Expectation = Expect | ExpectRefusal | ExpectPromisesKept
Action = Advance | Restart | SendSignals | Do | FromHere | Expectation


@dataclass(frozen=True)
class StoryStep:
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
    program: Runnable = field(repr=False)
    subject: str  # of a line that names none
    start: float = field(repr=False)
    steps: list[StoryStep] = field(repr=False)

    @property
    def expectations(self) -> int:
        return sum(isinstance(step.action, Expectation) for step in self.steps)
