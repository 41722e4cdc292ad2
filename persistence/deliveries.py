"""The `deliveries` table: all that is yet to be done at least once, or never was.

A row is one effect on its way to one destination. Rows that share a subject, a destination and a
`line` are a queue in outbox order, of which only the first has a `next_attempt_at`. A row that is
done is removed, and a failed or expired one is kept outside its queue. Whoever changes a subject's
rows holds its lock.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from handrail.persistence.holds import lift_all
from handrail.persistence.journal import Entry
from handrail.persistence.outbox import last_position
from handrail.persistence.queries import for_keys, for_rows, value
from handrail.persistence.store import Row, Transaction, marks
from handrail.persistence.workers import alive_span

State = Literal["waiting", "retrying", "failed", "expired"]
Key = tuple[str, int]  # a destination and a position

ERRANDS = frozenset(("job", "job_cancelled", "send"))  # the effects that the engine itself acts on
# The engine's own destinations have a colon, which an operator's cannot.
JOB, SEND, ON = "job:", "send:", "on:"
AT_ONCE = 0.0  # as a `next_attempt_at`, it is due whatever the clock says
UNDELIVERED = "SELECT position FROM deliveries WHERE subject = ? AND state <> 'expired'"

_ROW = "WHERE destination = ? AND position = ?"
_FREE = (
    "(worker IS NULL OR worker NOT IN "
    "(SELECT name FROM workers WHERE name <> ? AND alive_until BETWEEN ? AND ?))"
)
_REFUSED = "state IN ('failed', 'retrying')"
_RANK = "CASE state WHEN 'failed' THEN 0 WHEN 'retrying' THEN 1 WHEN 'waiting' THEN 2 ELSE 3 END"


class Delivery(NamedTuple):
    destination: str
    position: int
    subject: str
    effect_id: str
    line: str | None = None  # its own effect's id, if it waits for no other
    attempts: int = 0  # that have ended
    kept: str | None = None  # what one attempt leaves for the next

    @property
    def key(self) -> Key:
        return self.destination, self.position

    @property
    def queue(self) -> tuple[str, str, str]:
        return self.subject, self.destination, self.line or ""

    @property
    def is_alone(self) -> bool:
        return self.line == self.effect_id


def rows_where(tx: Transaction, where: str, parameters: Sequence[Any]) -> list[Delivery]:
    sql = f"SELECT {','.join(Delivery._fields)} FROM deliveries d WHERE {where}"
    return [Delivery._make(row) for row in tx.execute(sql, parameters)]


def _by_subject(tx: Transaction) -> str:
    return tx.dialect.by_index.format("deliveries_subject")


def add(tx: Transaction, rows: Sequence[Delivery]) -> None:
    values = [(*row, "waiting", AT_ONCE if row.is_alone else None) for row in rows]
    tx.insert("deliveries", (*Delivery._fields, "state", "next_attempt_at"), values)
    _start(tx, rows)


def add_errands(tx: Transaction, errands: Iterable[tuple[int, Any]], among: int) -> None:
    """Takes effects, with their places `among` those that were last added to the outbox."""
    first, rows, cancelled = last_position(tx) - among + 1, [], []
    for place, effect in errands:
        about = (first + place, effect.subject, effect.id)
        if effect.kind == "job":
            rows.append(Delivery(JOB + effect.work, *about, effect.id))
        elif effect.kind == "send":
            rows.append(Delivery(SEND, *about, effect.to))
        else:
            cancelled.append((effect.subject, effect.job))
    add(tx, rows)
    for subject, job in cancelled:
        _cancel(tx, subject, job)


def _firsts(tx: Transaction, rows: Iterable[Delivery]) -> list[Key]:
    """Of each of these rows' queues."""
    sql = (
        f"SELECT column2, (SELECT position FROM deliveries {_by_subject(tx)} "
        "WHERE subject = column1 AND destination = column2 AND COALESCE(line, '') = column3 "
        "AND state IN ('waiting', 'retrying') ORDER BY position LIMIT 1) FROM {}"
    )
    queues = {row.queue for row in rows if not row.is_alone}
    return [(name, first) for name, first in for_rows(tx, sql, queues) if first]


def _start(tx: Transaction, rows: Iterable[Delivery]) -> None:
    """Makes the first of these rows' queues due, unless it has a time already."""
    sql = "UPDATE deliveries SET next_attempt_at = ? WHERE {} AND next_attempt_at IS NULL"
    _for_keys(tx, _firsts(tx, rows), sql, AT_ONCE)


