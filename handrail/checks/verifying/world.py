"""What can happen next to one subject, and what the real `decide` makes of it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from handrail.checks.verifying import casts
from handrail.checks.verifying.signal_values import Send, SignalValues
from handrail.fsm import calendar
from handrail.fsm.errors import MachineFailedError, SignalError
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.machine import Machine
from handrail.fsm.step import new_instance
from handrail.fsm.subject import Instance
from handrail.handlers.daily.timers import next_due
from handrail.handlers.decide import check, decide, new_state
from handrail.handlers.model import occasions
from handrail.handlers.model.effects import Status
from handrail.handlers.model.inputs import Input
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.model.turn import Turn
from handrail.handlers.review.verifying.stirring import START_DAY, START_MINUTE, a_noise, stirring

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
    """`bounds` gathers each reason why some run of these machines may have been left out."""

    def __init__(self, names: Sequence[str], whole: CoachProgram) -> None:
        present = [name for name in names if name not in whole.absent]
        self.program = program = casts.running_only(present, whole)
        self.machines = machines = [program.own[name] for name in present]
        self.clues = clues = [casts.clues_of(machine, program) for machine in machines]
        zone = program.profile.defaults.timezone
        self.began_at = calendar.wall_instant(START_DAY, START_MINUTE, zone)
        self.steps = self.work = 0  # `work` counts a step by its cost, for the search's budget
        self.entered: set[tuple[str, str]] = set()
        self._values: dict[Hashable, SignalValues] = {}
        self._kinds = list(dict.fromkeys(k for m in machines for k in casts.signals_of(m)))
        self._stirring: dict[Hashable, list[Send]] = {}
        readers = [each for each in clues if each.reads_status]
        self._status = [f for f in Status.model_fields for c in readers if c.mention(f"status.{f}")]
        awaited = {name for machine in machines for name in casts.awaited_by(machine)}
        self._watched = {*self._status, *(awaited - program.own.keys())}
        keys = {on.key for machine in machines for edge in machine.edges for on in edge.on}
        self.by_day = bool(self._watched or keys & {o.key for o in occasions.PUBLIC.values()})
        self._briefed = bool(self._watched) or occasions.BRIEFING.key in keys
        self._reads_the_clock = any(c.has_functions and "now" in c.names for c in clues)
        timers = {m.name: [t for s in m.states.values() for t in s.timers] for m in machines}
        self._timers = [name + timer.key for name, each in timers.items() for timer in each]
        racers = sum(map(bool, timers.values())) + self.by_day
        self._racing = racers > 1 or any(map(_timers_can_race, machines))
        # Any signal ends a silence, and a promise that reads `signal` is checked after any.
        if program.minding_silence or any(machine.promises for machine in machines):
            self._kinds.append(a_noise(self._kinds))
        reasons = {
            "it hears of a Python machine that this process lacks": len(present) < len(names),
            "Python functions can do what their constants do not show": any(
                each.has_functions for each in clues
            ),
            "only some of the coach's days and states were tried": self.by_day,
            "signals came only at once, or a second before a timer": self._racing,
        }
        self.bounds = {reason: None for reason, applies in reasons.items() if applies}

    def start(self) -> Node:
        return self._node(new_state("me", self.began_at, self.program.profile), self.began_at)

    def moves_from(self, node: Node) -> Iterator[Move]:
        person = decode_state(node.stored)
        states, data = {}, {}
        for machine in self.machines:
            instance = person.machines.get(machine.name) or new_instance(machine, node.now)
            states[machine.name] = instance.state
            data[machine.name] = _data_of(instance)
        status = self.program.status(person, node.now) if self._status else None
        for kind in dict.fromkeys(self._kinds):
            if (key := (kind, *states.values())) not in self._values:
                standing = list(zip(self.machines, states.values(), self.clues, strict=True))
                self._values[key] = SignalValues(kind, standing, self.program)
            yield from self._values[key].to_send(data, states, status)
            for field in self._values[key].sampled:
                self.bounds[f"only some values of {kind}.{field} were tried"] = None
        if self.by_day:
            if (done := len(person.day.tasks)) not in self._stirring:
                self._stirring[done] = stirring(self._watched, done, self.clues, self.program)
            yield from self._stirring[done]
        for seconds in self._waits(person, node.now):
            if node.now + seconds - self.began_at <= LONGEST_RUN:
                yield Wait(seconds)
            else:
                self.bounds["no run lasted over ten years"] = None

    def _waits(self, person: Person, now: float) -> list[float]:
        names = list(self._timers)
        if self.by_day and not person.resting:
            names += ["day_close", "briefing"] if self._briefed else ["day_close"]
        due = min((person.timers[name] for name in names if name in person.timers), default=None)
        waits = [] if due is None else [max(0.0, due - now)]
        if self._racing and waits and waits[0] > 1:
            waits.append(waits[0] - 1)
        if self._reads_the_clock and person.signals:
            numbers = [n for clues in self.clues for n in clues.numbers if n >= 1][:3]
            waits += [*(int(n) + 1 for n in numbers), calendar.HOUR, calendar.DAY]
        return waits

    def after(self, node: Node, move: Move) -> tuple[Node | None, list[Fault]]:
        """There is no node after a step that was refused, or in which a machine failed."""
        person, now, faults = decode_state(node.stored), node.now, []
        try:
            if isinstance(move, Send):
                check(person, move.signal, now)
                faults += self._step(person, Received(now, now, move.signal))
            else:
                now += move.seconds
                while (due := next_due(person)) is not None and due <= now:
                    faults += self._step(person, Elapsed(due, punctual=True))
        except MachineFailedError as failure:
            name = "settles" if "never settle" in failure.cause else "steps"
            return None, [*faults, Fault(name, failure.field, failure.cause)]
        except SignalError:
            return None, []
        child = self._node(person, now)
        child.parent, child.move, child.depth = node, move, node.depth + 1
        return child, faults

    def _step(self, person: Person, step: Input) -> list[Fault]:
        self.steps += 1
        self.work += 2 if person.coached else 1
        turn = decide(person, step, self.program)
        self.work += len(turn.effects) // 4
        for effect in turn.effects:
            if effect.kind == "transition":
                self.entered |= {(effect.machine, effect.source), (effect.machine, effect.target)}
            elif effect.kind == "event" and effect.event == "machine_failed":
                raise MachineFailedError(effect.machine, effect.cause)
        return [fault for machine in self.machines for fault in _broken_promises(machine, turn)]

    def _node(self, person: Person, now: float) -> Node:
        states, measures = {}, dict[str, Any]()
        for name in (machine.name for machine in self.machines):
            if instance := person.machines.get(name):
                states[name] = instance.state
                self.entered.add((name, instance.state))
                for field, value in _data_of(instance).items():
                    measures[f"{name}.{field}"] = value
        for name in self._timers:
            if name in person.timers:
                measures[name] = round(person.timers[name] - now, 3) if self._racing else True
        if self._status:
            status = self.program.status(person, now)
            measures |= {f"status.{f}": getattr(status, f) for f in self._status if f != "machines"}
        seen: list[object] = [states, measures, self._reads_the_clock and now]
        if self.by_day:
            today = person.today
            seen += [person.coached and today.ends_at - now, today.heard, person.silent_days]
            seen += [person.state_in("rest")]
        if self._watched:
            seen += [{name: instance.state for name, instance in person.machines.items()}]
            seen += [person.day.odometer, person.last_mood, len(person.day.tasks), person.streak]
            seen += [person.survival_days, person.day.day % 7]
        return Node(encode_state(person), now, msgspec.json.encode(seen), states, measures)


def _broken_promises(machine: Machine[Any], turn: Turn) -> Iterator[Fault]:
    instance = turn.person.machines.get(machine.name)
    if instance is None or not machine.promises:
        return
    turn.machine, turn.instance = machine, instance
    machine.data_of(instance)
    for promise in machine.promises:
        try:
            if not promise.holds(turn):
                continue
            verdict = "is broken"
        except MachineFailedError as failure:
            verdict = f"cannot be checked, because {failure.cause}"
        except Exception as error:  # a promise may be any Python function
            verdict = f"cannot be checked, because it raises {type(error).__name__}"
        seen = {"state": instance.state, **_data_of(instance)}
        values = " ".join(f"{name}={value}" for name, value in seen.items())
        what = f"the promise never `{promise.describe(turn.params)}` {verdict}"
        yield Fault("promises", machine.name, what, values)
