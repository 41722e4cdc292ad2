"""The `subjects` table: each subject's state, with the columns of `user_state` beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handrail.persistence.schema import TABLES
from handrail.persistence.store import KEYS_AT_ONCE, Row, Transaction, chunks, marks

_COLUMNS = tuple(TABLES["subjects"].columns)
_TIME = _COLUMNS.index("crisis_kit_last_offered")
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


def count_by_mode(tx: Transaction) -> dict[str, int]:
    return dict(tx.execute("SELECT handler_mode, COUNT(*) FROM subjects GROUP BY handler_mode"))


def save_subjects(tx: Transaction, rows: Sequence[Row]) -> None:
    """Takes every column, in the schema's order, with the one time as epoch seconds."""
    encode = tx.encoders["time"]
    bound = [
        row if row[_TIME] is None else (*row[:_TIME], encode(row[_TIME]), *row[_TIME + 1 :])
        for row in rows
    ]
    tx.insert("subjects", _COLUMNS, bound, update=True)
