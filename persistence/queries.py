"""Shapes of statement that the modules of many tables need."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from handrail.persistence.store import KEYS_AT_ONCE, Row, Transaction, chunks, marks


def value(tx: Transaction, sql: str, *parameters: Any) -> Any | None:
    """The first column of the first row. None if there is no row."""
    rows = tx.execute(sql, parameters)
    return rows[0][0] if rows else None


def for_keys(tx: Transaction, sql: str, keys: Iterable[Any], *earlier: Any) -> list[Row]:
    """Runs a statement that has `IN {}` for any number of keys, after its `earlier` marks."""
    return [
        row
        for chunk in chunks([*keys], KEYS_AT_ONCE)
        for row in tx.execute(sql.format(f"({marks(len(chunk))})"), (*earlier, *chunk))
    ]


def for_rows(tx: Transaction, sql: str, rows: Iterable[Row], *later: Any) -> Iterator[Row]:
    """Runs a query that has `FROM {}` for these rows. Their columns are `column1` and so on."""
    for chunk in chunks([*rows], KEYS_AT_ONCE):
        table = f"(VALUES {','.join(f'({marks(len(row))})' for row in chunk)}) given"
        yield from tx.execute(sql.format(table), [*chain(*chunk), *later])
