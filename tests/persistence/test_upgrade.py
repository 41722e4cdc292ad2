"""From an older format. What could be done with a database that cannot be written still can."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from handrail import BusyError, Controller, StoreError, VirtualClock
from handrail.handlers.storage.schema import SCHEMA
from handrail.persistence import sqlite
from handrail.persistence.locations import store_at
from handrail.persistence.schema import FORMAT_VERSION
from handrail.persistence.transfer import move
from tests.support import restored, sql

WRITTEN_AT = "2025-02-02T09:00Z"
VERSION = "SELECT format_version FROM handrail_store"
TICK = {"type": "tick", "subject": "person"}
IN_ONE_PROCESS = """
import sys
from handrail.cli import main

for command in sys.argv[2:]:
    try:
        main([*command.split(), "--db", sys.argv[1]])
    except SystemExit as ending:
        for stream in (sys.stdout, sys.stderr):
            print(f"<exit {ending.code}>", file=stream, flush=True)
"""


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(Path(__file__).with_name("format_1.db"), tmp_path))


def coach_at(db):
    return Controller(db, clock=VirtualClock(WRITTEN_AT), run_timers=False)


@asynccontextmanager
async def opened(db):
    store = store_at(db, SCHEMA)
    await store.open()
    try:
        yield store
    finally:
        await store.close()


async def run(db, *statements):
    async with opened(db) as store:
        return await store.write(lambda tx: [tx.execute(each) for each in statements])


def shape_of(tx):
    names = [*SCHEMA.tables, *SCHEMA.views(tx.dialect)]
    return {name: set(tx.column_names(name)) for name in names}, [
        *map(tx.has_table, SCHEMA.indexes)
    ]


async def test_an_old_store_gains_the_shape_of_a_new_one(database, path):
    old = restored("format_1_midway", database) if database.startswith("postgres") else path
    async with opened(old) as upgraded, opened(":memory:") as new:
        assert await upgraded.read(shape_of) == await new.read(shape_of)


def test_a_read_only_file_is_read_as_it_is_and_refuses_signals(path, unavailable):
    prefix = []
    if os.geteuid() == 0:  # root may write anything, unless it gives that up
        if not shutil.which("setpriv"):
            unavailable("running as root, with no setpriv")
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    path.chmod(0o400)
    before = path.read_bytes()
    commands = (
        "export -s person",
        "report --json",
        "deliver --failed",
        "flags",
        "send tick -s person",
    )
    command = [*prefix, sys.executable, "-c", IN_ONE_PROCESS, path, *commands]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert re.findall(r"<exit (\d)>", done.stdout) == ["0", "0", "0", "2", "2"]
    outputs, errors = (text.split("<exit") for text in (done.stdout, done.stderr))
    assert len([json.loads(line) for line in outputs[0].splitlines()]) == 25
    assert "before there were flags" in errors[3]
    assert "is read-only" in errors[4]
    assert path.read_bytes() == before


async def test_a_locked_file_is_refused_untouched_and_opens_later(path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.1)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(BusyError, match="locked by another process"):
            await coach_at(path).open()
    assert sql(path, VERSION) == [(1,)]
    async with coach_at(path) as coach:
        await coach.send(TICK)
    assert sql(path, VERSION) == [(FORMAT_VERSION,)]


async def test_a_replica_of_an_older_format_names_the_cure(postgres_url):
    replica = f"{restored('format_1_midway', postgres_url)}%20-cdefault_transaction_read_only%3Don"
    with pytest.raises(StoreError, match=r"is read-only.*open it once on the primary"):
        await coach_at(replica).open()


async def test_move_takes_a_format_1_source_and_leaves_it_unchanged(path, postgres_url):
    before = path.read_bytes()
    assert (await move(path, postgres_url, schema=SCHEMA))["journal"] == 38
    assert path.read_bytes() == before
    assert await run(postgres_url, VERSION) == [[(FORMAT_VERSION,)]]
    async with coach_at(postgres_url) as moved, coach_at(path) as source:
        assert await moved.export("person") == await source.export("person")
        assert await moved.send(TICK) == await source.send(TICK)
