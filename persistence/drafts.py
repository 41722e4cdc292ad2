"""Long work on some subjects, done on a copy of them so that it holds up no other writer.

The copy is a database in memory, which notes every change made to it. The changes are then made
to the real database in one short transaction, so that all of them are stored or none.
"""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from handrail.fsm.errors import BusyError, brief
from handrail.persistence.outbox import reserve_positions
from handrail.persistence.profiles import in_force
from handrail.persistence.schema import RECORDS, TABLES, create_statements
from handrail.persistence.sqlite_transaction import SqliteTransaction
from handrail.persistence.store import KEYS_AT_ONCE, Row, Transaction, chunks, marks

_SHARED = ("handrail_store", "profiles")
_READ_BY_STEPS = ("subjects", "timers", "journal", "texts", "wordings", *RECORDS)
_AGAIN = "while the import ran, so nothing was stored; run it again"


class _Insert(NamedTuple):
    table: str
    columns: Sequence[str]
    rows: list[Row]
    update: bool


def _of_subjects(
    tx: Transaction, table: str, columns: Sequence[str], subjects: Collection[str]
) -> list[Row]:
    sql = f"SELECT {','.join(columns)} FROM {table} WHERE subject IN"
    return [
        row
        for chunk in chunks(list(subjects), KEYS_AT_ONCE)
        for row in tx.execute(f"{sql} ({marks(len(chunk))})", chunk)
    ]


def _versions(tx: Transaction, subjects: Collection[str]) -> dict[str, Row]:
    rows = _of_subjects(tx, "subjects", ("subject", "id", "revision"), subjects)
    return {row[0]: row for row in rows}


class Draft(SqliteTransaction):
    def __init__(
        self, connection: sqlite3.Connection, source: Transaction, subjects: Collection[str]
    ) -> None:
        super().__init__(connection, writable=True)
        self._copy = copy = SqliteTransaction(connection, writable=True)  # notes nothing
        for statement in ("BEGIN", *create_statements(self.dialect)):
            copy.execute(statement)
        for table in _SHARED:
            columns = list(TABLES[table].columns)
            copy.insert(table, columns, source.execute(f"SELECT {','.join(columns)} FROM {table}"))
        self._subjects, self._copied = subjects, _versions(source, subjects)
        for table in _READ_BY_STEPS:
            columns = list(TABLES[table].columns)
            copy.insert(table, columns, _of_subjects(source, table, columns, self._copied))
        self._program = in_force(copy)
        self.forget_changes()

    def forget_changes(self) -> None:
        """For those that the caller will make to the real database by itself."""
        self._changes: list[_Insert | tuple[str, Sequence[Any]]] = []
        self._effects: list[Row] = []
        self._entries: list[Row] = []
        self._destroyed: list[tuple[str, Sequence[int] | None]] = []
        self._scrubs: list[str] = []

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if sql.startswith("UPDATE handrail_store"):
            if "last_position" not in sql:
                self._scrubs.append(sql)
        elif not sql.startswith("SELECT"):
            self._changes.append((sql, parameters))
        return self._copy.execute(sql, parameters)

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], *, update: bool = False
    ) -> None:
        if table == "outbox":  # which no step of an import reads
            self._effects += rows
            return
        self._copy.insert(table, columns, rows, update=update)
        if table == "journal":
            self._entries += rows
        else:
            self._changes.append(_Insert(table, columns, list(rows), update))

    def destroy_texts(self, subject: str, ids: Sequence[int] | None) -> None:
        self._copy.destroy_texts(subject, ids)
        self._destroyed.append((subject, ids))

    def stage_in(self, tx: Transaction) -> None:
        """Before `tx` begins again."""
        self._add_entries = tx.stage("journal", self._entries)
        self._add_effects = tx.stage("outbox", self._effects)

    def claim(self, tx: Transaction) -> None:
        """Locks the subjects that the draft changed, and refuses if anybody else has too."""
        drafted = _versions(self._copy, self._subjects)
        changed = [name for name in drafted if drafted[name] != self._copied.get(name)]
        tx.lock_subjects(changed)
        if in_force(tx) != self._program:
            raise BusyError(f"the profile or a machine was changed {_AGAIN}")
        stored = _versions(tx, changed)
        for name in changed:
            if stored.get(name) != self._copied.get(name):
                raise BusyError(f"the subject {brief(name)} was changed or erased {_AGAIN}")

    def publish(self, tx: Transaction) -> None:
        self._add_entries(0)
        for change in self._changes:
            if isinstance(change, _Insert):
                tx.insert(change.table, change.columns, change.rows, update=change.update)
            else:
                tx.execute(*change)
        for subject, ids in self._destroyed:
            tx.destroy_texts(subject, ids)
        # The rest takes the store's one row, which every writer needs, so it comes last.
        for sql in self._scrubs:
            tx.execute(sql)
        if effects := self._effects:
            self._add_effects(reserve_positions(tx, len(effects)) - effects[0][0])


@contextmanager
def drafting(tx: Transaction, subjects: Collection[str]) -> Iterator[Draft]:
    """Ends `tx`, which must have written nothing. `tx.begin` starts it again."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.execute("PRAGMA temp_store = MEMORY")
        tx.let_go()
        tx.begin(write=False)
        draft = Draft(connection, tx, subjects)
        tx.let_go()
        yield draft
