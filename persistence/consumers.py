"""The `consumers` table: how far each named reader of the outbox is, and who holds the name."""

import time
from collections.abc import Collection

from handrail.persistence.queries import for_keys, value
from handrail.persistence.store import Transaction
from handrail.persistence.workers import LEASE_SECONDS


def lease(tx: Transaction, name: str, reader: str) -> int | None:
    """Takes or renews a name, and returns its position. None: another reader has it."""
    sql = (
        "INSERT INTO consumers (name, position, reader, lease_until) VALUES (?, 0, ?, ?) "
        "ON CONFLICT (name) DO UPDATE "
        "SET reader = excluded.reader, lease_until = excluded.lease_until "
        "WHERE consumers.reader IS NULL OR consumers.reader = excluded.reader "
        "OR consumers.lease_until < ? RETURNING position"
    )
    return value(tx, sql, name, reader, time.time() + LEASE_SECONDS, time.time())


def drop_lease(tx: Transaction, name: str, reader: str) -> None:
    tx.execute("UPDATE consumers SET reader = NULL WHERE name = ? AND reader = ?", (name, reader))


def positions(tx: Transaction) -> dict[str, int]:
    return dict(tx.execute("SELECT name, position FROM consumers"))


def acknowledge(tx: Transaction, name: str, position: int) -> None:
    tx.execute(
        "INSERT INTO consumers (name, position) VALUES (?, ?) ON CONFLICT (name) DO UPDATE "
        "SET position = excluded.position WHERE consumers.position < excluded.position",
        (name, position),
    )


def start_at_end(tx: Transaction, name: str) -> bool:
    """Adds a consumer at the outbox's end. False: it was there already, and is left as it is."""
    sql = (
        "INSERT INTO consumers (name, position) SELECT ?, last_position FROM handrail_store "
        "WHERE true ON CONFLICT (name) DO NOTHING RETURNING name"
    )
    return bool(tx.execute(sql, (name,)))


def skip_to_end(tx: Transaction, name: str) -> bool:
    """False: there is no such consumer."""
    sql = "UPDATE consumers SET position = (SELECT last_position FROM handrail_store)"
    return bool(tx.execute(f"{sql} WHERE name = ? RETURNING 1", (name,)))


def advance(tx: Transaction, names: Collection[str], after: int, through: int) -> set[str]:
    """Moves those of these consumers that are still at `after`, and gives them."""
    sql = "UPDATE consumers SET position = ? WHERE position = ? AND name IN {} RETURNING name"
    return {name for (name,) in for_keys(tx, sql, names, through, after)}
