"""Nothing is left by which a guess at deleted words could be confirmed."""

import shutil
from pathlib import Path

import pytest

from handrail import Controller, SignalError, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.storage.schema import SCHEMA, TABLES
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
