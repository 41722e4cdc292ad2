"""What the runtime asks of a program. All of it is pure: time is an argument, and there is no I/O.

Users' machines alone are one program (`own.py`), and the coach is another.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic

from typing_extensions import TypeVar

from handrail.fsm.calendar import MINUTE, instant_of, utc
from handrail.fsm.errors import MachineFailedError, SignalError
from handrail.fsm.machine import Machine
from handrail.fsm.outline import shape_of
from handrail.fsm.program import Program
from handrail.fsm.signals import Signal
from handrail.fsm.status import MachineStatus
from handrail.fsm.stored import OnDemand
from handrail.fsm.subject import Subject, plain_data
from handrail.fsm.turn import GuardReading, Turn

S = TypeVar("S", bound=Subject, default=Any)

MOST_AHEAD = 5 * MINUTE  # of a live signal's `at`
HARMLESS_STEP_BACK = 10 * MINUTE  # of the host's clock


def new_origin(subject: str, now: float) -> str:
    return hashlib.blake2b(f"{now:.6f} {subject}".encode(), digest_size=8).hexdigest()


class Runnable(Program, ABC, Generic[S]):
    changes: Mapping[str, Any]  # what the host laid over their params, by machine, and the like
    turned_off: frozenset[str]
    review: str | None = None  # the module that says how it extends `handrail.checks`

    @abstractmethod
    def new_state(self, subject: str, now: float) -> S: ...

    @abstractmethod
    def decide(self, state: S, step: Any, trace: list[GuardReading] | None = None) -> Turn[Any]:
        """Takes one of `inputs.py`, changing `state`. If this raises, discard the state.

        Timers that are due must have had their own step first.
        """

    @abstractmethod
    def next_due(self, state: S, /) -> float | None: ...

    @abstractmethod
    def status(self, state: S, now: float) -> Any: ...

    @abstractmethod
    def encode(self, state: S, /) -> bytes: ...

    @abstractmethod
    def decode(self, stored: bytes) -> S: ...

    def zone_of(self, state: S, signal: Signal | None = None) -> str:
        """In which a time with no offset is read."""
        return "UTC"

    def admit(self, state: S, signal: Signal, at: float) -> None:
        """Refuses a signal that is sound by itself, but does not fit this subject."""
        awaiting = self.turned_off and state.machine_awaiting(vars(signal).get("job"))
        if awaiting and awaiting in self.turned_off:
            raise MachineFailedError(awaiting, "is turned off, so its job cannot end yet")

    def follows_changes(self, state: S) -> bool:
        """Whether a change of definitions could mean anything to this subject."""
        own, started = self.own, state.machines
        return any(not own[name].has_finished(started[name]) for name in own if name in started)

    def time_of(self, state: S, signal: Signal, now: float) -> float:
        """When a live signal happened."""
        if signal.received_at is not None:
            raise SignalError("received_at", "belongs in files; a live signal arrives now")
        if signal.at is None:
            return now
        zone = self.zone_of(state, signal)
        at = instant_of(signal.at, zone)
        if at > max(now, state.clock) + MOST_AHEAD:
            hint = "" if signal.at.tzinfo else f" (read as {zone} time)"
            raise SignalError("at", f"is over 5 minutes in the future{hint}")
        return at

    def machine_statuses(self, state: S) -> dict[str, MachineStatus]:
        statuses = {}
        for name, machine in self.own.items():
            if instance := state.machines.get(name):
                fields = {
                    "state": instance.state,
                    "states": machine.states_of(instance),
                    "since": utc(instance.since),
                    "data": plain_data(instance.data),
                }
                statuses[name] = MachineStatus.unchecked(fields)
        return statuses

    @cached_property
    def absent(self) -> frozenset[str]:
        """The Python machines that this process has only the outlines of."""
        return frozenset(name for name, machine in self.own.items() if machine.is_stand_in)

    @cached_property
    def stored_machines(self) -> Mapping[str, Mapping[str, Any]]:
        """The users' machines, as a database keeps them."""
        return {
            name: shape_of(machine)
            | ({} if machine.lineage.is_format_2 else {"timers": machine.lineage.timers})
            for name, machine in self.own.items()
        }

    @cached_property
    def as_json(self) -> str:
        stored = {"profile": self.changes, "machines": [*self.stored_machines.values()]}
        return json.dumps(stored, separators=(",", ":"))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.as_json.encode()).hexdigest()[:16]

    @cached_property
    def timer_order(self) -> Mapping[str, tuple[int, int]]:
        """Timers of one instant fire machine by machine, those of inner states first."""

        def place(key: str) -> tuple[int, int]:
            name, _, timer = key.partition(":")
            paths = self.machines[name].paths.values() if name in self.machines else ()
            inner_first = sorted(paths, key=len, reverse=True)
            names = [each.name for path in inner_first for each in path[-1].timers]
            return ([*self.machines].index(name), names.index(timer)) if timer in names else (0, 0)

        return OnDemand(place)

    @cached_property
    def minding_silence(self) -> Sequence[Machine[Any]]:
        return [machine for machine in self.own.values() if machine.minds_silence]
