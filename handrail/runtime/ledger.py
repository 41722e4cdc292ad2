"""The subjects of one transaction: lock and load them, fire their timers, and write it all."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from handrail.fsm.errors import (
    InputError,
    MachineFailedError,
    StoreError,
    UnknownSubjectError,
    brief,
)
from handrail.fsm.inputs import Elapsed, Reprofiled
from handrail.handlers.daily.timers import next_due
from handrail.handlers.decide import (
    decide,
    is_ahead,
)
from handrail.handlers.live import rewind
from handrail.handlers.model.effects import Effect, Message
from handrail.handlers.model.inputs import Flagged, Input
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.messages import texts_wanted, with_words
from handrail.log import logger
from handrail.persistence.journal import ROW_VERSION, Entry
from handrail.persistence.profiles import in_force
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import SubjectRow, load_subjects
from handrail.runtime import journal
from handrail.runtime.programs import Programs
from handrail.runtime.states import States
from handrail.runtime.writes import Writes

T = TypeVar("T")


class UnreadError(Exception):
    """Reading was turned on after the signal's words were passed over. Read them and retry."""


@dataclass(slots=True)
class Subject:
    state: Person
    stored: bytes  # the state after its last good step
    revision: int
    profile: str
    timer: tuple[float | None, str | None]  # (due, parked), as the table has it
    parked: str | None = None
    failure: Exception | None = None  # why its timers could not fire just now


def unknown_subject(name: str) -> UnknownSubjectError:
    return UnknownSubjectError(f"no subject named {brief(name)} is stored")


