"""The embedded store: one SQLite file in WAL mode, synced in full at every commit."""

import asyncio
import json
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

import aiosqlite
import msgspec

from handrail.fsm.calendar import iso_time, utc
from handrail.fsm.errors import BusyError, StoreError
from handrail.persistence.migrations import READ_AS_IS, migrate, stored_version
from handrail.persistence.schema import FORMAT_VERSION, RECORDS, Dialect, Kind
from handrail.persistence.store import Row, Store, T, Transaction, chunks, marks

MEMORY = ":memory:"
BUSY_SECONDS = 10.0
SMALLEST_PAGE = 512
SCRUB_WAIT_MILLISECONDS = 500
# Rewriting the file stops every writer, so it is done only while that takes a moment.
VACUUM_UP_TO_BYTES = 64_000_000

_PRAGMAS = (
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -32000",
    # Otherwise a statement of many rows copies its pages, words and all, to a temporary file.
    "temp_store = MEMORY",
    # A page that several commits change is copied from the log once, so a longer log writes less.
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 32000000",
)
_CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a Handrail database (it is not an SQLite file)",
    sqlite3.SQLITE_CORRUPT: "is damaged or cut short; restore it from a backup",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its folder and permissions",
    sqlite3.SQLITE_IOERR: "could not be read or written; the disk may be full or failing",
}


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
        table_options=dict.fromkeys(("journal", "timers", *RECORDS), "WITHOUT ROWID"),
        json_number="json_extract(j.body, '$.{}')",
        json_text="json_extract(j.body, '$.{}')",
        timestamp="strftime('%Y-%m-%dT%H:%M:%fZ', {}, 'unixepoch')",
        json_array="json_group_array(json_object({}))",
    )
    encoders: ClassVar[dict[Kind, Callable[[Any], Any]]] = {
        "time": _timestamp,
        "json": lambda value: msgspec.json.encode(value).decode(),
    }
    decoders: ClassVar[dict[Kind, Callable[[Any], Any]]] = {
        "time": lambda text: datetime.fromisoformat(text).timestamp(),
        "json": json.loads,
        "bool": bool,
    }

    def __init__(self, connection: sqlite3.Connection, writable: bool) -> None:
        self._connection = connection
        self.writable = writable

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def lock_subjects(self, subjects: Collection[str]) -> None:
        """BEGIN IMMEDIATE has locked them all."""

    def lock_all(self) -> None:
        """BEGIN IMMEDIATE has."""

    def claim_due(self, now: float, limit: int) -> list[str]:
        sql = "SELECT subject FROM timers WHERE due_at <= ? AND parked IS NULL ORDER BY due_at"
        return [subject for (subject,) in self.execute(f"{sql} LIMIT ?", (now, limit))]

    def destroy_texts(self, subject: str, ids: Sequence[int] | None) -> None:
        # Deleting a row makes SQLite shuffle its neighbours, and a moved row can leave a copy that
        # not even secure_delete clears. So rows never move: they are zeroed at the same size.
        zeroed = ", ".join(
            f"{c} = zeroblob(length(CAST({c} AS BLOB)))" for c in ("subject", "body")
        )
        sql = f"UPDATE texts SET {zeroed} WHERE subject = ?"
        if ids is None:
            self.execute(sql, (subject,))
        for chunk in chunks(ids or (), 500):
            self.execute(f"{sql} AND id IN ({marks(len(chunk))})", (subject, *chunk))


class _Connection(aiosqlite.Connection):
    """Runs a whole function on aiosqlite's thread, where its own API hops once per statement."""

    def __init__(self, path: str) -> None:
        def connect() -> sqlite3.Connection:
            return sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, cached_statements=512
            )

        super().__init__(connect, iter_chunk_size=64)
        self._thread.daemon = True  # a controller left open must not hang the host's exit

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        result: T = await self._execute(work, self._conn)  # type: ignore[no-untyped-call]
        return result


def _transact(connection: sqlite3.Connection, work: Callable[[Transaction], T], write: bool) -> T:
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        result = work(SqliteTransaction(connection, write))
        connection.execute("COMMIT")
    except BaseException:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
        raise
    return result


