"""The runs that are recorded. Each group gives its recordings by name."""

import asyncio
import json
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from handrail import Controller, SignalError, VirtualClock
from handrail.simulation import simulate
from tests.checks.playing import read_scenarios, run_scenario
from tests.recorded.lines import effect_lines, row_lines, status_line
from tests.support import MONDAY, handrail, random_history

SCENARIOS = Path(__file__).parents[1] / "handlers" / "stories"
SIGNALS_IN_A_LIFE = 250
SIMULATED_DAYS = 150


def _scenario(scenario):
    """The runner keeps its controller to itself, so the history is taken as that closes."""
    lines, close = [], Controller.close

    async def record_and_close(coach):
        lines.clear()  # after a restart, the history is whole again
        for subject in sorted(await coach.subjects()):
            lines.extend(effect_lines(await coach.history(subject)))
        await close(coach)

    with patch.object(Controller, "close", record_and_close):
        asyncio.run(run_scenario(scenario))
    return lines


def scenarios(folder):
    recordings, seen = {}, Counter()
    for scenario in read_scenarios(SCENARIOS / folder):
        seen[scenario.id] += 1  # ids need not be unique
        name = scenario.id if seen[scenario.id] == 1 else f"{scenario.id}-{seen[scenario.id]}"
        recordings[name] = _scenario(scenario)
    return recordings


def demo():
    done = handrail("demo", "--json", encoding="utf-8")
    assert done.returncode == 0, done.stderr
    lines = map(json.loads, done.stdout.splitlines())
    return {"month": [status_line(each) if each["kind"] == "status" else each for each in lines]}


def simulation():
    cohort = simulate(days=SIMULATED_DAYS, seed=1, record=True, workers=1, progress=False)
    return {
        life.subject: [
            *effect_lines(life.effects()),
            status_line(life.status.model_dump(mode="json")),
        ]
        for life in cohort.lives
    }


async def _live(coach, history):
    """Sends (arrival, signal) pairs. Gives the effects, with the status after each signal."""
    outcomes = []
    for now, signal in history:
        await coach.advance(now)
        try:
            step = await coach.send(signal)
        except SignalError as error:
            outcomes.append((now, {"kind": "refusal", "field": error.field}))
        else:
            outcomes.append((now, status_line(step.status.model_dump(mode="json"))))
    effects = await coach.history()
    lines, given = [], 0
    for now, outcome in outcomes:
        while given < len(effects) and effects[given].at <= now:
            lines.append(effects[given].model_dump(mode="json"))
            given += 1
        lines.append({**outcome, "at": now.isoformat()})
    return lines + effect_lines(effects[given:])


async def _life(seed):
    history = [(MONDAY, {"type": "app_opened"}), *random_history(seed, SIGNALS_IN_A_LIFE)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "coach.db")
        async with Controller(path, clock=VirtualClock(MONDAY)) as coach:
            lines = await _live(coach, history)
        return lines + row_lines(path)


def lives(seeds):
    return {f"{seed:02}": asyncio.run(_life(seed)) for seed in seeds}


GROUPS = {
    "acceptance": partial(scenarios, "acceptance"),
    "rules": partial(scenarios, "rules"),
    "demo": demo,
    "simulation": simulation,
    "lives": partial(lives, range(12)),
    "more_lives": partial(lives, range(12, 36)),
}
