import asyncio
import threading
from datetime import timedelta
from decimal import Decimal

import pytest
from structlog.testing import capture_logs

from handrail import Engine, GiveUp, InputError, SyncEngine
from handrail.cli import main
from handrail.machines import Edge, Machine, State, Work
from tests.delivery.steps import NOW, ORDER, eventually, order, place, signals

HOUR = timedelta(hours=1)
PAID = {"receipt": "r-1"}


async def test_attempts_back_off_under_one_id_and_timers_follow_at_their_own_time(shop, clock):
    engine, calls, start = shop(), [], clock.now()

    @engine.work("charge")
    async def charge(job):
        calls.append((job.id, job.subject, job.attempt, job.amount, clock.now() - start))
        if job.attempt < 3:
            raise ConnectionError
        return PAID

    async with engine:
        job = await place(engine)
        await engine.advance(NOW)
        [row] = await engine.failures()
        assert (row.work, row.attempts, row.error) == ("charge", 1, "ConnectionError")
        assert (row.next_attempt_at, await engine.jobs("o")) == (start + 3 * HOUR, [row])
        await engine.advance(timedelta(days=1))
        moves = await engine.history("o", kinds=["transition"])
        assert await signals(engine) == ["placed", "charge.done"]
        assert await engine.jobs("o") == []
    assert calls == [
        (job.id, "o", attempt, Decimal("12.10"), hours * HOUR)
        for attempt, hours in ((1, 0), (2, 3), (3, 9))
    ]
    assert [(m.target, m.at - start) for m in moves[1:]] == [
        ("paid", 9 * HOUR),
        ("closed", 10 * HOUR),
    ]


def raising(kind):
    def function(job):
        raise kind

    return function


@pytest.mark.parametrize(
    ("function", "error", "attempts"),
    [
        (raising(KeyError), "KeyError", 3),
        (raising(StopIteration), "StopIteration", 3),
        (raising(asyncio.CancelledError), "CancelledError", 3),
        (raising(GiveUp), "GiveUp", 1),
        (lambda job: {"receipt": 7}, "SignalError", 3),
        (lambda job: {**PAID, "subject": "another"}, "SignalError", 3),
        (lambda job: "r-1", "SignalError", 3),
        (lambda job: raising(GiveUp)(job) if job.attempt == 2 else asyncio.sleep(60), "GiveUp", 2),
    ],
)
async def test_each_way_of_failing(clock, function, error, attempts):
    calls = []
    async with Engine(":memory:", machines=[ORDER], clock=clock) as engine:
        engine.work("charge")(lambda job: calls.append(job) or function(job))
        await place(engine)
        await engine.advance(timedelta(days=1))
        assert ((await order(engine)).data["error"], len(calls)) == (error, attempts)
        assert (await engine.subjects(), await engine.failures()) == (["o"], [])


async def test_a_late_result_is_recorded_and_moves_nothing(shop):
    engine, began, gate = shop(), asyncio.Queue(), asyncio.Event()

    @engine.work("charge", concurrency=2)
    async def charge(job):
        began.put_nowait(job.subject)
        await gate.wait()
        return PAID

    async with engine:
        await asyncio.gather(place(engine), place(engine, "erased"))
        assert {await began.get(), await began.get()} == {"o", "erased"}
        await place(engine, "unbegun")
        for subject in ("o", "unbegun"):
            await engine.send({"subject": subject, "type": "cancelled"})
        await engine.erase("erased")
        gate.set()
        await engine.advance(NOW)
        assert await signals(engine) == ["placed", "cancelled", "charge.done"]
        assert ((await order(engine)).state, began.qsize()) == ("new", 0)
        assert await engine.subjects() == ["o", "unbegun"]
        assert await engine.jobs("o") == await engine.jobs("unbegun") == []


async def test_a_job_waits_for_a_process_unless_its_state_runs_out_first(shop, clock):
    async with shop() as engine:
        await place(engine, "stale")
        await engine.advance(timedelta(days=1))
        job = await place(engine)
        [row] = await engine.jobs("o")
        assert (row.effect_id, row.state, row.has_worker) == (job.id, "waiting", False)
    clock.set(timedelta(days=1, hours=1))
    engine, calls = shop(), []
    engine.work("charge")(lambda job: calls.append(job.subject) or PAID)
    async with engine:
        pass
    assert calls == ["o"]


async def test_a_failure_that_no_edge_hears_is_kept_for_the_operator(shop):
    engine, calls = shop(), []
    engine.work("reserve")(
        lambda job: calls.append(job.attempt) or ((job.attempt > 1 or 1 / 0) and {})
    )
    async with engine:
        for subject in "abc":
            await engine.send({"subject": subject, "type": "reserved"})
        await engine.advance(HOUR)
        first, second = await engine.failures(limit=2)
        [third] = await engine.failures(after=second)
        assert [(row.subject, row.state) for row in (first, second, third)] == [
            (subject, "failed") for subject in "abc"
        ]
        assert await engine.retry(second.effect_id)
        await engine.advance(NOW)
        assert not await engine.retry(second.effect_id)
        assert await engine.counts("order") == {"reserving": 2, "paid": 1}
    assert calls == [1, 1, 1, 2]


async def test_a_job_that_is_ended_by_hand_is_no_longer_listed(shop):
    async with shop() as engine:
        ending = {"subject": "o", "job": (await place(engine)).id}
        await engine.send({**ending, "type": "reserve.done"})
        assert len(await engine.jobs("o")) == 1
        await engine.send({**ending, "type": "charge.done", **PAID})
        assert (await engine.jobs("o"), (await order(engine)).state) == ([], "paid")


