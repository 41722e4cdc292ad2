"""From format 1 to 2. What could be done with a database that cannot be written still can."""

import json
import os
import shutil
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from handrail import BusyError, Controller, StoreError, VirtualClock
from handrail.persistence import sqlite
from handrail.persistence.locations import store_at
from handrail.persistence.schema import FORMAT_2_TABLES, FORMAT_VERSION
from handrail.persistence.transfer import move
from tests.support import handrail, sql

WRITTEN_AT = "2025-02-02T09:00Z"
VERSION = "SELECT format_version FROM handrail_store"
TICK = {"type": "tick", "subject": "person"}


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(Path(__file__).with_name("format_1.db"), tmp_path))


def coach_at(db):
    return Controller(db, clock=VirtualClock(WRITTEN_AT), run_timers=False)


@asynccontextmanager
async def opened(db):
    store = store_at(db)
    await store.open()
    try:
        yield store
    finally:
        await store.close()


async def run(db, *statements):
    async with opened(db) as store:
        return await store.write(lambda tx: [tx.execute(each) for each in statements])


async def back_to_format_1(db):
    with_views = " CASCADE" if db.startswith("postgres") else ""
    dropped = [f"DROP TABLE {table}{with_views}" for table in FORMAT_2_TABLES]
    await run(
        db, *dropped, "DROP INDEX timers_parked", "UPDATE handrail_store SET format_version = 1"
    )


async def test_a_new_store_has_the_index_and_an_old_one_gains_it_when_opened(database):
    await back_to_format_1(database)
    async with opened(database) as store:
        assert await store.read(lambda tx: tx.has_table("timers_parked"))
        assert await store.read(lambda tx: tx.execute(VERSION)) == [(FORMAT_VERSION,)]


def test_a_read_only_file_is_read_as_it_is_and_refuses_signals(path, unavailable):
    prefix = []
    if os.geteuid() == 0:  # root may write anything, unless it gives that up
        if not shutil.which("setpriv"):
            unavailable("running as root, with no setpriv")
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    path.chmod(0o400)
    before, where = path.read_bytes(), ("--subject", "person", "--db", path)
    exported = handrail("export", *where, prefix=prefix)
    assert len([json.loads(line) for line in exported.stdout.splitlines()]) == 25
    assert handrail("report", "--json", "--db", path, prefix=prefix).returncode == 0
    assert handrail("deliver", "--failed", "--db", path, prefix=prefix).returncode == 0
    unlisted = handrail("flags", "--db", path, prefix=prefix)
    assert (unlisted.returncode, "before there were flags" in unlisted.stderr) == (2, True)
    refused = handrail("send", "tick", *where, prefix=prefix)
    assert (refused.returncode, "is read-only" in refused.stderr) == (2, True)
    assert path.read_bytes() == before


async def test_a_locked_file_is_read_and_then_migrated_by_its_first_write(path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.1)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        async with coach_at(path) as coach:
            assert len(await coach.export("person")) == 25
            with pytest.raises(BusyError, match="locked by another process"):
                await coach.send(TICK)
            other.execute("ROLLBACK")
            assert sql(path, VERSION) == [(1,)]
            await coach.send(TICK)
    assert sql(path, VERSION) == [(FORMAT_VERSION,)]


async def test_a_read_only_server_is_read_as_it_is_and_refuses_signals(path, postgres_url):
    await move(path, postgres_url)
    await back_to_format_1(postgres_url)
    # Stands in for a replica.
    async with coach_at(f"{postgres_url}%20-cdefault_transaction_read_only%3Don") as coach:
        assert len(await coach.export("person")) == 25
        with pytest.raises(StoreError, match="is read-only"):
            await coach.send(TICK)


async def test_move_takes_a_format_1_source_and_leaves_it_unchanged(path, postgres_url):
    before = path.read_bytes()
    assert (await move(path, postgres_url))["journal"] == 38
    assert path.read_bytes() == before
    assert await run(postgres_url, VERSION) == [[(FORMAT_VERSION,)]]
    async with coach_at(postgres_url) as moved, coach_at(path) as source:
        assert await moved.export("person") == await source.export("person")
        assert await moved.send(TICK) == await source.send(TICK)
