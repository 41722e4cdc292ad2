"""What the destinations have not accepted, and what becomes of an effect that is overtaken."""

from datetime import datetime
from typing import get_args

from pydantic import BaseModel

from handrail.fsm.calendar import utc
from handrail.handlers.model.effects import Effect, parse_effect
from handrail.persistence import deliveries, holds
from handrail.persistence.deliveries import Queue, State
from handrail.persistence.outbox import effect_at
from handrail.persistence.store import Transaction


class Undelivered(BaseModel, frozen=True):
    """An effect that a destination has not accepted. It holds none of the effect's text."""

    destination: str
    subject: str
    effect_id: str
    kind: str
    at: datetime
    state: State
    attempts: int
    next_attempt_at: datetime | None
    error: str | None


def undelivered(tx: Transaction, subject: str | None = None, limit: int = 100) -> list[Undelivered]:
    """What failed, what is being retried, what waits its turn, and last what expired."""
    rows = deliveries.listing(tx, subject, max(limit, 0))
    listed = [dict(zip(Undelivered.model_fields, row, strict=True)) for row in rows]
    for fields in listed:
        for time in ("at", "next_attempt_at"):
            fields[time] = None if fields[time] is None else utc(fields[time])
    return [Undelivered(**fields) for fields in listed]


def delivery_counts(tx: Transaction) -> dict[str, int]:
    """How many effects are `waiting`, `retrying`, `failed` and `expired`."""
    counts = deliveries.count_by_state(tx)
    return {state: counts.get(state, 0) for state in get_args(State)}


def destinations_held(tx: Transaction, now: float) -> dict[str, holds.Hold]:
    return holds.held(tx, now)


def has_expired(effect: Effect, now: float) -> bool:
    return effect.kind == "message" and now >= effect.expires_at.timestamp()


def drop(tx: Transaction, queue: Queue, position: int, now: float) -> None:
    """For an effect that may no longer be sent. If it only ran out of time, that is kept."""
    tx.lock_subjects([queue.subject])
    stored = effect_at(tx, position)
    if stored and has_expired(parse_effect(stored[0]), now):
        deliveries.expire(tx, queue, position, now)
    else:
        deliveries.remove(tx, queue, position, now)
