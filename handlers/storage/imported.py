"""Questions about the signals that came from another app's export."""

from handrail.handlers.storage.schema import NOT_RETRACTED
from handrail.persistence.store import Transaction


def state_of(tx: Transaction, subject: str) -> bytes | None:
    rows = tx.execute("SELECT state FROM subjects WHERE subject = ?", (subject,))
    return bytes(rows[0][0]) if rows else None


def retracted_revisions(tx: Transaction, subject: str) -> set[int]:
    rows = tx.execute("SELECT revision FROM retractions WHERE subject = ?", (subject,))
    return {row[0] for row in rows}


def diary_counts(tx: Transaction, subject: str | None) -> dict[str, tuple[int, int]]:
    """Each subject's Daylio rows that have no mood, and all of their Daylio rows."""
    whose = "" if subject is None else "AND subject = ?"
    rows = tx.execute(
        "SELECT subject, SUM(CASE WHEN body LIKE ? THEN 0 ELSE 1 END), COUNT(*) FROM journal j "
        f"WHERE type = 'check_in' AND signal_id LIKE ? {whose} AND {NOT_RETRACTED} "
        "GROUP BY subject",
        ('%"mood"%', "daylio-%", *([] if subject is None else [subject])),
    )
    return {name: (int(unscored), int(total)) for name, unscored, total in rows}
