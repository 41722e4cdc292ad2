"""A transaction on SQLite: its SQL and its values."""

import json
import sqlite3
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any, ClassVar

import msgspec

from handrail.fsm.calendar import iso_time, utc
from handrail.persistence.schema import Dialect, Kind, Schema
from handrail.persistence.store import Order, Row, Transaction, chunks, marks


def connect_in_memory() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA temp_store = MEMORY")  # or words would reach a temporary file
    return connection


@lru_cache(maxsize=256)  # a commit's rows share their times
def _timestamp(instant: float) -> str:
    return iso_time(utc(instant), "milliseconds")


class SqliteTransaction(Transaction):
    dialect = Dialect(
        types={
            **dict.fromkeys(("id", "text", "time", "json"), "TEXT"),
            "int": "INTEGER",
            "bool": "INTEGER",
            "real": "REAL",
            "blob": "BLOB",
        },
        # Any error ends the transaction, so SQLite need not copy pages to undo one statement.
        insert="INSERT OR FAIL",
        by_index="INDEXED BY {}",
        stored_by_key="WITHOUT ROWID",
        column_names="SELECT name FROM pragma_table_info(?)",
        json_member="""json_extract({}, '$."' || {} || '"')""",
        json_number="json_extract(j.body, '$.{}')",
        json_text="json_extract(j.body, '$.{}')",
        timestamp="strftime('%Y-%m-%dT%H:%M:%fZ', {}, 'unixepoch')",
        json_array="json_group_array(json_object({}))",
    )
    encoders: ClassVar[dict[Kind, Callable[[Any], Any]]] = {
        "time": _timestamp,
        "json": lambda value: msgspec.json.encode(value).decode(),
        "bool": int,  # or the driver would seek an adapter for each
    }
    decoders: ClassVar[dict[Kind, Callable[[Any], Any]]] = {
        "time": lambda text: datetime.fromisoformat(text).timestamp(),
        "json": json.loads,
        "bool": bool,
    }

    def __init__(self, connection: sqlite3.Connection, schema: Schema, writable: bool) -> None:
        self.schema = schema
        self._connection = connection
        self.writable = writable

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def let_go(self) -> None:
        self.execute("ROLLBACK")

    def begin(self, *, write: bool) -> None:
        self.execute("BEGIN IMMEDIATE" if write else "BEGIN")

    def commit(self) -> None:
        self._connection.execute("COMMIT")

    def stage(self, table: str, rows: Sequence[Row]) -> Callable[[int], None]:
        """Binding the values is most of the work, and a temporary table needs no lock."""
        declared = self.schema.tables[table]
        key, columns = declared.key or ("subject", "id"), list(declared.columns)
        staged, names = f"temp.staged_{table}", ",".join(columns)
        self.execute(f"DROP TABLE IF EXISTS {staged}")
        self.execute(f"CREATE TABLE {staged} ({names})")
        places = itemgetter(*map(columns.index, key))
        self.insert(staged, columns, sorted(rows, key=places))

        def add(shift: int) -> None:
            values = names.replace(",", f" + {shift:d},", 1) if shift else names
            self.execute(f"INSERT INTO {table} ({names}) SELECT {values} FROM {staged}")

        return add

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def lock_subjects(self, subjects: Collection[str]) -> None:
        """BEGIN IMMEDIATE has locked them all."""

    def lock_all(self) -> None:
        """BEGIN IMMEDIATE has."""

    def claim_due(self, now: float, limit: int, order: Order = "ASC") -> list[str]:
        sql = "SELECT subject FROM timers WHERE due_at <= ? AND parked IS NULL ORDER BY due_at"
        return [subject for (subject,) in self.execute(f"{sql} {order} LIMIT ?", (now, limit))]

    def shred(self, table: str, subject: str, ids: Sequence[int] | None) -> None:
        # Deleting a row makes SQLite shuffle its neighbours, and a moved row can leave a copy that
        # not even secure_delete clears. So rows never move: they are zeroed at the same size.
        zeroed = ", ".join(
            f"{c} = zeroblob(length(CAST({c} AS BLOB)))" for c in ("subject", "body")
        )
        sql = f"UPDATE {table} SET {zeroed} WHERE subject = ?"
        if ids is None:
            self.execute(sql, (subject,))
        for chunk in chunks(ids or (), 500):
            self.execute(f"{sql} AND id IN ({marks(len(chunk))})", (subject, *chunk))
