"""The users' own machines: running one, and the program that has nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property, partial
from typing import Any

import msgspec

from handrail.fsm import migration, step, values
from handrail.fsm.calendar import utc
from handrail.fsm.effects import Answer
from handrail.fsm.errors import (
    MachineFailedError,
    Mistakes,
    SignalError,
    StoreError,
    brief,
    nearest,
)
from handrail.fsm.fields import MAX_TEXT
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.machine import Machine
from handrail.fsm.outline import missing
from handrail.fsm.protocol import Runnable, new_origin
from handrail.fsm.signals import Signal, parse
from handrail.fsm.status import EngineStatus
from handrail.fsm.subject import Subject, plain_data
from handrail.fsm.triggers import ALWAYS, DONE
from handrail.fsm.turn import GuardReading, Turn

NO_EDGE = "No machine has an edge for it just now, so it was stored and took none."

encode_subject = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Subject).decode


def decode_subject(stored: bytes) -> Subject:
    """What a program has added to the state is passed over."""
    try:
        return _decode(stored)
    except msgspec.DecodeError as error:
        raise StoreError(f"a subject's stored state is damaged: {error}") from None


class _AnyEvent(Signal):
    from_person = False


class OwnProgram(Runnable[Subject]):
    encode = staticmethod(encode_subject)
    decode = staticmethod(decode_subject)

    def new_state(self, subject: str, now: float) -> Subject:
        return Subject(subject, new_origin(subject, now), now)

    def _parse_as_scxml(self, raw: object) -> Signal | None:
        """Charts may also be told any event. It starts them, and then takes no edge."""
        try:
            if signal := super()._parse_as_scxml(raw):
                return signal
        except SignalError:
            if not self._charts:
                raise
        raw = raw.model_dump(exclude_none=True) if isinstance(raw, _AnyEvent) else raw
        name = raw.get("type") if isinstance(raw, Mapping) else None
        if not self._charts or not values.check_id(name, "", Mistakes()):
            return None
        return parse(raw, {str(name): self.signals.get(str(name), _AnyEvent)})

    @cached_property
    def _charts(self) -> list[Machine[Any]]:
        """Beside any other machine, an unknown name is more likely a slip, and is refused."""
        if not all(machine.scxml for machine in self.own.values()):
            return []
        return [machine for name, machine in self.own.items() if name not in self.turned_off]

    def next_due(self, state: Subject) -> float | None:
        return min(state.timers.values()) if state.timers else None

    def status(self, state: Subject, now: float) -> EngineStatus:
        return EngineStatus.unchecked(
            {
                "subject": state.subject,
                "machines": self.machine_statuses(state),
                "next_timer": utc(min(state.timers.values())) if state.timers else None,
            }
        )

    def decide(
        self, state: Subject, step: Any, trace: list[GuardReading] | None = None
    ) -> Turn[Any]:
        turn: Turn[Any] = Turn(state, self, state.clock if state.clock > step.now else step.now)
        if trace is not None:
            turn.trace = trace
        if type(step) is Received:
            state.signals += 1
            turn.signal = signal = step.signal
            for machine in self.minding_silence:
                break_silence(machine, turn)
            if type(signal) is _AnyEvent:
                for machine in self._charts:
                    hear(machine, turn, ALWAYS.key)
            if not self._announce(turn, signal.type):
                turn.add(Answer, allowed=False, reason=NO_EDGE, code="no_edge")
            if turn.entered:
                self._settle(turn)
        elif type(step) is Elapsed:
            self._fire_due(turn, step)
        else:
            refit(turn)
            self._settle(turn)
        state.clock = turn.now
        return turn

    @cached_property
    def _hearing(self) -> dict[str, list[Callable[[Turn[Any], str], bool]]]:
        return {
            key: [
                partial(hear if machine.definition is None else step.run, machine)
                for machine in machines
                if machine.name not in self.turned_off
            ]
            for key, machines in self.listeners.items()
        }

    def _announce(self, turn: Turn[Any], trigger: str) -> bool:
        taken = False
        for tell in self._hearing.get(trigger, ()):
            taken |= tell(turn, trigger)
        return taken

    def _settle(self, turn: Turn[Any]) -> None:
        step.spread_entries(turn, partial(self._announce, turn))

    def _fire_due(self, turn: Turn[Any], elapsed: Elapsed) -> None:
        state, order, until = turn.subject, self.timer_order, min(turn.now, elapsed.through)
        timers, moments = state.timers, 0
        while timers and (due := min(timers.values())) <= until:
            if due > state.clock and (moments := moments + 1) > elapsed.most:
                return
            turn.now = state.clock = max(due, state.clock)
            name = min(timers, key=lambda name: (timers[name], order[name]))
            del timers[name]
            machine, _, timer = name.partition(":")
            hear(self.own[machine], turn, f":{timer}")
            self._settle(turn)
        turn.now = until


def hear(machine: Machine[Any], turn: Turn[Any], trigger: str, detail: Any = None) -> bool:
    """Puts a trigger to a user's machine. Says whether it took an edge."""
    if machine.definition is not None:
        return step.run(machine, turn, trigger, detail)
    if not machine.is_stand_in:
        return _run_functions(machine, turn, lambda: step.run(machine, turn, trigger, detail))
    if step.would_run(machine, turn.subject, trigger):
        raise missing(machine.name)
    return False


