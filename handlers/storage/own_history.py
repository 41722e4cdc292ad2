"""What a person's own page reads of their past."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from handrail.fsm.calendar import DAY
from handrail.handlers.storage.schema import retracted
from handrail.persistence.journal import find_entry, revision_before
from handrail.persistence.queries import for_keys, value
from handrail.persistence.store import Transaction, marks

# A signal with no id goes by its type, its time and its place among those that share both.
# Unlike its revision, these are the same once it has been exported and replayed.
_MADE_UP_NAME = re.compile(r"handrail:(\w+)@(\d{1,12}\.\d{6})#(\d{1,9})", re.ASCII)


class Logged(NamedTuple):
    type: str
    at: float
    received_at: float
    name: str  # by which it can be retracted
    text_id: int | None
    fields: dict[str, Any]


def logged(
    tx: Transaction, subject: str, types: tuple[str, ...], start: float = 0, end: float = 1e12
) -> list[Logged]:
    """The signals that still stand, in order of time. Those too late to be coached on are here."""
    after = revision_before(tx, subject, start - DAY) if start else 0  # none came a day early
    rows = tx.execute(
        f"SELECT type, at, received_at, signal_id, text_id, body, revision NOT IN {retracted()} "
        f"FROM journal WHERE subject = ? AND type IN ({marks(len(types))}) "
        "AND revision > ? AND at >= ? AND at < ? ORDER BY at, revision",
        (subject, subject, *types, after, float(start), end),
    )
    found, earlier = [], Counter[str]()
    for kind, at, received_at, signal_id, text_id, body, stands in rows:
        moment = f"handrail:{kind}@{at:.6f}"
        if stands:
            name = signal_id or f"{moment}#{earlier[moment]}"
            found.append(Logged(kind, at, received_at, name, text_id, json.loads(body or "{}")))
        earlier[moment] += 1
    return found


def named_by(tx: Transaction, subject: str, retraction_id: str) -> Logged | None:
    """The signal that a retraction took back by its id."""
    retraction = find_entry(tx, subject, retraction_id)
    name = json.loads(retraction.body or "{}").get("signal", "") if retraction else ""
    if (old := find_entry(tx, subject, name)) is None:
        return None
    fields = json.loads(old.body or "{}")
    return Logged(old.type, old.at or old.received_at, old.received_at, name, old.text_id, fields)


def revision_named(tx: Transaction, subject: str, name: str) -> int | None:
    """Of the signal that `logged` made this name up for."""
    if not (parts := _MADE_UP_NAME.fullmatch(name)):
        return None
    sql = "SELECT revision FROM journal WHERE subject = ? AND type = ? AND ABS(at - ?) < 6e-7 "
    sql += "ORDER BY revision LIMIT 1 OFFSET ?"
    return value(tx, sql, subject, parts[1], float(parts[2]), int(parts[3]))


def first_logged(tx: Transaction, subject: str) -> tuple[float, float]:
    """The time of the earliest signal, and the time at which the first one arrived."""
    sql = "SELECT MIN(at), MIN(received_at) FROM journal WHERE subject = ?"
    at, received_at = tx.execute(sql, (subject,))[0]
    return at or 0.0, received_at or 0.0


def signal_ids_with(tx: Transaction, subject: str, ids: list[str]) -> set[str]:
    """Those of the ids that a signal has had."""
    sql = "SELECT signal_id FROM journal WHERE subject = ? AND signal_id IN {}"
    return {found for (found,) in for_keys(tx, sql, ids, subject)}


def protected_dates(tx: Transaction, subject: str, first: str, last: str) -> set[str]:
    sql = (
        "SELECT date FROM days WHERE subject = ? AND date >= ? AND date <= ? "
        "AND (excused OR sheltered OR away OR survival)"
    )
    return {date for (date,) in tx.execute(sql, (subject, first, last))}
