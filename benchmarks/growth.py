"""Handrail against itself: long histories, many subjects, long files, and a cold start."""

import asyncio
import json
import multiprocessing
import os
import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import timedelta
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks.workload import (
    NOW,
    check_ins,
    days_of_use,
    names,
    percentile,
    send_all,
    show,
    store_copies,
    store_history,
)
from handrail import Controller, VirtualClock
from handrail.engine import runtime_of
from handrail.fsm.calendar import utc
from handrail.persistence.timers import earliest_timer

HANDRAIL = str(Path(sys.executable).with_name("handrail"))


def old_age(folder: Path, scale: float, rounds: int) -> None:
    for habits, people in ((0, 4), (100, 1)):
        subjects, lives = names(people), (30, round(3652 * scale))
        paths = {days: folder / f"{habits}-{days}.db" for days in lives}
        young, old = asyncio.run(_step_times(paths, subjects, habits, rounds))
        what = f"with {habits} habits, a step after ten years, against one month"
        show(what, f"{old / young:.2f}x ({old * 1000:.2f} ms)")
        young, old = map(_state_size, paths.values())
        show("its state's size", f"{old / young:.2f}x ({old:,.0f} bytes)")


async def _step_times(
    paths: dict[int, Path], subjects: list[str], habits: int, rounds: int
) -> list[float]:
    times: dict[Path, list[float]] = {path: [] for path in paths.values()}
    rng = random.Random(1)
    for days, path in paths.items():
        await store_history(path, subjects, days, habits)
    for _ in range(rounds):
        for path in paths.values():
            async with Controller(path, clock=VirtualClock(NOW)) as coach:
                times[path] += await send_all(coach, check_ins(subjects, 500, rng), 1)
    return [median(each) for each in times.values()]


def _state_size(path: Path) -> float:
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT avg(length(state)) FROM subjects").fetchone()[0]


def _peak_megabytes() -> float:
    """Not getrusage, which also counts what the parent held when this process was started."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def _crowd_rates(paths: dict[int, Path], steps: int, rounds: int) -> tuple[list[float], float]:
    rates: dict[int, list[float]] = {count: [] for count in paths}
    rng = random.Random(1)

    async def measure() -> None:
        for _ in range(rounds):
            for count, path in paths.items():
                work = check_ins(names(count), steps, rng)
                async with Controller(path, clock=VirtualClock(NOW)) as coach:
                    began = time.perf_counter()
                    await send_all(coach, work, 64)
                    rates[count].append(steps / (time.perf_counter() - began))

    asyncio.run(measure())
    return [median(each) for each in rates.values()], _peak_megabytes()


async def _through_midnight(path: Path, subjects: list[str]) -> tuple[list[float], float]:
    midnight = NOW.replace(hour=0) + timedelta(days=1)
    began, rng, latencies = time.perf_counter(), random.Random(1), []

    def clock() -> float:
        return midnight.timestamp() + time.perf_counter() - began

    async def client(coach: Controller) -> None:
        while not drained.is_set():
            latencies.extend(await send_all(coach, check_ins(subjects, 1, rng), 1))
            await asyncio.sleep(rng.expovariate(1 / 0.04))

    drained = asyncio.Event()
    async with Controller(path, clock=clock) as coach:
        clients = asyncio.gather(*(client(coach) for _ in range(8)))
        while await runtime_of(coach).read(earliest_timer) <= midnight.timestamp():  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        drained.set()
        await clients
    return latencies, time.perf_counter() - began


def crowd(folder: Path, scale: float, rounds: int) -> None:
    many = round(100_000 * scale)
    paths = {count: folder / f"{count}.db" for count in (many // 100, many)}
    for count, path in paths.items():
        asyncio.run(store_copies(path, count))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        measured = fresh.submit(_crowd_rates, paths, round(20_000 * scale), rounds)
        (few_rate, many_rate), megabytes = measured.result()
    figure = f"{many_rate / few_rate:.0%} ({many_rate:,.0f} a second)"
    what = f"{many:,} subjects in random order, against {many // 100:,}"
    show(what, figure)
    show("its peak memory", f"{megabytes:.0f} MB")
    latencies, seconds = asyncio.run(_through_midnight(paths[many], names(many)))
    p99 = percentile(latencies, 0.99)
    figure = f"{p99 * 1000:.0f} ms ({len(latencies):,} sends; drained in {seconds:.0f} s)"
    show(f"p99 of live sends while {many:,} reach midnight", figure)


def _run(*command: str) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole process."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1000


def long_file(folder: Path, scale: float, _rounds: int) -> None:
    results = []
    for count in (round(100_000 * scale), round(1_000_000 * scale)):
        path = folder / f"{count}.jsonl"
        with path.open("w") as file:
            for arrival in islice(days_of_use(names(-(-count // 1000)), 250), count):
                fields = arrival.signal.model_dump(exclude_none=True)
                print(json.dumps({**fields, "at": utc(arrival.at).isoformat()}), file=file)
        results.append(_run(HANDRAIL, "replay", str(path)))
    (short, _), (long, megabytes) = results
    figure = f"{long / short:.1f}x ({long:.0f} s)"
    show(f"replaying {count:,} signals, against a tenth", figure)
    show("its peak memory", f"{megabytes:.0f} MB")


def cold_start(folder: Path, _scale: float, rounds: int) -> None:
    db = str(folder / "status.db")
    _run(HANDRAIL, "send", "check_in", "mood=6", "--db", db)
    imports = (sys.executable, "-c", "import transitions, pydantic, aiosqlite, structlog")
    pairs = [
        (_run(HANDRAIL, "status", "--db", db)[0], _run(*imports)[0]) for _ in range(3 * rounds)
    ]
    status, floor = map(median, zip(*pairs, strict=True))
    figure = f"{status / floor:.2f}x ({status:.2f} s)"
    show("`handrail status`, against importing the core libraries", figure)
