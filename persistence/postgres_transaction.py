"""A transaction on PostgreSQL: its SQL, its values and its locks.

Writers run at READ COMMITTED, so what they read after taking a lock is the latest there is. Locks
are advisory, which lets them cover a subject that has no row yet, and are taken in this order:

1. the store's: shared by ordinary writers, and exclusive for work on every subject;
2. the subjects', all in one statement, by key;
3. the row of `handrail_store`, for outbox positions.
"""

import json
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, ClassVar

import msgspec
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from handrail.fsm.calendar import utc
from handrail.persistence.schema import Dialect, Kind, Schema
from handrail.persistence.store import Order, Row, Transaction

Connection = psycopg.Connection[Row]

LOCK_SECONDS = 10.0
# The server ends a transaction whose client has said nothing for this long, and frees its locks.
SILENCE_SECONDS = 15.0
LONG_SILENCE_SECONDS = 600.0  # for reads and imports
# The server's lock table is small. Past this, one lock on the whole store stands in for them all.
MOST_SUBJECT_LOCKS = 320
FEWEST_TO_STREAM = 100  # rows

_STORE_LOCK = int.from_bytes(b"hand") << 32
_MARK_OR_LITERAL = re.compile(r"'[^']*'|\?")


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> bytes:
    numbers = iter(range(1, len(sql) + 1))
    return _MARK_OR_LITERAL.sub(
        lambda m: f"${next(numbers)}" if m[0] == "?" else m[0], sql
    ).encode()


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")[:-6] + "Z"


def _limit(setting: str, seconds: float) -> str:
    return f"SET LOCAL {setting} = {int(seconds * 1000)}"


def _silence(seconds: float) -> str:
    return _limit("idle_in_transaction_session_timeout", seconds)


class _TimeLoader(Loader):
    def load(self, data: Buffer) -> str:
        return _timestamp(datetime.fromisoformat(bytes(data).decode()))


class _NumberLoader(Loader):
    def load(self, data: Buffer) -> float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


def configure(connection: Connection) -> None:
    """Values come back as SQLite gives them, whatever the server's own settings are."""
    connection.adapters.register_loader("timestamptz", _TimeLoader)
    connection.adapters.register_loader("numeric", _NumberLoader)
    connection.adapters.register_loader("jsonb", TextLoader)
    connection.execute(
        "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET extra_float_digits = 3; SET jit = off; "
        # So that the server notices a worker whose machine has gone.
        "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; "
        "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 30000; "
        "SELECT set_config('synchronous_commit', 'on', false) "
        "WHERE current_setting('synchronous_commit') = 'off'"
    )


