import asyncio
import time
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from handrail import Controller, Engine, GiveUp, InputError, StoreError, SyncEngine
from handrail.engine import runtime_of
from handrail.persistence import workers
from tests.delivery.steps import NOW, ORDER, eventually, place


def ring(engine, subject):
    """Emits `charge` and then `refund`."""
    return engine.send({"subject": subject, "type": "rang"})


@pytest.mark.parametrize("processes", [1, 2])
async def test_a_failure_holds_back_only_its_subject_whatever_the_name(shop, processes):
    one, other, handled, broken = shop(), shop(), [], {"a"}

    def handle(event):
        if event.event == "charge" and event.subject in broken:
            raise ValueError("a secret")
        handled.append(f"{event.event} {event.subject}")

    (other if processes == 2 else one).on("refund")(handle)
    one.on("charge")(handle)
    async with one, other:
        for engine in (one, other):
            await engine.advance(NOW)
        with capture_logs() as logged:
            stuck = (await ring(one, "a")).effects[0]
            await ring(one, "b")
            for engine in (other, one, other):
                await engine.advance(NOW)
        assert handled == ["charge b", "refund b"]
        [row] = await one.failures()
        assert (row.destination, row.effect_id, row.error) == ("on:charge", stuck.id, "ValueError")
        assert stuck.id.startswith(logged[0]["subject_id"])
        assert (logged[0]["effect_id"], logged[0]["where"][-9:]) == (stuck.id, "in handle")
        assert "secret" not in str(logged)
        broken.clear()
        await one.advance(timedelta(minutes=1))
        await other.advance(NOW)
        assert handled[2:] == ["charge a", "refund a"]


async def test_giving_up_lets_the_subject_go_on(shop):
    def give_up(event):
        raise GiveUp

    async with shop() as engine:
        engine.on("charge")(give_up)
        engine.on("refund")((refunds := []).append)
        await ring(engine, "a")
        await engine.advance(NOW)
        assert (len(refunds), [row.state for row in await engine.failures()]) == (1, ["failed"])


@pytest.mark.parametrize("concurrency", [1, 3])
async def test_concurrency_is_among_subjects(shop, concurrency):
    engine, running, seen = shop(), [], []

    @engine.on("charge", concurrency=concurrency)
    async def charge(event):
        seen.append([*running, event.subject])
        running.append(event.subject)
        await eventually(lambda: len(seen) >= concurrency)
        running.remove(event.subject)

    async with engine:
        await asyncio.gather(*(ring(engine, subject) for subject in "aabbccdd"))
    assert (len(seen), max(map(len, seen))) == (8, concurrency)
    assert all(len(each) == len(set(each)) for each in seen)


async def test_advance_runs_a_handler_at_its_moment(shop, clock):
    engine, start, heard = shop(), clock.now(), []
    engine.work("charge")(lambda job: {"receipt": "r"})
    engine.on("thanked")(lambda event: heard.append(clock.now() - start))
    async with engine:
        await place(engine)
        await engine.advance(timedelta(days=3))
    assert heard == [timedelta(hours=1)]


async def test_moves_are_heard_by_machine_and_target(clock):
    coach, heard = Controller(":memory:", machines=[ORDER], clock=clock), ([], [], [])
    coach.on("transition")(heard[0].append)
    coach.on("transition", machine="order")(heard[1].append)
    coach.on("transition", target="caretaker")(heard[2].append)
    with pytest.raises(InputError, match="only on"):
        coach.on("charge", machine="order")
    async with coach:
        await place(coach)
        await coach.send({"type": "journal", "text": "I want to die."})
        await coach.advance(NOW)
        moves = [m for s in ("o", "me") for m in await coach.history(s, kinds=["transition"])]
    assert heard[0] == moves
    assert [[move.target for move in each] for each in heard[1:]] == [["charging"], ["caretaker"]]


def test_a_blocked_loop_keeps_its_event(database, monkeypatch):
    monkeypatch.setattr(workers, "LEASE_SECONDS", 1.5)
    one, other, calls = *(SyncEngine(database, machines=[ORDER]) for _ in "12"), []

    async def block(event):
        calls.append(event.id)
        time.sleep(3)  # noqa: ASYNC251

    for engine in (one, other):
        engine.on("charge")(block)
    with other, one:
        ring(one, "a")
        for engine in (one, other):
            time.sleep(0.6)
            engine.subjects()
    assert len(calls) == 1


async def test_a_consumer_from_a_lost_future_is_told(clock):
    async with Engine(":memory:", machines=[ORDER], clock=clock) as engine:
        await ring(engine, "a")
        stream = engine.effects("app")
        for _ in range(2):
            await anext(stream)
        for restore in ("DELETE FROM outbox", "UPDATE handrail_store SET last_position = 0"):
            await runtime_of(engine).write(lambda tx, sql=restore: tx.execute(sql))
        await asyncio.gather(ring(engine, "b"), ring(engine, "c"))  # its position is given again
        with pytest.raises(StoreError, match="restored from a backup"):
            await anext(stream)
