"""The shared store: one PostgreSQL schema, for any number of workers.

Writers run at READ COMMITTED, so what they read after taking a lock is the latest there is. Locks
are advisory, which lets them cover a subject that has no row yet, and are taken in this order:

1. the store's: shared by ordinary writers, and exclusive for work on every subject;
2. the subjects', all in one statement, by key;
3. the row of `handrail_store`, for outbox positions.
"""

import asyncio
import json
import logging
import re
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, ClassVar

import msgspec
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader
from psycopg_pool import ConnectionPool

from handrail.fsm.calendar import utc
from handrail.fsm.errors import BusyError, StoreError
from handrail.persistence.migrations import migrate, stored_version
from handrail.persistence.postgres_server import Server
from handrail.persistence.schema import FORMAT_VERSION, Dialect, Kind
from handrail.persistence.store import Row, Store, T, Transaction

Connection = psycopg.Connection[Row]

WRITERS = READERS = 3
CONNECT_SECONDS = 5.0
LOCK_SECONDS = 10.0
# The server ends a transaction whose client has said nothing for this long, and frees its locks.
SILENCE_SECONDS = 15.0
LONG_SILENCE_SECONDS = 600.0  # for reads and imports
# The server's lock table is small. Past this, one lock on the whole store stands in for them all.
MOST_SUBJECT_LOCKS = 320

_STORE_LOCK = int.from_bytes(b"hand") << 32
_MARK_OR_LITERAL = re.compile(r"'[^']*'|\?")

# Without a handler, Python prints the pool's warnings on the host's standard error.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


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


def _configure(connection: Connection) -> None:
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
        types={
            **dict.fromkeys(("id", "text"), 'text COLLATE "C"'),
            "int": "bigint",
            "real": "double precision",
            "bool": "boolean",
            "time": "timestamptz",
            "json": "jsonb",
            "blob": "bytea",
        },
        table_options={},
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

    def __init__(self, connection: Connection, schema: int, writable: bool) -> None:
        self._cursor = psycopg.RawCursor(connection)
        self._schema = schema  # its oid, which is part of every lock's key
        self.writable = writable
        self._locked: set[str] = set()
        self._locked_all = False

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        cursor = self._cursor.execute(_numbered(sql), parameters or None)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def has_table(self, name: str) -> bool:
        sql = "SELECT 1 FROM pg_class WHERE relnamespace = ?::oid AND relname = ?"
        return bool(self.execute(sql, (self._schema, name)))

    def lock_all(self) -> None:
        """Waits for the writers that hold subjects, and keeps all others off."""
        if not self._locked_all:
            self.execute("SELECT pg_advisory_xact_lock(?)", (_STORE_LOCK | self._schema,))
            self.execute(_silence(LONG_SILENCE_SECONDS))
            self._locked_all = True

    def lock_subjects(self, subjects: Collection[str]) -> None:
        wanted = set() if self._locked_all else set(subjects) - self._locked
        if len(wanted) > MOST_SUBJECT_LOCKS:
            self.lock_all()
        elif wanted:
            # The null key sorts first, and stands for the store.
            self.execute(
                "SELECT CASE WHEN key IS NULL THEN pg_advisory_xact_lock_shared(?) "
                "ELSE pg_advisory_xact_lock(?::oid::int, key) END FROM ("
                "SELECT hashtext(name) AS key FROM unnest(?::text[]) name "
                "ORDER BY key NULLS FIRST OFFSET 0) sorted",
                (_STORE_LOCK | self._schema, self._schema, [*wanted, None]),
            )
            self._locked |= wanted

    def claim_due(self, now: float, limit: int) -> list[str]:
        share = "SELECT pg_try_advisory_xact_lock_shared(?)"
        if not self.execute(share, (_STORE_LOCK | self._schema,))[0][0]:
            return []
        due = "SELECT subject FROM timers WHERE due_at <= ? AND parked IS NULL"
        claimed: list[str] = []
        while len(claimed) < limit:
            # OFFSET keeps the planner from trying locks on rows that LIMIT would not return.
            rows = self.execute(
                f"SELECT subject FROM ({due} AND subject <> ALL(?::text[]) ORDER BY due_at OFFSET 0)"
                " due WHERE pg_try_advisory_xact_lock(?::oid::int, hashtext(subject)) LIMIT ?",
                (now, claimed, self._schema, limit - len(claimed)),
            )
            if not rows:
                break
            # Whoever held a subject a moment ago may have fired its timer, or erased it.
            locked = [subject for (subject,) in rows]
            self._locked.update(locked)
            again = f"{due} AND subject = ANY(?::text[]) ORDER BY due_at"
            claimed += [subject for (subject,) in self.execute(again, (now, locked))]
        return claimed

    def destroy_texts(self, subject: str, ids: Sequence[int] | None) -> None:
        sql = "DELETE FROM texts WHERE subject = ?"
        if ids is None:
            self.execute(sql, (subject,))
        else:
            self.execute(f"{sql} AND id = ANY(?::bigint[])", (subject, list(ids)))


