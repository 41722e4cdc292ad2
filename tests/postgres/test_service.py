"""Three `handrail serve` processes on one PostgreSQL, while things break."""

import asyncio
import random
import subprocess
import sys
from collections import Counter

import httpx
import pytest

from handrail import Controller
from tests.postgres.checks import sql
from tests.postgres.cluster import PASSWORD, free_port
from tests.support import assert_journal_rebuilds

CLIENTS, SUBJECTS, SIGNALS_IN_A_PHASE = 12, 5, 100


@pytest.fixture
def workers(cluster, tmp_path):
    started = {}
    with (tmp_path / "workers.log").open("ab") as log:
        while len(started) < 3:
            if (port := free_port()) not in started:
                command = ["-m", "handrail", "serve", "--db", cluster.url, "--port", str(port)]
                started[port] = subprocess.Popen([sys.executable, *command], stderr=log)
    yield {f"http://127.0.0.1:{port}": process for port, process in started.items()}
    for process in started.values():
        process.kill()
        process.wait()


def some_signal(chance):
    return chance.choice(
        [
            {"type": "check_in", "mood": chance.randint(1, 10), "energy": chance.randint(1, 10)},
            {"type": "task_requested", "task": "walk"},
            {"type": "task_completed", "task": "walk"},
            {"type": "journal", "text": "A long day."},
            {"type": "identity_reading", "coherence": chance.random()},
        ]
    )


class Traffic:
    """Clients that send each signal, to any worker, until one acknowledges it."""

    def __init__(self, http, addresses):
        self._http, self.addresses = http, addresses
        self.acknowledged = {}
        self.answered_by = Counter()
        self.setbacks = Counter()
        self.running = True
        self._answered = asyncio.Event()

    async def client(self, number):
        chance, sent = random.Random(number), 0
        while self.running:
            key = (f"p{chance.randrange(SUBJECTS)}", f"{number}-{(sent := sent + 1)}")
            signal = {**some_signal(chance), "subject": key[0], "id": key[1]}
            while key not in self.acknowledged:
                await self._send(chance.choice(self.addresses), key, signal)

    async def _send(self, address, key, signal):
        try:
            response = await self._http.post(f"{address}/v1/signals", json=signal)
        except httpx.TransportError:
            self.setbacks["no answer"] += 1
            return await asyncio.sleep(0.02)
        if response.status_code == 503:
            assert PASSWORD not in response.text
            self.setbacks["busy"] += 1
            return await asyncio.sleep(0.05)
        assert response.status_code == 200, response.text
        self.acknowledged[key] = [effect["id"] for effect in response.json()["effects"]]
        self.answered_by[address] += 1
        return self._answered.set()

    async def served_by(self, addresses):
        self.answered_by.clear()
        while self.answered_by.total() < SIGNALS_IN_A_PHASE or addresses - self.answered_by.keys():
            self._answered.clear()
            await self._answered.wait()


async def started(http, address, process):
    while process.poll() is None:
        try:
            return (await http.get(f"{address}/healthz")).raise_for_status()
        except httpx.TransportError:
            await asyncio.sleep(0.1)
    pytest.fail("a worker did not start")


async def test_a_killed_worker_and_a_crashed_database_lose_nothing(cluster, workers, tmp_path):
    victim, *survivors = workers
    async with asyncio.timeout(180), httpx.AsyncClient(timeout=60, trust_env=False) as http:
        for address, process in workers.items():
            await started(http, address, process)
        traffic = Traffic(http, list(workers))
        async with asyncio.TaskGroup() as clients:
            for number in range(CLIENTS):
                clients.create_task(traffic.client(number))
            await traffic.served_by(list(workers))
            workers[victim].kill()
            traffic.addresses = survivors
            await traffic.served_by(survivors)
            assert not traffic.setbacks["busy"], "only the database's crash may refuse a signal"
            await asyncio.to_thread(cluster.crash)
            await asyncio.to_thread(cluster.start)
            await traffic.served_by(survivors)
            traffic.running = False
    assert traffic.setbacks

    stored = sql(cluster.url, "SELECT subject, signal_id FROM journal WHERE at IS NOT NULL")
    assert sorted(stored) == sorted(traffic.acknowledged)
    promised = [effect for effects in traffic.acknowledged.values() for effect in effects]
    assert len(promised) == len(set(promised)) > 0
    assert set(promised) <= {effect for (effect,) in sql(cluster.url, "SELECT id FROM outbox")}
    async with Controller(cluster.url, run_timers=False) as coach:
        await assert_journal_rebuilds(coach)
    assert PASSWORD not in (tmp_path / "workers.log").read_text()
