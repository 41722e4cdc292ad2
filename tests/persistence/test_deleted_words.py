"""Nothing is left by which a guess at deleted words could be confirmed."""

import asyncio
import random
import shutil
from pathlib import Path

import pytest

from handrail import Controller, Engine, SignalError, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.storage.schema import SCHEMA, TABLES
from handrail.machines import Edge, Machine
from handrail.persistence import sqlite_scrub
from handrail.persistence.erasure import erase_subject
from handrail.persistence.transfer import move
from tests.support import MONDAY, bytes_on_disk, sql

ITEM = {"type": "evidence_added", "evidence_id": "e", "item_type": "photo", "id": "first"}
DELETIONS = {
    "deletion": [
        {"type": "settings", "cooling_off": False},
        {"type": "deletion_requested"},
        {"type": "deletion_confirmed"},
    ],
    "retraction": [{"type": "retracted", "signal": "first"}],
}


def every_row(tx):
    return {name: tx.select(name, [*table.columns]) for name, table in TABLES.items()}


@pytest.mark.parametrize("way", DELETIONS)
async def test_databases_that_differed_only_in_deleted_words_end_up_alike(way):
    async def rows_after(words):
        async with Controller(":memory:", clock=VirtualClock(MONDAY)) as coach:
            await coach.send({**ITEM, "preview": words})
            with pytest.raises(SignalError, match="already used for a different signal"):
                await coach.send({**ITEM, "preview": "A guess."})
            for signal in DELETIONS[way]:
                await coach.send(signal)
            for guess in (words, "A guess."):  # both now pass as repeats
                await coach.send({**ITEM, "preview": guess})
            return await runtime_of(coach).read(every_row)

    assert await rows_after("By the sea.") == await rows_after("On the bus.")


@pytest.fixture
def format_1(tmp_path):
    """With a hash, as the first release stored for any signal that had an id and words."""
    path = Path(shutil.copy(Path(__file__).with_name("format_1.db"), tmp_path))
    hashed = "fingerprint = 'feedfacefeedface ', signal_id = 'n' || revision"
    sql(path, f"UPDATE journal SET {hashed} WHERE text_id IS NOT NULL")
    assert b"feedface" in bytes_on_disk(path)
    return path


async def test_the_hashes_of_format_1_leave_the_file_and_repeats_are_still_known(format_1):
    async with Controller(format_1, clock=VirtualClock("2025-02-02T09:00Z")) as coach:
        before = await coach.export("person")
        noted = next(signal for signal in before if "note" in signal)
        await coach.send(noted)
        with pytest.raises(SignalError, match="already used"):
            await coach.send({**noted, "note": "Other words."})
        assert await coach.export("person") == before
    assert b"feedface" not in bytes_on_disk(format_1)


async def test_a_move_leaves_the_hashes_behind(format_1, postgres_url):
    await move(format_1, postgres_url, schema=SCHEMA)
    async with Controller(postgres_url, run_timers=False) as coach:
        assert "feedface" not in repr(await runtime_of(coach).read(every_row))


@pytest.mark.parametrize("bytes_in_a_slice", [sqlite_scrub.BYTES_IN_A_SLICE, 200_000])
async def test_erasing_leaves_no_stray_copy_in_a_file_of_any_size(
    tmp_path, monkeypatch, bytes_in_a_slice
):
    monkeypatch.setattr(sqlite_scrub, "BYTES_IN_A_SLICE", bytes_in_a_slice)
    path, rng = tmp_path / "db", random.Random(1)
    names = [f"name-{rng.getrandbits(32):08x}" + "x" * rng.randrange(200) for _ in range(1500)]
    gone, kept = names[:600], names[600:]
    lock = Machine("lock", ["a", "b"], [Edge("a", "go", "b")], signals={"go": {}})
    async with Engine(path, machines=lock) as engine, Engine(path, machines=lock) as other:
        for each in (engine, other):
            await asyncio.gather(*(each.send({"type": "go", "subject": name}) for name in names))
        await runtime_of(engine).write(lambda tx: [erase_subject(tx, name) for name in gone[1:]])
        assert await engine.erase(gone[0])
        for each in (other, engine):  # neither may write an uncleared page back from its cache
            await asyncio.gather(*(each.send({"type": "go", "subject": name}) for name in kept))
    stored = bytes_on_disk(path)
    assert [name for name in gone if name[:13].encode() in stored] == []
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert sql(path, "SELECT COUNT(*) FROM journal") == [(4 * len(kept),)]


async def test_frequent_erasures_do_not_keep_the_end_of_the_file_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_scrub, "BYTES_IN_A_SLICE", 200_000)
    path, rng = tmp_path / "db", random.Random(1)
    names = [f"name-{rng.getrandbits(32):08x}" + "x" * rng.randrange(200) for _ in range(1500)]
    gone, later = names[:600], names[600:640]
    lock = Machine("lock", ["a", "b"], [Edge("a", "go", "b")], signals={"go": {}})
    async with Engine(path, machines=lock) as engine:
        await asyncio.gather(*(engine.send({"type": "go", "subject": name}) for name in names))
        await runtime_of(engine).write(lambda tx: [erase_subject(tx, name) for name in gone])
        for name in later:
            await engine.erase(name)
        stored = bytes_on_disk(path)
    assert [name for name in gone if name[:13].encode() in stored] == []


async def test_closing_ends_though_the_file_went_in_the_middle_of_a_scrub(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_scrub, "BYTES_IN_A_SLICE", 4096)
    lock = Machine("lock", ["a", "b"], [Edge("a", "go", "b")], signals={"go": {}})
    engine = await Engine(tmp_path / "db", machines=lock).open()
    await engine.send({"type": "go"})
    assert await engine.erase("me")
    (tmp_path / "db").rename(tmp_path / "moved")
    await asyncio.wait_for(engine.close(), 5)
    assert sql(tmp_path / "moved", "SELECT deletions, scrubbed FROM handrail_store") == [(1, 0)]
