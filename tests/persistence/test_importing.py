"""An import into a database that is in use holds up nobody, and is stored whole or not at all."""

import asyncio

import pytest

from handrail import BusyError, Controller, InputError, VirtualClock
from handrail.fsm.fields import parse_moment
from handrail.handlers.assembly import Setup
from handrail.handlers.importers import Arrival
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.signals import parse_signal
from handrail.handlers.storage.schema import RECORDS, SCHEMA, TABLES
from handrail.persistence.locations import store_at
from handrail.runtime.replay import replay_into
from tests.support import MONDAY, assert_journal_rebuilds, random_history

ARRIVALS = [
    Arrival(
        now.timestamp(),
        parse_moment(signal.get("at", now)).timestamp(),
        parse_signal({**signal, "id": str(number)}),
        f"line {number}",
    )
    for number, (now, signal) in enumerate(random_history(11, 300))
]


async def transact(database, work):
    store = store_at(database, SCHEMA)
    await store.open()
    try:
        return await store.write(work)
    finally:
        await store.close()


async def store(database, arrivals, meanwhile=None, profile=None):
    """`meanwhile` is awaited when the last row has been decided."""
    loop = asyncio.get_running_loop()

    def on_arrival(arrival):
        if meanwhile and arrival is arrivals[-1]:
            asyncio.run_coroutine_threadsafe(meanwhile(), loop).result(5)

    options = {
        "kind": COACH,
        "setup": Setup.of(profile),
        "now": MONDAY.timestamp(),
        "on_arrival": on_arrival,
    }
    await transact(database, lambda tx: replay_into(tx, arrivals, ["me"], id, **options))


def rows_of_me(tx):
    return {
        table: sorted(tx.select(table, [*TABLES[table].columns], "WHERE subject = 'me'"), key=repr)
        for table in ("subjects", "timers", "journal", "texts", *RECORDS)
        if table != "monthly_analyses"  # which see more of what came later in a longer import
    }


@pytest.fixture
async def coach(database):
    async with Controller(database, clock=VirtualClock(MONDAY)) as controller:
        for subject in ("pausing", "leaving"):
            await controller.send({"type": "check_in", "subject": subject})
        yield controller


async def test_others_pause_and_are_erased_meanwhile_and_the_result_is_the_same(
    coach, database, tmp_path
):
    async def meanwhile():
        await coach.send({"type": "pause", "subject": "pausing"})
        await coach.erase("leaving")

    await store(database, ARRIVALS[:150])
    await store(database, ARRIVALS, meanwhile)
    assert await coach.subjects() == ["me", "pausing"]
    await assert_journal_rebuilds(coach)
    await store(tmp_path / "alone.db", ARRIVALS)
    async with Controller(tmp_path / "alone.db", clock=VirtualClock(MONDAY)) as alone:
        assert await coach.history() == await alone.history()
        assert await coach.export() == await alone.export()
    if not database.startswith("postgres"):
        expected = await transact(tmp_path / "alone.db", rows_of_me)
        assert await transact(database, rows_of_me) == expected


@pytest.mark.parametrize("deed", ["pause", "erase"])
async def test_the_subjects_own_live_write_wins_and_the_import_stores_nothing(
    coach, database, deed
):
    await store(database, ARRIVALS[:1])
    meanwhile = {"pause": lambda: coach.send({"type": "pause"}), "erase": lambda: coach.erase("me")}
    with pytest.raises(BusyError, match=r"'me' was changed or erased .* nothing was stored"):
        await store(database, ARRIVALS[:40], meanwhile[deed])
    if deed == "pause":
        assert [signal["type"] for signal in await coach.export()][1:] == ["pause"]
    else:
        assert "me" not in await coach.subjects()


async def test_a_profile_is_taken_up_with_the_import_or_not_at_all(coach, database):
    async def fail():
        raise InputError("a bad row")

    def profiles(tx):
        return len(tx.execute("SELECT 1 FROM profiles"))

    profile = {"identity": {"critical_below": 0.3}}
    with pytest.raises(InputError, match="a bad row"):
        await store(database, ARRIVALS[:40], fail, profile)
    assert ("me" in await coach.subjects(), await transact(database, profiles)) == (False, 1)
    await store(database, ARRIVALS[:40], None, profile)
    assert (len(await coach.export()), await transact(database, profiles)) == (40, 2)
    await coach.advance(MONDAY)  # the others take the profile up
    await assert_journal_rebuilds(coach)