@contextmanager
def _waiting_at_most(connection: sqlite3.Connection, milliseconds: int) -> Iterator[None]:
    connection.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {int(BUSY_SECONDS * 1000)}")


class SqliteStore(Store):
    def __init__(self, path: str, *, create: bool = True) -> None:
        self._path = path if path == MEMORY else os.path.expanduser(path)  # noqa: PTH111
        self._create = create
        self._migration_owed = False
        self._writer: _Connection | None = None
        self._reader: _Connection | None = None

    async def open(self) -> None:
        if self._path != MEMORY:
            self._prepare_file()
        try:
            self._writer = await self._connect()
            await self._run(self._writer, self._set_up)
            # A second connection, so that a long report holds up no step.
            self._reader = self._writer if self._path == MEMORY else await self._connect()
        except BaseException:
            await self.close()
            raise

    def _prepare_file(self) -> None:
        path = Path(self._path)
        try:
            if path.is_dir():
                raise StoreError(f"{path} is a folder, not a Handrail database")
            if not path.exists():
                if not self._create:
                    raise StoreError(f"there is no database at {path}")
                path.touch(mode=0o600)  # it will hold someone's worst days
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"{path} cannot be created: {cause}") from None

    async def _connect(self) -> _Connection:
        connection = _Connection(self._path)
        try:
            await connection
        except sqlite3.Error as error:
            raise self._explained(error) from None
        return connection

    def _set_up(self, connection: sqlite3.Connection) -> None:
        # Checked before anything is set, so that someone else's database is left untouched.
        version = _transact(connection, self._recognise, write=False)
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                # Two first openers can collide here without the busy timeout applying.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        if version in READ_AS_IS:
            self._migration_owed = True
            # Whoever only reads neither waits for a writer nor needs to be able to write.
            with _waiting_at_most(connection, 0), suppress(sqlite3.Error):
                self._migrate(connection)
        elif version != FORMAT_VERSION:
            self._migrate(connection)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        _transact(connection, migrate, write=True)
        self._migration_owed = False

    def _recognise(self, tx: Transaction) -> int | None:
        version = stored_version(tx)
        if version is None and tx.execute("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise StoreError(f"{self._path} is not a Handrail database (it holds other tables)")
        # SQLite takes one stray byte for an empty database, and pads a last page with zeros.
        if self._path != MEMORY and Path(self._path).stat().st_size % SMALLEST_PAGE:
            cause = sqlite3.SQLITE_NOTADB if version is None else sqlite3.SQLITE_CORRUPT
            raise StoreError(f"{self._path} {_CAUSES[cause]}")
        return version

    async def close(self) -> None:
        connections = {id(each): each for each in (self._reader, self._writer) if each}
        self._reader = self._writer = None
        for connection in connections.values():
            await asyncio.shield(connection.close())

    async def write(self, work: Callable[[Transaction], T]) -> T:
        def write(connection: sqlite3.Connection) -> T:
            if self._migration_owed:
                self._migrate(connection)
            return _transact(connection, work, True)

        return await self._run(self._writer, write)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._run(self._reader, lambda connection: _transact(connection, work, False))

    async def scrub(self, thorough: bool) -> bool:
        def scrub(connection: sqlite3.Connection) -> bool:
            (pages,) = connection.execute("PRAGMA page_count").fetchone()
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
            if thorough and pages * page_size <= VACUUM_UP_TO_BYTES:
                connection.execute("VACUUM")
            with _waiting_at_most(connection, SCRUB_WAIT_MILLISECONDS):
                blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            return not blocked

        return await self._run(self._writer, scrub)

    async def _run(
        self, connection: _Connection | None, work: Callable[[sqlite3.Connection], T]
    ) -> T:
        if connection is None:
            raise StoreError("the database is closed")
        try:
            return await connection.run(work)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return BusyError(f"{self._path} is locked by another process")
        return StoreError(f"{self._path} {_CAUSES.get(code, f'could not be used: {error}')}")
