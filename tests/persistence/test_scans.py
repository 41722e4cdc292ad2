"""Reads that look at only part of a table, and going through every subject."""

from datetime import timedelta

import pytest

from handrail import Controller, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.live.archive import ARCHIVE
from handrail.handlers.live.merging import merge_into
from handrail.handlers.model.signals import CheckIn
from handrail.handlers.storage.own_history import logged
from handrail.persistence import timers
from handrail.persistence.subjects import origin_of, subject_pages
from handrail.reading.history import Arrival
from tests.support import MONDAY

NAMES = ["Zoe", "ann", "bo", "cy", "émile"]
DAY = timedelta(days=1)
DOOR = {
    "name": "door",
    "initial": "shut",
    "signals": {"opened": {}},
    "states": {
        "shut": {"on": {"opened": {"to": "open"}}},
        "open": {"after": {"wait": "20d", "to": "shut"}},
    },
}


@pytest.fixture
async def runtime(database):
    async with Controller(database, clock=VirtualClock(MONDAY), run_timers=False) as coach:
        for name in reversed(NAMES):
            await coach.send({"type": "check_in", "subject": name})
        yield runtime_of(coach)


async def test_only_the_timers_with_exactly_that_reason_are_unparked(runtime):
    def work(tx):
        for name, reason in [("ann", "gone"), ("bo", "gone"), ("cy", "gone too")]:
            timers.park(tx, name, reason)
        assert timers.has_parked(tx, "gone")
        timers.unpark(tx, "gone")
        assert not timers.has_parked(tx, "gone")
        return [name for name, _, _ in timers.parked_timers(tx)]

    assert await runtime.write(work) == ["cy"]


@pytest.mark.parametrize("database", [":memory:"])
async def test_parked_timers_are_found_through_their_index(runtime):
    def plans(tx):
        execute, found = tx.execute, []
        tx.execute = lambda sql, values=(): found.extend(
            execute(f"EXPLAIN QUERY PLAN {sql}", values)
        )
        timers.has_parked(tx, "gone")
        timers.unpark(tx, "gone")
        return ["INDEX timers_parked" in step[-1] for step in found]

    assert await runtime.write(plans) == [True, True]


async def test_pages_hold_every_subject_once_and_can_be_taken_up_again(runtime):
    def names(tx, after=""):
        return [[row.subject for row in page] for page in subject_pages(tx, 2, after)]

    assert await runtime.read(names) == [NAMES[:2], NAMES[2:4], NAMES[4:]]
    assert await runtime.read(lambda tx: names(tx, after="bo")) == [NAMES[3:]]


async def live(coach, days):
    for day in range(days):
        await coach.send({"type": "check_in", "mood": 2 + day % 7})
        await coach.advance(DAY)


async def assert_since_leaves_out_only_the_earlier(coach):
    whole = await coach.history()
    times = [effect.at for effect in whole]
    assert times != sorted(times)
    for since in sorted({*times, max(times) + DAY}):
        assert await coach.history(since=since) == [each for each in whole if each.at >= since]


async def test_since_finds_the_effects_that_a_merge_put_out_of_order(database):
    def rows(*days):
        times = [(MONDAY - day * DAY).timestamp() for day in days]
        return [Arrival(at, at, CheckIn(mood=1, id=str(at)), "a file") for at in times]

    async with Controller(database, clock=VirtualClock(MONDAY)) as coach:
        await merge_into(runtime_of(coach), "me", rows(*range(20, 10, -1)))
        await live(coach, 3)
        await merge_into(runtime_of(coach), "me", rows(40, 39))
        await assert_since_leaves_out_only_the_earlier(coach)


async def test_since_finds_the_effects_that_outlived_a_leap(database):
    clock = VirtualClock(MONDAY)
    async with Controller(database, clock=clock, machines=DOOR) as coach:
        await coach.send({"type": "opened"})
        await live(coach, 2)
        for leap in (30 * DAY, -30 * DAY):
            clock.set(leap)
            await coach.status()
        await live(coach, 4)
        await assert_since_leaves_out_only_the_earlier(coach)


async def test_the_latest_days_cost_no_more_after_a_long_history():
    def instructions(tx):
        since, counted = runtime.now() - 3 * DAY.total_seconds(), []
        tx._connection.set_progress_handler(lambda: counted.append(1), 1)
        assert ARCHIVE.history(tx, origin_of(tx, "me"), since=since)
        assert len(logged(tx, "me", ("check_in",), since)) == 3
        tx._connection.set_progress_handler(None, 1)
        return len(counted)

    async with Controller(":memory:", clock=VirtualClock(MONDAY)) as coach:
        runtime = runtime_of(coach)
        await live(coach, 14)
        early = await runtime.read(instructions)
        await live(coach, 140)
        assert await runtime.read(instructions) < 1.5 * early
