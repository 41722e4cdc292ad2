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
    where, bounds = ("upgraded", []) if until is None else ("at <= ?", [until])
    found = _where(tx, f"{where} ORDER BY revision DESC LIMIT 2", subject, *bounds)
    return next((each for n, each in enumerate(found) if n or each.upgraded), None)


def lasting(tx: Transaction, subject: str) -> list[Checkpoint]:
    """Those that an upgrade or a merge left, which cannot be made again."""
    return _where(tx, "upgraded", subject)


def _where(tx: Transaction, where: str, *values: object) -> list[Checkpoint]:
    rows = tx.select("checkpoints", Checkpoint._fields, f"WHERE subject = ? AND {where}", values)
    return [Checkpoint._make((*row, zlib.decompress(state))) for *row, state in rows]


def forget_since(tx: Transaction, subject: str, moment: float) -> None:
    sql = "DELETE FROM checkpoints WHERE subject = ? AND at >= ? AND NOT upgraded"
    tx.execute(sql, (subject, moment))