async def test_a_mistyped_work_is_pointed_out():
    with capture_logs() as logged:
        async with Engine(":memory:", machines=[ORDER]) as engine:
            engine.work("chrage")(print)
    assert [each["hint"] for each in logged] == ["did you mean 'charge'?"]


async def test_several_processes_share_the_jobs_and_run_each_once(shop):
    one, other, calls = shop(), shop(), []
    for engine in (one, other):
        engine.work("charge", concurrency=4)(lambda job: calls.append(job.id) or PAID)
    async with one, other:
        jobs = await asyncio.gather(*(place((one, other)[n % 2], f"o{n}") for n in range(60)))
        await asyncio.gather(one.advance(NOW), other.advance(NOW))
        assert await one.counts("order") == {"paid": 60}
    assert sorted(calls) == sorted(job.id for job in jobs)


def test_blocking_jobs_run_at_once_and_may_call_a_closing_engine(tmp_path):
    engine, together = SyncEngine(tmp_path / "db", machines=[ORDER]), threading.Barrier(16)

    @engine.work("reserve")
    def reserve(job):
        together.wait(30)
        engine.status(job.subject)

    with pytest.raises(InputError, match="already has a function"):
        engine.work("reserve")(print)
    with pytest.raises(InputError, match="concurrency"):
        engine.work("charge", concurrency=0)
    with engine:
        for n in range(16):
            engine.send({"subject": f"o{n}", "type": "reserved"})
    with engine:
        assert engine.counts("order") == {"paid": 16}


def test_imported_history_starts_no_job(tmp_path):
    (path := tmp_path / "past.jsonl").write_text('{"type":"reserved","at":"2025-01-01T09:00Z"}')
    db = str(tmp_path / "db")
    with pytest.raises(SystemExit, match="0"):
        main(["replay", str(path), "--db", db, "--no-coach", "--machine", str(ORDER)])
    with SyncEngine(db) as engine:
        assert (engine.counts("order"), engine.jobs("me")) == ({"reserving": 1}, [])


async def test_sends_take_effect_once_and_in_order(shop):
    one, other = shop(), shop()
    async with one, other:
        ship = [{"subject": a, "type": "shipped", "parent": b} for a, b in ("ab", "ba", "cc")]
        await asyncio.gather(*(e.send(each) for each in ship * 5 for e in (one, other)))
        await asyncio.gather(one.advance(NOW), other.advance(NOW))
        for subject in "abc":
            counts = [s["count"] for s in await one.export(subject) if s["type"] == "arrived"]
            assert (len(counts), counts) == (10, sorted(set(counts)))


def watcher(hear):
    signals = {"arrived": {"count": "number"}}
    edges = [Edge("on", ["arrived", "order.paid"], do=hear)]
    return Machine("watcher", [State("on")], edges, signals=signals, subjects="*")


@pytest.mark.parametrize("trouble", ["missing", "failing"])
async def test_a_signal_and_a_result_wait_for_a_machine_to_be_mended(shop, trouble):
    heard, calls, mended = [], [], []
    machine = watcher(lambda turn: heard.append(mended[0]))
    async with shop(machine):
        pass
    engine = shop() if trouble == "missing" else shop(machine)
    engine.work("charge")(lambda job: calls.append(job) or PAID)
    async with engine:
        await place(engine)
        for parent in ("p", "p"):
            await engine.send({"subject": "child", "type": "shipped", "parent": parent})
        await engine.advance(timedelta(seconds=5))
        listed = [(row.subject, row.state) for row in await engine.failures()]
        assert sorted(listed) == [("child", "retrying"), ("o", "retrying")]
    mended.append(True)
    async with shop(machine) as engine:
        await engine.advance(NOW)
        assert await signals(engine, "p") == ["arrived"] * 2
        assert ((await order(engine)).state, len(calls), len(heard)) == ("paid", 1, 3)
        assert await engine.failures() == []


async def test_a_refused_signal_is_listed_and_holds_up_no_other(shop):
    def send_two(turn):
        turn.send("arrived", to="p", count="many")
        turn.send("arrived", to="p", count=2)

    sender = Machine("sender", [State("on")], [Edge("on", "go", do=send_two)], signals={"go": {}})
    async with shop(sender) as engine:
        await engine.send({"type": "go"})
        await engine.advance(NOW)
        [row] = await engine.failures("me")
        assert (row.kind, row.state, row.error) == ("send", "failed", "SignalError (count)")
        assert await signals(engine, "p") == ["arrived"]


async def test_work_goes_on_by_itself_in_real_time(database):
    thanked = []
    async with Engine(database, machines=[ORDER]) as engine:
        engine.work("charge")(lambda job: PAID)
        engine.on("transition", target="paid")(thanked.append)
        await place(engine)
        await eventually(lambda: thanked)
    assert [move.source for move in thanked] == ["charging"]


async def test_a_python_machines_job_gets_decimals_and_times_as_they_were_given(database, clock):
    given = {
        "amount": Decimal("12.10"),
        "due": clock.now(),
        "label": "12.10",
        "lines": [{"price": Decimal("0.70"), "name": "7"}],
    }
    work = Work("charge", given | {"amount": lambda turn: Decimal("12.10")})
    states, edges = ["new", State("paying", run=work)], [Edge("new", "placed", "paying")]
    machine, seen = Machine("order", states, edges, signals={"placed": {}}), []
    async with Engine(database, machines=machine, clock=clock) as engine:
        await engine.send({"type": "placed"})
    async with Engine(database, machines=machine, clock=clock) as engine:
        engine.work("charge")(lambda job: seen.append({key: vars(job)[key] for key in given}))
        await engine.advance(HOUR)
    assert seen == [given]
