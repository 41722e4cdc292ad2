"""Subjects with a history, and the signals that the benchmarks send them."""

import asyncio
import random
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from handrail import Controller, Step
from handrail.fsm.calendar import DAY, HOUR
from handrail.handlers.assembly import Setup
from handrail.handlers.importers import Arrival
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.habit_signals import HabitSet
from handrail.handlers.model.signals import CheckIn, TaskCompleted
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.storage.schema import SCHEMA
from handrail.persistence.locations import store_at
from handrail.runtime.replay import replay_into

NOW = datetime(2025, 6, 4, 9, tzinfo=UTC)  # a Wednesday, after the briefing
TASKS = ("hum", "skincare", "walk", "posture", "study", "breathing")
ENTRIES = ("A long walk by the river, and soup with my sister.", "Who am I kidding? I give up.")
MODES = Path(__file__).with_name("modes.toml")
# Long enough for a subject's state to hold every day that it ever will.
WARM_DAYS = 16


def names(count: int) -> list[str]:
    return [f"person-{number}" for number in range(count)]


def days_of_use(subjects: list[str], days: int, habits: int = 0) -> Iterator[Arrival]:
    """Two check-ins and two tasks a day up to `NOW`, with a low spell every seventh week.

    Someone with habits ticks ten of them a day in place of the tasks.
    """
    rng, own = random.Random(1), [f"habit-{number}" for number in range(habits)]
    began = NOW.timestamp() - days * DAY
    for subject in subjects:
        for number, habit in enumerate(own):
            signal = HabitSet(subject=subject, habit=habit, per_week=number % 4 or None)
            yield Arrival(began, began, signal, "")
    for days_ago in range(days, 0, -1):
        span = (1, 3) if days_ago % 49 in (25, 26, 27, 28) else (4, 9)
        for hour in (0, 3, 8, 11):
            at = NOW.timestamp() - days_ago * DAY + hour * HOUR
            for subject in subjects:
                if hour in (0, 11):
                    signals = [CheckIn(subject=subject, mood=rng.randint(*span), energy=5)]
                else:
                    tasks = rng.sample(own, 5) if own else [rng.choice(TASKS)]
                    signals = [TaskCompleted(subject=subject, task=task) for task in tasks]
                yield from (Arrival(at, at, signal, "") for signal in signals)


async def store_history(
    path: Path, subjects: list[str], days: int = WARM_DAYS, habits: int = 0
) -> None:
    store, now = store_at(path, SCHEMA), NOW.timestamp()
    arrivals = days_of_use(subjects, days, habits)
    await store.open()
    try:
        await store.write(
            lambda tx: replay_into(
                tx, arrivals, subjects, id, kind=COACH, setup=Setup(), now=now, until=now
            )
        )
    finally:
        await store.close()


async def store_copies(path: Path, count: int) -> None:
    """Many subjects quickly: one is lived, and its state and timer are copied to the rest."""
    await store_history(path, names(1))
    with closing(sqlite3.connect(path)) as db, db:
        *row, stored = db.execute("SELECT revision, profile, state FROM subjects").fetchone()
        (due_at,) = db.execute("SELECT due_at FROM timers").fetchone()
        _, *shown = db.execute("SELECT * FROM coach_states").fetchone()
        state, rng = decode_state(stored), random.Random(2)
        for name in names(count)[1:]:
            state.subject, state.origin = name, f"{rng.getrandbits(64):016x}"
            copy = (name, state.origin, *row, encode_state(state))
            db.execute("INSERT INTO subjects VALUES (?, ?, ?, ?, ?, NULL)", copy)
            db.execute(f"INSERT INTO coach_states VALUES (?{', ?' * len(shown)})", (name, *shown))
            db.execute("INSERT INTO timers VALUES (?, ?, NULL)", (name, due_at))


def moods(subjects: list[str], count: int, rng: random.Random) -> list[tuple[str, int]]:
    return [(rng.choice(subjects), rng.randint(1, 10)) for _ in range(count)]


def check_ins(
    subjects: list[str], count: int, rng: random.Random, *, with_ids: bool = False
) -> list[dict]:
    return [
        {"type": "check_in", "subject": subject, "mood": mood, "energy": 5}
        | ({"id": f"{rng.getrandbits(64):x}"} if with_ids else {})
        for subject, mood in moods(subjects, count, rng)
    ]


def moods_given(subjects: list[str], count: int, rng: random.Random) -> list[dict]:
    """For the machine in `MODES`."""
    return [
        {"type": "mood_given", "subject": subject, "mood": mood}
        for subject, mood in moods(subjects, count, rng)
    ]


def mixed_signals(subjects: list[str], count: int, rng: random.Random) -> list[dict]:
    """Signals that move machines and get answers. One person in five is having a bad day."""
    low = set(rng.sample(subjects, len(subjects) // 5))

    def one(subject: str) -> dict:
        mood = rng.randint(1, 3) if subject in low else rng.randint(4, 9)
        kinds = {
            "check_in": (35, {"mood": mood, "energy": mood}),
            "task_completed": (30, {"task": rng.choice(TASKS)}),
            "task_requested": (10, {"task": rng.choice(TASKS)}),
            "app_opened": (10, {}),
            "activity": (5, {"activity": "building", "minutes": 90}),
            "identity_reading": (5, {"coherence": mood / 10}),
            "journal": (5, {"text": ENTRIES[subject in low]}),
        }
        (kind,) = rng.choices(list(kinds), [share for share, _ in kinds.values()])
        return {"type": kind, "subject": subject, **kinds[kind][1]}

    return [one(rng.choice(subjects)) for _ in range(count)]


class Tally:
    """Reads each step's effects and mode, as a host would."""

    def __init__(self) -> None:
        self.latencies: list[float] = []
        self.effects: Counter[str] = Counter()
        self.modes: Counter[str] = Counter()

    def add(self, step: Step, began: float) -> None:
        self.latencies.append(time.perf_counter() - began)
        for effect in step.effects:
            self.effects[effect.kind] += 1
        own = step.status.machines
        self.modes[own["modes"].state if own else step.status.mode] += 1

    def in_words(self) -> str:
        signals = len(self.latencies)
        return (
            f"a signal has {self.effects.total() / signals:.2f} effects, "
            f"{self.effects['transition'] / signals:.2f} of them moves; "
            f"{self.modes['caretaker'] / signals:.0%} end in caretaker"
        )


async def send_all(
    coach: Controller, signals: list[dict], clients: int, tally: Tally | None = None
) -> list[float]:
    """Each client waits for its commit before it sends again. Returns every latency."""
    remaining, tally = iter(signals), tally or Tally()

    async def client() -> None:
        for signal in remaining:
            began = time.perf_counter()
            tally.add(await coach.send(signal), began)

    await asyncio.gather(*(client() for _ in range(clients)))
    return tally.latencies


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def show(what: str, figure: str) -> None:
    print(f"  {what}: {figure}", flush=True)
