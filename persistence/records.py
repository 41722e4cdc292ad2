"""The tables that steps write through `Turn.record`, and the views over them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec

from handrail.persistence.schema import TABLES, Kind
from handrail.persistence.store import KEYS_AT_ONCE, Row, Transaction, marks
from handrail.persistence.subjects import origin_of

# (table, subject, id) -> the columns to set, or None to remove the row.
RecordChanges = dict[tuple[str, str, str], dict[str, Any] | None]


def write_records(tx: Transaction, changes: RecordChanges) -> None:
    alike: dict[tuple[str, ...], list[Row]] = {}
    for (table, subject, row), columns in changes.items():
        if columns is None:
            tx.execute(f"DELETE FROM {table} WHERE subject = ? AND id = ?", (subject, row))
            if table == "capsules":
                sql = "DELETE FROM capsule_feedback WHERE subject = ? AND capsule_id = ?"
                tx.execute(sql, (subject, row))
        else:
            alike.setdefault((table, *columns), []).append((subject, row, *columns.values()))
    for (table, *names), rows in alike.items():
        columns_written = ("subject", "id", *names)
        tx.insert(table, columns_written, _encoded(tx, table, columns_written, rows), update=True)


def _encoded(tx: Transaction, table: str, columns: Sequence[str], rows: Sequence[Row]) -> list[Row]:
    """Rows with their times and JSON made ready to bind."""
    kinds = TABLES[table].columns
    encoders = [
        (i, tx.encoders[kinds[c]]) for i, c in enumerate(columns) if kinds[c] in tx.encoders
    ]
    result = []
    for row in rows:
        values = list(row)
        for index, encode in encoders:
            if values[index] is not None:
                values[index] = encode(values[index])
        result.append(tuple(values))
    return result


def record_columns(
    tx: Transaction, table: str, subject: str, names: Sequence[str]
) -> list[Sequence[Any]]:
    """A subject's records by column, which is several times faster to decode than by row."""
    sql = f"SELECT {','.join(names)} FROM {table} WHERE subject = ? ORDER BY id"
    rows = tx.execute(sql, (subject,))
    columns: list[Sequence[Any]] = [*zip(*rows, strict=True)] or [()] * len(names)
    decoders: dict[str, Callable[[Any], Any]] = {
        "time": tx.decoders["time"],
        "json": msgspec.json.decode,
    }
    for place, name in enumerate(names):
        if decode := decoders.get(TABLES[table].columns[name]):
            columns[place] = [value and decode(value) for value in columns[place]]
    return columns


def all_records(tx: Transaction, table: str, columns: Mapping[str, Kind]) -> list[dict[str, Any]]:
    """A whole table or view, with values that read the same on every database."""
    decoders = [tx.decoders.get(kind) for kind in columns.values()]
    return [
        {
            name: value if decode is None or value is None else decode(value)
            for name, decode, value in zip(columns, decoders, row, strict=True)
        }
        for row in tx.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY subject, id")
    ]


def evidence_rows(
    tx: Transaction, subject: str, columns: Sequence[str], ids: Collection[str] | None
) -> list[Row]:
    """Sorted, and at least those with these evidence ids: with None, or very many, all."""
    where, parameters = "WHERE subject = ?", [subject]
    if ids is not None and len(ids) <= KEYS_AT_ONCE:
        where += f" AND evidence_id IN ({marks(len(ids)) or 'NULL'})"
        parameters += ids
    # Sorted here: ORDER BY would tempt SQLite off the index on evidence_id.
    return sorted(tx.select("evidence", columns, where, parameters))


def episodes_detected(tx: Transaction, subject: str, start: float, end: float) -> list[Row]:
    """(failure mode, time, intervention, score), oldest first, leaving out corrected ones."""
    encode = tx.encoders["time"]
    return tx.select(
        "failure_mode_events",
        ("failure_mode", "detected_at", "intervention_key", "effectiveness_score"),
        "WHERE subject = ? AND detected_at >= ? AND detected_at < ? "
        "AND (COALESCE(resolution_signal, '') <> 'corrected' OR intervention_type = 'own_machine') "
        "ORDER BY id",
        (subject, encode(start), encode(end)),
    )


def dates_present(tx: Transaction, subject: str, first: str, stop: str) -> list[str]:
    """The ISO dates, from `first` and before `stop`, on which a subject was not away."""
    if (origin := origin_of(tx, subject)) is None:
        return []
    # A day's id ends in its date, so this reads only the span however long the history is.
    sql = "SELECT date FROM days WHERE subject = ? AND id >= ? AND id < ? AND NOT away"
    return [date for (date,) in tx.execute(sql, (subject, f"{origin}-{first}", f"{origin}-{stop}"))]


def snapshot_after(
    tx: Transaction, subject: str, machine: str, effect_id: str
) -> dict[str, Any] | None:
    """The state in a machine's next snapshot."""
    where = "WHERE subject = ? AND id > ? AND machine = ? ORDER BY id LIMIT 1"
    rows = tx.select("snapshots", ("state",), where, (subject, effect_id, machine))
    return rows[0][0] if rows else None


def newest_snapshots(
    tx: Transaction, subject: str, machine: str, count: int, *, vectors: bool
) -> list[Row]:
    """(id, at, context, state, purpose vector or None), newest first."""
    columns = ("id", "at", "context", "state", *(["purpose_vector"] if vectors else []))
    where = "WHERE subject = ? AND machine = ? ORDER BY id DESC LIMIT ?"
    rows = tx.select("snapshots", columns, where, (subject, machine, count))
    return rows if vectors else [(*row, None) for row in rows]
