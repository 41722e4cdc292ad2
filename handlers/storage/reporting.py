"""What the report reads, beyond records, signals and effects."""

from handrail.persistence.outbox import id_range
from handrail.persistence.schema import NOT_RETRACTED
from handrail.persistence.store import Transaction


def retracted_signals(tx: Transaction, subject: str) -> list[tuple[float, float]]:
    """(at, received_at) of each signal that the subject took back."""
    any_at_all = "SELECT 1 FROM retractions WHERE subject = ? LIMIT 1"
    if not tx.has_table("retractions") or not tx.execute(any_at_all, (subject,)):
        return []
    sql = f"SELECT at, received_at FROM journal j WHERE subject = ? AND NOT ({NOT_RETRACTED})"
    return tx.execute(sql, (subject,))


def replayed_event_times(tx: Transaction, origin: str) -> set[float]:
    """When a subject had events that came of a replay, whose messages were never sent."""
    sql = "SELECT at FROM outbox WHERE id >= ? AND id < ? AND kind = 'event' AND NOT live"
    return {at for (at,) in tx.execute(sql, id_range(origin))}
