"""Creates the schema, or brings an older one up to date. The caller holds the write lock."""

from collections.abc import Callable

from handrail.fsm.errors import StoreError
from handrail.handlers.storage.flags import owe_everyone
from handrail.persistence.erasure import request_scrub
from handrail.persistence.journal import forget_hashes
from handrail.persistence.schema import (
    FORMAT_2_INDEXES,
    FORMAT_2_TABLES,
    FORMAT_VERSION,
    create_statements,
    create_table,
    replace_view,
)
from handrail.persistence.store import Transaction


def _to_format_2(tx: Transaction) -> None:
    for statement in (*(create_table(t, tx.dialect) for t in FORMAT_2_TABLES), *FORMAT_2_INDEXES):
        tx.execute(statement)
    for statement in replace_view("mood_checkins", tx.dialect):
        tx.execute(statement)
    owe_everyone(tx)
    if forget_hashes(tx):
        request_scrub(tx, thorough=True)


# MIGRATIONS[n] takes a store from format n to n + 1. It reshapes what is stored, and never
# decides history again.
MIGRATIONS: dict[int, Callable[[Transaction], None]] = {1: _to_format_2}
# Older formats that only lack tables. One that cannot be migrated when it is opened is read as it
# is, and migrated before its first write. So whatever only reads must allow for those tables being
# absent, and a migration that changes a table's columns must empty this.
READ_AS_IS = frozenset({1})


def stored_version(tx: Transaction) -> int | None:
    """The store's format, or None if there is no store. A newer one is refused."""
    if not tx.has_table("handrail_store"):
        return None
    rows = tx.execute("SELECT format_version FROM handrail_store")
    if not rows or not isinstance(rows[0][0], int) or rows[0][0] < 1:
        raise StoreError("the database is damaged: its format version is missing")
    version: int = rows[0][0]
    if version > FORMAT_VERSION:
        raise StoreError(
            f"the database has format {version}, which is newer than this Handrail reads "
            f"({FORMAT_VERSION}); upgrade Handrail to open it"
        )
    return version


def migrate(tx: Transaction) -> None:
    version = stored_version(tx)
    if version is None:
        for statement in create_statements(tx.dialect):
            tx.execute(statement)
        columns = ("id", "format_version", "last_position", "deletions", "last_erasure", "scrubbed")
        tx.insert("handrail_store", columns, [(1, FORMAT_VERSION, 0, 0, 0, 0)])
        return
    for step in range(version, FORMAT_VERSION):
        MIGRATIONS[step](tx)
        tx.execute("UPDATE handrail_store SET format_version = ?", (step + 1,))
