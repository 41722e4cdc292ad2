"""The `timers` table: when each subject is next due. A timer is parked with a reason."""

from collections.abc import Sequence

from handrail.persistence.store import Row, Transaction


def earliest_timer(tx: Transaction) -> float | None:
    due: float | None = tx.execute("SELECT MIN(due_at) FROM timers WHERE parked IS NULL")[0][0]
    return due


def save_timers(tx: Transaction, timers: Sequence[Row]) -> None:
    """Takes (subject, due time, reason for parking)."""
    tx.insert("timers", ("subject", "due_at", "parked"), timers, update=True)


def drop_timer(tx: Transaction, subject: str) -> None:
    tx.execute("DELETE FROM timers WHERE subject = ?", (subject,))


def make_all_due(tx: Transaction, now: float) -> None:
    tx.execute("UPDATE timers SET due_at = ? WHERE due_at > ?", (now, now))


def park(tx: Transaction, subject: str, reason: str) -> None:
    tx.execute("UPDATE timers SET parked = ? WHERE subject = ?", (reason, subject))


def parked_timers(tx: Transaction) -> list[Row]:
    """(subject, due time, reason) of each timer that is parked."""
    return tx.execute("SELECT subject, due_at, parked FROM timers WHERE parked IS NOT NULL")


def has_parked(tx: Transaction, reason: str) -> bool:
    return bool(tx.execute("SELECT 1 FROM timers WHERE parked = ? LIMIT 1", (reason,)))


def unpark(tx: Transaction, reason: str) -> None:
    """Unparks only the timers that were parked with exactly this reason."""
    tx.lock_all()
    tx.execute("UPDATE timers SET parked = NULL WHERE parked = ?", (reason,))


def unpark_all(tx: Transaction) -> None:
    tx.lock_all()
    tx.execute("UPDATE timers SET parked = NULL WHERE parked IS NOT NULL")
