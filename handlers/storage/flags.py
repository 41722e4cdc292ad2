"""The `flags` table, and the subjects whose past is still to be looked through for flags."""

from typing import Any, get_args

from handrail.handlers.storage.schema import TABLES
from handrail.handlers.vocabulary import Urgency
from handrail.persistence.journal import latest_step_at
from handrail.persistence.store import Transaction

FlagRow = dict[str, Any]
Place = tuple[int, float, float, str]  # in `_ORDER`, with the urgency's index

URGENCIES: tuple[str, ...] = get_args(Urgency)
_COLUMNS = tuple(TABLES["flags"].columns)
_CASES = " ".join(f"WHEN '{name}' THEN {-rank}" for rank, name in enumerate(URGENCIES))
_ORDER = (f"CASE urgency {_CASES} END", "raised_at", "opened_at", "id")


def _rows(tx: Transaction, where: str, *parameters: object) -> list[FlagRow]:
    rows = tx.select("flags", _COLUMNS, f"WHERE {where}", parameters)
    return [dict(zip(_COLUMNS, row, strict=True)) for row in rows]


def open_flags(
    tx: Transaction, subject: str | None, limit: int | None = None, after: Place | None = None
) -> list[FlagRow]:
    """One subject's, or with None everybody's: most urgent first, and then the newest.

    A repeat makes a flag new again. Of those raised together, the last to open is the newest.
    """
    where, parameters = "closed_at IS NULL", list[object]()
    if subject is not None:
        where, parameters = f"subject = ? AND {where}", [subject]
    if after:
        urgency, *times, flag = after
        where += f" AND ({', '.join(_ORDER)}) < (?, ?, ?, ?)"
        parameters += [-urgency, *map(tx.encoders["time"], times), flag]
    where += f" ORDER BY {' DESC, '.join(_ORDER)} DESC"
    return _rows(
        tx, where if limit is None else f"{where} LIMIT {min(limit, 2**62):d}", *parameters
    )


def open_flag(tx: Transaction, flag: str) -> FlagRow | None:
    return next(iter(_rows(tx, "id = ? AND closed_at IS NULL", flag)), None)


def closed_flag(tx: Transaction, flag: str) -> FlagRow | None:
    """No index serves this, so it is for explaining a refusal."""
    return next(iter(_rows(tx, "id = ? AND closed_at IS NOT NULL", flag)), None)


def every_flag(tx: Transaction, subject: str) -> list[FlagRow]:
    """Open or closed, oldest first."""
    return _rows(tx, "subject = ? ORDER BY id", subject)


def owe_everyone(tx: Transaction) -> None:
    sql = "INSERT INTO flags_owed (subject, through) SELECT subject, ? FROM subjects"
    tx.execute(sql, (latest_step_at(tx, None),))


def is_owed(tx: Transaction, subject: str) -> bool:
    return bool(tx.execute("SELECT 1 FROM flags_owed WHERE subject = ?", (subject,)))


def owed(tx: Transaction, after: str, limit: int) -> list[tuple[str, float]]:
    """The next subjects by name, each with the time of the last step from before flags."""
    sql = "SELECT subject, through FROM flags_owed WHERE subject > ? ORDER BY subject"
    return tx.execute(f"{sql} LIMIT {int(limit)}", (after,))


def settle(tx: Transaction, subject: str) -> None:
    """The caller holds the subject's lock."""
    tx.execute("DELETE FROM flags_owed WHERE subject = ?", (subject,))
