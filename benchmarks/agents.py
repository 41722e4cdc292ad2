"""How well drift and loops are caught, and what a step costs.

    python -m benchmarks.agents FOLDER

FOLDER holds coding.jsonl.gz, whose ids start with a repository, and airline.jsonl.gz. Each run is
judged under a profile that was calibrated without it. A splice replaces the second half of a run
with ten steps of another.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from statistics import fmean, median

from handrail import Controller, VirtualClock
from handrail.fsm.signals import Signal
from handrail.handlers.agents.calibration import fit, samples_in
from handrail.handlers.assembly import load_program
from handrail.handlers.importers import read_history
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.program import CoachProgram
from handrail.runtime.replay import MemoryRun

FOLDS, SPLICED, NOW = 5, 10, 1_750_000_000.0
ORDINARY, FIELD = "Ordinary runs that reach Critical", "A splice from another field"
REPOSITORY, TASK = "A splice from another repository", "A splice from another task"
FALSE_LOOP = "Ordinary runs that raise a loop"
LOOP, ODD = "A verbatim cycle of 1 to 3 steps", "One odd step that brings Critical"

Run = list[Signal]  # the goal, then the steps


def read_runs(path: Path) -> list[Run]:
    runs = defaultdict(list)
    for arrival in read_history([path]):
        if arrival.signal.type != "run_ended":
            runs[arrival.signal.subject].append(arrival.signal)
    return list(runs.values())


def _repository(run: Run) -> str:
    return run[0].subject.rpartition("__")[0]


def _task(run: Run) -> str:
    """The tries at one customer's task are numbered at the end of their ids."""
    return run[0].subject if _repository(run) else run[0].subject.rpartition("-")[0]


def _seen(program: CoachProgram, signals: Sequence[Signal], start: int = 0) -> set[str]:
    """The statuses entered and the events emitted, from one signal on."""
    memory, seen = MemoryRun(program, COACH), set()
    for position, signal in enumerate(signals):
        effects = memory.receive(signal.model_copy(update={"subject": "run"}), NOW, NOW)
        if position >= start:
            seen |= {e.target for e in effects if e.kind == "transition"}
            seen |= {e.event for e in effects if e.kind == "event"}
    return seen


def _trials(
    program: CoachProgram, run: Run, field: list[Run], foreign: list[Run]
) -> Iterator[tuple[str, bool]]:
    rng, half = random.Random(run[0].subject), 1 + (len(run) - 1) // 2
    seen = _seen(program, run)
    yield FALSE_LOOP, "agent_looping" in seen
    alarmed = "Critical" in seen
    yield ORDINARY, alarmed
    others = [each for each in field if _task(each) != _task(run)]
    donors = {
        FIELD: foreign,
        REPOSITORY: [each for each in others if _repository(each) != _repository(run)],
        TASK: [each for each in others if _repository(each) == _repository(run)],
    }
    for name, pool in donors.items():
        if pool := [each[1:] for each in pool if len(each) > SPLICED]:
            steps = rng.choice(pool)
            start = rng.randrange(len(steps) - SPLICED + 1)
            spliced = run[:half] + steps[start : start + SPLICED]
            yield name, "Critical" in _seen(program, spliced, half)
    repeated = run[half : half + rng.randint(1, 3)]
    yield LOOP, "agent_looping" in _seen(program, run[:half] + repeated * 3, half)
    if not alarmed:
        odd = rng.choice(rng.choice(foreign)[1:])
        yield ODD, "Critical" in _seen(program, [*run[:half], odd, *run[half:]])


def shares(field: list[Run], foreign: list[Run], *, calibrated: bool) -> dict[str, float]:
    results, default = defaultdict(list), load_program()
    tasks = sorted({_task(run) for run in field})
    random.Random(1).shuffle(tasks)
    for fold in range(FOLDS):
        held_out, program = set(tasks[fold::FOLDS]), default
        if calibrated:
            samples = samples_in(s for run in field if _task(run) not in held_out for s in run)
            rules = fit(samples, default.profile.agent, 0.05)
            program = load_program({"agent": rules.model_dump()})
        for run in (each for each in field if _task(each) in held_out):
            for name, result in _trials(program, run, field, foreign):
                results[name].append(result)
    return {name: fmean(each) for name, each in results.items()}


async def _microseconds(coach: Controller, make: Callable[[str], dict], clients: int) -> float:
    each = 1280 // clients

    async def client(name: str) -> None:
        for _ in range(each):
            await coach.send(make(name))

    began = time.process_time()
    await asyncio.gather(*(client(f"{clients}-{n}") for n in range(clients)))
    return (time.process_time() - began) / (each * clients) * 1e6


async def costs(runs: list[Run]) -> None:
    feeds: dict[str, Iterator[dict]] = {}

    def step(name: str) -> dict:
        if name not in feeds:
            own = (s for run in runs[len(feeds) :: 8] for s in run)
            feeds[name] = cycle([s.model_dump(exclude={"id", "subject"}) for s in own])
        return {**next(feeds[name]), "subject": f"agent {name}"}

    def check_in(name: str) -> dict:
        return {"type": "check_in", "subject": name, "mood": 6, "energy": 5}

    with tempfile.TemporaryDirectory() as folder:
        async with Controller(Path(folder, "costs.db"), clock=VirtualClock()) as coach:
            for clients in (1, 64):
                rounds = [
                    [await _microseconds(coach, make, clients) for make in (step, check_in)]
                    for _ in range(5)
                ]
                steps, check_ins = map(median, zip(*rounds, strict=True))
                print(
                    f"{clients:>2} at once: a step takes {steps:.0f} µs of processor time and a "
                    f"check-in {check_ins:.0f}, a ratio of {steps / check_ins:.2f}"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["catching", "cost"])
    given = parser.parse_args()
    coding, airline = (read_runs(given.folder / f"{n}.jsonl.gz") for n in ("coding", "airline"))
    if given.only != "cost":
        columns = {
            f"{name}, {'calibrated' if calibrated else 'default'}": shares(
                field, foreign, calibrated=calibrated
            )
            for name, field, foreign in (("coding", coding, airline), ("airline", airline, coding))
            for calibrated in (True, False)
        }
        print(" " * 34, *(f"{name:>19}" for name in columns))
        for row in (ORDINARY, FIELD, REPOSITORY, TASK, ODD, FALSE_LOOP, LOOP):
            cells = (f"{each[row]:.1%}" if row in each else "-" for each in columns.values())
            print(f"{row:34}", *(f"{cell:>19}" for cell in cells))
    if given.only != "catching":
        asyncio.run(costs(coding))


if __name__ == "__main__":
    main()
