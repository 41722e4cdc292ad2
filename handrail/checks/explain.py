"""Why a subject is where it is, now or at a past moment. Nothing is changed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from handrail.checks import edges, extended
from handrail.checks.explanation import (
    Awaited,
    Due,
    EngineExplanation,
    MachineStanding,
    Possible,
    Taken,
)
from handrail.checks.past import Past, Sightings, replay
from handrail.fsm.calendar import utc, wall_time
from handrail.fsm.clock import instant_from
from handrail.fsm.errors import InputError, MachineFailedError
from handrail.fsm.machine import Machine
from handrail.fsm.outline import missing
from handrail.fsm.protocol import Runnable
from handrail.fsm.step import new_instance
from handrail.fsm.subject import Instance, Subject
from handrail.fsm.triggers import Entered, Heard, Occasion, trigger_of
from handrail.fsm.turn import Turn
from handrail.persistence.store import Transaction
from handrail.runtime.programs import Programs

S = TypeVar("S", bound=Subject)
P = TypeVar("P", bound=Runnable)

MOVES_SHOWN = 5  # of a user's machine
MOST_EFFECTS_REPLAYED = 10_000  # to explain the present; one step may fire many timers


def explain(
    tx: Transaction,
    programs: Programs,
    state: Subject,
    now: float,
    at: datetime | str | None = None,
) -> Any:
    """`state` is the subject's present one, with its due timers fired."""
    explainer = extended(Explainer, programs.current(tx))
    return explainer(tx, programs, state, max(now, state.clock), at).explanation()