def with_any_due(tx: Transaction, destinations: Iterable[str], now: float) -> set[str]:
    sql = (
        "SELECT column1 FROM {} WHERE (SELECT MIN(next_attempt_at) FROM deliveries "
        "WHERE destination = column1 AND next_attempt_at IS NOT NULL) <= ?"
    )
    return {name for (name,) in for_rows(tx, sql, zip(destinations), now)}


def due(
    tx: Transaction,
    destination: str,
    worker: str,
    now: float,
    limit: int,
    *,
    tried: bool | None,
    behind: Collection[str],
    through: int | None,
) -> list[Delivery]:
    """First attempts in outbox order, and then retries. With `tried`, only one sort.

    Left out are rows that another worker has, those past the position `through`, and those whose
    subject has an earlier one for a destination that they wait `behind`.
    """
    where = f"next_attempt_at <= ? AND {_FREE} AND destination = ?"
    if tried is not None:
        where += f" AND attempts {'>' if tried else '='} 0"
    if through is not None:
        where += " AND position + 0 <= ?"
    if behind:
        where += (
            f" AND NOT EXISTS (SELECT 1 FROM deliveries e {_by_subject(tx)} "
            f"WHERE e.subject = d.subject AND e.destination IN ({marks(len(behind))}) "
            "AND e.position < d.position AND e.next_attempt_at + 0 IS NOT NULL)"
        )
    bound = () if through is None else (through,)
    return rows_where(
        tx,
        f"{where} ORDER BY next_attempt_at, position LIMIT ?",
        (now, worker, *alive_span(), destination, *bound, *behind, limit),
    )


def backing_off(tx: Transaction, destination: str, refused_after: float) -> list[Delivery]:
    where = "destination = ? AND next_attempt_at > ? AND COALESCE(refused_at, 0) > ?"
    return rows_where(tx, where, (destination, AT_ONCE, refused_after))


def hasten(tx: Transaction, rows: Collection[Delivery]) -> None:
    """Ends their waits, unless they have been tried again since."""
    tx.lock_subjects({row.subject for row in rows})
    sql = "UPDATE deliveries SET next_attempt_at = next_attempt_at * 0 WHERE attempts = ? AND {}"
    for attempts in {row.attempts for row in rows}:
        _for_keys(tx, (row.key for row in rows if row.attempts == attempts), sql, attempts)


def next_due(tx: Transaction, destination: str, after: float, most_attempts: int) -> float | None:
    sql = "SELECT next_attempt_at FROM deliveries WHERE destination = ? AND next_attempt_at > ?"
    sql += " AND attempts < ? ORDER BY next_attempt_at LIMIT 1"
    return value(tx, sql, destination, after, most_attempts)


def _for_keys(tx: Transaction, keys: Iterable[Key], sql: str, *earlier: Any) -> list[Row]:
    """Runs a statement, which has {} for the rows, once for each destination."""
    positions, sql = defaultdict(list), sql.format("destination = ? AND position IN {}")
    for destination, position in keys:
        positions[destination].append(position)
    return [r for name, its in positions.items() for r in for_keys(tx, sql, its, *earlier, name)]


def claim(tx: Transaction, rows: Collection[Delivery], worker: str, now: float) -> set[Row]:
    """The key and the attempts of each that nobody has taken or settled since it was read."""
    sql = f"UPDATE deliveries SET worker = ? WHERE next_attempt_at + 0 <= ? AND {_FREE} AND {{}}"
    sql += " RETURNING destination, position, attempts"
    return {*_for_keys(tx, (row.key for row in rows), sql, worker, now, worker, *alive_span())}


def is_pending(tx: Transaction, row: Delivery) -> bool:
    """Whether it is still as it was claimed."""
    sql = f"SELECT 1 FROM deliveries {_ROW} AND effect_id = ? AND attempts = ?"
    return bool(tx.execute(sql, (*row.key, row.effect_id, row.attempts)))


def remove_jobs(tx: Transaction, done: Mapping[str, Key], endings: Iterable[Entry]) -> None:
    """An ending may also have been sent by an operator, or by a host that runs jobs its own way."""
    _for_keys(tx, done.values(), "DELETE FROM deliveries WHERE {}")
    for entry in endings:
        if isinstance(job := json.loads(entry.body or "{}").get("job"), str) and job not in done:
            _cancel(tx, entry.subject, job, JOB + entry.type.rpartition(".")[0])


