"""A signal's way through a ledger: repeats, its time, its words, the step, and its journal row."""

import json
from functools import partial

from msgspec.structs import replace

from handrail.fsm.calendar import instant_of
from handrail.fsm.errors import (
    MachineMissingError,
    SignalError,
    brief,
)
from handrail.fsm.inputs import Received
from handrail.fsm.signals import Signal
from handrail.handlers import corrections
from handrail.handlers.agents import scoring
from handrail.handlers.decide import (
    check,
    check_live,
    is_ahead,
    must_go_through,
    new_state,
    on_own_clock,
)
from handrail.handlers.live import vectors
from handrail.handlers.live.judging import NOT_READ, Judged, unworded
from handrail.handlers.machines.deletion_hold import evidence_wanted
from handrail.handlers.model.effects import Effect, Status, Step
from handrail.handlers.model.habit_signals import Retracted
from handrail.handlers.model.inputs import (
    EvidenceQuery,
    EvidenceRow,
    Flagged,
    composed_id,
    words_id,
)
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import encode_state
from handrail.handlers.status import status_of
from handrail.persistence.journal import ROW_VERSION, Entry, find_entry
from handrail.persistence.records import evidence_rows
from handrail.runtime import journal, outbox
from handrail.runtime.ledger import Ledger, Subject, UnreadError


def send(ledger: Ledger, signal: Signal, judged: Judged, now: float) -> Step:
    """A live signal."""
    signal = ledger.program.parse(signal)  # the program may have changed since it was checked
    subject = _subject_for(ledger, signal, now)
    if repeated := repeat_of(ledger, signal, subject.state):
        return _first_result(ledger, repeated, subject, now)
    if ahead := is_ahead(subject.state, now):
        ledger.come_back(subject, now)
        ahead = is_ahead(subject.state, now)
    at = ledger.program.time_of(subject.state, signal, max(now, subject.state.clock))
    check(subject.state, signal, min(at, now) if ahead and signal.type == "pause" else at)
    if subject.revision and ledger.is_behind(subject, now):
        ledger.catch_up(signal.subject, now)
        step = Received(now, at, signal, judged.judgement)
        if isinstance(subject.failure, MachineMissingError) and not must_go_through(
            subject.state, step
        ):
            raise subject.failure  # or the signal would overtake a timer
    check_live(subject.state, signal)
    if ahead:
        return _send_ahead(ledger, subject, signal, judged, now, at)
    effects, status = receive(ledger, signal, judged, now, at, with_status=True)
    assert status is not None
    return Step(effects, status)


def _send_ahead(
    ledger: Ledger, subject: Subject, signal: Signal, judged: Judged, now: float, at: float
) -> Step:
    """Decides at the subject's own time, and notes the host's for `handrail repair`."""
    own_at, pause = on_own_clock(signal, subject.state, at, now), signal.type == "pause"
    effects, status = receive(ledger, signal, judged, now, own_at, with_status=True, as_read=pause)
    note = json.dumps([now, min(at, now)])
    ledger.step(subject, Flagged(subject.state.clock, ()), journal.BEHIND, note)
    assert status is not None
    return Step(effects, status)


def _subject_for(ledger: Ledger, signal: Signal, now: float) -> Subject:
    if subject := ledger.subject(signal.subject):
        return subject
    state = new_state(signal.subject, now, ledger.profile)
    return Subject(state, encode_state(state), 0, ledger.digest, (None, None))


def repeat_of(
    ledger: Ledger, signal: Signal, state: Person, at: float | None = None
) -> Entry | None:
    """The step that this signal's id has had. One with other content is refused."""
    if signal.id is None or not state.signals:
        return None
    entry = ledger.writes.by_signal_id.get((signal.subject, signal.id))
    entry = entry or find_entry(ledger.tx, signal.subject, signal.id)
    if at is None and signal.at is not None:
        at = instant_of(signal.at, state.preferences.timezone)
    if entry is None:
        return None
    texts = ledger.writes.texts(signal.subject, [entry.text_id]) if entry.text_id else {}
    if not journal.is_repeat(entry, texts.get(entry.text_id or 0), signal, at):
        raise SignalError("id", f"{brief(signal.id)} was already used for a different signal")
    return entry


def _first_result(ledger: Ledger, entry: Entry, subject: Subject, now: float) -> Step:
    if entry.result is None:  # it came from a file, where nobody waited for a result
        return Step([], status_of(subject.state, ledger.program, now))
    profile = ledger.programs.get(ledger.tx, entry.profile).profile
    after, through, status = journal.parse_result(entry.result, profile)
    ledger.writes.flush()
    return Step(outbox.between(ledger.tx, subject.state.origin, after, through), status)


def receive(
    ledger: Ledger,
    signal: Signal,
    judged: Judged,
    now: float,
    at: float,
    *,
    with_status: bool = False,
    as_read: bool = False,  # journal `now` as it is, even if the subject's clock is later
) -> tuple[list[Effect], Status | None]:
    """Decides a signal that has been checked, for a subject that has caught up."""
    subject = _subject_for(ledger, signal, now)
    state, words = subject.state, signal.own_words
    if not words or not state.preferences.read_journal:
        judged = NOT_READ
    elif not judged.judgement.read:
        raise UnreadError
    judgement, decided = judged.judgement, signal
    if signal.private_fields:
        texts = partial(ledger.writes.texts, signal.subject)
        judgement = scoring.judge(signal, state, ledger.profile, texts)
        words, decided = signal.stored_words, unworded(signal)
    elif not signal.from_person and (embedding := vectors.embedding_of(signal)):
        words = vectors.packed(embedding)
        decided = vectors.rounded(signal, words)
    query = evidence_wanted(state, signal)
    if isinstance(signal, Retracted):
        ledger.writes.flush()
        past = journal.standing(ledger.tx, signal, corrections.earliest(ledger.profile, now))
        correction = corrections.find(signal, state, at, past)
        judgement = replace(judgement, correction=correction)
        query = corrections.evidence_wanted(state, correction)
    if query is not None:
        ledger.writes.flush()
        judgement = replace(judgement, evidence=_evidence(ledger, signal.subject, query))
    ids_before, now = state.ids, now if as_read else max(now, state.clock)
    turn = ledger.decide(subject, Received(now, at, decided, judgement), ledger.program)
    text_id = words_id(state.signals) if words else None
    if text_id and words:
        ledger.writes.add_text(signal.subject, text_id, words)
        if judged.composed and turn.keeps_composed:
            ledger.writes.add_text(signal.subject, composed_id(text_id), judged.composed)
    ledger.keep(subject, turn)
    status = status_of(state, ledger.program, now) if with_status else None
    result = None
    if status and signal.id is not None:
        result = journal.result_column(ids_before, state.ids, status, ledger.profile)
    body = journal.body_of(signal)
    ledger.writes.add_entry(
        Entry(
            signal.subject,
            subject.revision,
            ROW_VERSION,
            ledger.digest,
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
    return ledger.with_words(turn.effects), status


def _evidence(ledger: Ledger, name: str, query: EvidenceQuery) -> tuple[EvidenceRow, ...]:
    ids = None if query.through else query.ids
    rows = evidence_rows(ledger.tx, name, EvidenceRow.__struct_fields__, ids)
    return tuple(filter(query.matches, (EvidenceRow(*row) for row in rows)))
