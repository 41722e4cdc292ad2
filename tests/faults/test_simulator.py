import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from handrail import Controller, Engine, StoreError
from handrail.delivery import worker
from handrail.persistence import deliveries
from handrail.runtime import commits
from tests.faults.simulator import FaultyStore, Simulator
from tests.faults.work_simulator import WorkSimulator
from tests.support import sql

SEEDS = range(int(os.environ.get("HANDRAIL_FAULT_SEEDS", "4")))
if only := os.environ.get("HANDRAIL_FAULT_SEED"):
    SEEDS = [int(only)]


@pytest.fixture(autouse=True)
def _even_two_signals_may_overlap(monkeypatch):
    monkeypatch.setattr(commits, "FEWEST_TO_OVERLAP", 2)


@pytest.mark.parametrize("seed", SEEDS)
async def test_nothing_is_lost_or_doubled(seed, database):
    await simulate(Simulator(database, seed), seed, rounds=100)


@pytest.mark.parametrize("seed", SEEDS[::4])
async def test_nothing_is_lost_from_a_store_of_format_1(seed, tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "persistence" / "format_1.db", tmp_path)
    signals = "SELECT subject, type, at, body FROM journal WHERE at IS NOT NULL"
    before = set(sql(path, signals))
    start = datetime.fromtimestamp(sql(path, "SELECT MAX(received_at) FROM journal")[0][0], UTC)
    subjects = tuple(sorted({subject for subject, *_ in before}))
    await simulate(Simulator(path, seed, subjects=subjects, start=start), seed, rounds=60)
    assert before <= set(sql(path, signals))


@pytest.mark.parametrize("seed", SEEDS[: max(2, len(SEEDS) // 2)])
async def test_no_job_or_send_is_lost_or_doubled(seed, database, monkeypatch):
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.02)
    simulator = WorkSimulator(database, seed, (Engine, Controller)[seed % 2])
    await simulate(simulator, seed, rounds=60)
    assert simulator.reached >= {"carry.done", "carry.failed", "handed"}
    assert simulator.injected["new definition"]


async def test_it_catches_a_send_that_is_taken_twice(tmp_path, monkeypatch):
    remove, spared = deliveries.remove, set()

    def second_time(tx, row):
        remove(tx, row) if row.key in spared else spared.add(row.key)

    monkeypatch.setattr(worker, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(deliveries, "remove", second_time)
    with pytest.raises(AssertionError, match="a send"):
        await WorkSimulator(tmp_path / "db", 0, Engine).run(rounds=15)


async def simulate(simulator, seed, rounds):
    try:
        await simulator.run(rounds)
        print(f"{simulator.faults} faults: {dict(simulator.injected)}")
    except Exception as error:
        error.add_note(f"Reproduce with: HANDRAIL_FAULT_SEED={seed} pytest {__file__}")
        raise


async def test_a_seed_reproduces_its_run_and_the_run_has_every_fault(tmp_path):
    first, second = (Simulator(tmp_path / f"{name}.db", seed=1) for name in "ab")
    assert await first.run(rounds=200) == await second.run(rounds=200)
    assert set(first.injected) == {
        *("roll back", "lose the answer", "cancel queued", "cancel mid-commit", "restart"),
        *("duplicate", "late signal", "stalled consumer"),
        *("clock on time", "clock downtime", "clock backwards"),
        *("wrong clock, timers", "wrong clock, signals", "restore", "read-only"),
    }
    wanted = {"parcel", "flag_opened", "flag_overdue", "habit.reminder"}
    assert wanted - first.reached == set()
    kinds = {kind for (kind,) in sql(first.db, "SELECT type FROM journal")}
    assert kinds >= {"flag_taken", "flag_closed", "habit_archived", "snoozed"}
    assert sql(first.db, "SELECT 1 FROM retractions")


class AcknowledgesTooSoon(FaultyStore):
    async def write(self, work, hopeful=False):
        results = []
        try:
            return await super().write(lambda tx: results.append(work(tx)) or results[0])
        except StoreError:
            if not results:
                raise
            return results[0]


class LosesTimers(FaultyStore):
    async def write(self, work, hopeful=False):
        lose = "DELETE FROM timers"
        return await super().write(lambda tx: (work(tx), tx.execute(lose))[0])


@pytest.mark.parametrize("broken", [AcknowledgesTooSoon, LosesTimers])
async def test_it_catches_a_broken_store(broken, tmp_path):
    with pytest.raises(AssertionError):
        await Simulator(tmp_path / "coach.db", seed=2, store_type=broken).run(rounds=100)
