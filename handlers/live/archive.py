"""How the coach's signals and messages are read back, with the person's words put in again."""

import json
import re
from typing import Any

import msgspec

from handrail.fsm.inputs import Received
from handrail.fsm.signals import Signal
from handrail.handlers.decide import carry_on
from handrail.handlers.live import vectors
from handrail.handlers.model.effects import BareStatus, Effect, Message, Section, Status
from handrail.handlers.model.habit_signals import Retracted
from handrail.handlers.model.inputs import UNJUDGED, Flagged, Input, Judgement, Past
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.model.stored import decode_state
from handrail.handlers.speaking.messages import deliverable, joined, texts_wanted, with_words
from handrail.handlers.storage.forgetting import without_trigger
from handrail.handlers.storage.own_history import revision_named
from handrail.handlers.storage.rewinding import may_have_spared
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.vocabulary import DELETED
from handrail.persistence.journal import Entry, entries_since, find_entry, read_entries
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects
from handrail.runtime import journal
from handrail.runtime.archive import Archive, envelope_of, result_fields
from handrail.runtime.programs import Programs

# The coach's own steps that are not signals.
FLAGGED = "_flags"
REWOUND = "_rewound"  # the steps of a false future were taken out here
BEHIND = "_behind"  # what the host's clock said of the signal before, whose subject was ahead

_NUMBERED = re.compile(r'("handrail:(?:journal|safety-plan)-)(\d+)')
_decode_judgement = msgspec.json.Decoder(Judgement).decode
_decode_sections = msgspec.json.Decoder(tuple[Section, ...]).decode


def body_of(signal: Signal) -> str:
    """All but what `stored_apart` has."""
    apart = signal.private_fields
    if signal.own_words:
        apart = (signal.text_field or "",)
    elif vectors.embedding_of(signal):
        apart = ("purpose",)
    return journal.body_of(signal, journal.ENVELOPE.union(apart) if apart else journal.ENVELOPE)


def stored_apart(signal: Signal) -> str | None:
    embedding = vectors.embedding_of(signal)
    return vectors.packed(embedding) if embedding else signal.stored_words or None


def judgement_column(judgement: Judgement) -> str | None:
    return None if judgement == UNJUDGED else journal.encode_json(judgement).decode()


def _has_embedding(entry: Entry) -> bool:
    return entry.text_id is not None and entry.type == "identity_reading"


def still_standing(tx: Transaction, retraction: Retracted, since: float) -> list[Past]:
    """The recent signals that have not been taken back, and the one it names, however old."""
    entries = entries_since(tx, retraction.subject, since)
    named = find_entry(tx, retraction.subject, retraction.signal) if retraction.signal else None
    if not named and (revision := revision_named(tx, retraction.subject, retraction.signal or "")):
        named = next(read_entries(tx, retraction.subject, revision - 1))
        named = named._replace(signal_id=retraction.signal)
        entries = [named if each.revision == revision else each for each in entries]
    if named and named.received_at < since:
        entries.insert(0, named)
    judged = (_decode_judgement(e.judgement or "{}") for e in entries if e.type == retraction.type)
    gone = {past.key for each in judged if each.correction for past in each.correction.targets}
    return [  # these are journalled with the retraction, which must not hold a trigger of theirs
        Past(e.revision, e.type, min(e.at, e.received_at), body, e.text_id, e.signal_id)
        for e in entries
        if e.at is not None and e.revision not in gone
        if (body := without_trigger(e.body or "{}"))
    ]