def _cancel(tx: Transaction, subject: str, job: str, destination: str = f"{JOB}%") -> None:
    """One that is running stays, so that its result is recorded."""
    sql = "DELETE FROM deliveries WHERE subject = ? AND effect_id = ? AND worker IS NULL"
    tx.execute(f"{sql} AND destination LIKE ?", (subject, job, destination))


def remove(tx: Transaction, row: Delivery) -> None:
    tx.execute(f"DELETE FROM deliveries {_ROW} AND effect_id = ?", (*row.key, row.effect_id))
    _start(tx, [row])


def expire(tx: Transaction, row: Delivery) -> None:
    sql = f"UPDATE deliveries SET state = 'expired', next_attempt_at = NULL, worker = NULL {_ROW}"
    tx.execute(sql, row.key)
    _start(tx, [row])


def note_refusal(
    tx: Transaction, row: Delivery, cause: str, now: float, wait: float | None
) -> None:
    """With no wait before another attempt, it has failed."""
    state, again_at = ("failed", None) if wait is None else ("retrying", round(now + wait, 6))
    tx.execute(
        "UPDATE deliveries SET state = ?, attempts = ?, error = ?, kept = ?, refused_at = ?, "
        # It has no time if an earlier effect was put back meanwhile, and goes first.
        f"worker = NULL, next_attempt_at = next_attempt_at * 0 + ? {_ROW} AND effect_id = ?",
        (state, row.attempts + 1, cause, row.kept, now, again_at, *row.key, row.effect_id),
    )
    _start(tx, [row])


def remove_all(tx: Transaction, destination: str) -> int:
    """Says how many there were. The caller has locked every subject."""
    sql = "DELETE FROM deliveries WHERE destination = ? RETURNING 1"
    return len(tx.execute(sql, (destination,)))


def retry(tx: Transaction, effect_id: str | None = None) -> int:
    """Makes what failed or is backing off due now, in order. Says how many that is.

    With no effect named, that is all of it, and destinations that are on hold are tried again too.
    """
    where, named = _REFUSED, list[str]()
    if effect_id is not None:
        where += " AND effect_id = ? AND subject = (SELECT subject FROM outbox WHERE id = ?)"
        named += [effect_id] * 2
    rows = rows_where(tx, where, named)
    tx.lock_subjects({row.subject for row in rows})
    _for_keys(tx, _firsts(tx, rows), "UPDATE deliveries SET next_attempt_at = NULL WHERE {}")
    # A function is told its attempt's number, so that goes on rising.
    again = (
        "UPDATE deliveries SET state = 'waiting', next_attempt_at = CASE WHEN line = effect_id "
        "THEN 0 END, attempts = CASE WHEN destination LIKE '%:%' THEN attempts ELSE 0 END"
    )
    _for_keys(tx, (row.key for row in rows), f"{again} WHERE {{}} AND {_REFUSED}")
    _start(tx, rows)
    if effect_id is None:
        lift_all(tx)
    return len(rows)


def listing(
    tx: Transaction,
    subject: str | None,
    only: Literal["jobs", "failures"] | None,
    after: tuple[int, int, str],
    limit: int,
) -> list[Row]:
    """What failed, what is being retried, what waits its turn, and last what expired."""
    jobs = f"(destination LIKE '{JOB}%' OR destination = '{SEND}' AND kept IS NOT NULL)"
    where = {"jobs": jobs, "failures": _REFUSED, None: "true"}[only]
    whose, order = "" if subject is None else "AND subject = ?", f"{_RANK}, position, destination"
    return tx.execute(  # the page is chosen first, so that only its effects are looked up
        "SELECT destination, d.subject, effect_id, kind, at, state, attempts, next_attempt_at, "
        f"error, worker, {_RANK}, position FROM (SELECT * FROM deliveries WHERE {where} {whose} "
        f"AND ({order}) > (?, ?, ?) ORDER BY {order} LIMIT ?) d JOIN outbox o USING (position) "
        f"ORDER BY {order}",
        (*([] if subject is None else [subject]), *after, limit),
    )


def delivery_counts(tx: Transaction) -> dict[str, int]:
    counts = tx.execute("SELECT state, COUNT(*) FROM deliveries GROUP BY state")
    return dict.fromkeys(get_args(State), 0) | dict(counts)
