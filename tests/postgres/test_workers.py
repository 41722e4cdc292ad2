"""Several controllers, and several processes, on one database."""

import asyncio
import signal
import sys
from collections import Counter
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from handrail import Controller
from handrail.fsm.clock import VirtualClock
from tests.postgres.checks import sql
from tests.support import assert_journal_rebuilds

SUBJECTS = [f"p{n}" for n in range(6)]

SENDER = """
import asyncio, sys
from handrail import Controller

async def main(url, name):
    async with Controller(url) as coach:
        print("ready", flush=True)
        sys.stdin.readline()
        for turn in range(25):
            await asyncio.gather(*(
                coach.send({"subject": f"p{n}", "type": "task_requested", "task": "walk", "id": id})
                for n in range(6) if (n + turn) % 3 != int(name)
                for id in (f"{name}-{turn}", f"shared-{turn}")
            ))

asyncio.run(main(*sys.argv[1:]))
"""

HOLDER = """
import asyncio, sys, time
from handrail.handlers.storage.schema import SCHEMA
from handrail.persistence import locations, postgres_transaction

def hold(tx):
    tx.lock_subjects(["p1"])
    tx.reserve_positions(5)
    print("ready", flush=True)
    time.sleep(60)

async def main(url, seconds):
    postgres_transaction.SILENCE_SECONDS = float(seconds)
    opened = locations.store_at(url, SCHEMA)
    await opened.open()
    await opened.write(hold)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
async def spawn():
    started = []

    async def start(program, *arguments):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", program, *arguments, stdin=pipe, stdout=pipe
        )
        started.append(process)
        assert await process.stdout.readline() == b"ready\n"
        return process

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@pytest.fixture
async def workers(postgres_url):
    clock = VirtualClock()
    async with AsyncExitStack() as stack:
        opened = [
            await stack.enter_async_context(Controller(postgres_url, clock=clock)) for _ in range(3)
        ]
        yield clock, opened


async def test_processes_take_serial_steps_and_a_consumer_misses_nothing(postgres_url, spawn):
    senders = await asyncio.gather(*(spawn(SENDER, postgres_url, str(n)) for n in range(3)))
    async with Controller(postgres_url) as coach:
        finished = asyncio.gather(*(sender.communicate(b"go\n") for sender in senders))
        seen, last_pass = [], False
        while not last_pass:
            last_pass = finished.done()
            async for effect in coach.effects("reader", follow=False):
                seen.append(effect)
            if seen:
                await coach.ack("reader", seen[-1].id)
        assert [sender.returncode for sender in senders] == [0, 0, 0]
        await assert_journal_rebuilds(coach)
    signals = 6 * 25 * 3  # two senders' own, and the one that both sent
    assert sql(postgres_url, "SELECT COUNT(signal_id) FROM journal") == [(signals,)]
    answers = sql(postgres_url, "SELECT id FROM outbox WHERE kind = 'answer' ORDER BY position")
    assert len(answers) == signals
    assert [(effect.id,) for effect in seen if effect.kind == "answer"] == answers


async def test_each_timer_fires_once(postgres_url, workers):
    _, (first, *_) = workers
    names = [f"p{n}" for n in range(120)]
    everything = "SELECT subject, kind, at, body FROM outbox ORDER BY id"

    async def run(controllers):
        check_ins = ({"subject": name, "type": "check_in", "mood": 5} for name in names)
        await asyncio.gather(*map(controllers[0].send, check_ins))
        for day in (7, 8, 9):
            await asyncio.gather(*(c.advance(f"2025-01-0{day}T09:00:00Z") for c in controllers))
        return [await controllers[0].history(name) for name in names]

    async with Controller(":memory:", clock=VirtualClock()) as alone:
        expected = await run([alone])
    assert await run(workers[1]) == expected
    assert len(sql(postgres_url, everything)) == sum(map(len, expected)) > len(names)
    await assert_journal_rebuilds(first)


async def test_steps_timers_erasures_and_new_profiles_do_not_collide(postgres_url, workers):
    clock, (first, second, third) = workers

    async def steps(controller, names):
        for _ in range(30):
            clock.set(timedelta(hours=3))
            sent = ({"subject": name, "type": "journal", "text": "words"} for name in names)
            await asyncio.gather(*map(controller.send, sent))

    async def erasures():
        for n in range(20):
            await third.erase(SUBJECTS[n % 3])

    async def profiles():
        for limit in (5, 4, 5, 4):
            profile = {"gate": {"notifications_a_day": limit}}
            async with Controller(postgres_url, profile=profile, clock=clock):
                await asyncio.sleep(0.05)

    await asyncio.gather(
        steps(first, SUBJECTS), steps(second, SUBJECTS[::-1]), erasures(), profiles()
    )
    await first.advance(timedelta(0))
    await assert_journal_rebuilds(first)
    stale = "SELECT subject FROM subjects s, handrail_store h WHERE s.profile <> h.profile"
    assert sql(postgres_url, stale) == []
    assert Counter(s["type"] for s in await first.export("p5")) == {"journal": 60}
    known = sql(postgres_url, "SELECT subject FROM subjects ORDER BY 1")
    for table in ("timers", "journal", "texts"):
        assert sql(postgres_url, f"SELECT DISTINCT subject FROM {table} ORDER BY 1") == known


@pytest.mark.parametrize(("fate", "patience"), [(signal.SIGKILL, "60"), (signal.SIGSTOP, "1")])
async def test_a_killed_or_frozen_worker_loses_its_locks(postgres_url, spawn, fate, patience):
    async with Controller(postgres_url) as coach:
        holder = await spawn(HOLDER, postgres_url, patience)
        holder.send_signal(fate)
        await coach.send({"subject": "p1", "type": "task_requested", "task": "walk"})
    assert sql(postgres_url, "SELECT MIN(position) FROM outbox") == [(1,)]
