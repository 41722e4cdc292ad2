"""The `places` table: where each instance of a user's machine is, so that it can be found."""

from collections.abc import Collection, Iterable, Sequence

import msgspec

from handrail.fsm.subject import Subject
from handrail.persistence.store import KEYS_AT_ONCE, Row, Transaction, chunks, marks

_encode = msgspec.json.Encoder().encode


def shown(state: Subject, machines: Collection[str]) -> tuple[list[Row], str]:
    """A subject's rows in this table, and its `data` column."""
    rows, data, subject = [], {}, state.subject
    for name, instance in state.machines.items():
        if name in machines:
            data[name] = instance.data or {}
            rows.append((subject, name, "", instance.state, instance.since))
            if instance.regions:
                rows += [(subject, name, each, each, at) for each, at in instance.regions.items()]
    return rows, _encode(data).decode()


def save_places(tx: Transaction, rows: Sequence[Row]) -> None:
    tx.insert("places", ("subject", "machine", "region", "state", "since"), rows, update=True)


def remove_places(tx: Transaction, keys: Iterable[Row]) -> None:
    for key in keys:
        tx.execute("DELETE FROM places WHERE subject = ? AND machine = ? AND region = ?", key)


def longest_waiting(
    tx: Transaction,
    machine: str,
    places: Iterable[tuple[str, str]],
    after: tuple[float, str],
    until: float,
    limit: int,
) -> list[tuple[float, str]]:
    """(since, subject) of the first instances in any of these (region, state), after a cursor.

    Each place is one range of the index, so the cost does not grow with the table.
    """
    sql = (
        "SELECT since, subject FROM places WHERE machine = ? AND region = ? AND state = ? "
        f"AND (since, subject) > (?, ?) AND since <= ? ORDER BY since, subject LIMIT {int(limit)}"
    )
    found = (tx.execute(sql, (machine, *place, *after, until)) for place in places)
    return sorted(row for rows in found for row in rows)[:limit]


def count_places(tx: Transaction, machine: str) -> list[tuple[str, str, int]]:
    """(region, state, how many)"""
    sql = "SELECT region, state, COUNT(*) FROM places WHERE machine = ? GROUP BY region, state"
    return tx.execute(sql, (machine,))


def revisions_in(tx: Transaction, machine: str, states: Sequence[str]) -> list[tuple[str, int]]:
    """(subject, revision) of each instance in these states."""
    sql = (
        "SELECT s.subject, s.revision FROM places p JOIN subjects s ON s.subject = p.subject "
        "WHERE p.machine = ? AND p.region = '' AND p.state IN"
    )
    return [
        (subject, revision)
        for chunk in chunks(states, KEYS_AT_ONCE)
        for subject, revision in tx.execute(f"{sql} ({marks(len(chunk))})", (machine, *chunk))
    ]


def details(tx: Transaction, machine: str, subjects: Sequence[str]) -> dict[str, tuple[str, str]]:
    """By subject: the instance's state, and the data of all of that subject's instances."""
    sql = (
        "SELECT s.subject, p.state, s.data FROM subjects s JOIN places p ON p.subject = s.subject "
        "AND p.machine || '' = ? AND p.region || '' = '' WHERE s.subject IN"  # keeps to the keys
    )
    return {
        subject: (state, data)
        for chunk in chunks(subjects, KEYS_AT_ONCE)
        for subject, state, data in tx.execute(f"{sql} ({marks(len(chunk))})", (machine, *chunk))
    }


def since_of(tx: Transaction, machine: str, subject: str, region: str) -> float | None:
    """In a region, or else as a whole."""
    sql = "SELECT region, since FROM places WHERE subject = ? AND machine = ?"
    found: dict[str, float] = dict(tx.execute(sql, (subject, machine)))
    return found.get(region, found.get(""))
