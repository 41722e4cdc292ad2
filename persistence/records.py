"""The tables that steps write through `Turn.record`, and the views over them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from handrail.persistence.schema import Kind
from handrail.persistence.store import Row, Transaction

# (table, subject, id) -> the columns to set, or None to remove the row.
RecordChanges = dict[tuple[str, str, str], dict[str, Any] | None]


def write_records(tx: Transaction, changes: RecordChanges) -> None:
    alike: dict[tuple[str, ...], list[Row]] = {}
    for (table, subject, row), columns in changes.items():
        if columns is None:
            tx.execute(f"DELETE FROM {table} WHERE subject = ? AND id = ?", (subject, row))
        else:
            alike.setdefault((table, *columns), []).append((subject, row, *columns.values()))
    for (table, *names), rows in alike.items():
        columns_written = ("subject", "id", *names)
        tx.insert(table, columns_written, encoded(tx, table, columns_written, rows), update=True)


def encoded(tx: Transaction, table: str, columns: Sequence[str], rows: Sequence[Row]) -> list[Row]:
    """Rows with their times and JSON made ready to bind."""
    kinds = tx.schema.tables[table].columns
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
        if decode := decoders.get(tx.schema.tables[table].columns[name]):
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


def snapshot_after(
    tx: Transaction, subject: str, machine: str, effect_id: str
) -> dict[str, Any] | None:
    """The state in a machine's next snapshot."""
    where = "WHERE subject = ? AND id > ? AND machine = ? ORDER BY id LIMIT 1"
    rows = tx.select("snapshots", ("state",), where, (subject, effect_id, machine))
    return rows[0][0] if rows else None
