"""Finding what was stored under a clock that ran ahead, and taking it out again."""

from collections.abc import Collection, Sequence
from typing import Any

from handrail.handlers.storage.schema import RECORDS
from handrail.persistence import deliveries, outbox
from handrail.persistence.outbox import IN_RANGE, id_range
from handrail.persistence.queries import for_keys, value
from handrail.persistence.records import RecordChanges, write_records
from handrail.persistence.store import Transaction

# These are cut back and not written again: people hold flags' ids, and no step makes an analysis.
CUT_BACK = ("flags", "monthly_analyses")
_AFTER = f"{IN_RANGE} AND at > ?"
_LATEST = "SELECT received_at FROM journal j WHERE j.subject = s.subject ORDER BY revision DESC"


def subjects_beyond(tx: Transaction, moment: float) -> list[str]:
    """Those whose latest step is dated after a moment."""
    sql = f"SELECT subject FROM subjects s WHERE ({_LATEST} LIMIT 1) > ?"
    return sorted(name for (name,) in tx.execute(sql, (moment,)))


def has_signals_after(tx: Transaction, subject: str, revision: int) -> bool:
    """A tick with no id only fires timers, so it does not count."""
    sql = (
        "SELECT 1 FROM journal WHERE subject = ? AND revision > ? AND at IS NOT NULL "
        "AND (type <> 'tick' OR signal_id IS NOT NULL) LIMIT 1"
    )
    return bool(tx.execute(sql, (subject, revision)))


def steps_around(tx: Transaction, subject: str, moment: float) -> tuple[int, float | None, float]:
    """How many steps come before the first one after a moment, when they end, and its own time."""
    sql = "SELECT revision, received_at FROM journal WHERE subject = ? AND received_at > ?"
    revision, leapt_to = tx.execute(f"{sql} ORDER BY revision LIMIT 1", (subject, moment))[0]
    sql = "SELECT MAX(received_at) FROM journal WHERE subject = ? AND revision < ?"
    return revision - 1, value(tx, sql, subject, revision), leapt_to


def handed_over(tx: Transaction, subject: str, origin: str, after: float) -> set[str]:
    """The ids of the effects after a moment that no consumer or destination is still owed."""
    read = "NOT live OR position + 0 <= (SELECT MIN(position) FROM consumers)"
    sql = f"SELECT id {_AFTER} AND ({read}) AND position NOT IN ({deliveries.UNDELIVERED})"
    return {effect_id for (effect_id,) in tx.execute(sql, (*id_range(origin), after, subject))}


def withhold(tx: Transaction, effect_ids: Sequence[str]) -> None:
    """Makes effects history, which no consumer is given."""
    for_keys(tx, "UPDATE outbox SET live = false WHERE id IN {} AND live", effect_ids)


def cut_journal(tx: Transaction, subject: str, kept: int) -> None:
    for table in ("journal", "checkpoints"):
        tx.execute(f"DELETE FROM {table} WHERE subject = ? AND revision > ?", (subject, kept))


def cut_effects(
    tx: Transaction, subject: str, origin: str, after: float, spared: Collection[str]
) -> None:
    rows = tx.execute(f"SELECT position, id {_AFTER}", (*id_range(origin), after))
    cut = {position for position, effect_id in rows if effect_id not in spared}
    for row in deliveries.rows_where(tx, "subject = ?", (subject,)):
        if row.position in cut:
            deliveries.remove(tx, row)
    outbox.remove(tx, sorted(cut))


def may_have_spared(tx: Transaction, origin: str) -> bool:
    """Only what a user's machine did is spared, and it keeps its date in the false future."""
    sql = f"SELECT 1 FROM places WHERE subject = (SELECT subject {IN_RANGE} ORDER BY id LIMIT 1)"
    return bool(tx.execute(sql, id_range(origin)))


def stored_records(tx: Transaction, subject: str) -> dict[tuple[str, str, str], dict[str, Any]]:
    found = {}
    for table in RECORDS.keys() - CUT_BACK:
        _, *columns = RECORDS[table].columns
        for row, *values in tx.select(table, columns, "WHERE subject = ?", (subject,)):
            given = zip(columns[1:], values, strict=True)
            found[table, subject, row] = {name: each for name, each in given if each is not None}
    return found


def replace_records(
    tx: Transaction, subject: str, rows: RecordChanges, after: float, spared: Collection[str]
) -> None:
    """Leaves a subject's public tables as they stood at a moment."""
    stored = stored_records(tx, subject) if spared else {}
    rows = rows | {key: stored[key] for key in stored if key[0] == "snapshots" and key[2] in spared}
    for table in RECORDS.keys() - CUT_BACK:
        tx.execute(f"DELETE FROM {table} WHERE subject = ?", (subject,))
    mine = (subject, tx.encoders["time"](after))
    tx.execute("DELETE FROM monthly_analyses WHERE subject = ? AND analysed_at > ?", mine)
    tx.execute("DELETE FROM flags WHERE subject = ? AND opened_at > ?", mine)
    for column, undone in (
        ("raised_at", "raised_at = opened_at"),
        ("overdue_at", "overdue_at = NULL"),
        ("taken_at", "taken_at = NULL, taken_by = NULL"),
        ("closed_at", "closed_at = NULL, closed_by = NULL, outcome = NULL"),
    ):
        tx.execute(f"UPDATE flags SET {undone} WHERE subject = ? AND {column} > ?", mine)
    write_records(tx, rows)
