"""Handrail's rates beside its peers', in interleaved rounds. Each figure is a median of rounds."""

import asyncio
import gc
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.workload import (
    NOW,
    check_ins,
    days_of_use,
    names,
    percentile,
    send_all,
    store_history,
    verdict,
)
from handrail import Controller, VirtualClock
from handrail.handlers.assembly import load_program
from handrail.runtime.memory import MemoryRun
from handrail.runtime.replay import replay

CLIENTS = 64


def _rate(count: int, work, *arguments) -> float:
    began = time.perf_counter()
    work(*arguments)
    return count / (time.perf_counter() - began)


def _in_threads(peer: peers.Peer, work: list[peers.CheckIn]) -> None:
    """A subject stays with one client, so that no peer has to settle a conflict."""
    shares = [[each for each in work if hash(each[0]) % CLIENTS == n] for n in range(CLIENTS)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(peer.run, shares))


def durable(folder: Path, scale: float, rounds: int) -> None:
    subjects, rng = names(round(1000 * scale)), random.Random(1)
    rates: dict[tuple[str, int], list[float]] = defaultdict(list)
    latencies: list[float] = []
    with asyncio.Runner() as loop, ExitStack() as stack:
        loop.run(store_history(folder / "handrail.db", subjects))
        coach = loop.run(Controller(folder / "handrail.db", clock=VirtualClock(NOW)).open())
        stack.callback(lambda: loop.run(coach.close()))
        others = [make(folder, subjects, stack) for make in peers.DURABLE]
        gc.freeze()  # or everyone pays to scan the other libraries' modules at each collection
        for _ in range(rounds):
            for name, clients, steps in (
                ("Handrail", CLIENTS, 8000),
                ("Handrail, with ids", CLIENTS, 8000),
                ("Handrail", 1, 2000),
            ):
                work = check_ins(subjects, round(steps * scale), rng)
                began = time.perf_counter()
                took = loop.run(send_all(coach, work, clients, with_ids=name != "Handrail"))
                rates[name, clients].append(len(work) / (time.perf_counter() - began))
                latencies += took if clients == 1 else []
            for peer in others:
                work = check_ins(subjects, round(peer.steps * scale), rng)
                rates[peer.name, 1].append(_rate(len(work), peer.run, work))
                if peer.thread_safe:
                    rates[peer.name, CLIENTS].append(_rate(len(work), _in_threads, peer, work))
    _report_durable({key: median(values) for key, values in rates.items()}, others, latencies)


def _report_durable(
    rate: dict[tuple[str, int], float], others: list[peers.Peer], latencies: list[float]
) -> None:
    def best(name: str) -> float:
        return max(rate.get((name, clients), 0) for clients in (1, CLIENTS))

    own = "journal_mode=wal, synchronous=FULL; a journal row, the whole state, and any effects"
    notes = {"Handrail": own, "Handrail, with ids": "the same, and the result for a repeat"}
    notes |= {peer.name: f"{peer.settings}; {peer.writes}" for peer in others}
    print(f"  {'steps a second':20}{'1 client':>9}{f'{CLIENTS} clients':>12}")
    for name, note in notes.items():
        one, many = (f"{rate[name, n]:,.0f}" if (name, n) in rate else "-" for n in (1, CLIENTS))
        print(f"  {name:20}{one:>9}{many:>12}  {note}")
    for name, times in (("eventsourcing", 2.5), ("DBOS", 20), ("LangGraph", 20)):
        ratio = rate["Handrail", CLIENTS] / best(name)
        verdict(
            f"{CLIENTS} clients, against {name} at its best",
            f"{ratio:.2f}x",
            f"{times}x",
            ratio >= times,
        )
    ratio = rate["Handrail", 1] / rate["eventsourcing", 1]
    verdict("one client, against eventsourcing", f"{ratio:.2f}x", "0.5x", ratio >= 0.5)
    middle, p99 = median(latencies), percentile(latencies, 0.99)
    figure = f"{p99 / middle:.2f}x ({p99 * 1000:.2f} ms over {middle * 1000:.2f} ms)"
    verdict("one client, p99 over median", figure, "under 3x", p99 < 3 * middle)


class _CountingRun(MemoryRun):
    timer_steps = 0

    def advance(self, subject, to):
        due = self.next_due(subject)
        self.timer_steps += due is not None and due <= to
        return super().advance(subject, to)


def in_memory(_folder: Path, scale: float, rounds: int) -> None:
    """A decision is a step: a signal, or the timers of one instant (a briefing, a day's close)."""
    arrivals = list(days_of_use(names(round(50 * scale) or 1), 98))
    counting = _CountingRun(load_program())
    replay(arrivals, counting, id)
    steps, transitions = len(arrivals) + counting.timer_steps, peers.bare_transitions()
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(_rate(steps, replay, arrivals, MemoryRun(load_program()), id))
        theirs.append(_rate(steps // 2, transitions, steps // 2))
    print(
        f"  Handrail: {median(ours):,.0f} decisions a second, "
        f"{counting.timer_steps / steps:.0%} of them timers"
    )
    print(f"  python-statemachine: {median(theirs):,.0f} bare transitions a second")
    ratio = median(ours) / median(theirs)
    verdict("whole decisions, against bare transitions", f"{ratio:.2f}x", "2x", ratio >= 2)
