"""The `workers` table: the processes that are serving destinations. Its times are the system's."""

import json
import time
from collections.abc import Collection

from handrail.persistence.store import Transaction

LEASE_SECONDS = 6.0  # how long a worker keeps its claims after its process has died
_DISTANT_SECONDS = 3600.0


def alive_span() -> tuple[float, float]:
    """Of `alive_until`. A lease that ends far ahead was written before the clock was set back."""
    now = time.time()
    return now, now + _DISTANT_SECONDS


def alive(tx: Transaction) -> dict[str, list[str]]:
    """Each worker's destinations, the eldest worker first."""
    sql = "SELECT name, serves FROM workers WHERE alive_until BETWEEN ? AND ? ORDER BY since, name"
    return {name: json.loads(serves) for name, serves in tx.execute(sql, alive_span())}


def join(tx: Transaction, name: str, serves: Collection[str]) -> None:
    now = time.time()
    tx.execute("DELETE FROM workers WHERE alive_until < ?", (now - _DISTANT_SECONDS,))
    row = (name, json.dumps(list(serves)), now, now + LEASE_SECONDS)
    tx.insert("workers", ("name", "serves", "since", "alive_until"), [row], update=True)


def renew(tx: Transaction, name: str) -> None:
    sql = "UPDATE workers SET alive_until = ? WHERE name = ?"
    tx.execute(sql, (time.time() + LEASE_SECONDS, name))


def leave(tx: Transaction, name: str) -> None:
    tx.execute("DELETE FROM workers WHERE name = ?", (name,))
