"""Finding parked timers by their reason, and going through every subject."""

import pytest

from handrail import Controller, VirtualClock
from handrail.engine import runtime_of
from handrail.persistence import timers
from handrail.persistence.subjects import subject_pages
from tests.support import MONDAY

NAMES = ["Zoe", "ann", "bo", "cy", "émile"]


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
