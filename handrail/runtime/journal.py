"""The journal: a row for each step, from which everything else can be rebuilt."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from handrail.fsm.calendar import iso_time, utc
from handrail.fsm.inputs import Elapsed, Received, Reprofiled
from handrail.fsm.signals import Signal
from handrail.fsm.turn import GuardReading
from handrail.handlers.decide import carry_on, decide, new_state
from handrail.handlers.live import vectors
from handrail.handlers.model.effects import Status
from handrail.handlers.model.habit_signals import Retracted
from handrail.handlers.model.inputs import UNJUDGED, Flagged, Input, Judgement, Past
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.vocabulary import DELETED
from handrail.persistence.journal import (
    Entry,
    entries_since,
    find_entry,
    read_entries,
)
from handrail.persistence.store import Transaction
from handrail.persistence.texts import load_texts
from handrail.runtime.programs import Programs

# Steps that are not signals. No signal's type starts with an underscore.
ON_TIME, LATE, REPROFILED, FLAGGED = "_timers", "_late_timers", "_profile", "_flags"
REWOUND = "_rewound"  # the steps of a false future were taken out here
BEHIND = "_behind"  # what the host's clock said of the signal before, whose subject was ahead
_ENVELOPE = {"type", "subject", "at", "id", "received_at"}
_UNPACKED = '"purpose":['

_encode_json = msgspec.json.Encoder(enc_hook=lambda part: part.model_dump(exclude_none=True)).encode
_decode_judgement = msgspec.json.Decoder(Judgement).decode


def body_of(signal: Signal, *, pack: bool = True) -> str:
    """All but what `stored_apart` has. Format 1 did not pack an embedding, but kept it here."""
    fields = {k: v for k, v in vars(signal).items() if v is not None and k not in _ENVELOPE}
    if signal.text_field and fields.get(signal.text_field):
        del fields[signal.text_field]
    for name in signal.private_fields:
        fields.pop(name, None)
    if pack and "purpose" in fields and vectors.embedding_of(signal):
        del fields["purpose"]
    return _encode_json(fields).decode()


def stored_apart(signal: Signal) -> str | None:
    embedding = vectors.embedding_of(signal)
    return vectors.packed(embedding) if embedding else signal.stored_words or None


def judgement_column(judgement: Judgement) -> str | None:
    return None if judgement == UNJUDGED else _encode_json(judgement).decode()


def fingerprint(signal: Signal) -> str:
    """The `at` that was sent, after a space. No hash: it would confirm a guess at deleted words."""
    return f" {signal.at.isoformat() if signal.at else ''}"


def is_repeat(entry: Entry, kept_apart: str | None, signal: Signal, at: float | None) -> bool:
    """Whether a signal is the one journalled. An export spells out `at` and lacks deleted words.

    `kept_apart` is the entry's text. Once that is deleted, any words pass for it.
    """
    pack = _UNPACKED not in (entry.body or "")
    apart = stored_apart(signal) if pack else signal.stored_words or None
    deleted = entry.text_id is not None and kept_apart is None
    same_words = apart == kept_apart or deleted or signal.own_words == DELETED
    same_fields = (signal.type, body_of(signal, pack=pack)) == (entry.type, entry.body)
    first_sent_at = (entry.fingerprint or "").partition(" ")[2]
    # An export gives times to the microsecond, and a clock may be finer.
    as_stored = signal.at is not None and at is not None and abs(at - (entry.at or 0)) < 1e-6
    same_time = fingerprint(signal)[1:] == first_sent_at or as_stored
    return same_fields and same_words and same_time


def result_column(first_id: int, last_id: int, status: Status, profile: Profile) -> bytes:
    fields = dict(vars(status))
    if tuple(status.help_resources) == profile.help_resources:
        fields["help_resources"] = None  # those are in the row's profile
    return msgspec.msgpack.encode((first_id, last_id, *fields.values()), enc_hook=vars)


def parse_result(stored: bytes, profile: Profile) -> tuple[int, int, Status]:
    """Fields go by position, so `Status` may only grow at its end, and with defaults."""
    first_id, last_id, *values = msgspec.msgpack.decode(stored)
    fields = dict(zip(Status.model_fields, values, strict=False))
    fields["help_resources"] = fields["help_resources"] or profile.help_resources
    return first_id, last_id, Status(**fields)


def _has_embedding(entry: Entry) -> bool:
    return entry.text_id is not None and entry.type == "identity_reading"


def _as_sent(entry: Entry, words: str) -> dict[str, Any]:
    signal = {"type": entry.type, "subject": entry.subject, **json.loads(entry.body or "{}")}
    if _has_embedding(entry):
        signal["purpose"] = [0.0] if words == DELETED else vectors.unpacked(words)
    elif entry.text_id is not None:
        signal |= SIGNAL_TYPES[entry.type].fields_in(words)
    return signal


def input_of(entry: Entry, program: CoachProgram, embedding: str = DELETED) -> Input:
    """The step's input. Deciding never looks at a person's words, so they are not fetched."""
    if entry.type == REPROFILED:
        return Reprofiled(entry.received_at)
    if entry.type == FLAGGED:
        return Flagged(entry.received_at, tuple(map(tuple, json.loads(entry.body or "[]"))))
    if entry.type in (REWOUND, BEHIND):
        return Flagged(entry.received_at, ())  # which changes nothing
    if entry.at is None:
        return Elapsed(entry.received_at, punctual=entry.type == ON_TIME)
    judgement = _decode_judgement(entry.judgement) if entry.judgement else UNJUDGED
    signal = program.parse(_as_sent(entry, embedding))
    return Received(entry.received_at, entry.at, signal, judgement)


def standing(tx: Transaction, retraction: Retracted, since: float) -> list[Past]:
    """The recent signals that have not been taken back, and the one it names, however old."""
    entries = entries_since(tx, retraction.subject, since)
    named = find_entry(tx, retraction.subject, retraction.signal) if retraction.signal else None
    if named and named.received_at < since:
        entries.insert(0, named)
    judged = (_decode_judgement(e.judgement or "{}") for e in entries if e.type == retraction.type)
    gone = {past.key for each in judged if each.correction for past in each.correction.targets}
    return [
        Past(e.revision, e.type, min(e.at, e.received_at), e.body or "{}", e.text_id, e.signal_id)
        for e in entries
        if e.at is not None and e.revision not in gone
    ]


def rebuild(
    tx: Transaction,
    programs: Programs,
    subject: str,
    *,
    until: float | None = None,
    traced: bool = False,
) -> Iterator[Turn]:
    """Decides a subject's journal again, up to a moment. Every turn shares the one state."""
    state = None
    for entry in read_entries(tx, subject):
        program = programs.get(tx, entry.profile)
        wanted = [entry.text_id or 0] if _has_embedding(entry) else []
        step = input_of(entry, program, *load_texts(tx, subject, wanted).values())
        beyond = until is not None and step.now > until
        if until is not None and beyond:
            if not isinstance(step, Elapsed):
                return
            step = step._replace(now=until)
        state = state or new_state(subject, step.now, program.profile)
        if entry.type == REWOUND:
            carry_on(state, program, **json.loads(entry.body or ""))
        trace: list[GuardReading] | None = [] if traced else None
        turn = decide(state, step, program, trace)
        yield turn
        if beyond:
            return


def export(tx: Transaction, subject: str) -> list[dict[str, Any]]:
    """A subject's signals in order of arrival, as JSON objects that `replay` reads."""
    texts = load_texts(tx, subject, None)
    signals = []
    for entry in read_entries(tx, subject):
        if entry.at is None:
            continue
        signal = _as_sent(entry, texts.get(entry.text_id or 0, DELETED))
        signal["at"] = iso_time(utc(min(entry.at, entry.received_at)))
        if entry.received_at > entry.at:
            signal["received_at"] = iso_time(utc(entry.received_at))
        if entry.signal_id is not None:
            signal["id"] = entry.signal_id
        signals.append(signal)
    return signals
