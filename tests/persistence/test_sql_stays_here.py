"""Only persistence/ and handlers/storage/ hold SQL, or use the parts of a transaction that take it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SQL = re.compile(
    r"\b(SELECT|INSERT INTO|DELETE FROM|WHERE|ORDER BY|GROUP BY|PRAGMA"
    r"|(CREATE|ALTER|DROP) (TABLE|INDEX|VIEW))\s|\bUPDATE\s.*\bSET\b"
)
RAW = {"execute", "executemany", "select", "insert", "encoders", "decoders", "dialect"}
# Lists have an `insert` and the crisis protocol an `execute`, so the receiver's name counts.
TRANSACTION = re.compile(r"(\b|_)(tx|transaction|connection|cursor|db)$")
DRIVERS = {"sqlite3", "aiosqlite", "psycopg", "psycopg_pool"}


def is_sql(node):
    match node:
        case ast.Constant(value=str(text)):
            return SQL.search(text)
        case ast.Attribute(value=receiver, attr=name) if name in RAW:
            return TRANSACTION.search(ast.unparse(receiver))
        case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
            return name.partition(".")[0] in DRIVERS
    return False


def lines_with_sql(source):
    return sorted({node.lineno for node in ast.walk(ast.parse(source)) if is_sql(node)})


def test_there_is_no_sql_outside_persistence():
    sources = [
        path
        for folder in ("handrail", "fsm", "handlers", "diagrams")
        for path in (ROOT / folder).rglob("*.py")
        if path.resolve().parent.name not in ("persistence", "storage")
    ]
    assert sources
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in sources
        for line in lines_with_sql(path.read_bytes())
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        'query = f"SELECT {names} FROM days"',
        'query = "UPDATE timers SET parked = NULL"',
        "self._tx.execute(query)",
        'ledger.tx.insert("texts", columns, rows)',
        'tx.select("days", columns)',
        'tx.encoders["time"](now)',
        "import sqlite3",
    ],
)
def test_sql_is_noticed(source):
    assert lines_with_sql(source) == [1]
