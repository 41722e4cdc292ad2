"""Handrail's rates beside its peers', in interleaved rounds. Each figure is a median of rounds."""

import asyncio
import gc
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.floor import floor
from benchmarks.workload import (
    MODES,
    NOW,
    Tally,
    check_ins,
    days_of_use,
    mixed_signals,
    moods,
    moods_given,
    names,
    percentile,
    send_all,
    show,
    store_history,
)
from handrail import Controller, Engine, SyncController, SyncEngine, VirtualClock
from handrail.fsm.setup import Setup
from handrail.handlers.assembly import load_program
from handrail.handlers.live.kind import COACH
from handrail.runtime.kind import MACHINES
from handrail.runtime.replay import MemoryRun, replay

CLIENTS = 64
SITTINGS = 4  # in a day of the mixed workload


def _rate(count: int, work, *arguments) -> float:
    began = time.perf_counter()
    work(*arguments)
    return count / (time.perf_counter() - began)


def _in_threads(peer: peers.Peer, work: list[peers.CheckIn]) -> None:
    """A subject stays with one client, so that no peer has to settle a conflict."""
    shares = [[each for each in work if hash(each[0]) % CLIENTS == n] for n in range(CLIENTS)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(peer.run, shares))


async def _a_day(coach: Controller, signals: list[dict], tally: Tally) -> None:
    """The clock moves too, so the rate pays for every briefing and close of day."""
    for sitting in range(SITTINGS):
        await send_all(coach, signals[sitting::SITTINGS], CLIENTS, tally)
        await coach.advance(timedelta(hours=4 if sitting < SITTINGS - 1 else 12))


def _blocking(coach: SyncController, signals: list[dict], tally: Tally) -> None:
    for signal in signals:
        began = time.perf_counter()
        tally.add(coach.send(signal), began)


def _workloads(
    folder: Path, subjects: list[str], loop: asyncio.Runner, stack: ExitStack
) -> dict[tuple[str, int], tuple[int, Callable, Callable]]:
    """By name and clients: the steps in a round, what makes their signals, and what sends them."""

    def opened(name: str, *, blocking: bool = False, machines: list[Path] | None = None):
        path, clock = folder / f"{name}.db", VirtualClock(NOW)
        if machines is None:
            loop.run(store_history(path, subjects))
        if blocking:
            return stack.enter_context(
                (SyncEngine if machines else SyncController)(path, clock=clock, machines=machines)
            )
        coach = loop.run(
            (Engine if machines else Controller)(path, clock=clock, machines=machines).open()
        )
        stack.callback(lambda: loop.run(coach.close()))
        return coach

    def together(coach: Controller) -> Callable:
        return lambda signals, tally: loop.run(send_all(coach, signals, CLIENTS, tally))

    coach, mixed = opened("coach"), opened("mixed")
    return {
        ("Coach, check-ins", 1): (
            2000,
            check_ins,
            partial(_blocking, opened("one", blocking=True)),
        ),
        ("Coach, check-ins", CLIENTS): (8000, check_ins, together(coach)),
        ("Coach, with ids", CLIENTS): (8000, partial(check_ins, with_ids=True), together(coach)),
        ("Coach, a mixed day", CLIENTS): (
            8000,
            mixed_signals,
            lambda signals, tally: loop.run(_a_day(mixed, signals, tally)),
        ),
        ("Engine", 1): (
            2000,
            moods_given,
            partial(_blocking, opened("own-one", blocking=True, machines=[MODES])),
        ),
        ("Engine", CLIENTS): (
            20_000,
            moods_given,
            together(opened("own", machines=[MODES])),
        ),
    }


def durable(folder: Path, scale: float, rounds: int) -> None:
    subjects, rng = names(round(1000 * scale)), random.Random(1)
    rates: dict[tuple[str, int], list[float]] = defaultdict(list)
    tallies: dict[tuple[str, int], Tally] = defaultdict(Tally)
    with asyncio.Runner() as loop, ExitStack() as stack:
        workloads = _workloads(folder, subjects, loop, stack)
        others = [make(folder, subjects, stack) for make in peers.DURABLE]
        bare = floor(folder / "floor.db", stack)
        gc.freeze()  # or everyone pays to scan the other libraries' modules at each collection
        for _ in range(rounds):
            for key, (steps, make, send) in workloads.items():
                signals = make(subjects, round(steps * scale), rng)
                rates[key].append(_rate(len(signals), send, signals, tallies[key]))
            for together, steps in ((1, 2000), (CLIENTS, 20_000)):
                work = moods(subjects, round(steps * scale), rng)
                rates["Floor", together].append(_rate(len(work), bare, work, together))
            for peer in others:
                work = moods(subjects, round(peer.steps * scale), rng)
                rates[peer.name, 1].append(_rate(len(work), peer.run, work))
                if peer.thread_safe:
                    rates[peer.name, CLIENTS].append(_rate(len(work), _in_threads, peer, work))
    _report_durable({key: median(values) for key, values in rates.items()}, others, tallies)


