"""Real trouble with the database's file: a clear error, and what was stored stays intact."""

import asyncio
import json
import os
import resource
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from handrail import BusyError, Controller, StoreError, SyncController, VirtualClock
from handrail.persistence import sqlite
from tests.service.running import Service
from tests.support import MONDAY, assert_journal_rebuilds, handrail, sql


@pytest.fixture
def path(tmp_path):
    with SyncController(tmp_path / "coach.db") as coach:
        coach.send({"type": "journal", "text": "Kept."})
    return tmp_path / "coach.db"


def assert_intact(path):
    with SyncController(path) as coach:
        assert [signal["text"] for signal in coach.export()] == ["Kept."]


def assert_refused(done, cause):
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_disk_with_no_room(path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = handrail("send", "journal", f"text={'x' * 90_000}", "--db", path, preexec_fn=no_room)
    assert_refused(done, "the disk may be full")
    assert_intact(path)


def test_a_read_only_file_refuses_signals_but_still_exports(path, unavailable):
    prefix = []
    if os.geteuid() == 0:  # root may write anything, unless it gives that up
        if not shutil.which("setpriv"):
            unavailable("running as root, with no setpriv")
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    path.chmod(0o400)
    assert_refused(handrail("send", "tick", "--db", path, prefix=prefix), "is read-only")
    assert json.loads(handrail("export", "--db", path, prefix=prefix).stdout)["text"] == "Kept."
    for file in path.parent.iterdir():
        file.chmod(0o600)
    assert_intact(path)


async def test_a_locked_database_can_be_read_and_takes_the_signal_once_it_is_free(
    path, monkeypatch
):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.1)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        async with Controller(path) as coach:
            with pytest.raises(BusyError, match="locked by another process"):
                await coach.send({"type": "check_in"})
            assert len(await coach.export()) == 1
            other.execute("ROLLBACK")
            await coach.send({"type": "check_in"})
            assert len(await coach.export()) == 2


@pytest.mark.parametrize("keep", [1, 60, 4096, 0.5, -4096, -1, -100])
def test_a_truncated_file_is_named_and_left_as_it_is(path, keep):
    whole = path.read_bytes()
    cut = whole[: int(keep * len(whole)) if keep == 0.5 else keep]
    path.write_bytes(cut)
    with pytest.raises(StoreError, match=r"coach\.db is (damaged or cut short|not a Handrail)"):
        SyncController(path).open()
    assert path.read_bytes() == cut


@pytest.mark.parametrize("content", ["text", "other tables"])
def test_someone_elses_file_is_refused_and_left_as_it_is(content, tmp_path):
    path = tmp_path / "theirs.db"
    path.write_text("date,mood\n" * 50) if content == "text" else sql(path, "CREATE TABLE t (a)")
    before = path.read_bytes()
    assert_refused(handrail("send", "tick", "--db", path), "is not a Handrail database")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


async def test_a_newer_format_is_refused(database):
    async with Controller(database) as coach:
        newer = "UPDATE handrail_store SET format_version = 99"
        await coach._runtime.write(lambda tx: tx.execute(newer))
    with pytest.raises(StoreError, match=r"format 99, which is newer .* upgrade Handrail"):
        await Controller(database).open()


async def test_one_damaged_subject_is_named_and_can_still_export_and_erase(tmp_path):
    path = tmp_path / "coach.db"
    async with Controller(path, clock=VirtualClock(MONDAY)) as coach:
        for subject in ("hurt", "fine"):
            await coach.send({"type": "check_in", "subject": subject})
        sql(path, "UPDATE subjects SET state = x'c1' WHERE subject = 'hurt'")
        await coach.advance("2025-01-07T09:00")
        with pytest.raises(StoreError, match="stored state is damaged"):
            await coach.send({"type": "check_in", "subject": "hurt"})
        assert (await coach.send({"type": "check_in", "subject": "fine"})).status.streak_days == 2
        assert len(await coach.export("hurt")) == 1
        assert await coach.erase("hurt")
        await assert_journal_rebuilds(coach)


async def test_the_file_is_private_and_every_commit_is_synced(path):
    assert path.stat().st_mode & 0o777 == 0o600
    async with Controller(path) as coach:
        pragmas = ("journal_mode", "synchronous", "secure_delete")
        settings = await coach._runtime.write(
            lambda tx: [tx.execute(f"PRAGMA {p}") for p in pragmas]
        )
    assert settings == [[("wal",)], [(2,)], [(1,)]]


def test_a_server_and_the_command_line_write_to_one_file_at_once(tmp_path):
    with Service(tmp_path) as service, ThreadPoolExecutor(3) as pool:
        commands = [
            pool.submit(handrail, "send", "app_opened", "--db", service.db) for _ in range(6)
        ]
        posted = 0
        while not all(command.done() for command in commands):
            service.http.post("/v1/signals", json={"type": "check_in"}).raise_for_status()
            posted += 1
    assert [command.result().returncode for command in commands] == [0] * 6
    counts = "SELECT type, count(*) FROM journal WHERE at IS NOT NULL GROUP BY type"
    assert sql(service.db, counts) == [("app_opened", 6), ("check_in", posted)]

    async def reopen():
        async with Controller(service.db) as coach:
            await assert_journal_rebuilds(coach)

    asyncio.run(reopen())
