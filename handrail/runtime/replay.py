"""Runs a history in order of arrival on a virtual clock: in memory, or into a database."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from handrail.fsm.errors import InputError, SignalError
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import Setup
from handrail.handlers.daily.timers import next_due
from handrail.handlers.decide import check, new_state
from handrail.handlers.importers import Arrival
from handrail.handlers.live.judging import Judge
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state
from handrail.handlers.status import status_of
from handrail.handlers.vocabulary import DELETED
from handrail.persistence.drafts import drafting
from handrail.persistence.journal import read_entries
from handrail.persistence.profiles import in_force
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import subject_pages
from handrail.persistence.texts import load_texts
from handrail.runtime import journal, sending
from handrail.runtime.adoption import adopt, wanted
from handrail.runtime.ledger import Ledger
from handrail.runtime.programs import Programs

STEPS_BETWEEN_WRITES = 5000


class Run(Protocol):
    def state_of(self, subject: str) -> Person | None: ...
    def next_due(self, subject: str) -> float | None: ...
    def advance(self, subject: str, to: float) -> list[Effect]: ...
    def receive(self, signal: Signal, now: float, at: float) -> list[Effect]: ...
    def status(self, subject: str, now: float) -> Status: ...


class Replayed(NamedTuple):
    began: dict[str, float]  # each subject's first arrival
    ended: float
    statuses: list[Status]
    signals: int
    rests: dict[str, list[float]]  # when each pause or dormancy began and ended, in turn


def replay(
    arrivals: Iterable[Arrival],
    run: Run,
    on_effect: Callable[[Effect], object],
    *,
    until: float | None = None,
    on_arrival: Callable[[Arrival], object] | None = None,
    on_step: Callable[[Person, list[Effect]], object] | None = None,
) -> Replayed:
    """Gives `on_effect` every effect in the order of time, across all subjects."""
    began: dict[str, float] = {}
    due_at: dict[str, float | None] = {}
    timers: list[tuple[float, str]] = []
    rests: dict[str, list[float]] = {}
    now, signals = 0.0, 0

    def deliver(subject: str, effects: list[Effect]) -> None:
        for effect in effects:
            on_effect(effect)
        state = run.state_of(subject)
        if state and on_step:
            on_step(state, effects)
        if state and state.resting != len(rests.get(subject, ())) % 2:
            rests.setdefault(subject, []).append(state.clock)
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
    return Replayed(began, now, [run.status(subject, now) for subject in began], signals, rests)


class StoredRun:
    """A replay into one transaction, so that a bad row leaves nothing behind.

    Its effects are history: no consumer is given them.
    """

    def __init__(self, tx: Transaction, programs: Programs, subjects: Iterable[str]) -> None:
        tx.lock_subjects(list(subjects))
        self.ledger = Ledger(tx, programs, live=False)
        self.already_stored = 0
        self._judge = Judge()
        self._steps = 0
        self._sent_live: dict[str, Counter[tuple[object, ...]]] = {}

    def state_of(self, subject: str) -> Person | None:
        found = self.ledger.subject(subject)
        return found.state if found else None

    def next_due(self, subject: str) -> float | None:
        found = self.ledger.subject(subject)
        return next_due(found.state) if found and not found.parked else None

    def advance(self, subject: str, to: float) -> list[Effect]:
        found = self.ledger.subject(subject)
        if found is None or not self.ledger.is_behind(found, to):
            return []
        self._steps += 1
        return self.ledger.with_words(self.ledger.catch_up(subject, to, punctual=True))

    def receive(self, signal: Signal, now: float, at: float) -> list[Effect]:
        ledger = self.ledger
        if self._steps >= STEPS_BETWEEN_WRITES:
            self._steps = 0
            ledger.finish()
        self._steps += 1
        found = ledger.subject(signal.subject)
        if self._was_sent_live(signal, at) or (
            found and sending.repeat_of(ledger, signal, found.state, at)
        ):
            self.already_stored += 1
            return []
        earlier = self.advance(signal.subject, now)
        state = found.state if found else new_state(signal.subject, now, ledger.profile)
        check(state, signal, at)
        judged = self._judge.blocking(signal, state.preferences, ledger.profile)
        return earlier + sending.receive(ledger, signal, judged, now, at)[0]

    def _was_sent_live(self, signal: Signal, at: float) -> bool:
        """A live signal may have had no id, yet its export must not add it a second time."""
        subject, tx = signal.subject, self.ledger.tx
        if subject not in self._sent_live:
            texts = load_texts(tx, subject, None)
            self._sent_live[subject] = Counter(
                (
                    min(entry.at, entry.received_at),
                    entry.type,
                    entry.body,
                    None if entry.text_id is None else texts.get(entry.text_id, DELETED),
                )
                for entry in read_entries(tx, subject)
                if entry.at is not None and entry.signal_id is None
            )
        if not (unmatched := self._sent_live[subject]):
            return False
        # An export from before a deletion must not bring the words back.
        packed = journal.body_of(signal)
        for body, words in (
            (packed, journal.stored_apart(signal)),
            (packed, DELETED),
            (journal.body_of(signal, pack=False), signal.stored_words or None),
        ):
            if unmatched[key := (at, signal.type, body, words)]:
                unmatched[key] -= 1
                return True
        return False

    def status(self, subject: str, now: float) -> Status:
        found = self.ledger.subject(subject)
        assert found is not None
        return status_of(found.state, self.ledger.program, now)


def stored_zones(tx: Transaction) -> dict[str, str]:
    """The zone of each subject who is being coached."""
    return {
        row.subject: state.preferences.timezone
        for page in subject_pages(tx)
        for row in page
        if (state := decode_state(row.state)).coached
    }


def replay_into(
    tx: Transaction,
    arrivals: Iterable[Arrival],
    subjects: Iterable[str],
    on_effect: Callable[[Effect], object],
    *,
    setup: Setup,
    now: float,
    until: float | None = None,
    on_arrival: Callable[[Arrival], object] | None = None,
    on_step: Callable[[Person, list[Effect]], object] | None = None,
) -> tuple[Replayed, int]:
    """Also says how many of the signals were there already. `now` dates a change of program.

    `tx` must have written nothing yet. Its locks are given up while the history is decided, and
    `BusyError` says that another writer changed one of the subjects meanwhile.
    """
    names = list(subjects)

    def run_in(target: Transaction, programs: Programs) -> tuple[Replayed, int]:
        run = StoredRun(target, programs, names)
        done = replay(arrivals, run, on_effect, until=until, on_arrival=on_arrival, on_step=on_step)
        run.ledger.flush()
        return done, run.already_stored

    programs = Programs(setup.python)
    if in_force(tx)[0] is None:  # no controller has ever opened it, so nobody is kept waiting
        adopt(tx, programs, setup, now)
        return run_in(tx, programs)
    with drafting(tx, names) as draft:
        adopt(draft, programs, setup, now)
        draft.forget_changes()
        outcome = run_in(draft, programs)
        draft.stage_in(tx)
        tx.begin(write=True)
        if wanted(tx, programs, setup):
            tx.lock_all()  # before any subject's lock
        draft.claim(tx)
        adopt(tx, programs, setup, now)
        draft.publish(tx)
    return outcome
