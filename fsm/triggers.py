"""What an edge can wait for: a signal, an occasion, a timer, or another machine's move.

Each has a `key`, by which edges are looked up, a `name` for `transition` effects, and `words` for
diagrams. Words may quote the machine's params, as in `{p.limit}`.
"""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from enum import Enum
from typing import Any, TypeAlias

from handrail.fsm.calendar import DAY, HOUR, MINUTE
from handrail.fsm.signals import Signal

DELAY = ".delay."  # in the name of a delayed raise's timer, between its signal and its number
LONGEST_WAIT = 3660 * DAY
DURATION_RULE = 'like "90s", "10m", "2h" or "3d", from a second to ten years'
_DURATION = re.compile(r"([0-9]{1,10}(?:\.[0-9]{1,6})?) ?([smhd])")
_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}

# Like "10m", or a param's name. A function gives seconds, or None to leave the timer off.
Duration: TypeAlias = str | timedelta | Callable[[Any], float | timedelta | None]


def seconds_in(duration: object, shortest: float = 1) -> float | None:
    """None unless it is like "90s", "10m", "2h" or "3d", from a second to ten years."""
    match = _DURATION.fullmatch(duration) if isinstance(duration, str) else None
    seconds = float(match[1]) * _UNITS[match[2]] if match else 0.0
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    return seconds if shortest <= seconds <= LONGEST_WAIT else None


def literally(words: str) -> str:
    """Words in which a brace is only a brace."""
    return words.replace("{", "{{").replace("}", "}}")


@dataclass(frozen=True)
class Heard:
    """A signal of one type."""

    name: str

    @property
    def key(self) -> str:
        return self.name

    @property
    def words(self) -> str:
        return literally(self.name)


class Occasion:
    """Something that the program announces, such as the close of a day."""

    def __init__(self, name: str, words: str) -> None:
        self.name, self.words = name, words
        self.key = f"@{name}"


class Inner(Enum):
    """What a machine finds in itself, with nothing to hear."""

    always = "always"
    done = "being done"

    @property
    def key(self) -> str:
        return f"!{self.name}"

    @property
    def words(self) -> str:
        return self.value

    def key_in(self, state: str) -> str:
        """As SCXML names the event."""
        return f"{self.name}.state.{state}"


ALWAYS, DONE = Inner.always, Inner.done


@dataclass(frozen=True)
class Entered:
    """Another machine's move into a state."""

    machine: str
    state: str

    @property
    def name(self) -> str:
        return f"{self.machine}.{self.state}"

    key = name

    @property
    def words(self) -> str:
        return literally(f"{self.machine} entering {self.state}")


@dataclass(frozen=True, eq=False)
class Timer:
    """Starts when the state that lists it is entered, and ends with that state.

    `wait` counts from the entry, and `silence` from the subject's latest signal if that is later.
    `at` gives a time. With none of them, it runs only once an action calls `turn.start_timer`.
    One that `resumes` keeps the time that it had left, if a history state leads back to it.
    """

    name: str
    _: KW_ONLY
    wait: Duration | None = None
    silence: Duration | None = None
    at: Callable[[Any], datetime | float | None] | None = None
    resumes: bool = False
    label: str | None = None  # its words, where the duration does not say it all

    @property
    def key(self) -> str:
        return f":{self.name}"

    @property
    def duration(self) -> Duration | None:
        return self.silence if self.wait is None else self.wait

    @property
    def is_fixed(self) -> bool:
        """Its length is the same for every instance."""
        return self.duration is not None and not callable(self.duration)

    @property
    def param(self) -> str | None:
        """The param that gives its duration, if one does."""
        duration = self.duration
        return duration if isinstance(duration, str) and duration.isidentifier() else None

    @property
    def words(self) -> str:
        duration = self.duration
        if self.label or duration is None or callable(duration):
            return self.label or literally(f"the {self.name} timer")
        length = f"{self.param} ({{p.{self.param}}})" if self.param else str(duration)
        return f"a wait of {length}" if self.silence is None else f"a silence of {length}"


Trigger: TypeAlias = Heard | Occasion | Entered | Timer | Inner
TriggerLike: TypeAlias = Trigger | type[Signal] | str


def trigger_of(on: TriggerLike) -> Trigger:
    """A signal's class or its type stands for that signal, and "machine.state" for that entry."""
    if isinstance(on, str):
        machine, dot, state = on.partition(".")
        return Entered(machine, state) if dot else Heard(on)
    return Heard(on.model_fields["type"].default) if isinstance(on, type) else on
