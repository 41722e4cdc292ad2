"""What a person's own page reads of their past."""

from typing import NamedTuple

from handrail.handlers.storage.schema import NOT_RETRACTED
from handrail.persistence.store import Transaction, marks


class Logged(NamedTuple):
    type: str
    at: float
    signal_id: str | None
    text_id: int | None
    mood: float | None
    task: str | None


def logged(
    tx: Transaction, subject: str, types: tuple[str, ...], start: float, end: float
) -> list[Logged]:
    """The signals that still stand, in order of time. Those too late to be coached on are here."""
    mood, task = tx.dialect.json_number.format("mood"), tx.dialect.json_text.format("task")
    rows = tx.execute(
        f"SELECT j.type, j.at, j.signal_id, j.text_id, {mood}, {task} FROM journal j "
        f"WHERE j.subject = ? AND j.type IN ({marks(len(types))}) AND j.at >= ? AND j.at < ? "
        f"AND {NOT_RETRACTED} ORDER BY j.at, j.revision",
        (subject, *types, start, end),
    )
    return [Logged._make(row) for row in rows]


def first_logged(tx: Transaction, subject: str) -> float | None:
    first: float | None = tx.execute("SELECT MIN(at) FROM journal WHERE subject = ?", (subject,))[
        0
    ][0]
    return first


def signal_ids_with(tx: Transaction, subject: str, ids: list[str]) -> set[str]:
    """Those of the ids that a signal has had."""
    sql = f"SELECT signal_id FROM journal WHERE subject = ? AND signal_id IN ({marks(len(ids))})"
    return {found for (found,) in tx.execute(sql, (subject, *ids))} if ids else set()


def protected_dates(tx: Transaction, subject: str, first: str, last: str) -> set[str]:
    sql = (
        "SELECT date FROM days WHERE subject = ? AND date >= ? AND date <= ? "
        "AND (excused OR sheltered OR away OR survival)"
    )
    return {date for (date,) in tx.execute(sql, (subject, first, last))}