class PostgresTransaction(Transaction):
    dialect = Dialect(
        replaces_views=True,
        types={
            **dict.fromkeys(("id", "text"), 'text COLLATE "C"'),
            "int": "bigint",
            "real": "double precision",
            "bool": "boolean",
            "time": "timestamptz",
            "json": "jsonb",
            "blob": "bytea",
        },
        stored_by_key="",
        column_names="SELECT column_name::text FROM information_schema.columns "
        "WHERE table_schema = current_schema() AND table_name = ?",
        json_member="({}::jsonb -> {})",
        json_number="(j.body::jsonb ->> '{}')::double precision",
        json_text="(j.body::jsonb ->> '{}')",
        timestamp="to_timestamp({})",
        json_array="COALESCE(jsonb_agg(jsonb_build_object({}) ORDER BY f.id), '[]')",
    )
    encoders: ClassVar[dict[Kind, Callable[[Any], Any]]] = {
        "time": lambda instant: _timestamp(utc(instant)),
        "json": lambda value: msgspec.json.encode(value).decode(),
    }
    decoders: ClassVar[dict[Kind, Callable[[Any], Any]]] = {
        "time": lambda text: datetime.fromisoformat(text).timestamp(),
        "json": json.loads,
    }

    def __init__(
        self, connection: Connection, namespace: str, schema: Schema, writable: bool
    ) -> None:
        self._cursor = psycopg.RawCursor(connection)
        self._namespace, self.schema = namespace, schema
        # Part of every lock's key. From the name, since a restored schema has a new oid.
        self._key = zlib.crc32(namespace.encode()) >> 1
        self.writable = writable
        self._locked: set[str | None] = set()
        self._locked_all = False

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        cursor = self._cursor.execute(_numbered(sql), parameters or None)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], *, update: bool = False
    ) -> None:
        if update or len(rows) < FEWEST_TO_STREAM:
            super().insert(table, columns, rows, update=update)
        else:
            self.copy(table, columns, rows)

    def let_go(self) -> None:
        self._cursor.connection.rollback()
        self._locked, self._locked_all = set(), False

    def begin(self, *, write: bool) -> None:
        begin(self._cursor.connection, write)

    def copy(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        """Adds any number of rows, as a stream."""
        with self._cursor.copy(f"COPY {table} ({','.join(columns)}) FROM STDIN".encode()) as stream:
            for row in rows:
                stream.write_row(row)

    def has_table(self, name: str) -> bool:
        sql = (
            "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
            "WHERE nspname = ? AND relname = ?"
        )
        return bool(self.execute(sql, (self._namespace, name)))

    def lock_all(self) -> None:
        """Waits for the writers that hold subjects, and keeps all others off."""
        if not self._locked_all:
            self.execute("SELECT pg_advisory_xact_lock(?)", (_STORE_LOCK | self._key,))
            self.execute(_silence(LONG_SILENCE_SECONDS))
            self._locked_all = True

    def lock_subjects(self, subjects: Collection[str]) -> None:
        # None stands for a share of the store's lock, and sorts first.
        wanted = set() if self._locked_all else {None, *subjects} - self._locked
        if len(wanted) > MOST_SUBJECT_LOCKS:
            self.lock_all()
        elif wanted:
            self.execute(
                "SELECT CASE WHEN key IS NULL THEN pg_advisory_xact_lock_shared(?) "
                "ELSE pg_advisory_xact_lock(?::int, key) END FROM ("
                "SELECT hashtext(name) AS key FROM unnest(?::text[]) name "
                "ORDER BY key NULLS FIRST OFFSET 0) sorted",
                (_STORE_LOCK | self._key, self._key, list(wanted)),
            )
            self._locked |= wanted

    def try_subjects(self, subjects: Collection[str]) -> Collection[str]:
        self.lock_subjects(())
        if wanted := list({*subjects} - self._locked):
            sql = "SELECT name FROM unnest(?::text[]) name"
            free = "WHERE pg_try_advisory_xact_lock(?::int, hashtext(name))"
            self._locked.update(n for (n,) in self.execute(f"{sql} {free}", (wanted, self._key)))
        return self._locked.intersection(subjects)  # type: ignore[return-value]

    def claim_due(self, now: float, limit: int, order: Order = "ASC") -> list[str]:
        share = "SELECT pg_try_advisory_xact_lock_shared(?)"
        if not self.execute(share, (_STORE_LOCK | self._key,))[0][0]:
            return []
        due = "SELECT subject FROM timers WHERE due_at <= ? AND parked IS NULL"
        claimed: list[str] = []
        while len(claimed) < limit:
            # OFFSET keeps the planner from trying locks on rows that LIMIT would not return.
            rows = self.execute(
                f"SELECT subject FROM ({due} AND subject <> ALL(?::text[]) "
                f"ORDER BY due_at {order} OFFSET 0) due "
                "WHERE pg_try_advisory_xact_lock(?::int, hashtext(subject)) LIMIT ?",
                (now, claimed, self._key, limit - len(claimed)),
            )
            if not rows:
                break
            # Whoever held a subject a moment ago may have fired its timer, or erased it.
            locked = [subject for (subject,) in rows]
            self._locked.update(locked)
            again = f"{due} AND subject = ANY(?::text[]) ORDER BY due_at"
            claimed += [subject for (subject,) in self.execute(again, (now, locked))]
        return claimed

    def shred(self, table: str, subject: str, ids: Sequence[int] | None) -> None:
        sql = f"DELETE FROM {table} WHERE subject = ?"
        if ids is None:
            self.execute(sql, (subject,))
        else:
            self.execute(f"{sql} AND id = ANY(?::bigint[])", (subject, list(ids)))


def begin(connection: Connection, write: bool) -> None:
    level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
    silence = _silence(SILENCE_SECONDS if write else LONG_SILENCE_SECONDS)
    sql = f"BEGIN ISOLATION LEVEL {level}; {silence}; {_limit('lock_timeout', LOCK_SECONDS)}"
    cursor = connection.execute(f"{sql}; SHOW transaction_read_only".encode(), prepare=False)
    while cursor.nextset():
        pass
    if write and cursor.fetchone() == ("on",):
        # Found out before any work is done, so that another connection can be tried.
        raise psycopg.errors.ReadOnlySqlTransaction
