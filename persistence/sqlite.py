"""The embedded store: one SQLite file in WAL mode, synced in full at every commit."""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import aiosqlite

from handrail.fsm.errors import BusyError, StoreError
from handrail.persistence.migrations import is_current, kind_in, migrate, stored_version
from handrail.persistence.schema import Schema
from handrail.persistence.sqlite_file import (
    LONGEST_LOG_BYTES,
    MOST_COMMITS_IN_LOG,
    SYNC_PRAGMAS,
    Files,
    require_recent_sqlite,
    waiting_at_most,
)
from handrail.persistence.sqlite_gathering import SqliteWrite, Writer
from handrail.persistence.sqlite_scrub import Scrub, empty_log, shrink
from handrail.persistence.sqlite_transaction import SqliteTransaction, connect_in_memory
from handrail.persistence.store import Store, T, Transaction

MEMORY = ":memory:"
BUSY_SECONDS = 10.0
SMALLEST_PAGE = 512

_PRAGMAS = (
    *SYNC_PRAGMAS,
    "secure_delete = ON",
    "cache_size = -32000",
    # Otherwise a statement of many rows copies its pages, words and all, to a temporary file.
    "temp_store = MEMORY",
    # `Files.checkpoint` does it instead, now and then, and whenever the log outgrows this limit.
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {LONGEST_LOG_BYTES}",
)
# What opening says when it cannot make the files that go beside the database.
_NO_ROOM = (
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
)
_CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a Handrail database (it is not an SQLite file)",
    sqlite3.SQLITE_CORRUPT: "is damaged or cut short; restore it from a backup",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its folder and permissions",
    sqlite3.SQLITE_IOERR: "could not be read or written; the disk may be full or failing",
}


