"""The way in for a script."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from handrail.fsm.errors import InputError
from handrail.fsm.setup import MachineSource
from handrail.handlers.assembly import load_program
from handrail.handlers.profile.profile import ProfileSource
from handrail.handlers.simulation.life import Life
from handrail.handlers.simulation.personas import Assumptions, load_personas
from handrail.handlers.simulation.picture import draw
from handrail.handlers.simulation.running import Plan, run
from handrail.handlers.simulation.summary import CAVEAT, Summary
from handrail.handlers.simulation.tables import as_text


@dataclass(frozen=True)
class Cohort:
    """The outcome of a simulation. Printing it gives the tables of `handrail simulate`."""

    days: int
    seed: int
    by_persona: dict[str, Summary] = field(repr=False)
    lives: list[Life] = field(repr=False)

    @property
    def summary(self) -> Summary:
        return sum(self.by_persona.values(), Summary())

    def to_dict(self) -> dict[str, Any]:
        return {
            "note": CAVEAT,
            "days": self.days,
            "seed": self.seed,
            "summary": self.summary.to_dict(),
            "by_persona": {name: each.to_dict() for name, each in self.by_persona.items()},
        }

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draws mood and mode over time for the first 30 subjects, as .svg or .png."""
        draw(self, Path(path))

    def __str__(self) -> str:
        return as_text(self)


def gather(plan: Plan, lives: Iterable[Life], keep: int) -> Cohort:
    """Adds up all the lives, and holds on to the first `keep`."""
    cohort = Cohort(plan.days, plan.seed, {}, [])
    for life in lives:
        so_far = cohort.by_persona.get(life.persona, Summary())
        cohort.by_persona[life.persona] = so_far + life.summary
        if len(cohort.lives) < keep:
            cohort.lives.append(life)
    return cohort


def simulate(
    persona: str | Iterable[str] | None = None,
    *,
    days: int = 180,
    until: datetime | str | None = None,
    subjects: int | None = None,
    seed: int = 0,
    profile: ProfileSource | None = None,
    machines: Iterable[MachineSource] | None = None,
    assumptions: Assumptions | None = None,
    record: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Cohort:
    """Runs simulated subjects against the controller. The same seed gives the same cohort.

    Simulated people show how the controller behaves, not that it helps.

    Args:
        persona: A name, or several to take turns. With none, all.
        until: When the last day ends: "now", or a past time. With none, they begin on 2024-01-01.
        subjects: How many. With none, one for each persona.
        profile: A TOML file or a mapping, laid over the default profile.
        machines: TOML files or `Machine`s, to run beside the coach.
        assumptions: A TOML file or a mapping, laid over the shipped personas.
        record: Whether each life keeps its signals and effects.
        workers: How many processes. With none, every core, unless the cohort is small.
        executor: Runs the cohort instead, and is left open.
        progress: Whether to show a bar in a terminal or notebook.
    """
    if workers is not None and executor is not None:
        raise InputError("give either workers or executor, not both")
    names = [persona] if isinstance(persona, str) else persona or ()
    personas = load_personas(assumptions, names)
    size = len(personas) if subjects is None else subjects
    program = load_program(profile, machines)
    plan = Plan(personas, size, days, seed, program, record, workers, until)
    return gather(plan, run(plan, executor, progress=progress), keep=size)