class Explainer(Generic[S, P]):
    """Holds the state and the program of the moment. A program with more to say has a subclass."""

    turn_class: Any = Turn

    def __init__(
        self, tx: Transaction, programs: Programs, state: S, now: float, at: datetime | str | None
    ) -> None:
        self.state, self.is_past = state, at is not None
        self.program: P = programs.current(tx)
        self.moment = now if at is None else instant_from(at, "at", self.zone)
        if self.moment > now:
            raise InputError(f"at: is in the future; it is {self.wall(now)} ({self.zone})")
        self.past = Past(tx, state, self.moment)
        if at is None:
            self.absent = self.program.absent.intersection(state.machines) - self.program.turned_off
            self.saw = self._sightings(tx, programs)
            return
        if (replayed := replay(tx, programs, state.subject, self.moment)) is None:
            first = self.wall(self.past.first_seen())
            raise InputError(f"at: is before the subject's first signal, on {first}")
        self.absent = replayed.left_out.intersection(state.machines)
        self.state, self.program = replayed.state, replayed.program
        self.saw = {name: each for name, each in replayed.saw.items() if name not in self.absent}
        if self.absent:
            self._fill_in(self.absent)

    @property
    def zone(self) -> str:
        return self.program.zone_of(self.state)

    def wall(self, instant: float | datetime) -> str:
        return wall_time(instant if isinstance(instant, datetime) else utc(instant), self.zone)

    def _has_moves_to_show(self) -> bool:
        return any(name in self.state.machines for name in self.program.own)

    def _sightings(self, tx: Transaction, programs: Programs) -> Sightings:
        """What the guards saw on the way here, where that can be had quickly and truly."""

        def places(state: Subject) -> dict[str, object]:
            started = state.machines.items()
            return {n: (i.state, i.since, i.regions) for n, i in started if n in self.program.own}

        if self._has_moves_to_show() and self.past.to_replay(self.program) <= MOST_EFFECTS_REPLAYED:
            # A Python machine's code may have changed since, and then fail or go another way.
            with suppress(MachineFailedError):
                again = replay(tx, programs, self.state.subject, self.moment)
                if again and places(again.state) == places(self.state):
                    return again.saw
        return {}

    def _fill_in(self, names: Iterable[str]) -> None:
        """Stored moves say where a machine stood that could not be run."""
        state = self.state
        for name in names:
            state.machines.pop(name, None)
            if move := self.past.last_move(name):
                state.machines[name] = Instance(move.target, move.at.timestamp())

    def explanation(self) -> EngineExplanation:
        own, started = self.program.own, self.state.machines
        machines = [self.own_standing(own[name]) for name in own if name in started]
        summary = [*map(self.is_in, machines)] or ["No machine has started."]
        running = [own[name] for name in own if name not in self.program.turned_off]
        return EngineExplanation(
            **self._heading(summary),
            machines=machines,
            guards=[each for m in running if m.name in started for each in self.guards_of(m)],
            would_change=[] if machines else [*filter(None, map(self.starts_with, running))],
        )

    def _heading(self, summary: list[str]) -> dict[str, Any]:
        caveats = [f"{name} {missing(name).cause}." for name in sorted(self.absent)]
        if self.absent and self.is_past:
            caveats.append(
                "This moment was worked out without that code, so apart from the stored moves, "
                "whatever it caused is left out."
            )
        return {
            "subject": self.state.subject,
            "at": utc(self.moment),
            "timezone": self.zone,
            "summary": " ".join([*summary, *caveats]),
            "missing": sorted(self.absent),
        }

    def is_in(self, found: MachineStanding) -> str:
        inside = f" ({', '.join(found.states)})" * (found.states != [found.state])
        return f"{found.machine} is in {found.state}{inside} since {self.wall(found.since)}."

    def scratch(self, machine: Machine[Any]) -> Any:
        """A turn of one machine, with no signal, on a copy of the state."""
        state = self.program.decode(self.program.encode(self.state))
        turn = self.turn_class(state, self.program, self.moment)
        turn.machine = machine
        turn.instance = state.machines.setdefault(machine.name, new_instance(machine, self.moment))
        machine.data_of(turn.instance)
        return turn

    def guards_of(self, machine: Machine[Any]) -> Iterator[Possible]:
        unknown = {"values": None} if machine.name in self.absent else {}
        return (
            each.model_copy(update=unknown) for _, each in edges.possible(self.scratch(machine))
        )

    def starts_with(self, machine: Machine[Any]) -> str | None:
        triggers = [
            *(on for edge in machine.edges for on in edge.on),
            *map(trigger_of, machine.signals),
        ]
        signals = self.program.signals.keys() - machine.endings.keys()
        words = dict.fromkeys(
            edges.occasion_in_words(on, self.program.params[machine.name])
            for on in triggers
            if isinstance(on, Entered | Occasion) or (isinstance(on, Heard) and on.name in signals)
        )
        if not machine.is_for(self.state.subject):
            return f"{machine.name} is only for {' or '.join(machine.subjects or ())}."
        return f"{machine.name} starts with {' or '.join(words)}." if words else None

    def standing(
        self, machine: Machine[Any], since: datetime, reason: str, taken: list[Taken], **more: Any
    ) -> MachineStanding:
        instance = self.state.machines.get(machine.name) or Instance(machine.initial, 0.0)
        return MachineStanding(
            machine=machine.name,
            state=instance.state,
            states=machine.states_of(instance),
            since=since,
            reason=reason,
            taken=taken,
            parents=[each.name for each in machine.paths.get(instance.state, ())[:-1]],
            **more,
        )

    def timers_of(self, machine: Machine[Any]) -> list[Due]:
        params, running = (
            self.program.params[machine.name],
            edges.running_timers(self.state, machine),
        )
        return [
            Due(timer=edges.occasion_in_words(t, params), at=utc(at)) for t, at in running.items()
        ]

    def own_standing(self, machine: Machine[Any]) -> MachineStanding:
        instance = self.state.machines[machine.name]
        taken = [edges.seen(*each) for each in self.saw.get(machine.name, ())][-MOVES_SHOWN:]
        if len(taken) < MOVES_SHOWN:
            stored = self.past.last_moves(machine.name, MOVES_SHOWN, self.state)
            taken[:0] = [edges.taken(move, self.program) for move in stored[: -len(taken) or None]]
        unknown = instance.data is None and (machine.data or machine.is_stand_in)
        works = {state: machine.states[state].run for state in instance.jobs}
        return self.standing(
            machine,
            utc(instance.since),
            " ".join(self._why_own(machine, taken)) or "It keeps no record of its moves.",
            taken,
            timers=self.timers_of(machine),
            own=True,
            data=None if unknown else edges.plain_values(msgspec.to_builtins(instance.data or {})),
            jobs=[
                Awaited(work=w.name, state=s, job=instance.jobs[s]) for s, w in works.items() if w
            ],
        )

    def _why_own(self, machine: Machine[Any], taken: list[Taken]) -> Iterator[str]:
        if taken:
            yield f"It came from {taken[-1].source}, given this: {taken[-1].guard}."
        elif not machine.silent:
            yield "It started there, and has not moved."
        if machine.has_finished(self.state.machines[machine.name]):
            yield "It has finished."
        elif machine.name in self.program.turned_off:
            yield "The profile has turned it off, so it stays as it is."
