"""What the coach adds to a step: a person's words, retractions, and coming back from a leap."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from handrail.fsm.errors import InputError
from handrail.fsm.inputs import Received
from handrail.fsm.signals import Signal
from handrail.fsm.status import Step
from handrail.handlers import corrections
from handrail.handlers.agents import scoring
from handrail.handlers.daily.offers import task_cap
from handrail.handlers.decide import is_ahead, must_go_through, on_own_clock
from handrail.handlers.live import archive, rewind, vectors
from handrail.handlers.live.judging import NOT_READ, Judge, Judged, unworded
from handrail.handlers.live.writes import CoachWrites
from handrail.handlers.machines.deletion_hold import evidence_wanted
from handrail.handlers.machines.flag import check_from_operator
from handrail.handlers.model.effects import Effect
from handrail.handlers.model.habit_signals import Retracted
from handrail.handlers.model.inputs import EvidenceRow, Flagged, Judgement, composed_id, words_id
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import OperatorSignal
from handrail.handlers.speaking.messages import texts_wanted, with_words
from handrail.handlers.storage.forgetting import without_trigger
from handrail.handlers.storage.records import evidence_rows
from handrail.handlers.vocabulary import DELETED, WORK_STRESS
from handrail.persistence.journal import Entry
from handrail.runtime.held import Held
from handrail.runtime.ledger import AgainError, Ledger


class UnreadError(AgainError):
    """Reading was turned on after the signal's words were passed over. Read them and retry."""


