"""Runs a history in order of arrival on a virtual clock: in memory, or into a database."""

import heapq
from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

from handrail.fsm.errors import InputError, SignalError
from handrail.fsm.inputs import Elapsed
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup
from handrail.fsm.signals import Signal
from handrail.persistence.drafts import Draft, scratch
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.profiles import in_force, put_in_force
from handrail.persistence.store import Transaction
from handrail.reading.history import Arrival
from handrail.runtime.adoption import adopt, wanted
from handrail.runtime.held import Held
from handrail.runtime.journal import ON_TIME
from handrail.runtime.kind import Kind
from handrail.runtime.ledger import Ledger
from handrail.runtime.programs import Programs

STEPS_BETWEEN_WRITES = 5000


class Replayable(Protocol):
    def state_of(self, subject: str) -> Any: ...
    def next_due(self, subject: str) -> float | None: ...
    def advance(self, subject: str, to: float) -> list[Any]: ...
    def receive(self, signal: Signal, now: float, at: float) -> list[Any]: ...
    def status(self, subject: str, now: float) -> Any: ...


class Replayed(NamedTuple):
    began: dict[str, float]  # each subject's first arrival
    ended: float
    statuses: list[Any]
    signals: int


def replay(
    arrivals: Iterable[Arrival],
    run: Replayable,
    on_effect: Callable[[Any], object],
    *,
    until: float | None = None,
    on_arrival: Callable[[Arrival], object] | None = None,
    on_step: Callable[[Any, list[Any]], object] | None = None,
) -> Replayed:
    """Gives `on_effect` every effect in the order of time, across all subjects."""
    began: dict[str, float] = {}
    due_at: dict[str, float | None] = {}
    timers: list[tuple[float, str]] = []
    now, signals = 0.0, 0

    def deliver(subject: str, effects: list[Any]) -> None:
        for effect in effects:
            on_effect(effect)
        if on_step and (state := run.state_of(subject)):
            on_step(state, effects)
        due = run.next_due(subject)
        if due is not None and due != due_at.get(subject):
            heapq.heappush(timers, (due, subject))
        due_at[subject] = due

    def fire_until(moment: float) -> None:
        while timers and timers[0][0] <= moment:
            due, subject = heapq.heappop(timers)
            if due == due_at[subject]:
                deliver(subject, run.advance(subject, due))

    for arrival in arrivals:
        if until is not None and arrival.received_at > until:
            break
        now, subject = arrival.received_at, arrival.signal.subject
        fire_until(now)
        try:
            effects = [] if arrival.is_stored else run.receive(arrival.signal, now, arrival.at)
            deliver(subject, effects)
        except SignalError as error:
            raise InputError(f"{arrival.origin}: {error}") from None
        began.setdefault(subject, now)
        signals += 1
        if on_arrival:
            on_arrival(arrival)
    now = now if until is None else until
    fire_until(now)
    return Replayed(began, now, [run.status(subject, now) for subject in began], signals)


class Run:
    """Any number of subjects on a virtual clock, with every timer on time."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._steps = 0

    @property
    def program(self) -> Any:
        return self.ledger.program

    def state_of(self, subject: str) -> Any:
        held = self.ledger.subject(subject)
        return held.state if held else None

    def next_due(self, subject: str) -> float | None:
        held = self.ledger.subject(subject)
        return self.ledger.program.next_due(held.state) if held and not held.parked else None

    def advance(self, subject: str, to: float) -> list[Any]:
        ledger = self.ledger
        if (held := ledger.subject(subject)) is None or not ledger.is_behind(held, to):
            return []
        self._steps += 1
        return ledger.finished(ledger.catch_up(subject, to, punctual=True))

    def receive(self, signal: Signal, now: float, at: float) -> list[Any]:
        """The signal's effects, after those of any timer that was due before it."""
        ledger, name = self.ledger, signal.subject
        if self._steps >= STEPS_BETWEEN_WRITES:
            self._steps = 0
            self._write()
        self._steps += 1
        earlier = self.advance(name, now)
        return earlier + self._take(
            ledger.subject(name) or ledger.newcomer(name, now), signal, now, at
        )

    def _write(self) -> None:
        self.ledger.finish()

    def _take(self, held: Held[Any], signal: Signal, now: float, at: float) -> list[Any]:
        ledger = self.ledger
        ledger.program.admit(held.state, signal, at)
        now, prepared = max(now, held.state.clock), ledger.prepare(signal, held)
        return ledger.receive(held, signal, now, at, prepared).effects

    def status(self, subject: str, now: float) -> Any:
        return self.program.status(self.state_of(subject), now)


