"""Anchors, events that the cooldown held back, and the room that an embedding takes."""

import random
from array import array
from datetime import timedelta

import pytest

from handrail import Controller, IdentityContinuityMonitor, SignalError, VirtualClock
from tests.handlers.agents.support import events
from tests.support import MONDAY, assert_journal_rebuilds, bytes_on_disk


def reading(**fields):
    return {"type": "identity_reading", **fields}


def test_a_return_to_the_anchor_is_no_new_crisis():
    monitor = IdentityContinuityMonitor()
    monitor.observe(purpose=[1, 0], anchor=True)
    found = [
        monitor.observe(purpose=v).identity_coherence for v in ([0, 1], [4, 3], [4, -3], [1, 0])
    ]
    assert found == [0, 0.8, 0.28, 1]


async def test_an_anchor_with_no_length_is_refused():
    async with Controller(":memory:") as coach:
        with pytest.raises(SignalError, match=r"^purpose: has no length"):
            await coach.send(reading(purpose=[0, 1e-9], anchor=True))


@pytest.mark.parametrize(
    ("later", "seconds"),
    [([], [0, 40]), ([(20, 0.9)], [0]), ([(20, 0.2)], [0, 50]), ([(35, 0.2)], [0, 35])],
)
async def test_an_entry_into_critical_is_not_lost_to_the_cooldown(database, later, seconds):
    clock = VirtualClock(MONDAY)
    async with Controller(database, clock=clock) as coach:
        for second, coherence in [(0, 0.1), (5, 0.95), (10, 0.2), *later]:
            await coach.advance(MONDAY + timedelta(seconds=second))
            await coach.send(reading(coherence=coherence))
    async with Controller(database, clock=clock) as coach:
        await coach.advance(timedelta(hours=1))
        emitted = events(await coach.history(), "identity_critical")
    assert [(each.at - MONDAY).total_seconds() for each in emitted] == seconds
    if not later:
        assert emitted[1].reason == "Identity entered critical from Healthy (IC 0.2000)"


@pytest.mark.parametrize(
    "written", [lambda v: list(array("f", v)), lambda v: [round(x, 5) for x in v]]
)
async def test_an_embedding_is_stored_small_and_exported_whole(tmp_path, written):
    rng, path = random.Random(1), tmp_path / "agent.db"
    base = [rng.gauss(0, 0.05) for _ in range(384)]
    vectors = [written([x + rng.gauss(0, 0.001) for x in base]) for _ in range(101)]
    sizes = []
    for some in (vectors[:1], vectors[1:]):
        async with Controller(path) as coach:
            for vector in some:
                await coach.send(reading(purpose=vector))
            exported = await coach.export()
            await assert_journal_rebuilds(coach)
        sizes.append(len(bytes_on_disk(path)))
    assert [each["purpose"] for each in exported] == vectors
    assert (sizes[1] - sizes[0]) / 100 < 4000


async def test_an_exported_embedding_is_the_same_signal():
    rng = random.Random(1)
    async with Controller(":memory:") as coach:
        sent = reading(purpose=[rng.random() for _ in range(384)], id="1")
        first = await coach.send(sent)
        [exported] = await coach.export()
        assert exported["purpose"] == pytest.approx(sent["purpose"], rel=1e-7)
        assert await coach.send(exported) == await coach.send(sent) == first
        with pytest.raises(SignalError, match="already used"):
            await coach.send(sent | {"purpose": sent["purpose"][::-1]})
