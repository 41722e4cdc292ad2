"""Opening, closing and advancing: twice at once, cut short, and from the engine's own functions."""

import asyncio
import threading
from datetime import timedelta

import pytest

from handrail import Controller, Engine, HandrailError, SyncEngine, VirtualClock

ORDER = {
    "name": "order",
    "initial": "new",
    "signals": {"placed": {}},
    "states": {
        "new": {"on": {"placed": {"to": "charging", "do": {"emit": "placed"}}}},
        "charging": {
            "run": {"work": "charge", "retries": 1, "backoff": "10s"},
            "on": {"charge.done": {"to": "paid"}},
        },
        "paid": {"after": {"wait": "1h", "to": "new"}},
    },
}
PLACED = {"type": "placed"}
either = pytest.mark.parametrize("kind", [Engine, Controller])


def own_tasks():
    return [task for task in asyncio.all_tasks() if task.get_name().startswith("handrail-")]


@either
async def test_two_openings_at_once_are_one(kind, database):
    engine = kind(database, machines=[ORDER])
    await asyncio.gather(engine.open(), engine.open())
    await engine.send(PLACED)
    await asyncio.gather(engine.close(), engine.close())
    assert own_tasks() == []


@either
async def test_an_opening_waits_for_a_closing(kind, database):
    engine = await kind(database, machines=[ORDER]).open()
    await asyncio.gather(engine.close(), engine.open())
    assert (await engine.send(PLACED)).status.machines["order"].state == "charging"
    await engine.close()


async def test_a_closing_that_was_cancelled_is_finished(tmp_path):
    for turns in range(20):
        engine = await Engine(tmp_path / "shop.db", machines=[ORDER]).open()
        closing = asyncio.create_task(engine.close())
        for _ in range(turns):
            await asyncio.sleep(0)
        closing.cancel()
        await asyncio.wait([closing])
        await engine.close()
        assert [file.name for file in tmp_path.iterdir()] == ["shop.db"]  # and no open log


def test_an_engine_can_go_from_one_event_loop_to_another(tmp_path):
    engine = Engine(tmp_path / "shop.db", machines=[ORDER])

    async def use(subject):
        await asyncio.gather(engine.open(), engine.open())
        async with engine:
            await engine.send({**PLACED, "subject": subject})
            return await engine.subjects()

    assert [asyncio.run(use(subject)) for subject in "ab"] == [["a"], ["a", "b"]]


@either
async def test_an_open_one_refuses_another_event_loop(kind, tmp_path):
    async with kind(tmp_path / "shop.db", machines=[ORDER]) as engine:
        for call in (engine.send(PLACED), engine.subjects(), engine.close()):
            with pytest.raises(HandrailError, match="opened on another event loop"):
                await asyncio.to_thread(asyncio.run, call)
        assert await engine.subjects() == []


async def test_two_advances_at_once_add_up_and_keep_each_time(database):
    engine = Engine(database, machines=[ORDER], clock=(clock := VirtualClock()))
    began = clock.now()

    @engine.work("charge")
    async def charge(job):
        if job.attempt == 1:
            raise ConnectionError

    async with engine:
        await engine.send(PLACED)
        await asyncio.gather(*(engine.advance(timedelta(hours=hours)) for hours in (2, 1)))
        moves = await engine.history(kinds=["transition"])
    assert clock.now() - began == timedelta(hours=3)
    assert [(move.at - began).total_seconds() for move in moves] == [0, 10, 3610]


WAITING = pytest.mark.parametrize(
    ("method", "arguments"), [("close", ()), ("advance", (timedelta(1),))]
)


@WAITING
async def test_a_handler_is_refused_what_would_wait_for_it(method, arguments):
    engine, refusals = Engine(":memory:", machines=[ORDER], clock=VirtualClock()), []

    @engine.on("placed")
    async def handle(_event):
        assert await engine.open() is engine
        with pytest.raises(HandrailError, match=f"^{method} waits for jobs") as refusal:
            await getattr(engine, method)(*arguments)
        refusals.append(refusal)

    async with engine:
        await engine.send(PLACED)
    assert len(refusals) == 1


@WAITING
def test_so_is_a_blocking_job_which_may_still_use_another_engine(method, arguments):
    engine, refused = (
        SyncEngine(":memory:", machines=[ORDER], clock=VirtualClock()),
        threading.Event(),
    )

    @engine.work("charge")
    def charge(_job):
        with SyncEngine(":memory:", clock=VirtualClock()) as other:
            getattr(other, method)(*arguments)
        with pytest.raises(HandrailError, match=f"^{method} waits for jobs"):
            getattr(engine, method)(*arguments)
        refused.set()

    with engine:
        engine.send(PLACED)
        assert refused.wait(30)
        engine.advance(timedelta(0))
        assert engine.status().machines["order"].state == "paid"


async def test_a_handler_may_have_a_task_close_the_engine(tmp_path):
    handled, closing = [], asyncio.Future()
    for _ in range(2):
        engine = Engine(tmp_path / "shop.db", machines=[ORDER])

        @engine.on("placed")
        async def handle(event, engine=engine):
            handled.append(event.id)
            closing.set_result(asyncio.create_task(engine.close()))

        async with engine:
            if not handled:
                await engine.send(PLACED)
                await (await closing)
    assert len(handled) == 1
