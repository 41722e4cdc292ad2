"""The first release's own report gave RED_FLAGS for the store that it wrote."""

import asyncio
import gzip
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from handrail import Controller, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.storage.flags import is_owed
from handrail.handlers.storage.schema import SCHEMA
from handrail.persistence.transfer import move
from handrail.reports import report
from tests.support import sql

STORES = Path(__file__).parents[2] / "persistence"
WRITTEN_AT = "2025-03-17T09:30Z"
RED_FLAGS = sorted(
    [(f"random-{number}", "risk_language") for number in (2, 3, 4)]
    + [
        (subject, "deletion_request")
        for subject in ("deleted", "hold-both", "hold-cooling", "hold-ripe", "random-1", "random-2")
    ]
)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((STORES / "format_1_midway.db.gz").read_bytes()))
    return path


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    if request.param == "sqlite":
        return request.getfixturevalue("path")
    import psycopg

    url = request.getfixturevalue("postgres_url")
    with psycopg.connect(url) as connection:
        connection.execute(gzip.decompress((STORES / "format_1_midway.sql.gz").read_bytes()))
    return url


def coach_at(db):
    return Controller(db, clock=VirtualClock(WRITTEN_AT))


async def flags_in(db):
    async with coach_at(db) as coach:
        flags = await coach.flags()
    assert {each.times for each in flags} <= {1}
    return sorted((each.subject, each.reason) for each in flags)


async def test_each_red_flag_is_opened_once_and_stays_closed(store):
    assert await asyncio.gather(flags_in(store), flags_in(store)) == [RED_FLAGS] * 2
    async with coach_at(store) as coach:
        (flag,) = await coach.flags("random-3")
        assert flag.raised_at == datetime(2025, 1, 20, 23, 40, tzinfo=UTC)
        about = {"subject": flag.subject, "flag": flag.flag, "by": "Sam", "outcome": "Known."}
        await coach.send({"type": "flag_closed", **about})
    assert await flags_in(store) == [each for each in RED_FLAGS if each[0] != "random-3"]


async def test_a_crash_midway_loses_and_repeats_nothing_and_no_extra_is_needed(path):
    script = f"""
import os, sys
sys.modules.update(dict.fromkeys(["jinja2", "matplotlib", "pygraphviz"]))
from handrail import SyncController, VirtualClock
from handrail.handlers.storage import flags
from handrail.handlers.live import upgrade
upgrade.SUBJECTS_IN_A_COMMIT, settle = 2, flags.settle
flags.settle = lambda tx, name: os._exit(9) if name == "random-3" else settle(tx, name)
SyncController({str(path)!r}, clock=VirtualClock({WRITTEN_AT!r})).open()
"""
    died = await asyncio.to_thread(subprocess.run, [sys.executable, "-c", script], check=False)
    assert died.returncode == 9
    assert 0 < len(sql(path, "SELECT id FROM flags")) < len(RED_FLAGS)
    assert await flags_in(path) == RED_FLAGS


async def test_a_damaged_subject_waits_alone_and_can_be_erased(path):
    sql(path, "UPDATE subjects SET state = x'c1' WHERE subject = 'deleted'")
    assert await flags_in(path) == RED_FLAGS[1:]
    async with coach_at(path) as coach:
        assert await runtime_of(coach).read(lambda tx: is_owed(tx, "deleted"))
        await coach.erase("deleted")
    assert sql(path, "SELECT subject FROM flags_owed") == []


async def test_a_moved_database_gets_them(path, postgres_url):
    await move(path, postgres_url, schema=SCHEMA)
    assert await flags_in(postgres_url) == RED_FLAGS


def test_a_report_shows_them_before_they_are_opened(path):
    found = report(path)
    assert sorted((each["subject"], each["reason"]) for each in found["flags"]) == RED_FLAGS
    assert next(p for p in found["subjects"] if p["subject"] == "random-3")["needs_attention"]
    assert sql(path, "SELECT id FROM flags") == []