class PostgresStore(Store):
    def __init__(self, url: str, *, create: bool = True) -> None:
        self._server = Server(url, CONNECT_SECONDS)
        self._create = create
        self._schema = 0
        self._pool: ConnectionPool[Connection] | None = None

    async def open(self) -> None:
        # Apart, so that long reports cannot take every thread from the steps.
        self._writers = ThreadPoolExecutor(WRITERS, "handrail-write")
        self._readers = ThreadPoolExecutor(READERS, "handrail-read")
        self._pool = pool = ConnectionPool(
            self._server.conninfo,
            kwargs={"autocommit": True},
            min_size=1,
            max_size=WRITERS + READERS,
            open=False,
            configure=_configure,
            # The pool's own waits double without end. Giving up soon lets the next caller try anew.
            reconnect_timeout=1.0,
            num_workers=2,
        )
        try:
            await asyncio.wrap_future(self._writers.submit(self._set_up, pool))
        except BaseException:
            await self.close()
            raise

    def _set_up(self, pool: ConnectionPool[Connection]) -> None:
        # Not from the pool, which would keep the reason for a refusal to itself.
        with self._server.connect() as connection:
            try:
                self._schema = self._server.schema_of(connection)
                tx = PostgresTransaction(connection, self._schema, writable=True)
                version = stored_version(tx)
                if version is None and not self._create:
                    raise StoreError(f"{self._server} holds no Handrail database")
                if version != FORMAT_VERSION:
                    _begin(connection, write=True)
                    tx.lock_all()
                    migrate(tx)
                    # ANALYZE would copy a sample of people's words into the server's statistics.
                    tx.execute("ALTER TABLE texts ALTER body SET STATISTICS 0")
                    connection.commit()
            except psycopg.Error as error:
                raise self._server.explained_at_set_up(error) from None
        pool.open()

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is None:
            return
        threads = (self._writers, self._readers)

        def finish() -> None:
            for each in threads:
                each.shutdown()
            pool.close()

        await asyncio.shield(asyncio.to_thread(finish))

    async def write(self, work: Callable[[Transaction], T]) -> T:
        return await self._run(work, write=True)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._run(work, write=False)

    async def scrub(self, thorough: bool) -> bool:
        """The server's files and logs are out of a client's reach; see docs/postgres.md."""
        return True

    async def _run(self, work: Callable[[Transaction], T], write: bool) -> T:
        if self._pool is None:
            raise StoreError("the database is closed")
        threads = self._writers if write else self._readers
        # Counted from now, so that in an outage the waits of queued work do not add up.
        deadline = time.monotonic() + CONNECT_SECONDS
        running = threads.submit(self._transact, self._pool, work, write, deadline)
        return await asyncio.wrap_future(running)

    def _transact(
        self,
        pool: ConnectionPool[Connection],
        work: Callable[[Transaction], T],
        write: bool,
        deadline: float,
    ) -> T:
        connection, committing = self._begun(pool, write, deadline), False
        try:
            result = work(PostgresTransaction(connection, self._schema, write))
            if connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                # COMMIT would roll back and report success.
                raise StoreError(f"{self._server} refused a statement; nothing was stored")
            committing = write
            connection.commit()
        except psycopg.Error as error:
            if committing and connection.broken:
                raise BusyError(
                    f"the connection to {self._server} broke during a commit, which may or may "
                    "not have been stored; send it again with the same id"
                ) from None
            raise self._server.explained(error) from None
        finally:
            with suppress(psycopg.Error):
                connection.rollback()
            pool.putconn(connection)
        return result

    def _begun(self, pool: ConnectionPool[Connection], write: bool, deadline: float) -> Connection:
        """A connection in a new transaction. Only this is retried: work may have side effects."""
        dead = 0
        while True:
            try:
                connection = pool.getconn(timeout=0.25)
            except psycopg.Error:
                if time.monotonic() < deadline:
                    continue
                raise BusyError(f"{self._server} is out of reach; nothing was stored") from None
            try:
                _begin(connection, write)
            except psycopg.Error as error:
                connection.close()
                pool.putconn(connection)
                dead += 1  # after a restart, every connection in the pool is
                if dead > pool.max_size:
                    raise self._server.explained(error) from None
            else:
                return connection


def _begin(connection: Connection, write: bool) -> None:
    level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
    silence = _silence(SILENCE_SECONDS if write else LONG_SILENCE_SECONDS)
    sql = f"BEGIN ISOLATION LEVEL {level}; {silence}; {_limit('lock_timeout', LOCK_SECONDS)}"
    connection.execute(sql.encode(), prepare=False)
