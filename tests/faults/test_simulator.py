import os

import pytest

from handrail import StoreError
from tests.faults.simulator import FaultyStore, Simulator

SEEDS = range(int(os.environ.get("HANDRAIL_FAULT_SEEDS", "6")))
if only := os.environ.get("HANDRAIL_FAULT_SEED"):
    SEEDS = [int(only)]


@pytest.mark.parametrize("seed", SEEDS)
async def test_nothing_is_lost_or_doubled(seed, database):
    try:
        await Simulator(database, seed).run(rounds=100)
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
    }


class AcknowledgesTooSoon(FaultyStore):
    async def write(self, work):
        results = []
        try:
            return await super().write(lambda tx: results.append(work(tx)) or results[0])
        except StoreError:
            return results[0]


class LosesTimers(FaultyStore):
    async def write(self, work):
        lose = "DELETE FROM timers"
        return await super().write(lambda tx: (work(tx), tx.execute(lose))[0])


@pytest.mark.parametrize("broken", [AcknowledgesTooSoon, LosesTimers])
async def test_it_catches_a_broken_store(broken, tmp_path):
    with pytest.raises(AssertionError):
        await Simulator(tmp_path / "coach.db", seed=1, store_type=broken).run(rounds=100)
