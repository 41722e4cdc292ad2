"""What a subject has stored, for a file to be compared with, and what a merge has left."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from handrail.fsm.calendar import utc, zone
from handrail.fsm.inputs import Elapsed
from handrail.handlers.failure_modes.identity_crisis import forget_the_trigger
from handrail.handlers.importers.same_habits import Stored
from handrail.handlers.model.inputs import Past
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.stored import decode_state
from handrail.handlers.storage.imported import diary_counts, fresh_starts, retracted_revisions
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.vocabulary import DELETED
from handrail.persistence.checkpoints import forget_since, start_afresh
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects, subject_pages
from handrail.reading.report import unscored_caveat


def diary_caveats(tx: Transaction, subject: str | None) -> dict[str, str]:
    """For each subject whose diary has too many unscored moods, the warning that says so."""
    counts = diary_counts(tx, subject)
    return {name: text for name, each in counts.items() if (text := unscored_caveat(*each))}


def _as_written(entry: Entry, timezone: str) -> str:
    """On the wall clock, also if the row came by way of `handrail export`, which gives UTC."""
    sent = (entry.fingerprint or "").partition(" ")[2]
    if sent and datetime.fromisoformat(sent).tzinfo is None:
        return sent
    return utc(entry.at or 0).astimezone(zone(timezone)).replace(tzinfo=None).isoformat()


def stored_for(tx: Transaction, subject: str) -> tuple[list[Stored], Person] | None:
    """None if the subject is new."""
    if not (found := load_subjects(tx, [subject])):
        return None
    state, stored = decode_state(found[0].state), []
    texts, retracted = load_texts(tx, subject, None), retracted_revisions(tx, subject)
    for entry in read_entries(tx, subject):
        if entry.at is not None:
            words = "" if entry.text_id is None else texts.get(entry.text_id, DELETED)
            when = entry.at, _as_written(entry, state.preferences.timezone)
            content = entry.body or "{}", None if words == DELETED else words
            is_gone = entry.revision in retracted
            stored.append(Stored(entry.signal_id or "", entry.type, *when, *content, is_gone))
    return stored, state


def forget_in_checkpoints(
    tx: Transaction, program: CoachProgram, subject: str, retracted: Sequence[Past]
) -> None:
    """A checkpoint may hold the trigger of a signal that is taken back."""
    forget_since(tx, subject, min(each.at for each in retracted))
    for target in (each for each in retracted if '"trigger"' in each.body):
        for start in fresh_starts(tx, subject, target.at):
            state = program.decode(start.state)
            idle: Any = program.decide(state, Elapsed(state.clock, True, 0, state.clock), None)
            forget_the_trigger(idle, target.at)
            start_afresh(tx, subject, start._replace(state=program.encode(state)))


def stored_zones(tx: Transaction) -> dict[str, str]:
    """The zone of each subject who is being coached."""
    return {
        row.subject: state.preferences.timezone
        for page in subject_pages(tx)
        for row in page
        if (state := decode_state(row.state)).coached
    }
