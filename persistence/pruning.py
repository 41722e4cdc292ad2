"""Removing old effects from the outbox, a little at a time."""

from typing import NamedTuple

from handrail.persistence.deliveries import UNDELIVERED
from handrail.persistence.outbox import IN_RANGE, id_range, remove
from handrail.persistence.queries import for_keys, value
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of

EFFECTS_AT_ONCE = 2000
_UNREAD = "live AND position + 0 > (SELECT MIN(position) FROM consumers)"


class Stretch(NamedTuple):
    """The old effects among some of one subject's."""

    unwanted: list[int]  # their positions
    awaited: int  # how many more a consumer or a destination has yet to take
    last_id: str | None  # go on from here; None: the subject has no more


def old_effects(tx: Transaction, subject: str, before: float, after: str) -> Stretch:
    """Transitions and events are never among them: explanations and reports rest on those."""
    first, last = id_range(origin_of(tx, subject) or "")
    rows = tx.execute(
        f"SELECT id, position, {_UNREAD} OR position IN ({UNDELIVERED}) {IN_RANGE} AND at < ? "
        f"AND kind NOT IN ('transition', 'event') ORDER BY id LIMIT {EFFECTS_AT_ONCE}",
        (subject, after or first, last, before),
    )
    unwanted = [position for _, position, is_awaited in rows if not is_awaited]
    last_id = rows[-1][0] if len(rows) == EFFECTS_AT_ONCE else None
    return Stretch(unwanted, len(rows) - len(unwanted), last_id)


def is_awaited(tx: Transaction, subject: str) -> bool:
    """Whether a consumer or a destination has yet to take one of the subject's effects."""
    sql = f"SELECT EXISTS (SELECT 1 {IN_RANGE} AND {_UNREAD}) OR EXISTS ({UNDELIVERED})"
    return bool(value(tx, sql, *id_range(origin_of(tx, subject) or ""), subject))


def remove_effects(tx: Transaction, subject: str, positions: list[int]) -> None:
    tx.lock_subjects([subject])
    remove(tx, positions)
    for_keys(tx, "DELETE FROM deliveries WHERE subject = ? AND position IN {}", positions, subject)
    if tx.schema.packer:
        tx.schema.packer(tx).tidy(subject)