class CoachLedger(Ledger):
    """What is `prepared` for a signal is a `Judged`."""

    program: CoachProgram
    writes: CoachWrites
    writes_class = CoachWrites
    judge = Judge()  # for signals from a file

    def prepare(self, signal: Signal, held: Held[Person]) -> Judged:
        return self.judge.blocking(signal, held.state.preferences, self.program.profile)

    def _admit(self, held: Held[Person], signal: Signal, now: float) -> float:
        if not is_ahead(held.state, now):
            return super()._admit(held, signal, now)
        self._before_timers(held, now)
        at = self.program.time_of(held.state, signal, now)
        pausing = signal.type == "pause" and is_ahead(held.state, now)
        self.program.admit(held.state, signal, min(at, now) if pausing else at)
        return at

    def _cannot_wait(self, held: Held[Person], step: Received) -> bool:
        judged = step.judgement or NOT_READ
        return must_go_through(held.state, step._replace(judgement=judged.judgement))

    def _answer(
        self, held: Held[Person], signal: Signal, now: float, at: float, prepared: Judged | None
    ) -> Step:
        if isinstance(signal, OperatorSignal):  # one in a file may name any flag
            check_from_operator(held.state, signal)
        if not is_ahead(held.state, now):
            return super()._answer(held, signal, now, at, prepared)
        # It is decided at the subject's own time, and the host's is noted for `handrail repair`.
        own_at = on_own_clock(signal, held.state, at, now)
        own_now = now if signal.type == "pause" else held.state.clock
        step = self.receive(held, signal, own_now, own_at, prepared, answers=True)
        note = json.dumps([now, min(at, now)])
        self.step(held, Flagged(held.state.clock, ()), archive.BEHIND, note)
        return step

    def _decide_signal(
        self, held: Held[Person], signal: Signal, now: float, at: float, prepared: Judged | None
    ) -> tuple[list[Effect], tuple[str, str | None, int | None]]:
        person, name, words, decided = held.state, signal.subject, signal.own_words, signal
        judgement, composed = prepared or NOT_READ
        if not words or not person.preferences.read_journal:
            judgement, composed = NOT_READ
        elif not judgement.read:
            raise UnreadError
        if signal.private_fields:
            texts = partial(self.writes.texts, name)
            judgement = scoring.judge(signal, person, self.program.profile, texts)
            words, decided = signal.stored_words, unworded(signal)
        elif not signal.from_person and (embedding := vectors.embedding_of(signal)):
            words = vectors.packed(embedding)
            decided = vectors.rounded(signal, words)
        judgement = self._with_what_it_names(judgement, person, signal, now, at)
        turn: Any = self._decide(held, Received(now, at, decided, judgement), self.program)
        text_id = words_id(person.signals) if words else None
        if text_id and words:
            self.writes.add_text(name, text_id, words)
            if composed and turn.keeps_composed:
                self.writes.add_text(name, composed_id(text_id), composed)
        columns = archive.body_of(signal), archive.judgement_column(judgement), text_id
        return self.finished(turn.effects), columns

    def _with_what_it_names(
        self, judgement: Judgement, person: Person, signal: Signal, now: float, at: float
    ) -> Judgement:
        """Earlier signals and stored evidence, of which the state cannot hold all."""
        query = evidence_wanted(person, signal, at)
        if isinstance(signal, Retracted):
            self.writes.flush()
            since = corrections.earliest(self.program.profile, now)
            past = archive.still_standing(self.tx, signal, since)
            correction = corrections.find(signal, person, at, past)
            judgement = replace(judgement, correction=correction)
            query = corrections.evidence_wanted(person, correction)
        if query is None:
            return judgement
        self.writes.flush()
        ids = None if query.through else query.ids
        rows = evidence_rows(self.tx, signal.subject, EvidenceRow.__struct_fields__, ids)
        found = filter(query.matches, (EvidenceRow(*row) for row in rows))
        return replace(judgement, evidence=tuple(found))

    def has_content_of(self, entry: Entry, signal: Signal) -> bool:
        """Once an entry's words are deleted, any words pass for them."""
        if signal.own_labels and entry.body == without_trigger(archive.body_of(signal)):
            left = json.loads(entry.body)
            signal = signal.model_copy(update={name: left.get(name) for name in signal.own_labels})
        if entry.text_id is None:
            return super().has_content_of(entry, signal)
        kept = self.writes.texts(signal.subject, [entry.text_id]).get(entry.text_id)
        same_words = kept in (None, archive.stored_apart(signal)) or signal.own_words == DELETED
        return same_words and (entry.type, entry.body) == (signal.type, archive.body_of(signal))

    def finished(self, effects: list[Effect]) -> list[Effect]:
        """With the person's words in the messages that quote them."""
        return [
            with_words(each, self.writes.texts(each.subject, wanted))
            if each.kind == "message" and (wanted := texts_wanted(each))
            else each
            for each in effects
        ]

    def is_behind(self, held: Held[Person], now: float) -> bool:
        return super().is_behind(held, now) or self._leap_of(held, now) is not None

    def _leap_of(self, held: Held[Person], now: float) -> rewind.Leap | None:
        if not (is_ahead(held.state, now) and self._live) or held.state.bare:
            return None
        self.flush()
        return rewind.leap_of_timers(self.tx, held.state, now)

    def _before_timers(self, held: Held[Person], now: float) -> None:
        """Undoes the coach's timers that fired while the clock was ahead."""
        if leap := self._leap_of(held, now):
            with suppress(InputError):  # a user's machine is missing or fails: it stays ahead
                back = rewind.rewound(self.tx, self.programs, held.state, leap, now, sparing=True)
                self.go_back(held, back)

    def go_back(self, held: Held[Person], back: rewind.Rewound) -> None:
        if self.tx.writable:
            back.store(self.tx)
        held.state, held.stored = back.state, self.program.encode(back.state)
        held.revision, held.profile = back.entry.revision, back.entry.profile
        self._changed[back.state.subject] = held

    def open_earlier_flags(self, name: str, found: Sequence[tuple[str, float]], now: float) -> None:
        """For a history from before there were flags: each reason, and when it was last seen."""
        if held := self.subject(name):
            now = max(now, held.state.clock)
            found = [each for each in found if each[1] <= now]  # a leap may have been undone
            self.step(held, Flagged(now, tuple(found)), archive.FLAGGED, json.dumps(found))

    def _save(self, name: str, held: Held[Person]) -> None:
        super()._save(name, held)
        if (person := held.state).bare:
            return
        failure_modes = self.program.open_failure_modes(person)
        row = (
            name,
            person.mode,
            person.identity_status,
            failure_modes[0] if failure_modes else None,
            person.streak,
            person.tally.breaks,
            person.survival_days,
            task_cap(person, self.program),
            float(person.day.building),
            float(person.day.practice),
            bool(person.weekend),
            person.mode == WORK_STRESS,
            person.ramp.id if person.ramp else None,
            person.mood_after_release,
            person.keepsakes.kit_offered_at,
        )
        if row != held.own_row:
            held.own_row = row
            self.writes.coach_states[name] = row
