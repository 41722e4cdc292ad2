"""What can happen next to one subject, and what the real `decide` makes of it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from handrail.checks.promises import broken_promises
from handrail.checks.scenarios.timeline import Timeline
from handrail.checks.verifying import casts
from handrail.checks.verifying.clues import Clues
from handrail.checks.verifying.signal_values import Send, SignalValues
from handrail.fsm import calendar
from handrail.fsm.errors import MachineFailedError, SignalError
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.step import new_instance
from handrail.fsm.subject import Instance

LONGEST_RUN = 3650 * calendar.DAY  # a scenario lasts little longer


class Wait(NamedTuple):
    seconds: float


Move = Send | Wait


class Fault(NamedTuple):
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
    states: dict[str, str]  # by machine, of those that have started
    measures: dict[str, Any]  # their data, and whatever else a run may have to build up
    parent: "Node | None" = None
    move: Move | None = None
    depth: int = 0
    expanded: bool = False


def _data_of(instance: Instance) -> dict[str, Any]:
    data: dict[str, Any] = msgspec.to_builtins(instance.data or {}, order="deterministic")
    return data


def _timers_can_race(machine: Machine[Any]) -> bool:
    """Otherwise they fire in one order, whenever the signals come."""
    for path in machine.paths.values():
        timers = [timer for state in path for timer in state.timers]
        are_waits = all(timer.wait is not None and not callable(timer.wait) for timer in timers)
        if len(timers) > 1 and not (are_waits and sum(bool(s.timers) for s in path) == 1):
            return True
    return False


class World:
    """`bounds` gathers each reason why some run of these machines may have been left out.

    A program whose own doings can move a user's machine has a subclass.
    """

    by_day = False  # whether such doings go on with time, and with any signal

    def __init__(self, names: Sequence[str], whole: Runnable) -> None:
        present = [name for name in names if name not in whole.absent]
        self.program = program = casts.running_only(present, whole)
        self.machines = machines = [program.own[name] for name in present]
        self.clues = clues = [casts.clues_of(machine, program) for machine in machines]
        self.began_at = Timeline.of(program).start
        self.steps = self.work = 0  # `work` counts a step by its cost, for the search's budget
        self.entered: set[tuple[str, str]] = set()
        self.bounds: dict[str, None] = {}
        self._values: dict[Hashable, list[SignalValues]] = {}
        self._kinds = list(dict.fromkeys(k for m in machines for k in casts.signals_of(m)))
        self._reads_the_clock = any(c.has_functions and "now" in c.names for c in clues)
        timers = {m.name: [t for s in m.states.values() for t in s.timers] for m in machines}
        self._timers = [name + timer.key for name, each in timers.items() for timer in each]
        self._watch()
        racers = sum(map(bool, timers.values())) + self.by_day
        self._racing = racers > 1 or any(map(_timers_can_race, machines))
        reasons = {
            "it hears of a Python machine that this process lacks": len(present) < len(names),
            "Python functions can do what their constants do not show": any(
                each.has_functions for each in clues
            ),
            "signals came only at once, or a second before a timer": self._racing,
        }
        self.bounds |= {reason: None for reason, applies in reasons.items() if applies}

    def _watch(self) -> None:
        """Finds what else of the program the machines can see."""

    def _noises(self) -> list[str]:
        """Types of signal that are none of these machines' business."""
        return [kind for kind in self.program.signals if kind not in self._kinds]

    def send(self, fields: dict[str, Any]) -> Send:
        return Send(fields, self.program.parse(fields))

    def start(self) -> Node:
        return self._node(self.program.new_state("me", self.began_at), self.began_at)

    def moves_from(self, node: Node) -> Iterator[Move]:
        state = self.program.decode(node.stored)
        instances = {
            machine.name: state.machines.get(machine.name) or new_instance(machine, node.now)
            for machine in self.machines
        }
        states = {name: instance.state for name, instance in instances.items()}
        data = {name: _data_of(instance) for name, instance in instances.items()}
        status = self.program.status(state, node.now) if self.by_day else None
        if (key := (*states.values(), len(node.states))) not in self._values:
            standing = list(zip(self.machines, states.values(), self.clues, strict=True))
            kinds = self._worth_sending(node)
            self._values[key] = [SignalValues(k, standing, self.program, self.send) for k in kinds]
        for values in self._values[key]:
            yield from values.to_send(data, states, status)
            for field in values.sampled:
                self.bounds[f"only some values of {values.kind}.{field} were tried"] = None
        for seconds in self._waits(state, node.now):
            if node.now + seconds - self.began_at <= LONGEST_RUN:
                yield Wait(seconds)
            else:
                self.bounds["no run lasted over ten years"] = None

    def _worth_sending(self, node: Node) -> list[str]:
        """A signal that meets no edge can still end a silence, or be read by a promise."""
        promised = [Clues.of(m.promises, self.program.params[m.name]) for m in self.machines]
        sees_any = any(c.has_functions or c.reads("signal") for c in promised)
        if sees_any or self.by_day or len(node.states) < len(self.machines):
            return [*self._kinds, *self._noises()[: bool(sees_any or self.program.minding_silence)]]
        edges = [e for m in self.machines for e in m.edges_from(node.states[m.name])]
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
            numbers = [n for clues in self.clues for n in clues.numbers if n >= 1][:3]
            waits += [*(int(n) + 1 for n in numbers), calendar.HOUR, calendar.DAY]
        return waits

    def after(self, node: Node, move: Move) -> tuple[Node | None, list[Fault]]:
        """There is no node after a step that was refused, or in which a machine failed."""
        program, now, faults = self.program, node.now, []
        state = program.decode(node.stored)
        try:
            if isinstance(move, Send):
                program.admit(state, move.signal, now)
                faults += self._step(state, Received(now, now, move.signal))
            else:
                now += move.seconds
                while (due := program.next_due(state)) is not None and due <= now:
                    faults += self._step(state, Elapsed(due, punctual=True))
        except MachineFailedError as failure:
            name = "settles" if "never settle" in failure.cause else "steps"
            return None, [*faults, Fault(name, failure.field, failure.cause)]
        except SignalError:
            return None, []
        child = self._node(state, now)
        child.parent, child.move, child.depth = node, move, node.depth + 1
        return child, faults

    def _step(self, state: Any, step: Received | Elapsed) -> list[Fault]:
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
                seen = {"state": turn.state, **_data_of(turn.instance)}
                values = " ".join(f"{name}={value}" for name, value in seen.items())
                verdict = f"cannot be checked, because {cause}" if cause else "is broken"
                what = f"the promise never `{promise.describe(turn.params)}` {verdict}"
                faults.append(Fault("promises", machine.name, what, values))
        return faults

    def _node(self, state: Any, now: float) -> Node:
        states, measures = {}, dict[str, Any]()
        for name in (machine.name for machine in self.machines):
            if instance := state.machines.get(name):
                states[name] = instance.state
                self.entered.add((name, instance.state))
                for field, value in _data_of(instance).items():
                    measures[f"{name}.{field}"] = value
        for name in self._timers:
            if name in state.timers:
                measures[name] = round(state.timers[name] - now, 3) if self._racing else True
        seen = [self._also_seen(state, now, measures), states, measures]
        key = msgspec.json.encode([seen, self._reads_the_clock and now])
        return Node(self.program.encode(state), now, key, states, measures)

    def _also_seen(self, state: Any, now: float, measures: dict[str, Any]) -> object:
        """What else decides the future. It may add to `measures`."""
        return None
