"""Copies a SQLite database into an empty PostgreSQL store."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from handrail.fsm.errors import InputError, StoreError
from handrail.persistence.locations import is_postgres, store_at
from handrail.persistence.migrations import stored_version
from handrail.persistence.schema import GENERAL, Schema
from handrail.persistence.sqlite import BUSY_SECONDS, upgraded
from handrail.persistence.sqlite_transaction import SqliteTransaction
from handrail.persistence.store import Row, Transaction

# Opening a store fills these, so a target with rows in no other is as good as new.
_SET_ON_OPENING = ("handrail_store", "profiles", "workers")
# SQLite keeps a shredded row, with zeros for its subject and its words.
_NOT_SHREDDED = "WHERE typeof(subject) = 'text'"
_PROGRESS_EVERY = 2000


async def move(
    source: str | os.PathLike[str],
    url: str,
    on_progress: Callable[[int], object] = lambda _rows: None,
    schema: Schema = GENERAL,
) -> dict[str, int]:
    """Returns the number of rows in each table. All of it is stored, or none."""
    if not is_postgres(url):
        raise InputError("the target must be a postgresql:// URL")
    if "://" in os.fspath(source):
        raise InputError("the source must be a SQLite file")
    path = Path(os.path.expanduser(source))  # noqa: PTH111, ASYNC240
    with _snapshot(path, schema) as snapshot:  # a bad source is refused with the target untouched
        target = store_at(url, schema)
        await target.open()
        try:
            return await target.write(lambda tx: _copy(snapshot, tx, on_progress))
        finally:
            await target.close()


@contextmanager
def _snapshot(path: Path, schema: Schema) -> Iterator[sqlite3.Connection]:
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"there is no database at {path}")
    address = f"{path.resolve().as_uri()}?mode=ro"
    try:
        with closing(
            sqlite3.connect(address, BUSY_SECONDS, uri=True, check_same_thread=False)
        ) as connection:
            connection.execute("BEGIN")
            if stored_version(SqliteTransaction(connection, schema, writable=False)) is None:
                raise InputError(f"{path} is not a Handrail database")
            with upgraded(connection, schema) as source:
                yield source
    except sqlite3.Error as error:
        # By its code: the message of an error in decoding quotes the row.
        cause = getattr(error, "sqlite_errorname", "bad text")
        raise StoreError(f"{path} is damaged, locked or not a database ({cause})") from None


def _copy(
    source: sqlite3.Connection, tx: Transaction, on_progress: Callable[[int], object]
) -> dict[str, int]:
    from handrail.persistence.postgres_transaction import PostgresTransaction

    assert isinstance(tx, PostgresTransaction)
    tx.lock_all()
    tables = tx.schema.tables
    for table in tables:
        if table in _SET_ON_OPENING:
            tx.execute(f"DELETE FROM {table}")
        elif tx.execute(f"SELECT 1 FROM {table} LIMIT 1"):
            raise InputError(f"the target already holds data (in {table}); nothing was moved")
    counts: dict[str, int] = {}

    def reported(rows: Iterator[Row]) -> Iterator[Row]:
        for done, row in enumerate(rows, sum(counts.values())):
            if done % _PROGRESS_EVERY == 0:
                on_progress(done)
            yield row

    for table, (key, columns, *_) in tables.items():
        rows = f"FROM {table} {'' if key else _NOT_SHREDDED}"
        found = source.execute(f"SELECT {','.join(columns)} {rows}")
        tx.copy(table, list(columns), reported(found))
        (counts[table],) = source.execute(f"SELECT COUNT(*) {rows}").fetchone()
        if tx.execute(f"SELECT COUNT(*) FROM {table}") != [(counts[table],)]:
            raise StoreError(f"{table} has a different number of rows; nothing was moved")
    tx.execute("UPDATE consumers SET reader = NULL")  # their readers were on the source
    tx.execute("DELETE FROM workers")
    tx.execute(f"ANALYZE {', '.join(tables)}")
    return counts