class _Connection(aiosqlite.Connection):
    """Runs a whole function on aiosqlite's thread, where its own API hops once per statement."""

    def __init__(self, path: str) -> None:
        def connect() -> sqlite3.Connection:
            return sqlite3.connect(
                path,
                timeout=BUSY_SECONDS,
                isolation_level=None,
                cached_statements=512,
                check_same_thread=False,  # `_in_use` lets one thread at it at a time
            )

        super().__init__(connect, iter_chunk_size=64)
        self._thread.daemon = True  # a controller left open must not hang the host's exit
        self._in_use = threading.Lock()

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        result: T = await self._execute(self.run_here, work)  # type: ignore[no-untyped-call]
        return result

    def run_here(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._in_use:
            return work(self._conn)


def _code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def upgraded(connection: sqlite3.Connection, schema: Schema) -> Iterator[sqlite3.Connection]:
    """For a file that must not be written. One of an older format is converted in memory."""
    tx = SqliteTransaction(connection, schema, writable=False)
    if stored_version(tx) is None or is_current(tx):
        yield connection
        return
    with closing(connect_in_memory()) as copy:
        connection.backup(copy)
        migrate(SqliteTransaction(copy, schema, writable=True))
        yield copy


class SqliteStore(Store):
    def __init__(self, path: str, schema: Schema, *, create: bool = True) -> None:
        self._path = path if path == MEMORY else os.path.expanduser(path)  # noqa: PTH111
        self._schema, self._create = schema, create
        self._is_set_up = False
        self._log_saved = False
        self._scrub = Scrub()
        self._commits = 0
        self._writer: _Connection | None = None
        self._reader: _Connection | None = None

    def stored_kind(self) -> str | None:
        files = Files(self._path)
        for connect in (files.read_only, files.read_untouched):
            with suppress(sqlite3.Error, StoreError, ValueError), connect() as connection:
                return self._transact(connection, kind_in, False)
        return None

    async def open(self) -> None:
        require_recent_sqlite()
        if self._path != MEMORY:
            self._prepare_file()
        self._files = Files(self._path)
        self._is_set_up = self._log_saved = self.writes_failing = False
        try:
            self._writer = await self._connect()
            await self._run(self._writer, self._set_up_or_only_read)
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
            elif not (found := path.stat()).st_size and found.st_mode & 0o007:
                with suppress(PermissionError):  # made beforehand, perhaps by another user
                    path.chmod(0o600)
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

    def _set_up_or_only_read(self, connection: sqlite3.Connection) -> None:
        """What is stored can be read where nothing can be written. Each write tries again."""
        self._writing = Writer(connection)
        try:
            self._set_up(connection)
        except sqlite3.Error as error:
            if _code_of(error) not in _NO_ROOM or self._path == MEMORY:
                raise
            if self._read(connection, self._recognise) is None:
                raise
            self.writes_failing = True

    def _set_up(self, connection: sqlite3.Connection) -> None:
        # Checked before anything is set, so that someone else's database is left untouched.
        self._transact(connection, self._recognise, write=False)
        current = self._transact(connection, is_current, write=False)
        connection.execute(f"PRAGMA page_size = {self._schema.page_bytes}")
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
        if not current:
            self._transact(connection, migrate, write=True)
        if self._path != MEMORY:
            self._transact(connection, stored_version, write=False)  # opens the log, if nothing has
            self._files.remember()
        self._is_set_up = True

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
        if self._writer:
            with suppress(StoreError):
                await asyncio.shield(self._require_files())
        connections = {id(each): each for each in (self._reader, self._writer) if each}
        self._reader = self._writer = None
        for connection in connections.values():
            await asyncio.shield(connection.close())

    async def write(self, work: Callable[[Transaction], T], hopeful: bool = False) -> T:
        return await self._run(self._writer, partial(self._write, work, hopeful))

    def write_here(self, work: Callable[[Transaction], T]) -> T | None:
        if self._writer is None:
            return None
        try:
            return self._writer.run_here(partial(self._write, work, False))
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _write(
        self, work: Callable[[Transaction], T], hopeful: bool, connection: sqlite3.Connection
    ) -> T:
        try:
            if not self._is_set_up:
                self._set_up(connection)
            result = self._transact(connection, work, True, hopeful)
        except Exception as error:
            if not self._files.are_in_place():
                self._give_up_files(connection)
            self.writes_failing |= _code_of(error) in _NO_ROOM
            raise
        self._commits += 1
        is_time = not self._commits % MOST_COMMITS_IN_LOG and self._path != MEMORY
        if is_time or self._files.log_bytes > LONGEST_LOG_BYTES:
            # The work is stored whatever happens here, and the next commit tries again.
            with waiting_at_most(connection, 0), suppress(sqlite3.Error):
                self._files.checkpoint(connection)
        return result

    def _transact(
        self,
        connection: sqlite3.Connection,
        work: Callable[[Transaction], T],
        write: bool,
        hopeful: bool = False,
    ) -> T:
        tx = (
            SqliteWrite(self._writing, self._schema, hopeful)
            if write
            else SqliteTransaction(connection, self._schema, False)
        )
        try:
            if not hopeful:
                tx.begin(write=write)
            result = work(tx)
            if write and not self._files.are_in_place():
                raise self._files.lost()
            began = time.perf_counter()
            tx.commit()
            if write:
                self.commit_seconds += (time.perf_counter() - began - self.commit_seconds) / 8
        except BaseException:
            if write:
                self._writing.turns += 1
            if tx.before_end:
                tx.before_end(False)
            if connection.in_transaction:
                connection.execute("ROLLBACK")
            raise
        return result

    async def read(self, work: Callable[[Transaction], T]) -> T:
        await self._require_files()
        return await self._run(self._reader, lambda connection: self._read(connection, work))

    def _read(self, connection: sqlite3.Connection, work: Callable[[Transaction], T]) -> T:
        if self._is_set_up:
            return self._transact(connection, work, False)
        with self._files.read_untouched() as untouched, upgraded(untouched, self._schema) as source:
            return self._transact(source, work, False)

    async def scrub(self, erasure: int) -> bool:
        await self._require_files()
        if erasure and self._path != MEMORY:
            return await self._run(self._writer, partial(self._clear_a_slice, erasure))
        return await self._run(self._writer, empty_log)

    def _clear_a_slice(self, erasure: int, connection: sqlite3.Connection) -> bool:
        if not self._is_set_up:
            self._set_up(connection)
        write = partial(self._transact, connection, write=True)
        is_done = self._scrub.clear_a_slice(erasure, connection, self._files, write)
        self.is_scrubbing = is_done is False
        return bool(is_done)

    async def shrink(self) -> None:
        await self._require_files()
        await self._run(self._writer, shrink)

    async def _require_files(self) -> None:
        if self._writer and not self._files.are_in_place():
            await self._run(self._writer, self._give_up_files)

    def _give_up_files(self, writer: sqlite3.Connection) -> NoReturn:
        if not self._log_saved:
            self._log_saved = True
            # A moved file then holds all that was stored, and no stale log spoils its successor.
            empty_log(writer)
        raise self._files.lost() from None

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
        code = _code_of(error)
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return BusyError(f"{self._path} is locked by another process")
        return StoreError(f"{self._path} {_CAUSES.get(code, f'could not be used: {error}')}")
