"""The shared store: one PostgreSQL schema, for any number of workers."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
from psycopg.errors import LockNotAvailable, ReadOnlySqlTransaction
from psycopg_pool import ConnectionPool

from handrail.fsm.errors import BusyError, StoreError
from handrail.persistence.migrations import is_current, kind_in, migrate, stored_version
from handrail.persistence.postgres_server import Server
from handrail.persistence.postgres_transaction import (
    Connection,
    PostgresTransaction,
    begin,
    configure,
)
from handrail.persistence.schema import Schema
from handrail.persistence.store import Store, T, Transaction

WRITERS = READERS = 3
CONNECT_SECONDS = 5.0

# Without a handler, Python prints the pool's warnings on the host's standard error.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


def _migrate(tx: Transaction) -> None:
    tx.lock_all()
    is_new = stored_version(tx) is None
    migrate(tx)
    for name, table in tx.schema.tables.items():
        if is_new and not table.key:
            # ANALYZE would copy a sample of people's words into the server's statistics.
            tx.execute(f"ALTER TABLE {name} ALTER body SET STATISTICS 0")


class PostgresStore(Store):
    def __init__(self, url: str, schema: Schema, *, create: bool = True) -> None:
        self._server = Server(url, CONNECT_SECONDS)
        self._create = create
        self._namespace, self._schema = "", schema
        self._out_of_reach = False
        self._pool: ConnectionPool[Connection] | None = None

    def stored_kind(self) -> str | None:
        with suppress(psycopg.Error, StoreError), self._server.connect() as connection:
            namespace = self._server.schema_of(connection)
            return kind_in(PostgresTransaction(connection, namespace, self._schema, False))
        return None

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
            configure=configure,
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
            version = None
            try:
                configure(connection)
                self._namespace = self._server.schema_of(connection)
                tx = PostgresTransaction(connection, self._namespace, self._schema, writable=True)
                version = stored_version(tx)
                if version is None and not self._create:
                    raise StoreError(f"{self._server} holds no Handrail database")
                if not is_current(tx):
                    begin(connection, write=True)
                    _migrate(tx)
                    connection.commit()
            except psycopg.Error as error:
                refusal = self._server.explained_at_set_up(error)
                if version is not None:
                    cure = "open it once on the primary server, as the owner of its tables"
                    refusal = type(refusal)(f"{refusal}; it has format {version}, so {cure}")
                raise refusal from None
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

    async def write(self, work: Callable[[Transaction], T], hopeful: bool = False) -> T:
        return await self._run(work, write=True)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return await self._run(work, write=False)

    async def scrub(self, erasure: int) -> bool:
        """The server's files and logs are out of a client's reach; see docs/service/postgres.md."""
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
            result = work(PostgresTransaction(connection, self._namespace, self._schema, write))
            if connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                # COMMIT would roll back and report success.
                raise StoreError(f"{self._server} refused a statement; nothing was stored")
            committing = write
            connection.commit()
        except psycopg.Error as error:
            self.writes_failing |= write and not isinstance(error, LockNotAvailable)
            if isinstance(error, ReadOnlySqlTransaction):
                connection.close()  # it would stay with this server after a failover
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
        unfit, pooled = 0, pool.get_stats()["pool_size"]
        while True:
            # Work that is late only because it queued still gets time for the pool to grow.
            hopeless = self._out_of_reach and time.monotonic() >= deadline
            try:
                connection = pool.getconn(timeout=0.002 if hopeless else 0.5)
            except psycopg.Error:
                if time.monotonic() < deadline:
                    continue
                self._out_of_reach = True
                raise BusyError(f"{self._server} is out of reach; nothing was stored") from None
            try:
                begin(connection, write)
            except psycopg.Error as error:
                connection.close()
                pool.putconn(connection)
                unfit += 1  # after a restart or a failover, every connection in the pool is
                if unfit > pooled:
                    self.writes_failing |= write
                    raise self._server.explained(error) from None
            else:
                self._out_of_reach = False
                return connection
