"""The `deliveries` table: for each destination and subject, a queue of effects in outbox order.

Only the first of a queue has a `next_attempt_at`. A delivered effect's row is removed, and a failed
or expired one's is kept outside the queue. Whoever changes a subject's rows holds its lock.
"""

from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from handrail.persistence.holds import lift_all
from handrail.persistence.outbox import last_position
from handrail.persistence.store import Row, Transaction

State = Literal["waiting", "retrying", "failed", "expired"]

ERRANDS = frozenset(("job", "job_cancelled", "send"))  # the effects that the engine itself acts on

_QUEUE = "subject = ? AND destination = ? AND state IN ('waiting', 'retrying')"
_ROW = "WHERE destination = ? AND position = ?"


class Queue(NamedTuple):
    subject: str
    destination: str


class Head(NamedTuple):
    position: int
    attempts: int
    due_at: float | None


def listing(tx: Transaction, subject: str | None, limit: int) -> list[Row]:
    """What failed, what is being retried, what waits its turn, and last what expired."""
    where, parameters = ("", []) if subject is None else ("WHERE d.subject = ?", [subject])
    return tx.execute(
        "SELECT destination, d.subject, effect_id, kind, at, state, attempts, next_attempt_at, "
        f"error FROM deliveries d JOIN outbox o ON o.position = d.position {where} "
        "ORDER BY state = 'expired', state, d.position, destination LIMIT ?",
        (*parameters, limit),
    )


def count_by_state(tx: Transaction) -> dict[str, int]:
    return dict(tx.execute("SELECT state, COUNT(*) FROM deliveries GROUP BY state"))


def add(tx: Transaction, effects: Collection[tuple[Queue, int, str]], now: float) -> None:
    """Takes (queue, position, effect id)."""
    columns = ("subject", "destination", "position", "effect_id", "state", "attempts")
    rows = [(*queue, position, effect_id, "waiting", 0) for queue, position, effect_id in effects]
    tx.insert("deliveries", columns, rows)
    _start(tx, {queue for queue, _, _ in effects}, now)


def add_errands(tx: Transaction, errands: Iterable[tuple[int, Any]], among: int) -> None:
    """Takes effects, with their places `among` those that were last added to the outbox."""
    first = last_position(tx) - among + 1
    for place, effect in errands:
        if effect.kind == "job_cancelled":
            sql = "DELETE FROM deliveries WHERE subject = ? AND effect_id = ?"
            tx.execute(f"{sql} AND destination LIKE 'job:%'", (effect.subject, effect.job))
        else:
            name = f"job:{effect.work}" if effect.kind == "job" else "send:"
            add(tx, [(Queue(effect.subject, name), first + place, effect.id)], 0.0)


def remove_jobs(tx: Transaction, keys: Iterable[tuple[str, int]]) -> None:
    for key in keys:
        tx.execute(f"DELETE FROM deliveries {_ROW}", key)


def _start(tx: Transaction, queues: Iterable[Queue], now: float) -> None:
    for queue in queues:
        if (first := head(tx, queue)) and first.due_at is None:
            sql = f"UPDATE deliveries SET next_attempt_at = ? {_ROW}"
            tx.execute(sql, (now, queue.destination, first.position))


def head(tx: Transaction, queue: Queue) -> Head | None:
    columns = ("position", "attempts", "next_attempt_at")
    rows = tx.select("deliveries", columns, f"WHERE {_QUEUE} ORDER BY position LIMIT 1", queue)
    return Head._make(rows[0]) if rows else None


def due(
    tx: Transaction, destinations: Collection[str], now: float, limit: int
) -> list[tuple[Queue, State]]:
    """For each destination, up to `limit` queues due a first attempt, and as many due another."""
    is_due = "FROM deliveries WHERE next_attempt_at <= ?"
    sql = f"SELECT subject {is_due} AND destination = ? AND state = ? ORDER BY next_attempt_at"
    states: tuple[State, ...] = ("waiting", "retrying")
    return [
        (Queue(subject, destination), state)
        for (destination,) in tx.execute(f"SELECT DISTINCT destination {is_due}", (now,))
        if destination in destinations
        for state in states
        for (subject,) in tx.execute(f"{sql} LIMIT {limit}", (now, destination, state))
    ]


def remove(tx: Transaction, queue: Queue, position: int, now: float) -> None:
    tx.lock_subjects([queue.subject])
    tx.execute(f"DELETE FROM deliveries {_ROW}", (queue.destination, position))
    _start(tx, [queue], now)


def expire(tx: Transaction, queue: Queue, position: int, now: float) -> None:
    tx.lock_subjects([queue.subject])
    sql = f"UPDATE deliveries SET state = 'expired', next_attempt_at = NULL {_ROW}"
    tx.execute(sql, (queue.destination, position))
    _start(tx, [queue], now)


def remove_all(tx: Transaction, destination: str) -> int:
    """Says how many there were. The caller has locked every subject."""
    rows = "FROM deliveries WHERE destination = ?"
    count: int = tx.execute(f"SELECT COUNT(*) {rows}", (destination,))[0][0]
    tx.execute(f"DELETE {rows}", (destination,))
    return count


def note_refusal(
    tx: Transaction, queue: Queue, tried: Head, cause: str, again_at: float | None, now: float
) -> None:
    tx.lock_subjects([queue.subject])
    state = "failed" if again_at is None else "retrying"
    if (first := head(tx, queue)) and first.position != tried.position:
        again_at = None  # an earlier effect was put back meanwhile, and goes first
    tx.execute(
        f"UPDATE deliveries SET state = ?, attempts = ?, next_attempt_at = ?, error = ? {_ROW}",
        (state, tried.attempts + 1, again_at, cause, queue.destination, tried.position),
    )
    _start(tx, [queue], now)


def retry(tx: Transaction, now: float) -> int:
    """Makes all that failed or is backing off due now, in order. Says how many that is.

    Destinations that are on hold are tried again too.
    """
    refused = "state IN ('failed', 'retrying')"
    sql = f"SELECT DISTINCT subject, destination FROM deliveries WHERE {refused}"
    queues = [Queue(*row) for row in tx.execute(sql)]
    tx.lock_subjects({queue.subject for queue in queues})
    count = 0
    for queue in queues:
        mine = "WHERE subject = ? AND destination = ?"
        tx.execute(f"UPDATE deliveries SET next_attempt_at = NULL {mine}", queue)
        again = f"UPDATE deliveries SET state = 'waiting', attempts = 0 {mine}"
        count += len(tx.execute(f"{again} AND {refused} RETURNING 1", queue))
    _start(tx, queues, now)
    lift_all(tx)
    return count
