"""What the coach writes to its own tables, and asks of them, in the course of a step."""

from collections.abc import Collection, Sequence

from handrail.handlers.storage.schema import USER_STATE
from handrail.persistence.records import encoded
from handrail.persistence.store import KEYS_AT_ONCE, Row, Transaction, marks
from handrail.persistence.subjects import origin_of


def save_coach_states(tx: Transaction, rows: Sequence[Row]) -> None:
    """Takes the subject, and the columns of `USER_STATE`."""
    columns = ("subject", *USER_STATE)
    tx.insert("coach_states", columns, encoded(tx, "coach_states", columns, rows), update=True)


def count_by_mode(tx: Transaction) -> dict[str, int]:
    return dict(tx.execute("SELECT handler_mode, COUNT(*) FROM coach_states GROUP BY handler_mode"))


def remove_feedback(tx: Transaction, subject: str, capsule: str) -> None:
    sql = "DELETE FROM capsule_feedback WHERE subject = ? AND capsule_id = ?"
    tx.execute(sql, (subject, capsule))


def evidence_rows(
    tx: Transaction, subject: str, columns: Sequence[str], ids: Collection[str] | None
) -> list[Row]:
    """Sorted, and at least those with these evidence ids: with None, or very many, all."""
    where, parameters = "WHERE subject = ?", [subject]
    if ids is not None and len(ids) <= KEYS_AT_ONCE:
        where += f" AND evidence_id IN ({marks(len(ids)) or 'NULL'})"
        parameters += ids
    # Sorted here: ORDER BY would tempt SQLite off the index on evidence_id.
    return sorted(tx.select("evidence", columns, where, parameters))


def episodes_detected(tx: Transaction, subject: str, start: float, end: float) -> list[Row]:
    """(failure mode, time, intervention, score), oldest first, leaving out corrected ones."""
    encode = tx.encoders["time"]
    return tx.select(
        "failure_mode_events",
        ("failure_mode", "detected_at", "intervention_key", "effectiveness_score"),
        "WHERE subject = ? AND detected_at >= ? AND detected_at < ? "
        "AND (COALESCE(resolution_signal, '') <> 'corrected' OR intervention_type = 'own_machine') "
        "ORDER BY id",
        (subject, encode(start), encode(end)),
    )


def dates_present(tx: Transaction, subject: str, first: str, stop: str) -> list[str]:
    """The ISO dates, from `first` and before `stop`, on which a subject was not away."""
    if (origin := origin_of(tx, subject)) is None:
        return []
    # A day's id ends in its date, so this reads only the span however long the history is.
    sql = "SELECT date FROM days WHERE subject = ? AND id >= ? AND id < ? AND NOT away"
    return [date for (date,) in tx.execute(sql, (subject, f"{origin}-{first}", f"{origin}-{stop}"))]


def newest_snapshots(
    tx: Transaction, subject: str, machine: str, count: int, *, vectors: bool
) -> list[Row]:
    """(id, at, context, state, purpose vector or None), newest first."""
    columns = ("id", "at", "context", "state", *(["purpose_vector"] if vectors else []))
    where = "WHERE subject = ? AND machine = ? ORDER BY id DESC LIMIT ?"
    rows = tx.select("snapshots", columns, where, (subject, machine, count))
    return rows if vectors else [(*row, None) for row in rows]
