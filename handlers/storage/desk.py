"""What the desk reads, beyond flags and states."""

from handrail.persistence.outbox import id_range
from handrail.persistence.store import Transaction


def versions(tx: Transaction) -> list[tuple[str, str, int]]:
    """(subject, origin, revision) of everyone. A state never changes unless one of these does."""
    return tx.execute("SELECT subject, id, revision FROM subjects")


def replayed_messages(tx: Transaction, origin: str, first_id: str) -> set[str]:
    """The ids of a subject's messages, from this id on, that came of imported history."""
    sql = "SELECT id FROM outbox WHERE id >= ? AND id < ? AND kind = 'message' AND NOT live"
    return {effect for (effect,) in tx.execute(sql, (first_id, id_range(origin)[1]))}
