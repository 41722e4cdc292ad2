"""The scratch pad of one step: what guards read, and all that actions add."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, cast
from zlib import crc32

import msgspec
from typing_extensions import TypeVar

from handrail.fsm.calendar import instant_of, utc
from handrail.fsm.effects import BaseEffect, Event, Protocol, Send, Snapshot, Transition
from handrail.fsm.errors import MachineFailedError, Mistakes, brief, nearest
from handrail.fsm.fields import MAX_NAME, MAX_TEXT
from handrail.fsm.machine import Machine
from handrail.fsm.subject import Instance, Subject
from handrail.fsm.triggers import Timer, seconds_in

if TYPE_CHECKING:
    from handrail.fsm.protocol import Runnable

D = TypeVar("D", default=Any)  # the machine's data
S = TypeVar("S", default=Any)  # the signal
P = TypeVar("P", default=Any)  # the params
E = TypeVar("E", bound=BaseEffect)

# (table, id) -> the columns to set, or None to remove the row. Times are epoch seconds.
Records = dict[tuple[str, str], dict[str, Any] | None]

NEVER = datetime(9999, 1, 1, tzinfo=UTC).timestamp()  # a later time may be no date at all

_NO_MACHINE: Machine[Any] = Machine("none", ["none"], [])


def _spelt(values: Iterable[object]) -> str:
    """An effect's content, alike on every machine: the last digits of a float are not."""
    parts = []
    for value in values:
        if isinstance(value, str):
            parts.append(value)
        elif type(value) is list:
            parts.append(_spelt(value) if value else "")
        elif type(value) is dict:
            parts.append(_spelt(value.values()))
        elif isinstance(value, (int, float)):
            parts.append(f"{value:.6g}" if isinstance(value, float) else str(value))
        else:
            parts.append("")
    return " ".join(parts)


@lru_cache(maxsize=64)
def _mark_of(now: float) -> int:
    return crc32(f"{now:.6f} ".encode())


class Move(NamedTuple):
    machine: str
    source: str
    target: str
    trigger: str


class GuardReading(NamedTuple):
    """One evaluation of a guard, kept only when someone asks for an explanation."""

    move: Move
    guard: str
    held: bool
    saw: Mapping[str, object] | None


