"""Erasing a subject, and keeping count of the scrubs that deletions call for."""

from typing import NamedTuple

from handrail.persistence.access import has_passes
from handrail.persistence.outbox import id_range
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of


class Scrub(NamedTuple):
    deletions: int  # how many there had been when it began
    erasure: int  # which of them last removed rows, if that is still owed, or else 0


def request_scrub(tx: Transaction, *, thorough: bool) -> None:
    """Counted in the same transaction as the deletion, so that a crash cannot skip the scrub."""
    also = ", last_erasure = deletions + 1" if thorough else ""
    tx.execute(f"UPDATE handrail_store SET deletions = deletions + 1{also}")


def scrub_owed(tx: Transaction) -> Scrub | None:
    sql = "SELECT deletions, last_erasure, scrubbed FROM handrail_store"
    deletions, last_erasure, scrubbed = tx.execute(sql)[0]
    erasure = last_erasure if last_erasure > scrubbed else 0
    return Scrub(deletions, erasure) if deletions > scrubbed else None


def mark_scrubbed(tx: Transaction, scrub: Scrub) -> None:
    through = (scrub.deletions, scrub.deletions)
    tx.execute("UPDATE handrail_store SET scrubbed = ? WHERE scrubbed < ?", through)


def has_anything_of(tx: Transaction, subject: str) -> bool:
    """Somebody who was invited is stored before their first signal."""
    return origin_of(tx, subject) is not None or has_passes(tx, subject)


def erase_subject(tx: Transaction, subject: str) -> bool:
    tx.lock_subjects([subject])
    if not has_anything_of(tx, subject):
        return False
    if origin := origin_of(tx, subject):
        tx.execute("DELETE FROM outbox WHERE id > ? AND id < ?", id_range(origin))
    for name, table in tx.schema.tables.items():
        if not table.key:
            tx.shred(name, subject, None)
        elif "subject" in table.columns and name != "outbox":
            tx.execute(f"DELETE FROM {name} WHERE subject = ?", (subject,))
    request_scrub(tx, thorough=True)
    return True
