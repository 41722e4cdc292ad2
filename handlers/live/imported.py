"""Reads what earlier imports stored, for a later export to be compared with."""

from datetime import datetime

from handrail.fsm.calendar import utc, zone
from handrail.handlers.importers import History
from handrail.handlers.importers.revisions import Revision, Stored
from handrail.handlers.model.stored import decode_state
from handrail.handlers.storage.imported import diary_counts, retracted_revisions, state_of
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.vocabulary import DELETED, TAKEN_BACK
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import subject_pages
from handrail.reading.history import EXPORTS, UNMARKED
from handrail.reading.report import unscored_caveat

_IMPORTED = (UNMARKED, TAKEN_BACK, *(f"{source}-" for source in EXPORTS))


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


def revision_of(tx: Transaction, history: History, subject: str, reach: int) -> Revision | None:
    """None if the subject is new."""
    if (packed := state_of(tx, subject)) is None:
        return None
    state = decode_state(packed)
    texts, retracted = load_texts(tx, subject, None), retracted_revisions(tx, subject)
    stored = []
    for entry in read_entries(tx, subject):
        if entry.at is None or not entry.signal_id or not entry.signal_id.startswith(_IMPORTED):
            continue
        words = "" if entry.text_id is None else texts.get(entry.text_id, DELETED)
        stored.append(
            Stored(
                entry.signal_id,
                entry.type,
                entry.at,
                _as_written(entry, state.preferences.timezone),
                entry.body or "{}",
                None if words == DELETED else words,
                entry.revision in retracted,
            )
        )
    return Revision(history, stored, state, reach)


def stored_zones(tx: Transaction) -> dict[str, str]:
    """The zone of each subject who is being coached."""
    return {
        row.subject: state.preferences.timezone
        for page in subject_pages(tx)
        for row in page
        if (state := decode_state(row.state)).coached
    }
