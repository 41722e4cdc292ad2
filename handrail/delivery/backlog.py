"""What is yet to be done or never was, as an operator sees it."""

import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from handrail.fsm.calendar import utc
from handrail.fsm.errors import InputError
from handrail.persistence import deliveries, workers
from handrail.persistence.deliveries import JOB, SEND, State
from handrail.persistence.store import Transaction

_CURSOR = re.compile(r"([0-3])-([0-9]{1,18})-([^\0]+)")


class Undelivered(BaseModel, frozen=True, defer_build=True):
    """An effect on its way to a destination. It holds none of the effect's text."""

    destination: str
    subject: str
    effect_id: str
    kind: str
    at: datetime
    state: State
    attempts: int
    next_attempt_at: datetime | None
    error: str | None
    work: str | None
    running: bool
    has_worker: bool
    cursor: str


def undelivered(
    tx: Transaction,
    subject: str | None = None,
    limit: int = 100,
    after: Undelivered | str | None = None,
    only: Literal["jobs", "failures"] | None = None,
) -> list[Undelivered]:
    """What failed, what is being retried, what waits its turn, and last what expired."""
    if type(limit) is not int or not 0 <= limit < 2**31:
        raise InputError("limit: must be 0 or more, and under 2,147,483,648")
    start = (-1, 0, "")
    if after is not None:
        if not (found := _CURSOR.fullmatch(str(getattr(after, "cursor", after)))):
            raise InputError("after: expected the last row of a page, or its cursor")
        start = (int(found[1]), int(found[2]), found[3])
    alive, listed = workers.alive(tx), []
    served = {SEND}.union(*alive.values())
    for *columns, worker, rank, position in deliveries.listing(tx, subject, only, start, limit):
        row = dict(zip(Undelivered.model_fields, columns, strict=False))
        name, at, due = row["destination"], row["at"], row["next_attempt_at"]
        row |= {
            "at": utc(at),
            "next_attempt_at": None if due is None else utc(due or at),
            "work": name.removeprefix(JOB) if name.startswith(JOB) else None,
            "running": worker in alive,
            "has_worker": name in served,
            "cursor": f"{rank}-{position}-{name}",
        }
        listed.append(Undelivered(**row))
    return listed
