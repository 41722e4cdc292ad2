"""The `journal` table: a row for each step."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from handrail.fsm.calendar import utc
from handrail.fsm.errors import StoreError
from handrail.persistence.store import Transaction, marks

ROW_VERSION = 2
_NULLS = (None,) * 5
_PAGE = 1000
_AS_STORED = "="  # in place of a fingerprint that only spells out the row's `at`
# A replayed signal always has an id, and never a result.
SENT_LIVE = "at IS NOT NULL AND (signal_id IS NULL OR result IS NOT NULL)"


class Entry(NamedTuple):
    subject: str
    revision: int
    version: int
    profile: str
    type: str
    received_at: float
    at: float | None = None
    body: str | None = None  # the signal's own fields, without the person's words
    judgement: str | None = None
    text_id: int | None = None
    signal_id: str | None = None
    fingerprint: str | None = None  # a space, and the `at` that was sent
    result: bytes | None = None  # to answer a repeat of `signal_id` with


_USUAL = Entry._fields[:8]


def add_entries(tx: Transaction, entries: Sequence[Entry]) -> None:
    # Binding a NULL costs SQLite's driver more than any value, and most rows end in five.
    short = [each[:8] for each in entries if each[8:] == _NULLS]
    tx.insert("journal", _USUAL, short)
    if len(short) < len(entries):
        long = [_shortened(each) for each in entries if each[8:] != _NULLS]
        tx.insert("journal", Entry._fields, long)


def _own_time(entry: Entry) -> str:
    return f" {utc(entry.at or 0).isoformat()}"


def _shortened(entry: Entry) -> Entry:
    is_own_time = entry.fingerprint and entry.fingerprint.endswith("+00:00")
    if is_own_time and entry.fingerprint == _own_time(entry):
        return entry._replace(fingerprint=_AS_STORED)
    return entry


def _entries(tx: Transaction, where: str, parameters: tuple[Any, ...]) -> list[Entry]:
    entries = [Entry._make(row) for row in tx.select("journal", Entry._fields, where, parameters)]
    if any(entry.version > ROW_VERSION for entry in entries):
        raise StoreError("the journal was written by a newer Handrail; upgrade to read it")
    return [
        each._replace(fingerprint=_own_time(each)) if each.fingerprint == _AS_STORED else each
        for each in entries
    ]


def find_entry(tx: Transaction, subject: str, signal_id: str) -> Entry | None:
    where, key = "WHERE subject = ? AND signal_id = ?", (subject, signal_id)
    found = tx.finds(f"SELECT 1 FROM journal {where}", key) and _entries(tx, where, key)
    return found[0] if found else None


def has_live_signals(tx: Transaction, subject: str) -> bool:
    sql = f"SELECT 1 FROM journal WHERE subject = ? AND {SENT_LIVE} LIMIT 1"
    return bool(tx.execute(sql, (subject,)))


def read_entries(tx: Transaction, subject: str, after: int = 0) -> Iterator[Entry]:
    where = f"WHERE subject = ? AND revision > ? ORDER BY revision LIMIT {_PAGE}"
    while page := _entries(tx, where, (subject, after)):
        yield from page
        after = page[-1].revision


def revision_before(tx: Transaction, subject: str, since: float) -> int:
    """All steps up to it came before a time, since no timers are dated before an earlier step."""
    sql = "SELECT revision FROM journal WHERE subject = ? AND received_at < ? "
    sql += "AND type IN ('_timers', '_late_timers')"
    ((after,),) = tx.execute(f"{sql} ORDER BY revision DESC LIMIT 1", (subject, since)) or [(0,)]
    return int(after)


def entries_since(tx: Transaction, subject: str, since: float) -> list[Entry]:
    where = "WHERE subject = ? AND revision > ? AND received_at >= ? ORDER BY revision"
    return _entries(tx, where, (subject, revision_before(tx, subject, since), since))


def latest_entries(tx: Transaction, subject: str, types: Collection[str], most: int) -> list[Entry]:
    """Of a subject's signals of these types, oldest first."""
    where = f"WHERE subject = ? AND type IN ({marks(len(types)) or 'NULL'}) ORDER BY revision DESC"
    return _entries(tx, f"{where} LIMIT {int(most)}", (subject, *types))[::-1]


def first_step_at(tx: Transaction, subject: str) -> float:
    sql = "SELECT received_at FROM journal WHERE subject = ? ORDER BY revision LIMIT 1"
    return float(tx.execute(sql, (subject,))[0][0])


def latest_step_at(tx: Transaction, subject: str | None) -> float | None:
    """Of one subject, or with None of anyone."""
    sql = (
        "SELECT MAX((SELECT received_at FROM journal j WHERE j.subject = s.subject "
        "ORDER BY j.revision DESC LIMIT 1)) FROM subjects s"
    )
    rows = tx.execute(sql) if subject is None else tx.execute(f"{sql} WHERE subject = ?", [subject])
    latest: float | None = rows[0][0]
    return latest
