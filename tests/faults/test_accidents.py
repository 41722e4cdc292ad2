"""Ordinary accidents to a database: it is deleted, fills its disk, is restored, or fails over."""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest

from handrail import BusyError, Controller, StoreError, SyncController, VirtualClock
from handrail.persistence import sqlite, sqlite_file
from tests.service.running import PULSE, Service
from tests.support import MONDAY, assert_journal_rebuilds, handrail, sql

KEPT = {"type": "journal", "text": "Kept."}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").mkdir()
    with SyncController(tmp_path / "data" / "coach.db") as coach:
        coach.send(KEPT)
    return tmp_path / "data" / "coach.db"


def health(service):
    metrics = service.http.get("/metrics").raise_for_status().text
    return service.http.get("/healthz").status_code, "handrail_database_up 1" in metrics


def test_a_service_whose_file_is_deleted_refuses_signals_and_is_unhealthy(tmp_path, path):
    with Service(tmp_path, db=str(path)) as service:
        assert health(service) == (200, True)
        path.unlink()
        assert service.http.post("/v1/signals", json=PULSE).status_code == 503
        assert health(service) == (503, False)


@pytest.mark.parametrize("accident", ["moved", "replaced", "log deleted"])
async def test_a_file_that_is_taken_away_is_noticed_and_nothing_stored_is_lost(path, accident):
    backup, moved = path.with_name("backup"), path.with_name("moved")
    shutil.copy(path, backup)
    async with Controller(path) as coach:
        await coach.send({"type": "check_in"})
        if accident == "log deleted":
            path.with_suffix(".db-wal").unlink()
        else:
            path.rename(moved)
        if accident == "replaced":
            backup.rename(path)
        for call in (lambda: coach.send(PULSE), coach.status):
            with pytest.raises(StoreError, match="deleted, moved or replaced"):
                await call()
    async with Controller(path if accident == "log deleted" else moved) as coach:
        assert len(await coach.export()) == 2
    if accident == "replaced":  # the old log must not be laid over the backup
        async with Controller(path) as coach:
            assert len(await coach.export()) == 1


def test_health_shows_that_writes_fail_and_that_they_work_again(tmp_path, path):
    with Service(tmp_path, db=str(path)) as service:
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (400_000, unlimited))
        sent = (service.http.post("/v1/signals", json=KEPT).status_code for _ in range(200))
        assert next(status for status in sent if status != 200) == 503
        assert health(service) == (503, False)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert health(service) == (200, True)
        assert service.http.post("/v1/signals", json=KEPT).status_code == 200


@pytest.mark.parametrize("later", [timedelta(0), timedelta(minutes=5)])
async def test_after_a_restore_no_id_names_a_second_effect(tmp_path, later):
    path, clock = tmp_path / "coach.db", VirtualClock(MONDAY)

    async def effects_of(*signals):
        async with Controller(path, clock=clock) as coach:
            steps = [await coach.send(signal) for signal in signals]
            await assert_journal_rebuilds(coach)
        return {effect.id: effect for step in steps for effect in step.effects}

    await effects_of({"type": "check_in"})
    backup = path.read_bytes()
    lost = await effects_of(*[{"type": "task_requested", "task": "walk"}] * 12)
    path.write_bytes(backup)
    clock.set(MONDAY + later)
    new = await effects_of({"type": "journal", "text": "I want to kill myself."})
    assert "risk_language" in [getattr(effect, "event", None) for effect in new.values()]
    assert not new.keys() & lost.keys()
    assert list(new) == sorted(new)


def test_an_old_sqlite_is_refused_by_its_version(path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"has SQLite 3\.34\.1, and Handrail needs 3\.35\.0"):
        SyncController(path).open()


async def test_commits_are_flushed_and_the_log_is_copied_only_under_the_write_lock(
    path, monkeypatch
):
    monkeypatch.setattr(sqlite, "LONGEST_LOG_BYTES", 0)
    monkeypatch.setattr(sqlite_file, "LOG_CHECK_SECONDS", 0)
    async with Controller(path) as coach:
        pragmas = ("PRAGMA fullfsync", "PRAGMA wal_autocheckpoint")
        assert await coach._runtime.write(lambda tx: [*map(tx.execute, pragmas)]) == [
            [(1,)],
            [(0,)],
        ]
        for _ in range(50):
            await coach.send(KEPT)
        assert path.with_suffix(".db-wal").stat().st_size < 200_000
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as without_log:
            assert without_log.execute("SELECT count(*) FROM texts").fetchone() == (51,)


KILLED = """
import os, sys
from handrail import SyncController
SyncController(sys.argv[1]).open().send({"type": "journal", "text": "In the log."})
os._exit(0)
"""


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("trouble", ["read-only folder", "full disk"])
def test_export_works_where_nothing_can_be_written(path, trouble, killed, unavailable):
    if killed:
        subprocess.run([sys.executable, "-c", KILLED, path], check=True)
        path.with_suffix(".db-shm").unlink()
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))}
    if trouble == "read-only folder":
        options = {}
        path.parent.chmod(0o500)
        if os.geteuid() == 0:  # root may write anything, unless it gives that up
            if not shutil.which("setpriv"):
                unavailable("running as root, with no setpriv")
            options = {
                "prefix": ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
            }
    exported = handrail("export", "--db", path, **options)
    refused = handrail("send", "tick", "--db", path, **options)
    path.parent.chmod(0o700)
    words = [json.loads(line)["text"] for line in exported.stdout.splitlines()]
    assert (words, exported.stderr) == (["Kept.", "In the log."][: 1 + killed], "")
    assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)
    assert sql(path, "SELECT count(*) FROM texts") == [(1 + killed,)]


async def test_a_server_that_was_read_only_for_a_while_takes_the_next_signal(postgres_url):
    import psycopg

    name = postgres_url.rpartition("%3D")[2]
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}' SUPERUSER")
        try:
            url = f"{postgres_url}&user={name}&password={name}"
            await (await Controller(url).open()).close()
            # A connection keeps the setting that it began with, as it would keep its old server.
            admin.execute(f"ALTER ROLE {name} SET default_transaction_read_only = on")
            async with Controller(url) as coach:
                with pytest.raises(BusyError, match="is read-only"):
                    await coach.send(KEPT)
                assert await coach.subjects() == []
                admin.execute(f"ALTER ROLE {name} RESET default_transaction_read_only")
                await coach.send(KEPT)
                assert len(await coach.export()) == 1
        finally:
            admin.execute(f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")
