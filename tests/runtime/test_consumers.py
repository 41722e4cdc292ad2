import asyncio
from contextlib import aclosing
from datetime import timedelta

import pytest

from handrail import BusyError, Controller, InputError, VirtualClock
from tests.support import MONDAY, keys, runtime_of

HOUR = timedelta(hours=1)
PULSE = {"type": "pulse", "entropy": 0.5, "coherence": 0.5}


@pytest.fixture
def clock():
    return VirtualClock(MONDAY)


@pytest.fixture
async def coach(database, clock):
    async with Controller(database, clock=clock) as controller:
        yield controller


async def waiting(coach, name="pusher"):
    return [effect async for effect in coach.effects(name, follow=False)]


async def test_what_is_not_acknowledged_comes_again_after_a_restart(database, clock):
    async with Controller(database, clock=clock) as coach:
        sent = (await coach.send({"type": "release"})).effects
        assert await waiting(coach) == sent
        await coach.ack("pusher", sent[1].id)
        await coach.ack("pusher", sent[0].id)
    async with Controller(database, clock=clock) as coach:
        assert await waiting(coach) == sent[2:]
        assert await waiting(coach, "another") == sent


async def test_a_long_backlog_is_read_to_its_end(coach):
    await asyncio.gather(*(coach.send(PULSE) for _ in range(450)))
    assert len(await waiting(coach)) == 450


async def test_a_following_consumer_gets_new_effects_and_ends_when_the_controller_closes(coach):
    got, arrived = [], asyncio.Event()

    async def consume():
        async for effect in coach.effects("pusher"):
            got.append(effect)
            arrived.set()

    consumer = asyncio.create_task(consume())
    sent = (await coach.send(PULSE)).effects
    async with asyncio.timeout(30):
        await arrived.wait()
        await coach.close()
        await consumer
    assert got == sent


async def test_a_commit_between_a_consumers_read_and_its_wait_wakes_it(coach, monkeypatch):
    monkeypatch.setattr("handrail.runtime.runtime.POLL_SECONDS", None)  # so no poll makes up for it
    runtime, sent = runtime_of(coach), []
    wait = runtime.effects_added

    async def overtaken(*arguments):
        sent.extend((await coach.send(PULSE)).effects)
        await wait(*arguments)

    monkeypatch.setattr(runtime, "effects_added", overtaken)
    async with asyncio.timeout(30), aclosing(coach.effects("pusher")) as effects:
        assert [await anext(effects)] == sent


async def test_an_expired_message_is_not_delivered(coach):
    await coach.send({"type": "check_in"})
    await coach.advance(26 * HOUR)
    assert keys(await waiting(coach)) == ["briefing.plan"]
    await coach.advance(HOUR)
    assert keys(await waiting(coach)) == []


async def test_a_notification_expires_when_quiet_hours_begin(coach):
    await coach.send({"type": "settings", "briefing_at": "21:30"})
    await coach.advance("2025-01-06T21:59")
    assert keys(await waiting(coach)) == ["briefing.plan"]
    await coach.advance("2025-01-06T22:00")
    assert keys(await waiting(coach)) == []


@pytest.mark.parametrize(
    "later",
    [
        [{"type": "pause"}],
        [{"type": "pause"}, {"type": "resume"}],
        [{"type": "work_stress_reported"}],
        [{"type": "dial_changed", "level": 1}],
    ],
)
async def test_an_overtaken_message_is_not_delivered(coach, later):
    await coach.send({"type": "check_in"})
    await coach.advance(23 * HOUR)
    for signal in later:
        await coach.send(signal)
    assert "briefing.plan" in keys(await coach.history())
    assert "briefing.plan" not in keys(await waiting(coach))


async def test_a_pause_overtakes_messages_while_the_consumer_is_busy(coach):
    await coach.send({"type": "release"})
    got = []
    async for effect in coach.effects("pusher", follow=False):
        if not got:
            await coach.send({"type": "pause"})
        got.append(effect.kind)
    assert got == ["transition", "episode"]


async def test_a_correction_overtakes_the_message_about_the_break(coach):
    for _ in range(7):
        await coach.send({"type": "check_in", "mood": 6})
        await coach.advance(24 * HOUR)
    await coach.advance(24 * HOUR)
    assert keys(await waiting(coach)) == ["streak.evidence", "briefing.plan"]
    await coach.send({"type": "task_completed", "task": "hum", "at": "2025-01-13"})
    assert keys(await waiting(coach)) == []


async def test_help_resources_are_delivered_whatever_follows(coach):
    await coach.send({"type": "journal", "text": "I want to die."})
    await coach.send({"type": "pause"})
    await coach.advance(24 * HOUR)
    assert keys(await waiting(coach)) == ["safety.resources"]


async def test_a_name_has_one_reader_at_a_time(coach, database, clock):
    sent = (await coach.send(PULSE)).effects
    stream = coach.effects("pusher")
    await anext(stream)
    async with Controller(database, clock=clock) as other:
        with pytest.raises(BusyError, match="already has a reader"):
            await waiting(other)
        await stream.aclose()
        assert await waiting(other) == sent


async def test_a_new_loop_takes_over_from_an_abandoned_one(coach):
    sent = (await coach.send({"type": "release"})).effects
    abandoned = coach.effects("pusher")
    await anext(abandoned)
    assert await waiting(coach) == sent
    assert await anext(abandoned, None) is None


async def test_ack_survives_an_erasure_but_refuses_nonsense(coach):
    (effect,) = (await coach.send(PULSE)).effects
    await coach.erase("me")
    await coach.ack("pusher", effect.id)
    later = (await coach.send(PULSE)).effects
    assert await waiting(coach) == later
    with pytest.raises(InputError, match="not the id of an effect"):
        await coach.ack("pusher", "7")


async def test_a_message_that_quotes_deleted_words_is_not_delivered(coach):
    item = {"evidence_id": "e", "item_type": "commitment", "preview": "Keep going."}
    await coach.send({"type": "evidence_added", **item})
    assert keys((await coach.send({"type": "release"})).effects) == ["release.capsule"]
    await coach.send({"type": "deletion_requested", "evidence_ids": ["e"]})
    assert keys(await waiting(coach)) == []


async def test_only_the_safety_section_of_a_briefing_outlasts_a_pause_and_the_hours(coach):
    for _ in range(3):
        await coach.send({"type": "check_in", "mood": 2})
        await coach.advance(24 * HOUR)
    assert keys(await waiting(coach)) == ["low.support", "low.morning"]
    await coach.advance(4 * HOUR)
    assert keys(await waiting(coach)) == ["low.support"]
    await coach.send({"type": "pause"})
    assert keys(await waiting(coach)) == []
    await coach.send({"type": "resume"})
    assert keys(await waiting(coach)) == ["low.support"]
