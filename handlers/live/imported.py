"""What a subject has stored, for a file to be compared with."""

from datetime import datetime

from handrail.fsm.calendar import utc, zone
from handrail.handlers.importers.same_habits import Stored
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state
from handrail.handlers.storage.imported import diary_counts, retracted_revisions
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.vocabulary import DELETED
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


def stored_zones(tx: Transaction) -> dict[str, str]:
    """The zone of each subject who is being coached."""
    return {
        row.subject: state.preferences.timezone
        for page in subject_pages(tx)
        for row in page
        if (state := decode_state(row.state)).coached
    }