def break_silence(machine: Machine[Any], turn: Turn[Any]) -> None:
    if machine.name in turn.program.turned_off:  # `refit` counts from `started` once it is on
        if instance := turn.subject.machines.get(machine.name):
            waiting = (t for t in machine.timers_of(instance) if t.name in instance.queued)
            instance.started |= {timer.name: turn.now for timer in waiting if timer.silence}
    elif machine.definition is not None:
        step.break_silence(machine, turn)
    else:
        _run_functions(machine, turn, partial(step.break_silence, machine, turn))


def refit(turn: Turn[Any]) -> None:
    """Takes up new definitions. A machine that is off keeps its state, and its timers wait."""
    program, started = turn.program, turn.subject.machines
    for name, machine in program.own.items():
        if instance := started.get(name):
            before, is_put_off = machine.states_of(instance), DONE.key in instance.queued
            migration.refit(machine, turn)
            has_moved = is_put_off or machine.states_of(instance) != before
            if name in program.turned_off:
                put_off: dict[str, tuple[float, ...]] = {DONE.key: ()} if has_moved else {}
                instance.queued = migration.stop_timers(machine, turn) | put_off
            elif has_moved:
                _take_done(machine, turn)


def _take_done(machine: Machine[Any], turn: Turn[Any]) -> None:
    """Nothing else would lead on from a state that a migration has completed."""
    instance = turn.subject.machines[machine.name]
    for name in reversed(machine.active(instance)):
        if name in (active := machine.active(instance)) and machine.states[name].is_done(active):
            hear(machine, turn, DONE.key_in(name))


def _run_functions(machine: Machine[Any], turn: Turn[Any], run: Callable[[], bool | None]) -> bool:
    """Python can raise anything, and can leave data that would not be read back."""
    try:
        taken = run()
        instance = turn.subject.machines.get(machine.name)
        if machine.data and instance:
            _check_fields(machine, instance.data)
            if len(msgspec.msgpack.encode(instance.data)) > MAX_TEXT:
                raise MachineFailedError(machine.name, f"its data is over {MAX_TEXT:,} bytes")
            checked: Any = msgspec.convert(msgspec.to_builtins(instance.data), machine.data)
            instance.data = plain_data(checked)  # or storing a time would drop its offset
    except (MachineFailedError, KeyboardInterrupt, SystemExit):
        raise
    except msgspec.ValidationError as error:
        raise MachineFailedError(machine.name, f"its data has the wrong type: {error}") from error
    except BaseException as error:  # a stray `CancelledError` would end the whole commit
        # Only the type is named: the message could quote a signal.
        cause = f"a guard or an action raised {type(error).__name__}"
        raise MachineFailedError(machine.name, cause) from error
    return bool(taken)


def _check_fields(machine: Machine[Any], data: Any) -> None:
    """A dataclass takes a value under a mistyped name, which storing would silently drop."""
    if is_dataclass(data):
        known = [field.name for field in fields(data)]
        for name in getattr(data, "__dict__", ()):
            if name not in known and not name.startswith("_") and not hasattr(type(data), name):
                cause = f"its data has no field {brief(name)}; {nearest(name, known)}"
                raise MachineFailedError(machine.name, cause)
