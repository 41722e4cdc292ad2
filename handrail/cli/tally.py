"""What the users' machines did in a replay, over all of its subjects."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from handrail.fsm.protocol import Runnable
from handrail.fsm.subject import Subject


class ReplayTally:
    def __init__(self, program: Runnable, built_in_events: Collection[str] = ()) -> None:
        self._own, self._built_in_events = program.own, built_in_events
        self._stays: dict[tuple[str, str], tuple[float, list[str]]] = {}  # by subject and machine
        self._seconds: Counter[tuple[str, str]] = Counter()  # of stays that have ended
        self.events: Counter[str] = Counter()

    def add_step(self, after: Subject, effects: Iterable[Any]) -> None:
        """A machine is followed in the state after each step, since its start gives no effect."""
        for name in self._own.keys() & after.machines.keys():
            since, states = self._stays.get((after.subject, name), (0.0, []))
            self._seconds.update({(name, state): after.clock - since for state in states})
            states = self._own[name].states_of(after.machines[name])
            self._stays[after.subject, name] = after.clock, states
        events = (each.event for each in effects if each.kind == "event")
        self.events.update(name for name in events if name not in self._built_in_events)

    def seconds_in(self, machine: str, ended: float) -> dict[str, float]:
        """For each innermost state. It is empty if the machine never started."""
        seconds = {leaf: float(self._seconds[machine, leaf]) for leaf in self._own[machine].leaves}
        stays = [stay for (_, name), stay in self._stays.items() if name == machine]
        for since, states in stays:
            for state in states:
                seconds[state] += ended - since
        return seconds if stays else {}