class CoachArchive(Archive):
    effect_type = Effect
    perishable = ("message",)

    def as_sent(self, entry: Entry, words: str = DELETED) -> dict[str, Any]:
        signal = super().as_sent(entry)
        if _has_embedding(entry):
            signal["purpose"] = [0.0] if words == DELETED else vectors.unpacked(words)
        elif entry.text_id is not None:
            signal |= SIGNAL_TYPES[entry.type].fields_in(words)
        return signal

    def received(self, entry: Entry, program: CoachProgram, words: str = DELETED) -> Received:
        assert entry.at is not None
        judgement = _decode_judgement(entry.judgement) if entry.judgement else UNJUDGED
        signal = program.parse(self.as_sent(entry, words))
        return Received(entry.received_at, entry.at, signal, judgement)

    def step_of(self, tx: Transaction, entry: Entry, program: CoachProgram, state: Person) -> Input:
        """Deciding never looks at a person's words, so they are not fetched."""
        if entry.at is not None:
            wanted = [entry.text_id or 0] if _has_embedding(entry) else []
            return self.received(entry, program, *load_texts(tx, entry.subject, wanted).values())
        if entry.type == FLAGGED:
            return Flagged(entry.received_at, tuple(map(tuple, json.loads(entry.body or "[]"))))
        if entry.type == REWOUND:
            carry_on(state, program, **json.loads(entry.body or ""))
        if entry.type in (REWOUND, BEHIND):
            return Flagged(entry.received_at, ())  # which changes nothing
        step: Input = super().step_of(tx, entry, program, state)
        return step

    def export(self, tx: Transaction, subject: str) -> list[dict[str, Any]]:
        """An entry is named after its signal's number, which a merge may have put out of order."""
        texts = load_texts(tx, subject, None)
        signals = [entry for entry in read_entries(tx, subject) if entry.at is not None]
        in_order = sorted(range(len(signals)), key=lambda n: signals[n].received_at)
        places = {str(n + 1): str(place) for place, n in enumerate(in_order, 1)}

        def as_replayed(entry: Entry) -> dict[str, Any]:
            body = _NUMBERED.sub(lambda n: n[1] + places.get(n[2], n[2]), entry.body or "")
            return self.as_sent(entry._replace(body=body), texts.get(entry.text_id or 0, DELETED))

        return [as_replayed(entry) | envelope_of(entry) for entry in signals]

    def result_column(
        self, first_id: int, last_id: int, status: Status, program: CoachProgram
    ) -> bytes:
        """The profile's own help lines are not repeated in every row. False marks a bare status."""
        lines: object = status.help_resources
        if isinstance(status, BareStatus):
            lines = False
        elif tuple(status.help_resources) == program.profile.help_resources:
            lines = None
        kept = Status.unchecked({**vars(status), "help_resources": lines})
        return super().result_column(first_id, last_id, kept, program)

    def parse_result(self, stored: bytes, program: CoachProgram) -> tuple[int, int, Status]:
        first_id, last_id, fields = result_fields(stored, Status)
        model = BareStatus if fields["help_resources"] is False else Status
        if model is BareStatus:
            defaults = program.new_state(fields["subject"], 0.0).preferences
            fields["help_resources"] = program.profile.help_for(defaults.language, defaults.country)
        fields["help_resources"] = fields["help_resources"] or program.profile.help_resources
        return first_id, last_id, model(**fields)

    def effect(self, body: str, packed: str | None = None) -> Effect:
        if packed:
            return Message(**joined(_decode_sections(packed)) | msgspec.json.decode(body))
        effect: Effect = super().effect(body)
        return effect

    def _shown(self, tx: Transaction, effect: Effect) -> Effect:
        """A message's sections have then served, and would be most of a history's objects."""
        if not isinstance(effect, Message):
            return effect
        if wanted := texts_wanted(effect):
            effect = with_words(effect, load_texts(tx, effect.subject, wanted))
        return Message.unchecked({**vars(effect), "sections": ()})

    def _is_in_order(self, tx: Transaction, origin: str) -> bool:
        return not may_have_spared(tx, origin)

    def has_expired(self, effect: Effect, now: float) -> bool:
        return isinstance(effect, Message) and now >= effect.expires_at.timestamp()

    def deliverable(
        self, tx: Transaction, programs: Programs, now: float, effect: Effect
    ) -> Effect | None:
        """A message that has expired or been overtaken is not."""
        if not isinstance(effect, Message):
            return effect
        if self.has_expired(effect, now):
            return None
        for row in load_subjects(tx, [effect.subject]):
            state = decode_state(row.state)
            texts = load_texts(tx, effect.subject, texts_wanted(effect))
            if message := deliverable(effect, state, programs.get(tx, row.profile), now, texts):
                return with_words(message, texts)
        return None


ARCHIVE = CoachArchive()
