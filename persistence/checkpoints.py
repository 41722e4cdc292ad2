"""The `checkpoints` table: a subject's state now and then, as a start for deciding again."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

from handrail.persistence.store import Row, Transaction

STEPS_BETWEEN = 800


class Checkpoint(NamedTuple):
    revision: int
    at: float
    upgraded: bool
    state: bytes


def add_checkpoints(tx: Transaction, rows: Sequence[Row]) -> None:
    packed = [(*row, zlib.compress(state)) for *row, state in rows]
    tx.insert("checkpoints", ("subject", *Checkpoint._fields), packed, update=True)


def start_afresh(tx: Transaction, subject: str, start: Checkpoint) -> None:
    """For a state that does not follow from the steps before it, one by one."""
    add_checkpoints(tx, [(subject, *start)])


def start_for(tx: Transaction, subject: str, until: float | None) -> Checkpoint | None:
    """For a moment, the last but one before it, so that the steps that led there are seen too.

    With None, only one that an upgrade or a merge left. No step before it is decided again.
    """
    where, parameters = "upgraded", [subject]
    if until is not None:
        where, parameters = "at <= ?", [subject, until]  # type: ignore[list-item]
    where = f"WHERE subject = ? AND {where} ORDER BY revision DESC LIMIT 2"
    rows = tx.select("checkpoints", Checkpoint._fields, where, parameters)
    found = (
        Checkpoint(revision, at, upgraded, zlib.decompress(state))
        for revision, at, upgraded, state in rows
    )
    return next((each for n, each in enumerate(found) if n or each.upgraded), None)


def lasting(tx: Transaction, subject: str) -> list[Checkpoint]:
    """Those that an upgrade or a merge left, which cannot be made again."""
    rows = tx.select("checkpoints", Checkpoint._fields, "WHERE subject = ? AND upgraded", [subject])
    return [Checkpoint._make((*row, zlib.decompress(state))) for *row, state in rows]


def forget_since(tx: Transaction, subject: str, moment: float) -> None:
    sql = "DELETE FROM checkpoints WHERE subject = ? AND at >= ? AND NOT upgraded"
    tx.execute(sql, (subject, moment))
