"""The `holds` table: destinations that have asked to be sent nothing, for a while or for good."""

from typing import NamedTuple

from handrail.persistence.store import Transaction


class Hold(NamedTuple):
    cause: str
    until: float | None  # None: until the operator lifts it


def held(tx: Transaction, now: float) -> dict[str, Hold]:
    sql = "SELECT destination, cause, ends_at FROM holds WHERE ends_at IS NULL OR ends_at > ?"
    return {name: Hold(cause, until) for name, cause, until in tx.execute(sql, (now,))}


def put(tx: Transaction, destination: str, hold: Hold) -> None:
    """Of two holds, the longer stands."""
    tx.execute(
        "INSERT INTO holds (destination, cause, ends_at) VALUES (?, ?, ?) "
        "ON CONFLICT (destination) DO UPDATE "
        "SET cause = excluded.cause, ends_at = excluded.ends_at WHERE holds.ends_at IS NOT NULL "
        "AND (excluded.ends_at IS NULL OR excluded.ends_at > holds.ends_at)",
        (destination, *hold),
    )


def lift_all(tx: Transaction) -> None:
    tx.execute("DELETE FROM holds")


def lift_beyond(tx: Transaction, moment: float) -> None:
    tx.execute("DELETE FROM holds WHERE ends_at > ?", (moment,))
