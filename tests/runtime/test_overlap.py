"""A batch that is decided while the last is synced gives what one after the other would."""

import asyncio
import random
from collections import Counter, defaultdict

import pytest

from handrail import Engine, StoreError, VirtualClock
from handrail.engine import runtime_of
from handrail.runtime import commits
from tests.faults.simulator import FaultyStore
from tests.support import sql

TILL = """
name = "till"
initial = "open"
data = { count = 0, last = 0 }
signals.paid = { number = "integer" }
[states.open.on.paid]
set = { count = "count + 1", last = "signal.number" }
do = [{ emit = "rung", with = { count = "count" } }]
"""
SUBJECTS = [f"till-{number}" for number in range(12)]


@pytest.fixture
def early(monkeypatch):
    """Counts the batches that were decided early: those stored, and those decided again."""
    monkeypatch.setattr(commits, "FEWEST_TO_OVERLAP", 2)
    monkeypatch.setattr(commits, "MOST_ON_THE_LOOP", 1)
    monkeypatch.setattr(commits, "BATCHES_AFTER_A_MISS", 1)
    counts, store_early = Counter(), commits.Commits._store_early

    async def counted(*arguments):
        counts["tried"] += 1
        written = await store_early(*arguments)
        counts["stored"] += 1
        return written

    monkeypatch.setattr(commits.Commits, "_store_early", counted)
    return counts


@pytest.fixture
async def engine(tmp_path):
    (tmp_path / "till.toml").write_text(TILL)
    made = Engine(tmp_path / "db", machines=[tmp_path / "till.toml"], clock=VirtualClock())
    runtime = runtime_of(made)
    runtime.store = FaultyStore(runtime.store, Counter())
    async with made:
        yield made


def paid(subject, number=0, **more):
    return {"type": "paid", "subject": subject, "number": number, **more}


def count_in(step):
    return step.status.machines["till"].data["count"]


@pytest.mark.parametrize("trouble", ["failed commits", "another writer", "ids"])
async def test_every_answer_is_of_a_step_that_was_stored(engine, early, tmp_path, trouble):
    rng, answers, store = random.Random(1), defaultdict(list), runtime_of(engine).store

    async def client(sender, sends, pause=0):
        for _ in range(sends):
            signal, is_time = paid(rng.choice(SUBJECTS)), rng.random() < 0.01
            if is_time and trouble == "failed commits":
                store.fault = "roll back"
            if is_time and trouble == "ids":
                signal["id"] = str(rng.random())
            try:
                answers[signal["subject"]].append(count_in(await sender.send(signal)))
            except StoreError:
                assert trouble == "failed commits"
            await asyncio.sleep(pause)

    async with Engine(tmp_path / "db", clock=VirtualClock()) as other:
        rival = client(other, 30 * (trouble == "another writer"), 0.003)
        await asyncio.gather(rival, *(client(engine, 150) for _ in range(16)))
    assert early["stored"] > 10
    assert trouble != "failed commits" or early["tried"] > early["stored"]
    for subject, counts in answers.items():
        assert sorted(counts) == list(range(1, len(counts) + 1))
        assert (await engine.status(subject)).machines["till"].data["count"] == len(counts)
        assert [each.count for each in await engine.history(subject)] == sorted(counts)
    steps = sum(map(len, answers.values()))
    assert sql(tmp_path / "db", "SELECT COUNT(*) FROM journal") == [(steps,)]
    positions = (
        "SELECT COUNT(*), MIN(position), MAX(position), last_position FROM outbox, handrail_store"
    )
    assert sql(tmp_path / "db", positions) == [(steps, 1, steps, steps)]


async def test_a_repeat_in_a_batch_decided_early_gets_its_first_answer(engine, early):
    rng, first = random.Random(2), {}

    async def client(name):
        for number in range(100):
            signal = paid(rng.choice(SUBJECTS), id=f"{name}-{number}")
            first[signal["subject"], signal["id"]] = await engine.send(signal)
            if rng.random() < 0.03:
                subject, repeated = rng.choice([*first])
                assert await engine.send(paid(subject, id=repeated)) == first[subject, repeated]

    await asyncio.gather(*map(client, range(16)))
    assert early["tried"] > early["stored"] > 10
    statuses = [await engine.status(subject) for subject in SUBJECTS]
    assert sum(each.machines["till"].data["count"] for each in statuses) == 1600


async def test_a_subjects_signals_keep_their_order_when_a_batch_is_decided_again(engine, early):
    for subject in SUBJECTS:
        await engine.send(paid(subject))
    signals = [
        paid(SUBJECTS[n % 12], n, **({"id": str(n)} if n % 700 == 0 else {})) for n in range(3000)
    ]
    for number in range(2100, -1, -700):
        signals.insert(number + 600, signals[number])  # a repeat needs the store
    steps = await asyncio.gather(*map(engine.send, signals))
    assert early["tried"] > early["stored"] > 2
    assert [count_in(step) for step in steps] == [each["number"] // 12 + 2 for each in signals]


async def test_an_erased_subject_is_not_brought_back_by_a_batch_under_way(engine, early):
    async def client():
        return [count_in(await engine.send(paid("till-0"))) for _ in range(100)]

    async def erase():
        for _ in range(10):
            await engine.send(paid("till-1"))
        assert early["stored"]
        assert await engine.erase("till-0")

    _, *counts = await asyncio.gather(erase(), *(client() for _ in range(8)))
    seen, left = Counter(n for each in counts for n in each), len(await engine.export("till-0"))
    assert seen == Counter(range(1, left + 1)) + Counter(range(1, 800 - left + 1))
    assert left < 800
