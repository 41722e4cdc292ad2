"""The reads and writes that are the same on every database."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from handrail.handlers.model.inputs import EvidenceQuery, EvidenceRow
from handrail.persistence.schema import RECORDS, TABLES
from handrail.persistence.store import Row, Transaction, chunks, marks

_AT_ONCE = 500

# (table, subject, id) -> the columns to set, or None to remove the row.
RecordChanges = dict[tuple[str, str, str], dict[str, Any] | None]


class SubjectRow(NamedTuple):
    subject: str
    revision: int
    profile: str
    state: bytes
    due_at: float | None
    parked: str | None


def load_subjects(tx: Transaction, subjects: Sequence[str]) -> list[SubjectRow]:
    sql = (
        "SELECT s.subject, revision, profile, state, due_at, parked FROM subjects s "
        "LEFT JOIN timers t ON t.subject = s.subject WHERE s.subject IN"
    )
    return [
        SubjectRow._make(row)
        for chunk in chunks(subjects, _AT_ONCE)
        for row in tx.execute(f"{sql} ({marks(len(chunk))})", chunk)
    ]


def subject_names(tx: Transaction) -> list[str]:
    return sorted(subject for (subject,) in tx.execute("SELECT subject FROM subjects"))


def earliest_timer(tx: Transaction) -> float | None:
    due: float | None = tx.execute("SELECT MIN(due_at) FROM timers WHERE parked IS NULL")[0][0]
    return due


def parked_timers(tx: Transaction) -> list[Row]:
    """(subject, due time, error) of each timer that raised."""
    return tx.execute("SELECT subject, due_at, parked FROM timers WHERE parked IS NOT NULL")


def unpark_timers(tx: Transaction) -> None:
    tx.lock_all()
    tx.execute("UPDATE timers SET parked = NULL WHERE parked IS NOT NULL")


def load_texts(tx: Transaction, subject: str, ids: Collection[int] | None) -> dict[int, str]:
    sql = "SELECT id, body FROM texts WHERE subject = ?"
    if ids is None:
        return dict(tx.execute(sql, (subject,)))
    texts: dict[int, str] = {}
    for chunk in chunks(list(ids), _AT_ONCE):
        texts.update(tx.execute(f"{sql} AND id IN ({marks(len(chunk))})", (subject, *chunk)))
    return texts


def find_evidence(tx: Transaction, subject: str, query: EvidenceQuery) -> list[EvidenceRow]:
    where, parameters = "WHERE subject = ?", [subject]
    if not query.through and len(query.ids) <= _AT_ONCE:
        where += f" AND evidence_id IN ({marks(len(query.ids)) or 'NULL'})"
        parameters += query.ids
    rows = tx.select("evidence", EvidenceRow.__struct_fields__, where, parameters)
    # Sorted here: ORDER BY would tempt SQLite off the index on evidence_id.
    return [row for row in (EvidenceRow(*each) for each in sorted(rows)) if query.matches(row)]


def id_range(origin: str) -> tuple[str, str]:
    """Bounds that hold every id of one subject."""
    return f"{origin}-", f"{origin}."


def reserve_positions(tx: Transaction, count: int) -> int:
    """The first of `count` outbox positions.

    The counter's row stays locked until the commit. Positions therefore become visible in order,
    which a sequence would not promise, and a consumer can never read past one still to come.
    """
    sql = "UPDATE handrail_store SET last_position = last_position + ? RETURNING last_position"
    last: int = tx.execute(sql, (count,))[0][0]
    return last - count + 1


def write_records(tx: Transaction, changes: RecordChanges) -> None:
    alike: dict[tuple[str, ...], list[Row]] = {}
    for (table, subject, row), columns in changes.items():
        if columns is None:
            tx.execute(f"DELETE FROM {table} WHERE subject = ? AND id = ?", (subject, row))
            if table == "capsules":
                sql = "DELETE FROM capsule_feedback WHERE subject = ? AND capsule_id = ?"
                tx.execute(sql, (subject, row))
        else:
            alike.setdefault((table, *columns), []).append((subject, row, *columns.values()))
    for (table, *names), rows in alike.items():
        columns_written = ("subject", "id", *names)
        tx.insert(table, columns_written, encoded(tx, table, columns_written, rows), update=True)


def encoded(tx: Transaction, table: str, columns: Sequence[str], rows: Sequence[Row]) -> list[Row]:
    """Rows with their times and JSON made ready to bind."""
    kinds = TABLES[table].columns
    encoders = [
        (i, tx.encoders[kinds[c]]) for i, c in enumerate(columns) if kinds[c] in tx.encoders
    ]
    result = []
    for row in rows:
        values = list(row)
        for index, encode in encoders:
            if values[index] is not None:
                values[index] = encode(values[index])
        result.append(tuple(values))
    return result


class Scrub(NamedTuple):
    deletions: int  # how many there had been when it began
    thorough: bool


def request_scrub(tx: Transaction, *, thorough: bool) -> None:
    """Counted in the same transaction as the deletion, so that a crash cannot skip the scrub."""
    also = ", last_erasure = deletions + 1" if thorough else ""
    tx.execute(f"UPDATE handrail_store SET deletions = deletions + 1{also}")


def scrub_owed(tx: Transaction) -> Scrub | None:
    sql = "SELECT deletions, last_erasure, scrubbed FROM handrail_store"
    deletions, last_erasure, scrubbed = tx.execute(sql)[0]
    return Scrub(deletions, last_erasure > scrubbed) if deletions > scrubbed else None


def mark_scrubbed(tx: Transaction, scrub: Scrub) -> None:
    through = (scrub.deletions, scrub.deletions)
    tx.execute("UPDATE handrail_store SET scrubbed = ? WHERE scrubbed < ?", through)


def erase_subject(tx: Transaction, subject: str) -> bool:
    tx.lock_subjects([subject])
    found = tx.execute("SELECT id FROM subjects WHERE subject = ?", (subject,))
    if not found:
        return False
    tx.destroy_texts(subject, None)
    tx.execute("DELETE FROM outbox WHERE id > ? AND id < ?", id_range(found[0][0]))
    for table in ("subjects", "timers", "journal", "deliveries", *RECORDS):
        tx.execute(f"DELETE FROM {table} WHERE subject = ?", (subject,))
    request_scrub(tx, thorough=True)
    return True
