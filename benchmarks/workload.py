"""Subjects with a history, and the check-ins that the benchmarks send them."""

import asyncio
import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from handrail import Controller
from handrail.fsm.calendar import DAY, HOUR
from handrail.handlers.assembly import Setup
from handrail.handlers.model.signals import CheckIn, TaskCompleted
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.importers import Arrival
from handrail.persistence.locations import store_at
from handrail.runtime.replay import replay_into

NOW = datetime(2025, 6, 4, 9, tzinfo=UTC)  # a Wednesday, after the briefing
TASKS = ("hum", "skincare", "walk", "posture", "study", "breathing")
# Long enough for a subject's state to hold every day that it ever will.
WARM_DAYS = 16


def names(count: int) -> list[str]:
    return [f"person-{number}" for number in range(count)]


def days_of_use(subjects: list[str], days: int, seed: int = 1) -> Iterator[Arrival]:
    """Two check-ins and two tasks a day up to `NOW`, with a low spell every seventh week."""
    rng = random.Random(seed)
    for days_ago in range(days, 0, -1):
        moods = (1, 3) if days_ago % 49 in (25, 26, 27, 28) else (4, 9)
        for hour in (0, 3, 8, 11):
            at = NOW.timestamp() - days_ago * DAY + hour * HOUR
            for subject in subjects:
                if hour in (0, 11):
                    signal = CheckIn(subject=subject, mood=rng.randint(*moods), energy=5)
                else:
                    signal = TaskCompleted(subject=subject, task=rng.choice(TASKS))
                yield Arrival(at, at, signal, "")


async def store_history(path: Path, subjects: list[str], days: int = WARM_DAYS) -> None:
    store, now = store_at(path), NOW.timestamp()
    await store.open()
    try:
        await store.write(
            lambda tx: replay_into(
                tx, days_of_use(subjects, days), subjects, id, setup=Setup(), now=now, until=now
            )
        )
    finally:
        await store.close()


async def store_copies(path: Path, count: int) -> None:
    """Many subjects quickly: one is lived, and its state and timer are copied to the rest."""
    await store_history(path, names(1))
    with closing(sqlite3.connect(path)) as db, db:
        (row,) = db.execute("SELECT * FROM subjects").fetchall()
        (due_at,) = db.execute("SELECT due_at FROM timers").fetchone()
        state, rng = decode_state(row[-1]), random.Random(2)
        for name in names(count)[1:]:
            state.subject, state.origin = name, f"{rng.getrandbits(64):016x}"
            copy = (name, state.origin, *row[2:-1], encode_state(state))
            db.execute(f"INSERT INTO subjects VALUES ({','.join('?' * len(row))})", copy)
            db.execute("INSERT INTO timers VALUES (?, ?, NULL)", (name, due_at))


def check_ins(subjects: list[str], count: int, rng: random.Random) -> list[tuple[str, int]]:
    return [(rng.choice(subjects), rng.randint(1, 10)) for _ in range(count)]


async def send_all(
    coach: Controller, work: list[tuple[str, int]], clients: int, *, with_ids: bool = False
) -> list[float]:
    """Each client waits for its commit before it sends again. Returns every latency."""
    remaining, latencies = iter(work), []

    async def client() -> None:
        for subject, mood in remaining:
            signal = {"type": "check_in", "subject": subject, "mood": mood, "energy": 5}
            if with_ids:
                signal["id"] = f"{random.getrandbits(64):x}"
            began = time.perf_counter()
            await coach.send(signal)
            latencies.append(time.perf_counter() - began)

    await asyncio.gather(*(client() for _ in range(clients)))
    return latencies


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def verdict(what: str, figure: str, target: str, met: bool) -> None:
    print(f"  {'met   ' if met else 'MISSED'}  {what}: {figure} (target: {target})", flush=True)
