"""Steps within one transaction: lock and load the subjects, decide, and write it all together."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from handrail.agents import scoring
from handrail.fsm.calendar import instant_of
from handrail.fsm.errors import (
    InputError,
    MachineFailedError,
    MachineMissingError,
    SignalError,
    StoreError,
    UnknownSubjectError,
    brief,
)
from handrail.fsm.signals import Signal
from handrail.handlers import corrections
from handrail.handlers.daily.timers import next_due
from handrail.handlers.decide import (
    check,
    check_live,
    decide,
    is_ahead,
    must_go_through,
    new_state,
    on_own_clock,
    time_of,
)
from handrail.handlers.machines.deletion_hold import evidence_wanted
from handrail.handlers.model.effects import Effect, Message, Status, Step
from handrail.handlers.model.habit_signals import Retracted
from handrail.handlers.model.inputs import (
    Elapsed,
    EvidenceQuery,
    EvidenceRow,
    Flagged,
    Input,
    Received,
    Reprofiled,
    composed_id,
    words_id,
)
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.messages import texts_wanted, with_words
from handrail.handlers.status import status_of
from handrail.log import logger
from handrail.persistence.journal import ROW_VERSION, Entry, find_entry
from handrail.persistence.profiles import in_force
from handrail.persistence.records import evidence_rows
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import SubjectRow, load_subjects
from handrail.runtime import journal, outbox, rewind, vectors
from handrail.runtime.judging import NOT_READ, Judged, unworded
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
        self._programs, self._live = programs, live
        self._states = states or States()
        digest, self._profile_since = in_force(tx)
        assert digest is not None, "a profile is adopted before any step"
        self._digest = digest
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
        if subject.profile != self._digest or (due is not None and due <= now):
            return True
        return self._leap_of(subject, now) is not None

    def _leap_of(self, subject: Subject, now: float) -> rewind.Leap | None:
        if not (is_ahead(subject.state, now) and self._live):
            return None
        self.flush()
        return rewind.leap_of_timers(self.tx, subject.state, now)

    def _come_back(self, subject: Subject, now: float) -> None:
        """Undoes the timers that fired while the clock was ahead."""
        if leap := self._leap_of(subject, now):
            with suppress(InputError):  # a user's machine is missing or fails: it stays ahead
                back = rewind.rewound(self.tx, self._programs, subject.state, leap, now)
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
        self._come_back(subject, now)
        self._changed[name] = subject
        try:
            if subject.profile != self._digest:
                changed_at = min(now, self._profile_since)
                with suppress(MachineFailedError):  # the new definition may be what mends it
                    effects += self._fire(subject, changed_at, punctual)
                effects += self._step(subject, Reprofiled(changed_at), journal.REPROFILED).effects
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
        return self._step(subject, Elapsed(now, punctual), kind).effects

    def send(self, signal: Signal, judged: Judged, now: float) -> Step:
        """A live signal."""
        signal = self.program.parse(signal)  # the program may have changed since it was checked
        subject = self._subject_for(signal, now)
        if repeated := self.repeat_of(signal, subject.state):
            return self._first_result(repeated, subject, now)
        if ahead := is_ahead(subject.state, now):
            self._come_back(subject, now)
            ahead = is_ahead(subject.state, now)
        at = time_of(signal, subject.state, max(now, subject.state.clock))
        check(subject.state, signal, min(at, now) if ahead and signal.type == "pause" else at)
        if subject.revision and self.is_behind(subject, now):
            self.catch_up(signal.subject, now)
            step = Received(now, at, signal, judged.judgement)
            if isinstance(subject.failure, MachineMissingError) and not must_go_through(
                subject.state, step
            ):
                raise subject.failure  # or the signal would overtake a timer
        check_live(subject.state, signal)
        if ahead:
            return self._send_ahead(subject, signal, judged, now, at)
        effects, status = self.receive(signal, judged, now, at, with_status=True)
        assert status is not None
        return Step(effects, status)

    def _send_ahead(
        self, subject: Subject, signal: Signal, judged: Judged, now: float, at: float
    ) -> Step:
        """Decides at the subject's own time, and notes the host's for `handrail repair`."""
        own_at, pause = on_own_clock(signal, subject.state, at, now), signal.type == "pause"
        effects, status = self.receive(signal, judged, now, own_at, with_status=True, as_read=pause)
        note = json.dumps([now, min(at, now)])
        self._step(subject, Flagged(subject.state.clock, ()), journal.BEHIND, note)
        assert status is not None
        return Step(effects, status)

    def open_earlier_flags(self, name: str, found: Sequence[tuple[str, float]], now: float) -> None:
        """For a history from before there were flags: each reason, and when it was last seen."""
        self.catch_up(name, now)
        if subject := self.subject(name):
            now = max(now, subject.state.clock)
            found = [each for each in found if each[1] <= now]  # a leap may have been undone
            step = Flagged(now, tuple(found))
            self._step(subject, step, journal.FLAGGED, json.dumps(found))

    def _subject_for(self, signal: Signal, now: float) -> Subject:
        if subject := self.subject(signal.subject):
            return subject
        state = new_state(signal.subject, now, self.profile)
        return Subject(state, encode_state(state), 0, self._digest, (None, None))

    def repeat_of(self, signal: Signal, state: Person, at: float | None = None) -> Entry | None:
        """The step that this signal's id has had. One with other content is refused."""
        if signal.id is None or not state.signals:
            return None
        entry = self.writes.by_signal_id.get((signal.subject, signal.id))
        entry = entry or find_entry(self.tx, signal.subject, signal.id)
        if at is None and signal.at is not None:
            at = instant_of(signal.at, state.preferences.timezone)
        if entry is None:
            return None
        texts = self.writes.texts(signal.subject, [entry.text_id]) if entry.text_id else {}
        if not journal.is_repeat(entry, texts.get(entry.text_id or 0), signal, at):
            raise SignalError("id", f"{brief(signal.id)} was already used for a different signal")
        return entry

    def _first_result(self, entry: Entry, subject: Subject, now: float) -> Step:
        if entry.result is None:  # it came from a file, where nobody waited for a result
            return Step([], status_of(subject.state, self.program, now))
        profile = self._programs.get(self.tx, entry.profile).profile
        after, through, status = journal.parse_result(entry.result, profile)
        self.writes.flush()
        return Step(outbox.between(self.tx, subject.state.origin, after, through), status)

    def receive(
        self,
        signal: Signal,
        judged: Judged,
        now: float,
        at: float,
        *,
        with_status: bool = False,
        as_read: bool = False,  # journal `now` as it is, even if the subject's clock is later
    ) -> tuple[list[Effect], Status | None]:
        """Decides a signal that has been checked, for a subject that has caught up."""
        subject = self._subject_for(signal, now)
        state, words = subject.state, signal.own_words
        if not words or not state.preferences.read_journal:
            judged = NOT_READ
        elif not judged.judgement.read:
            raise UnreadError
        judgement, decided = judged.judgement, signal
        if signal.private_fields:
            texts = partial(self.writes.texts, signal.subject)
            judgement = scoring.judge(signal, state, self.profile, texts)
            words, decided = signal.stored_words, unworded(signal)
        elif not signal.from_person and (embedding := vectors.embedding_of(signal)):
            words = vectors.packed(embedding)
            decided = vectors.rounded(signal, words)
        query = evidence_wanted(state, signal)
        if isinstance(signal, Retracted):
            self.writes.flush()
            past = journal.standing(self.tx, signal, corrections.earliest(self.profile, now))
            correction = corrections.find(signal, state, at, past)
            judgement = replace(judgement, correction=correction)
            query = corrections.evidence_wanted(state, correction)
        if query is not None:
            self.writes.flush()
            judgement = replace(judgement, evidence=self._evidence(signal.subject, query))
        ids_before, now = state.ids, now if as_read else max(now, state.clock)
        turn = self._decide(subject, Received(now, at, decided, judgement), self.program)
        text_id = words_id(state.signals) if words else None
        if text_id and words:
            self.writes.add_text(signal.subject, text_id, words)
            if judged.composed and turn.keeps_composed:
                self.writes.add_text(signal.subject, composed_id(text_id), judged.composed)
        self._keep(subject, turn)
        status = status_of(state, self.program, now) if with_status else None
        result = None
        if status and signal.id is not None:
            result = journal.result_column(ids_before, state.ids, status, self.profile)
        body = journal.body_of(signal)
        self.writes.add_entry(
            Entry(
                signal.subject,
                subject.revision,
                ROW_VERSION,
                self._digest,
                signal.type,
                now,
                at,
                body,
                journal.judgement_column(judgement),
                text_id,
                signal.id,
                signal.id and journal.fingerprint(signal),
                result,
            )
        )
        return self.with_words(turn.effects), status

    def _evidence(self, name: str, query: EvidenceQuery) -> tuple[EvidenceRow, ...]:
        ids = None if query.through else query.ids
        rows = evidence_rows(self.tx, name, EvidenceRow.__struct_fields__, ids)
        return tuple(filter(query.matches, (EvidenceRow(*row) for row in rows)))

    def _step(self, subject: Subject, step: Input, kind: str, body: str | None = None) -> Turn:
        digest = self._digest if isinstance(step, Reprofiled) else subject.profile
        turn = self._decide(subject, step, self._programs.get(self.tx, digest))
        subject.profile = digest
        self._keep(subject, turn)
        name, revision = subject.state.subject, subject.revision
        self.writes.add_entry(
            Entry(name, revision, ROW_VERSION, digest, kind, step.now, None, body)
        )
        return turn

    def _decide(self, subject: Subject, step: Input, program: CoachProgram) -> Turn:
        try:
            turn = decide(subject.state, step, program)
            subject.stored = encode_state(subject.state)
        except BaseException:
            subject.state = decode_state(subject.stored)
            raise
        return turn

    def _keep(self, subject: Subject, turn: Turn) -> None:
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
