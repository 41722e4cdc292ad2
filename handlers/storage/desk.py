"""What the desk reads, beyond flags and states."""

import json
from datetime import datetime
from typing import Any, NamedTuple

from handrail.fsm.calendar import utc
from handrail.persistence.outbox import id_range
from handrail.persistence.store import Transaction


def versions(tx: Transaction) -> list[tuple[str, str, int]]:
    """(subject, origin, revision) of everyone. A state never changes unless one of these does."""
    return tx.execute("SELECT subject, id, revision FROM subjects")


def replayed_messages(tx: Transaction, origin: str, first_id: str) -> set[str]:
    """The ids of a subject's messages, from this id on, that came of imported history."""
    sql = "SELECT id FROM outbox WHERE id >= ? AND id < ? AND kind = 'message' AND NOT live"
    return {effect for (effect,) in tx.execute(sql, (first_id, id_range(origin)[1]))}


def flag_owners(tx: Transaction, part_of_id: str) -> set[str]:
    sql = "SELECT subject FROM flags WHERE id LIKE ?"
    return {subject for (subject,) in tx.execute(sql, (f"%{part_of_id}%",))}


def notes_on_flags(tx: Transaction, subject: str) -> list[dict[str, Any]]:
    sql = "SELECT at, body FROM journal WHERE subject = ? AND type = 'flag_noted' ORDER BY revision"
    return [json.loads(body) | {"at": at} for at, body in tx.execute(sql, (subject,))]


class Invited(NamedTuple):
    subject: str
    until: datetime | None  # None: they have used their link


def invited(tx: Transaction, now: float) -> list[Invited]:
    """Those who have a link waiting, and those who have signed in but not started."""
    rows = tx.execute(
        "SELECT subject, MAX(CASE WHEN kind = 'invitation' THEN expires_at END) FROM passes p "
        "WHERE expires_at > ? AND (kind = 'invitation' OR kind = 'person' AND NOT EXISTS "
        "(SELECT 1 FROM subjects s WHERE s.subject = p.subject)) GROUP BY subject ORDER BY subject",
        (now,),
    )
    return [Invited(subject, until and utc(until)) for subject, until in rows]