class MemoryRun(Run):
    """With no database, for replay and simulation. Ids of signals are not checked for repeats."""

    def __init__(self, program: Runnable, kind: Kind) -> None:
        tx, programs = scratch(kind.schema, unique_ids=False), Programs[Any](kind)
        put_in_force(tx, "", 0.0)
        programs.remember("", program)
        super().__init__(kind.ledger(tx, programs, live=False, keeps=False))

    def follow(self, program: Runnable) -> None:
        """From now on, and with no step of its own: it may differ only in its numbers."""
        self.ledger.programs.remember("", program)
        self.ledger.program = program

    def begin(self, subject: str, now: float) -> None:
        """Gives a subject a state before it has had any signal."""
        if self.ledger.subject(subject) is None:
            self.ledger.step(self.ledger.newcomer(subject, now), Elapsed(now, True), ON_TIME)


class StoredRun(Run):
    """A replay into one transaction. Its effects are history: no consumer is given them."""

    def __init__(self, tx: Transaction, programs: Programs, subjects: Iterable[str]) -> None:
        tx.lock_subjects(list(subjects))
        super().__init__(programs.kind.ledger(tx, programs, live=False))
        self.already_stored = 0
        self._sent_live: dict[str, dict[float, list[Entry]]] = {}

    def receive(self, signal: Signal, now: float, at: float) -> list[Any]:
        held = self.ledger.subject(signal.subject)
        if self._was_sent_live(signal, at) or (held and self.ledger.repeat_of(signal, held, at)):
            self.already_stored += 1
            return []
        return super().receive(signal, now, at)

    def _was_sent_live(self, signal: Signal, at: float) -> bool:
        """A live signal may have had no id, yet its export must not add it a second time."""
        if (unmatched := self._sent_live.get(signal.subject)) is None:
            unmatched = self._sent_live[signal.subject] = {}
            for entry in read_entries(self.ledger.tx, signal.subject):
                if entry.at is not None and entry.signal_id is None:
                    unmatched.setdefault(min(entry.at, entry.received_at), []).append(entry)
        for entry in unmatched.get(at, ()):
            if self.ledger.has_content_of(entry, signal):
                unmatched[at].remove(entry)
                return True
        return False

    def make_way(self, tx: Transaction) -> None:
        """In the real database, just before a run on a copy is stored."""


def replay_into(
    tx: Transaction,
    arrivals: Iterable[Arrival],
    subjects: Iterable[str],
    on_effect: Callable[[Any], object],
    *,
    kind: Kind,
    setup: Setup,
    now: float,
    **how: Any,
) -> tuple[Replayed, int]:
    """Also says how many of the signals were there already. `now` dates a change of program.

    `how` is for `replay`. `tx` must have written nothing yet. Its locks are given up while the
    history is decided, and `BusyError` says that another writer changed a subject meanwhile.
    """
    names = list(subjects)

    def run_in(target: Transaction, programs: Programs) -> tuple[Replayed, StoredRun]:
        run = resolve_name(kind.stored_run)(target, programs, names)
        done = replay(arrivals, run, on_effect, **how)
        run.ledger.flush()
        return done, run

    programs = Programs[Any](kind, setup)
    if in_force(tx)[0] is None:  # no controller has ever opened it, so nobody is kept waiting
        adopt(tx, programs, setup, now)
        done, run = run_in(tx, programs)
        return done, run.already_stored
    draft = Draft(tx, names)
    adopt(draft.tx, programs, setup, now)
    draft.begin()
    done, run = run_in(draft.tx, programs)
    draft.stage()
    tx.begin(write=True)
    if wanted(tx, programs, setup):
        tx.lock_all()  # before any subject's lock
    draft.claim()
    adopt(tx, programs, setup, now)
    run.make_way(tx)
    draft.publish()
    return done, run.already_stored
