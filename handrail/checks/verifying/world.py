"""What can happen next to one subject, and what the real `decide` makes of it."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from handrail.checks.promises import broken_promises, data_of
from handrail.checks.scenarios.timeline import StoryClock
from handrail.checks.verifying import casts
from handrail.checks.verifying.clues import Clues
from handrail.checks.verifying.signal_values import Probe, SignalValues
from handrail.fsm import calendar
from handrail.fsm.errors import MachineFailedError, SignalError
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.step import new_instance
from handrail.fsm.subject import Instance
from handrail.fsm.triggers import seconds_in
from handrail.fsm.turn import Turn
from handrail.fsm.written import expressions_of

LONGEST_RUN = 3650 * calendar.DAY  # a scenario lasts little longer
MOST_QUEUED = 3  # of one delayed signal; longer queues are taken to be alike


class Wait(NamedTuple):
    seconds: float


Move = Probe | Wait


class RunFault(NamedTuple):
    check: str
    machine: str
    what: str
    values: str = ""


@dataclass(slots=True, eq=False)
class Node:
    """Where a run has got to. Two with one `key` are taken to have the same future."""

    stored: bytes
    now: float
    key: Hashable
    states: dict[str, tuple[str, ...]]  # the innermost, of each machine that has started
    measures: dict[str, Any]  # their data, and whatever else a run may have to build up
    parent: "Node | None" = None
    move: Move | None = None
    depth: int = 0
    expanded: bool = False


def _timers_can_race(machine: Machine[Any]) -> bool:
    """Otherwise they fire in one order, whenever the signals come."""
    if machine.root.timers or any(state.parallel for state in machine.states.values()):
        return len(casts.timers_of(machine)) > 1
    for path in machine.paths.values():
        timers = [timer for state in path for timer in state.timers]
        are_waits = all(t.is_fixed and t.wait and not t.resumes for t in timers)
        if len(timers) > 1 and not (are_waits and sum(bool(s.timers) for s in path) == 1):
            return True
    return False


class SearchSpace:
    """`bounds` gathers each reason why some run of these machines may have been left out.

    A program whose own doings can move a user's machine has a subclass.
    """

    by_day = False  # whether such doings go on with time, and with any signal

    def __init__(self, cast: casts.Cast, whole: Runnable) -> None:
        self.subject, names = cast
        present = [name for name in names if name not in whole.absent]
        self.program = program = casts.running_only(present, whole)
        self.machines = machines = [program.own[name] for name in present]
        self.clues = clues = [casts.clues_of(machine, program) for machine in machines]
        self.began_at = StoryClock.of(program).start
        self.steps = self.work = 0  # `work` counts a step by its cost, for the search's budget
        self.entered: set[tuple[str, str]] = set()
        self.bounds: dict[str, None] = {}
        self._values: dict[Hashable, list[tuple[SignalValues, str | None]]] = {}
        heard = (k for m in machines for k in casts.signals_of(m) if k not in m.endings)
        self._kinds = [kind for kind in dict.fromkeys(heard) if kind in program.signals]
        self._reads_the_clock = any("now" in each.names for each in clues)
        timers = {machine.name: casts.timers_of(machine) for machine in machines}
        self._timers = [name + timer.key for name, each in timers.items() for timer in each]
        deciding = (p for m in machines for e in m.edges for p in (e.guard, e.set, *m.promises))
        self._watch()
        racers = sum(map(bool, timers.values())) + self.by_day
        self._racing = racers > 1 or any(map(_timers_can_race, machines))
        reasons = {
            "it hears of a Python machine that this process lacks": len(present) < len(names),
            "Python functions can do what their constants do not show": any(
                each.has_functions for each in clues
            ),
            "only some lengths of time were let pass": self._reads_the_clock,
            f"only the subject {self.subject} was tried": any(
                "subject" in each.names for part in deciding for each in expressions_of(part)
            ),
            "signals came only at once, or a second before a timer": self._racing,
        }
        self.bounds |= {reason: None for reason, applies in reasons.items() if applies}

    def _watch(self) -> None:
        """Finds what else of the program the machines can see."""

    def _noises(self) -> list[str]:
        """Types of signal that are none of these machines' business."""
        others = (machine for machine in self.program.own.values() if machine not in self.machines)
        return [kind for machine in others for kind in machine.signals if kind not in self._kinds]

    def send(self, fields: dict[str, Any]) -> Probe:
        return Probe(fields, self.program.parse(fields))

    def start(self) -> Node:
        return self._node(self.program.new_state(self.subject, self.began_at), self.began_at)

    def moves_from(self, node: Node) -> Iterator[Move]:
        state = self.program.decode(node.stored)
        instances = {
            machine.name: state.machines.get(machine.name) or new_instance(machine, node.now)
            for machine in self.machines
        }

        def turn_of(name: str) -> Turn[Any]:
            turn: Turn[Any] = Turn(state, self.program, node.now)
            turn.machine, turn.instance = self.program.own[name], instances[name]
            turn.machine.data_of(turn.instance)
            return turn

        jobs = [(m, name) for m in self.machines for name in instances[m.name].jobs]
        if (key := (*node.states.items(), *jobs)) not in self._values:
            leaves = [m.states_of(instances[m.name]) for m in self.machines]
            standing = list(zip(self.machines, leaves, self.clues, strict=True))
            kinds: list[tuple[str, str | None]] = [(k, None) for k in self._worth_sending(node)]
            for name, work in ((name, m.states[name].run) for m, name in jobs):
                kinds += [(work.done, name), (work.failed, name)] if work else []
            self._values[key] = [
                (SignalValues(kind, standing, self.program, self.send), job) for kind, job in kinds
            ]
        for values, job in self._values[key]:
            for send in values.to_send(turn_of):
                yield self._ending(send, job, instances) if job else send
            for field in values.sampled:
                self.bounds[f"only some values of {values.kind}.{field} were tried"] = None
        for seconds in self._waits(state, node.now):
            if node.now + seconds - self.began_at <= LONGEST_RUN:
                yield Wait(seconds)
            else:
                self.bounds["no run lasted over ten years"] = None

    def _ending(self, send: Probe, state: str, instances: dict[str, Instance]) -> Probe:
        """Of the job that this state waits for. A scenario may name a job by its state."""
        kind, fields = send.signal.type, {k: v for k, v in send.fields.items() if k != "job"}
        owners = [m for m in self.machines if kind in m.endings]
        job = next(instances[m.name].jobs[state] for m in owners if state in instances[m.name].jobs)
        works = [s.run for m in owners for s in m.states.values() if s.run]
        if sum(kind in (work.done, work.failed) for work in works) > 1:
            fields["job"] = state
        return Probe(fields, send.signal.model_copy(update={"job": job}))

    def _worth_sending(self, node: Node) -> list[str]:
        """A signal that meets no edge can still end a silence, or be read by others."""
        promised = [Clues.of(m.promises, self.program.params[m.name]) for m in self.machines]
        sees_any = any(c.has_functions or c.reads("signal") for c in promised)
        sees_any |= any(machine.has_always for machine in self.machines)
        if sees_any or self.by_day or len(node.states) < len(self.machines):
            return [*self._kinds, *self._noises()[: bool(sees_any or self.program.minding_silence)]]
        edges = [e for m in self.machines for s in node.states[m.name] for e in m.edges_from(s)]
        heard = [k for k in self._kinds if any(on.key == k for edge in edges for on in edge.on)]
        idle = [kind for kind in (*self._kinds, *self._noises()) if kind not in heard]
        return heard + idle[: bool(self.program.minding_silence)]

    def _timers_of(self, state: Any) -> list[str]:
        return self._timers

    def _waits(self, state: Any, now: float) -> list[float]:
        dues = [state.timers[name] for name in self._timers_of(state) if name in state.timers]
        waits = [max(0.0, min(dues) - now)] if dues else []
        if self._racing and waits and waits[0] > 1:
            waits.append(waits[0] - 1)
        if self._reads_the_clock and state.signals:
            named = [n for c in self.clues for n in (*c.numbers, *map(seconds_in, c.labels))]
            lengths = [int(n) + 1 for n in named if n and n >= 1][:3]
            soonest = min(dues, default=math.inf) - now
            waits += [n for n in (*lengths, calendar.HOUR, calendar.DAY) if n < soonest]
        return waits

    def after(self, node: Node, move: Move) -> tuple[Node | None, list[RunFault]]:
        """There is no node after a step that was refused, or in which a machine failed."""
        program, now, faults = self.program, node.now, []
        state = program.decode(node.stored)
        try:
            if isinstance(move, Probe):
                program.admit(state, move.signal, now)
                faults += self._step(state, Received(now, now, move.signal))
            else:
                now += move.seconds
                while (due := program.next_due(state)) is not None and due <= now:
                    faults += self._step(state, Elapsed(due, punctual=True))
        except MachineFailedError as failure:
            name = "settles" if "never settle" in failure.cause else "steps"
            return None, [*faults, RunFault(name, failure.field, failure.cause)]
        except SignalError:
            return None, []
        child = self._node(state, now)
        child.parent, child.move, child.depth = node, move, node.depth + 1
        return child, faults

    def _step(self, state: Any, step: Received | Elapsed) -> list[RunFault]:
        self.steps += 1
        turn = self.program.decide(state, step)
        self.work += 1 + len(turn.effects) // 4
        for effect in turn.effects:
            if effect.kind == "transition":
                self.entered |= {(effect.machine, effect.source), (effect.machine, effect.target)}
            elif effect.kind == "event" and effect.event == "machine_failed":
                raise MachineFailedError(effect.machine, effect.cause)
        faults = []
        for machine in self.machines:
            for promise, cause in broken_promises(machine, turn):
                values = f"state={'+'.join(machine.states_of(turn.instance))}"
                values += "".join(f" {k}={v}" for k, v in data_of(machine, turn.data).items())
                verdict = f"cannot be checked, because {cause}" if cause else "is broken"
                what = f"the promise never `{promise.describe(turn.params)}` {verdict}"
                faults.append(RunFault("promises", machine.name, what, values))
        return faults

    def _node(self, state: Any, now: float) -> Node:
        states, measures, kept = {}, dict[str, Any](), []
        for machine in self.machines:
            if instance := state.machines.get(name := machine.name):
                states[name] = tuple(machine.states_of(instance))
                self.entered.update((name, each) for each in states[name])
                paused = instance.paused if self._racing else [*instance.paused]
                queued = {k: min(len(each), MOST_QUEUED) for k, each in instance.queued.items()}
                kept += [instance.history, paused, [*instance.jobs], queued]
                if queued:
                    self.bounds["a delayed signal was raised again in only some ways"] = None
                for field, value in data_of(machine, instance.data).items():
                    measures[f"{name}.{field}"] = value
        for name in self._timers:
            if name in state.timers:
                measures[name] = round(state.timers[name] - now, 3) if self._racing else True
        seen = [self._also_seen(state, now, measures), states, measures, kept]
        key = msgspec.json.encode([seen, self._reads_the_clock and now], order="deterministic")
        return Node(self.program.encode(state), now, key, states, measures)

    def _also_seen(self, state: Any, now: float, measures: dict[str, Any]) -> object:
        """What else decides the future. It may add to `measures`."""
        return None