class Turn(Generic[D, S, P]):
    """What a guard or an action is given. It must read nothing else, so that a step can repeat."""

    # Defaults stand on the class, so that the usual step pays for none of them.
    signal: S = cast("Any", None)  # the one being handled; None for a timer
    trace: list[GuardReading] | None = None
    entered: tuple[str, ...] = ()  # moves that other machines have yet to hear of
    raised: tuple[str, ...] = ()  # what the running machine has yet to tell itself
    # These describe the machine that is running.
    machine = _NO_MACHINE
    instance = Instance("none", 0.0)
    trigger = ""  # its key
    detail: Any = None  # what came with an occasion
    move = Move("", "", "", "")

    def __init__(self, subject: Subject, program: "Runnable", now: float) -> None:
        self.subject = subject
        self.program = program
        self.now = now  # in seconds since 1970
        self.effects: list[Any] = []
        self.to_say: list[str] = []  # keys; they are sent once the machines have settled
        self.records: Records = {}

    @property
    def state(self) -> str:
        """The innermost state that holds all the active ones of the machine that is running."""
        return self.instance.state

    @property
    def data(self) -> D:
        """The instance's own values. An action may change them."""
        data: D = self.instance.data
        return data

    @property
    def params(self) -> P:
        params: P = self.program.params[self.machine.name]
        return params

    @property
    def status(self) -> Any:
        """The subject as the program reports it."""
        return self.program.status(self.subject, self.now)

    def say(self, key: str) -> None:
        if key not in self.program.messages:
            raise self.failure(
                f"unknown message {brief(key)}; {nearest(key, self.machine.messages)}"
            )
        if key not in self.to_say:
            self.to_say.append(key)

    def emit(self, event: str, /, **fields: Any) -> None:
        if self.machine.definition is None and self.machine.name in self.program.own:
            # A file's events were checked when it was loaded. A function's can only be now.
            found = Mistakes()
            self.program.check_event(event, fields, "emit", found)
            if found.found:
                raise self.failure("\n".join(found.found))
            fields = self.as_json(fields)
        self.add(Event, event=event, **fields)

    def send(self, signal: str, /, to: str, **fields: Any) -> None:
        if not isinstance(to, str) or not 0 < len(to) <= MAX_NAME:
            raise self.failure(f"{signal} must be sent to a subject, and `to` names none")
        self.add(Send, to=to, signal=signal, fields=self.as_json(fields))

    def as_json(self, fields: dict[str, Any]) -> dict[str, Any]:
        """An effect must be the same before it is stored and after."""
        try:
            encoded = msgspec.json.encode(fields)
        except (TypeError, UnicodeError) as error:
            raise self.failure(str(error)) from None
        if len(encoded) > MAX_TEXT:
            raise self.failure(f"the fields of an effect may take {MAX_TEXT:,} bytes at most")
        plain: dict[str, Any] = msgspec.json.decode(encoded)
        return plain

    def snapshot(self, context: str, **columns: Any) -> None:
        about = {"machine": self.machine.name, "context": context}
        effect = self.add(Snapshot, **about)
        self.record("snapshots", effect.id, at=self.now, **about, state=self.pictured(), **columns)

    def activate(self, protocol: str) -> None:
        if protocol not in (known := self.program.protocols):
            raise self.failure(f"unknown protocol {brief(protocol)}; {nearest(protocol, known)}")
        self.add(Protocol, protocol=protocol, phase="activated", day=1)

    def start_timer(self, timer: Timer, due_at: float | None = None) -> None:
        """Starts one of the active states' timers, or starts it again."""
        if due_at is None and timer.at and (moment := timer.at(self)) is not None:
            # A time that has passed is due at once, but timers must not chase each other for ever.
            due_at = instant_of(moment, "UTC") if isinstance(moment, datetime) else moment
            due_at = due_at if due_at > self.now else self.now + self.trigger.startswith(":")
        elif due_at is None and (seconds := self.seconds_of(timer)) is not None:
            due_at = self.now + seconds
        if due_at is not None and due_at < NEVER:
            self.instance.started[timer.name] = self.now
            self.subject.timers[self.machine.name + timer.key] = due_at
        elif not timer.is_fixed and self.machine.name in self.program.own:
            self.instance.started.setdefault(timer.name, self.now)  # so an edit leaves it off

    def stop_timer(self, timer: Timer) -> None:
        """It then counts as fired, so an edit does not start it again."""
        self.subject.timers.pop(self.machine.name + timer.key, None)

    # The rest is for the engine and for the program that it runs.

    def queue_timer(self, timer: Timer, times: Iterable[float]) -> None:
        """Starts a timer for the first of these times, and keeps the others for when it fires."""
        if in_order := sorted(times):
            self.start_timer(timer, in_order[0])
        if in_order[1:]:
            self.instance.queued[timer.name] = tuple(in_order[1:])

    @contextmanager
    def within(self, machine: Machine[Any]) -> Iterator[None]:
        """Makes a machine the running one, for work on its instance that takes no edge."""
        outer = self.machine, self.instance
        self.machine, self.instance = machine, self.subject.machines[machine.name]
        yield
        self.machine, self.instance = outer

    def pictured(self) -> dict[str, Any]:
        """What a snapshot keeps."""
        return {"state": self.state, "data": msgspec.to_builtins(self.data or {})}

    def record(self, table: str, row: str, /, **columns: Any) -> None:
        """Adds a row to a table, or sets some columns of one."""
        known = self.records.get((table, row))
        if known is None:
            self.records[table, row] = columns
        else:
            known.update(columns)

    def seconds_of(self, timer: Timer) -> float | None:
        duration = timer.duration
        if not callable(duration):
            return seconds_in(getattr(self.params, timer.param) if timer.param else duration)
        if isinstance(seconds := duration(self), timedelta):
            seconds = seconds.total_seconds()
        if seconds is not None and not seconds > 0:
            raise self.failure(f"the timer {timer.name!r} must wait for more than 0 seconds")
        return seconds

    def new_id(self, content: str = "") -> str:
        """The subject's origin, a number that rises, and a mark of the time and the content.

        A restored backup counts through the same numbers again, so the number alone would not do.
        """
        subject = self.subject
        subject.ids += 1
        mark = crc32(content.encode("utf-8", "replace"), _mark_of(self.now))
        return f"{subject.origin}-{(subject.ids << 32 | mark).to_bytes(8).hex()}"

    def add(self, kind: type[E], /, **fields: Any) -> E:
        fields["id"] = self.new_id(_spelt(fields.values()))
        fields["subject"], fields["at"] = self.subject.subject, utc(self.now)
        effect: E = kind.__pydantic_validator__.validate_python(fields)
        self.effects.append(effect)
        return effect

    def add_move(self, move: Move) -> None:
        """The commonest effect, which has nothing to check."""
        machine, source, target, trigger = move
        fields = {
            "kind": "transition",
            "id": self.new_id(" ".join(move)),
            "subject": self.subject.subject,
            "at": utc(self.now),
            "machine": machine,
            "source": source,
            "target": target,
            "trigger": trigger,
        }
        self.effects.append(Transition.unchecked(fields))

    def failure(self, cause: str) -> MachineFailedError:
        return MachineFailedError(self.machine.name, cause)
