"""The `subjects` table: each subject's state."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handrail.persistence.schema import GENERAL
from handrail.persistence.store import KEYS_AT_ONCE, Row, Transaction, chunks, marks

_COLUMNS = tuple(GENERAL.tables["subjects"].columns)
_WITH_TIMER = (
    "SELECT s.subject, revision, profile, state, due_at, parked FROM subjects s "
    "LEFT JOIN timers t ON t.subject = s.subject"
)


class SubjectRow(NamedTuple):
    subject: str
    revision: int
    profile: str
    state: bytes
    due_at: float | None
    parked: str | None


def load_subjects(tx: Transaction, subjects: Sequence[str]) -> list[SubjectRow]:
    return [
        SubjectRow._make(row)
        for chunk in chunks(subjects, KEYS_AT_ONCE)
        for row in tx.execute(f"{_WITH_TIMER} WHERE s.subject IN ({marks(len(chunk))})", chunk)
    ]


def subject_pages(
    tx: Transaction, size: int = KEYS_AT_ONCE, after: str = ""
) -> Iterator[list[SubjectRow]]:
    """Every subject, in order of name. With `after`, a scan goes on in another transaction."""
    sql = f"{_WITH_TIMER} WHERE s.subject > ? ORDER BY s.subject LIMIT {int(size)}"
    while rows := tx.execute(sql, (after,)):
        after = rows[-1][0]
        yield [SubjectRow._make(row) for row in rows]


def subject_names(tx: Transaction) -> list[str]:
    return sorted(subject for (subject,) in tx.execute("SELECT subject FROM subjects"))


def origin_of(tx: Transaction, subject: str) -> str | None:
    """The prefix of all of a subject's ids. None: there is no such subject."""
    rows = tx.execute("SELECT id FROM subjects WHERE subject = ?", (subject,))
    return rows[0][0] if rows else None


def save_subjects(tx: Transaction, rows: Sequence[Row]) -> None:
    """Takes every column, in the schema's order."""
    tx.insert("subjects", _COLUMNS, rows, update=True)


def rewrite_states(tx: Transaction, column: str, rows: Sequence[Row]) -> None:
    """For a migration. Takes (value, subject)."""
    for row in rows:
        tx.execute(f"UPDATE subjects SET {column} = ? WHERE subject = ?", row)
