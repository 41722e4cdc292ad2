"""Feeds the backlog from the outbox. Each destination is a consumer, with a place and a lease."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from handrail.delivery import backlog
from handrail.delivery.destinations import Destination
from handrail.handlers.model.effects import parse_effect
from handrail.persistence import consumers, deliveries
from handrail.persistence.deliveries import Queue
from handrail.persistence.outbox import last_position, live_effects, positions_still_held
from handrail.persistence.store import Transaction
from handrail.runtime.consumers import take_lease

PAGE = 200
_PREFIX = "delivery:"


class Batch(NamedTuple):
    after: int
    through: int
    wanted: list[tuple[Queue, int, str]]  # with position and effect id


def register(tx: Transaction, names: Collection[str]) -> list[str]:
    """Starts each destination that is new at the outbox's end, and says which those are."""
    return [name for name in sorted(names) if consumers.start_at_end(tx, _PREFIX + name)]


def take_leases(tx: Transaction, names: Collection[str], reader: str) -> dict[str, int]:
    """The position of each destination that is now this reader's."""
    taken = consumers.leased_to_others(tx, reader, time.time())
    return {
        name: position
        for name in sorted(names)
        if _PREFIX + name not in taken
        and (position := take_lease(tx, _PREFIX + name, reader)) is not None
    }


def drop_leases(tx: Transaction, names: Collection[str], reader: str) -> None:
    for name in sorted(names):
        consumers.drop_lease(tx, _PREFIX + name, reader)


def discard(tx: Transaction, name: str) -> int | None:
    """Forgets all that a destination has not accepted, and says how much. None: no such name."""
    tx.lock_all()
    if not consumers.skip_to_end(tx, _PREFIX + name):
        return None
    return deliveries.remove_all(tx, name)


def read(tx: Transaction, destinations: Mapping[str, Destination], after: int, now: float) -> Batch:
    """Whether a message still fits is left to its attempt: a damaged subject then fails alone."""
    through = last_position(tx)
    rows = live_effects(tx, after, through, PAGE)
    wanted = [
        (Queue(effect.subject, name), position, effect.id)
        for position, effect in ((position, parse_effect(body)) for position, body, _ in rows)
        if not backlog.has_expired(effect, now)
        for name, destination in destinations.items()
        if destination.wants(effect)
    ]
    return Batch(after, rows[-1][0] if len(rows) == PAGE else through, wanted)


def store(tx: Transaction, batch: Batch, reader: str, now: float) -> None:
    """Queues a batch for the destinations that are still this reader's, and moves them past it."""
    present = {position for _, position, _ in batch.wanted}
    if present:
        tx.lock_subjects({queue.subject for queue, _, _ in batch.wanted})
        # A subject may have been erased since the batch was read.
        present = positions_still_held(tx, list(present))
    was = consumers.advance_leased(tx, reader, batch.after, batch.through)
    new = [
        (queue, position, effect_id)
        for queue, position, effect_id in batch.wanted
        if position in present and position > was.get(_PREFIX + queue.destination, batch.through)
    ]
    deliveries.add(tx, new, now)
