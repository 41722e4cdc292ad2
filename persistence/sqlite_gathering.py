"""A write transaction on SQLite, which may be gathered into a single statement.

Python's driver takes the GIL back between statements, so no other Python can run beside a
transaction of several. Here each row to be written becomes a row of one INSERT into a temporary
view, whose triggers put it in its table. That statement locks, checks, writes and syncs at one go.
"""

import re
import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import Any

from handrail.persistence.early import TooEarlyError
from handrail.persistence.schema import Schema
from handrail.persistence.sqlite_transaction import SqliteTransaction
from handrail.persistence.store import RESERVE_POSITIONS, Row, insertion, marks

MOST_ROWS = 512
MOST_COLUMNS = 24
# Rows are made up to a multiple of this, so that there are few statements to prepare and keep.
ROUNDED_TO = 8

_COLUMNS = ["kind", *(f"c{number}" for number in range(MOST_COLUMNS))]

Gathered = list[tuple[str, Sequence[Row]]]  # a statement, and the parameters for each run of it


@cache
def _refusing(query: str) -> str:
    return f"SELECT RAISE(ROLLBACK, 'too early') WHERE EXISTS ({query})"


_OTHERS_WROTE = _refusing("SELECT 1 FROM pragma_data_version WHERE data_version <> ?")


@cache
def _appending(columns: tuple[str, ...]) -> str:
    """Its first parameter is a position, counted back from the last that was reserved."""
    sql = insertion("INSERT", "outbox", ("position", *columns), 1, ())
    return sql.replace("?", "(SELECT last_position FROM handrail_store) + ?", 1)


@cache
def _statement(rows: int, width: int) -> str:
    values = ",".join([f"({marks(width)})"] * rows)
    return f"INSERT OR ROLLBACK INTO temp.gathered({','.join(_COLUMNS[:width])}) VALUES {values}"


class Writer:
    """What the transactions of the writing connection share."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.others_writes: int | None = None  # when it was last asked
        self.turns = 0  # rises as rows are gathered, and when a transaction fails
        self.gathered_changes = 0  # of the connection's `total_changes`
        self._kinds: dict[str, int] = {}

    def _add_trigger(self, sql: str) -> int:
        """Only outside a transaction, whose rollback would take it away unnoticed."""
        kind, numbers = len(self._kinds) + 1, count()
        body = re.sub(r"\?", lambda _: f"new.c{next(numbers)}", sql)
        nothing = ",".join(f"NULL AS {name}" for name in _COLUMNS)
        self.connection.execute(f"CREATE TEMP VIEW IF NOT EXISTS gathered AS SELECT {nothing}")
        self.connection.execute(
            f"CREATE TEMP TRIGGER gathered_{kind} INSTEAD OF INSERT ON gathered "
            f"WHEN new.kind = {kind} BEGIN {body}; END"
        )
        self._kinds[sql] = kind
        return kind

    def as_one(self, gathered: Gathered) -> tuple[str, list[Any]]:
        width, values = 1 + max([len(rows[0]) for _, rows in gathered]), list[Any]()
        for sql, rows in gathered:
            kind = (self._kinds.get(sql) or self._add_trigger(sql),)
            padding = (0,) * (width - 1 - len(rows[0]))
            for row in rows:
                values += kind + row + padding
        if (number := len(values) // width) > ROUNDED_TO:
            values += [0] * (-number % ROUNDED_TO * width)
        return _statement(len(values) // width, width), values

    def run(self, sql: str, values: list[Any]) -> None:
        before = self.connection.total_changes
        try:
            self.connection.execute(sql, values)
        except sqlite3.IntegrityError:
            raise TooEarlyError from None
        finally:
            self.gathered_changes += self.connection.total_changes - before


class SqliteWrite(SqliteTransaction):
    """One that is `hopeful` gathers rows, and begins only if it is asked for anything else."""

    def __init__(self, writer: Writer, schema: Schema, hopeful: bool) -> None:
        super().__init__(writer.connection, schema, True)
        self._writer, self._knows_others, self._rows = writer, hopeful, 0
        # Empty once it has begun.
        self._gathered: Gathered = [(_OTHERS_WROTE, [(writer.others_writes,)])] if hopeful else []

    def write_mark(self) -> object:
        writer = self._writer
        if not self._knows_others:  # they cannot write while this transaction lasts
            ((writer.others_writes,),) = self.execute("PRAGMA data_version")
            self._knows_others = True
        changes = self._connection.total_changes - writer.gathered_changes
        return writer.others_writes, changes, writer.turns

    def _gather(self, sql: str, rows: Sequence[Row]) -> None:
        self._gathered.append((sql, rows))
        self._writer.turns += 1

    def finds(self, sql: str, parameters: Row) -> bool:
        if not self._gathered:
            return super().finds(sql, parameters)
        self._gathered.append((_refusing(sql), [parameters]))
        self._rows += 1
        return False

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], *, update: bool = False
    ) -> None:
        self._rows += len(rows)
        if not self._gathered or self._rows > MOST_ROWS or len(columns) > MOST_COLUMNS:
            super().insert(table, columns, rows, update=update)
        elif rows:
            key = self.schema.tables[table].key if update else ()
            self._gather(insertion("INSERT", table, tuple(columns), 1, key), rows)

    def add_to_outbox(self, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        self._rows += len(rows)
        if not self._gathered or self._rows > MOST_ROWS:
            super().add_to_outbox(columns, rows)
            return
        self._gather(RESERVE_POSITIONS, [(len(rows),)])
        self._gather(_appending(columns), [(n, *row) for n, row in enumerate(rows, 1 - len(rows))])

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if self._gathered:
            statement = self._writer.as_one(self._gathered)
            self._connection.execute("BEGIN IMMEDIATE")
            self._writer.run(*statement)
            self._gathered = []
        return self._connection.execute(sql, parameters).fetchall()

    def commit(self) -> None:
        statement = self._writer.as_one(self._gathered) if self._gathered else None
        if self.before_end:
            self.before_end(True)
        if statement:
            self._writer.run(*statement)
        else:
            super().commit()