class Ledger:
    """With a read-only transaction, everything is decided and nothing is kept."""

    def __init__(
        self,
        tx: Transaction,
        programs: Programs,
        *,
        live: bool = True,
        states: States | None = None,
    ) -> None:
        self.tx = tx
        self.programs, self._live = programs, live
        self._states = states or States()
        digest, self._profile_since = in_force(tx)
        assert digest is not None, "a profile is adopted before any step"
        self.digest = digest
        self.program = programs.latest = programs.get(tx, digest)
        self.profile = self.program.profile
        self._rows: dict[str, SubjectRow | None] = {}
        self._subjects: dict[str, Subject] = {}
        self._changed: dict[str, Subject] = {}
        self.writes = Writes(tx, live)

    def load(self, names: Collection[str]) -> None:
        """Locks and fetches subjects. Doing all of a batch at once avoids deadlock."""
        wanted = [name for name in dict.fromkeys(names) if name not in self._rows]
        if wanted:
            if self.tx.writable:
                self.tx.lock_subjects(wanted)
            self._rows.update(dict.fromkeys(wanted))
            self._rows.update((row.subject, row) for row in load_subjects(self.tx, wanted))

    def subject(self, name: str) -> Subject | None:
        if name not in self._subjects:
            if name not in self._rows:
                self.load([name])
            if (row := self._rows[name]) is None:
                return None
            timer = (row.due_at, row.parked)
            state = self._states.take(name, row.state)
            self._subjects[name] = Subject(state, row.state, row.revision, row.profile, timer)
        return self._subjects[name]

    def attempt(
        self, name: str | None, work: Callable[["Ledger", float], T], now: float
    ) -> T | Exception:
        """The work's result, or the error that failed it alone. Any other fails the transaction."""
        try:
            if name is not None:
                self.subject(name)
        except StoreError as damage:
            return damage
        try:
            return work(self, now)
        except (InputError, UnreadError) as refusal:
            return refusal

    def is_behind(self, subject: Subject, now: float) -> bool:
        due = next_due(subject.state)
        if subject.profile != self.digest or (due is not None and due <= now):
            return True
        return self._leap_of(subject, now) is not None

    def _leap_of(self, subject: Subject, now: float) -> rewind.Leap | None:
        if not (is_ahead(subject.state, now) and self._live):
            return None
        self.flush()
        return rewind.leap_of_timers(self.tx, subject.state, now)

    def come_back(self, subject: Subject, now: float) -> None:
        """Undoes the timers that fired while the clock was ahead."""
        if leap := self._leap_of(subject, now):
            with suppress(InputError):  # a user's machine is missing or fails: it stays ahead
                back = rewind.rewound(self.tx, self.programs, subject.state, leap, now)
                self.go_back(subject, back, now)

    def go_back(self, subject: Subject, back: rewind.Rewound, now: float) -> None:
        if self.tx.writable:
            back.store(self.tx, now)
        subject.state, subject.stored = back.state, encode_state(back.state)
        subject.revision, subject.profile = back.entry.revision, back.entry.profile
        self._changed[back.state.subject] = subject

    def catch_up(self, name: str, now: float, *, punctual: bool = False) -> list[Effect]:
        """Fires what is due, and takes up a change of profile. A timer that raises is parked."""
        effects: list[Effect] = []
        try:
            subject = self.subject(name)
        except StoreError as damage:
            self.writes.park(name, str(damage))
            return effects
        if subject is None:
            self.writes.drop_timer(name)  # it was erased meanwhile
            return effects
        self.come_back(subject, now)
        self._changed[name] = subject
        try:
            if subject.profile != self.digest:
                changed_at = min(now, self._profile_since)
                with suppress(MachineFailedError):  # the new definition may be what mends it
                    effects += self._fire(subject, changed_at, punctual)
                effects += self.step(subject, Reprofiled(changed_at), journal.REPROFILED).effects
            effects += self._fire(subject, now, punctual)
            subject.parked = subject.failure = None
        except StoreError:
            raise
        except Exception as error:
            subject.parked, subject.failure = type(error).__name__, error
            about = {"machine": error.field} if isinstance(error, MachineFailedError) else {}
            logger().error(
                "timer_parked", subject_id=subject.state.origin, error=subject.parked, **about
            )
        return effects

    def _fire(self, subject: Subject, now: float, punctual: bool) -> list[Effect]:
        due, now = next_due(subject.state), max(now, subject.state.clock)
        if due is None or due > now:
            return []
        kind = journal.ON_TIME if punctual else journal.LATE
        return self.step(subject, Elapsed(now, punctual), kind).effects

    def open_earlier_flags(self, name: str, found: Sequence[tuple[str, float]], now: float) -> None:
        """For a history from before there were flags: each reason, and when it was last seen."""
        self.catch_up(name, now)
        if subject := self.subject(name):
            now = max(now, subject.state.clock)
            found = [each for each in found if each[1] <= now]  # a leap may have been undone
            step = Flagged(now, tuple(found))
            self.step(subject, step, journal.FLAGGED, json.dumps(found))

    def step(self, subject: Subject, step: Input, kind: str, body: str | None = None) -> Turn:
        """Decides and journals a step that is not a signal."""
        digest = self.digest if isinstance(step, Reprofiled) else subject.profile
        turn = self.decide(subject, step, self.programs.get(self.tx, digest))
        subject.profile = digest
        self.keep(subject, turn)
        name, revision = subject.state.subject, subject.revision
        self.writes.add_entry(
            Entry(name, revision, ROW_VERSION, digest, kind, step.now, None, body)
        )
        return turn

    def decide(self, subject: Subject, step: Input, program: CoachProgram) -> Turn:
        try:
            turn = decide(subject.state, step, program)
            subject.stored = encode_state(subject.state)
        except BaseException:
            subject.state = decode_state(subject.stored)
            raise
        return turn

    def keep(self, subject: Subject, turn: Turn) -> None:
        subject.revision += 1
        name = subject.state.subject
        self._subjects[name] = self._changed[name] = subject
        self.writes.add_turn(turn)

    def with_words(self, effects: list[Effect]) -> list[Effect]:
        return [self._filled(each) if each.kind == "message" else each for each in effects]

    def _filled(self, message: Message) -> Message:
        wanted = texts_wanted(message)
        return (
            with_words(message, self.writes.texts(message.subject, wanted)) if wanted else message
        )

    def flush(self) -> None:
        """Writes everything that has been decided."""
        for name, subject in self._changed.items():
            timer = (next_due(subject.state), subject.parked)
            if timer != subject.timer:
                self.writes.set_timer(name, *timer)
                subject.timer = timer
            self.writes.set_subject(
                subject.state, subject.stored, subject.revision, subject.profile, self.program
            )
        self._changed.clear()
        self.writes.flush()

    def finish(self) -> None:
        """Flushes, and lets go of the subjects. A long import does this often, to stay small."""
        self.flush()
        for subject in self._subjects.values():
            self._states.give_back(subject.stored, subject.state)
        self._rows.clear()
        self._subjects.clear()
