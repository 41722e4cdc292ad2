"""What a person's own page reads of their past."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from handrail.fsm.subject import Subject
from handrail.handlers.storage.schema import NOT_RETRACTED
from handrail.persistence.outbox import IN_RANGE, STORED, StoredEffect, id_range, number_at, whole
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
    rows = tx.execute(
        f"SELECT j.type, j.at, j.received_at, j.signal_id, j.text_id, j.body, {NOT_RETRACTED} "
        f"FROM journal j WHERE j.subject = ? AND j.type IN ({marks(len(types))}) "
        "AND j.at >= ? AND j.at < ? ORDER BY j.at, j.revision",
        (subject, *types, float(start), end),
    )
    found, earlier = [], Counter[str]()
    for kind, at, received_at, signal_id, text_id, body, stands in rows:
        moment = f"handrail:{kind}@{at:.6f}"
        if stands:
            name = signal_id or f"{moment}#{earlier[moment]}"
            found.append(Logged(kind, at, received_at, name, text_id, json.loads(body or "{}")))
        earlier[moment] += 1
    return found


def revision_named(tx: Transaction, subject: str, name: str) -> int | None:
    """Of the signal that `logged` made this name up for."""
    if not (parts := _MADE_UP_NAME.fullmatch(name)):
        return None
    rows = tx.execute(
        "SELECT revision FROM journal WHERE subject = ? AND type = ? AND ABS(at - ?) < 6e-7 "
        "ORDER BY revision LIMIT 1 OFFSET ?",
        (subject, parts[1], float(parts[2]), int(parts[3])),
    )
    return rows[0][0] if rows else None


def latest_messages(
    tx: Transaction, person: Subject, since: float, limit: int
) -> list[StoredEffect]:
    """Oldest first. The effects from before `since` are not even looked at."""
    before = number_at(tx, person.origin, person.ids, since - 1)
    bounds = f"{person.origin}-{before:08x}", id_range(person.origin)[1]
    sql = f"{STORED} {IN_RANGE} AND kind = 'message' AND at >= ? ORDER BY id DESC LIMIT ?"
    return whole(tx, tx.execute(sql, (*bounds, since, limit))[::-1])


def first_logged(tx: Transaction, subject: str) -> tuple[float, float]:
    """The time of the earliest signal, and the time at which the first one arrived."""
    sql = "SELECT MIN(at), MIN(received_at) FROM journal WHERE subject = ?"
    at, received_at = tx.execute(sql, (subject,))[0]
    return at or 0.0, received_at or 0.0


def signal_ids_with(tx: Transaction, subject: str, ids: list[str]) -> set[str]:
    """Those of the ids that a signal has had."""
    sql = f"SELECT signal_id FROM journal WHERE subject = ? AND signal_id IN ({marks(len(ids))})"
    return {found for (found,) in tx.execute(sql, (subject, *ids))} if ids else set()


def protected_dates(tx: Transaction, subject: str, first: str, last: str) -> set[str]:
    sql = (
        "SELECT date FROM days WHERE subject = ? AND date >= ? AND date <= ? "
        "AND (excused OR sheltered OR away OR survival)"
    )
    return {date for (date,) in tx.execute(sql, (subject, first, last))}