def _report_durable(
    rate: dict[tuple[str, int], float],
    others: list[peers.Peer],
    tallies: dict[tuple[str, int], Tally],
) -> None:
    notes = {name: tally.in_words() for (name, _), tally in tallies.items()}
    notes["Floor"] = "the Engine's rows, written with bare sqlite3"
    notes |= {peer.name: f"{peer.settings}; {peer.writes}" for peer in others}
    print(f"  {'signals a second':20}{'1 client':>9}{f'{CLIENTS} clients':>12}")
    for name, note in notes.items():
        one, many = (f"{rate[name, n]:,.0f}" if (name, n) in rate else "-" for n in (1, CLIENTS))
        print(f"  {name:20}{one:>9}{many:>12}  {note}")
    best = max(rate["eventsourcing", clients] for clients in (1, CLIENTS))
    for name, clients in (*tallies, ("Floor", 1), ("Floor", CLIENTS)):
        ratio = rate[name, clients] / (rate["eventsourcing", 1] if clients == 1 else best)
        who = "one blocking client" if clients == 1 else f"{clients} clients"
        show(f"{name}, {who}, against eventsourcing", f"{ratio:.2f}x")
    latencies = tallies["Coach, check-ins", 1].latencies
    middle, p99 = median(latencies) * 1000, percentile(latencies, 0.99) * 1000
    show("Coach, one blocking client", f"median {middle:.2f} ms, p99 {p99:.2f} ms")


class _CountingRun(MemoryRun):
    timer_steps = 0

    def advance(self, subject, to):
        due = self.next_due(subject)
        self.timer_steps += due is not None and due <= to
        return super().advance(subject, to)


def _own_machine() -> Callable[[list[dict]], None]:
    """Each signal is checked, and each step's effects and state are read."""
    program, now = Setup.of(None, [MODES]).program(), NOW.timestamp()
    run = MemoryRun(program, MACHINES)

    def send(signals: list[dict]) -> None:
        moves = caring = 0
        for raw in signals:
            moves += len(run.receive(program.parse(raw), now, now))
            caring += run.state_of(raw["subject"]).machines["modes"].state == "caretaker"
        assert moves and caring

    return send


def in_memory(_folder: Path, scale: float, rounds: int) -> None:
    """A decision is a step: a signal, or the timers of one instant (a briefing, a day's close)."""
    subjects, rng = names(round(50 * scale) or 1), random.Random(1)
    arrivals = list(days_of_use(subjects, 98))
    counting = _CountingRun(load_program(), COACH)
    replay(arrivals, counting, id)
    steps = len(arrivals) + counting.timer_steps
    own, bare, same_job = _own_machine(), peers.bare_transitions(), peers.same_job(subjects)
    rates: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        rates["coach"].append(_rate(steps, replay, arrivals, MemoryRun(load_program(), COACH), id))
        rates["own"].append(_rate(steps, own, moods_given(subjects, steps, rng)))
        rates["bare"].append(_rate(steps // 3, bare, steps // 3))
        rates["same"].append(_rate(steps // 3, same_job, moods(subjects, steps // 3, rng)))
    coach, own, bare, same = (median(each) for each in rates.values())
    show("Coach", f"{coach:,.0f} decisions a second, {counting.timer_steps / steps:.0%} timers")
    show("Engine", f"{own:,.0f} a second")
    show("python-statemachine", f"{same:,.0f} at the same job, {bare:,.0f} bare transitions")
    show("Coach, against bare transitions", f"{coach / bare:.2f}x")
    show("A user's machine, against bare transitions", f"{own / bare:.2f}x")
    show("A user's machine, against the same job", f"{own / same:.2f}x")
