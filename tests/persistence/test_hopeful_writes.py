"""A write that is gathered into one statement is stored whole or not at all, like any other."""

import sqlite3
from contextlib import closing

import pytest

from handrail import StoreError
from handrail.persistence import outbox, timers
from handrail.persistence.early import TooEarlyError
from handrail.persistence.locations import store_at
from handrail.persistence.schema import GENERAL
from handrail.persistence.sqlite_gathering import MOST_ROWS
from tests.support import sql

STORED = "SELECT (SELECT COUNT(*) FROM timers), COUNT(*), MAX(position) FROM outbox"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db"


@pytest.fixture
async def store(path):
    await (store := store_at(path, GENERAL)).open()
    await store.write(lambda tx: tx.write_mark())
    yield store
    await store.close()


def add(tx, *names, body="{}"):
    timers.save_timers(tx, [(name, 1.0, None) for name in names])
    outbox.add_effects(tx, [(name, name, "event", 1.0, True, body, None) for name in names])


@pytest.mark.parametrize("rows", [1, 9, MOST_ROWS // 2, MOST_ROWS + 1])
@pytest.mark.parametrize("reads", [False, True])
async def test_it_stores_what_a_plain_write_would(store, path, rows, reads):
    def work(tx):
        add(tx, "it's ?")
        assert not reads or outbox.last_position(tx) == 1
        add(tx, *map(str, range(rows)))

    await store.write(work, hopeful=True)
    assert sql(path, STORED) == [(rows + 1,) * 3]
    assert sql(path, "SELECT id FROM outbox ORDER BY position LIMIT 2") == [("it's ?",), ("0",)]


@pytest.mark.parametrize("reads", [False, True])
async def test_it_is_refused_after_another_writer(store, path, reads):
    def work(tx):
        add(tx, "a")
        assert not reads or outbox.last_position(tx)

    with closing(sqlite3.connect(path)) as other, other:
        other.execute("UPDATE handrail_store SET deletions = 1")
    with pytest.raises(TooEarlyError):
        await store.write(work, hopeful=True)
    assert sql(path, STORED) == [(0, 0, None)]
    await store.write(lambda tx: tx.write_mark())
    await store.write(work, hopeful=True)
    assert sql(path, STORED) == [(1, 1, 1)]


async def test_it_is_refused_if_a_row_that_it_took_for_absent_is_there(store, path):
    def work(tx):
        if not tx.finds("SELECT 1 FROM timers WHERE subject = ?", ("a",)):
            timers.save_timers(tx, [("a", 1.0, None), (str(next(numbers)), 1.0, None)])

    numbers = iter(range(2))
    await store.write(work, hopeful=True)
    with pytest.raises(TooEarlyError):
        await store.write(work, hopeful=True)
    assert sql(path, "SELECT subject FROM timers") == [("0",), ("a",)]


async def test_a_last_row_that_breaks_a_constraint_takes_the_rest_with_it(store, path):
    with pytest.raises(TooEarlyError):
        await store.write(lambda tx: add(tx, "a", "b", "a"), hopeful=True)
    assert sql(path, STORED) == [(0, 0, None)]


async def test_a_full_disk_stores_none_of_it_and_changes_the_mark(store, path):
    await store.write(lambda tx: tx.execute("PRAGMA max_page_count = 1"))
    marks = []

    def work(tx):
        add(tx, "a", "b", body="x" * 50_000)
        marks.append(tx.write_mark())

    with pytest.raises(StoreError, match="disk is full"):
        await store.write(work, hopeful=True)
    assert sql(path, STORED) == [(0, 0, None)]
    assert await store.write(lambda tx: tx.write_mark()) != marks[0]
