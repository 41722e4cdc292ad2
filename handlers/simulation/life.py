"""One simulated subject, from the first day to the last."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from handrail.fsm.calendar import DAY
from handrail.fsm.errors import InputError
from handrail.handlers.live.archive import ARCHIVE
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.simulation.agent import Agent
from handrail.handlers.simulation.carrying import Parcel
from handrail.handlers.simulation.dates import Dates
from handrail.handlers.simulation.person import Person
from handrail.handlers.simulation.summary import Summary
from handrail.handlers.simulation.traits import AgentTraits, AnyPersona
from handrail.handlers.simulation.world import World


@dataclass(frozen=True)
class Life:
    """What became of one subject. Times are days since the simulation began."""

    subject: str
    persona: str
    summary: Summary
    status: Status = field(repr=False)  # at the end
    moods: list[float] = field(repr=False)  # as each day began; an agent's coherence times 10
    modes: list[tuple[float, float, str]] = field(repr=False)  # (from, to, mode)
    episodes: list[tuple[float, str]] = field(repr=False)  # (when it opened, failure mode)
    _is_agent: bool = field(repr=False)
    _signal_lines: bytes | None = field(repr=False)
    _effect_lines: bytes | None = field(repr=False)

    def signals(self) -> list[dict[str, Any]]:
        """What the subject sent, as JSON objects. Needs `simulate(record=True)`."""
        return [json.loads(line) for line in _recorded(self._signal_lines).splitlines()]

    def effects(self) -> list[Effect]:
        """What the controller did. Needs `simulate(record=True)`."""
        return [
            ARCHIVE.effect(line.decode()) for line in _recorded(self._effect_lines).splitlines()
        ]


def _recorded(lines: bytes | None) -> bytes:
    if lines is None:
        raise InputError("signals and effects are kept only by simulate(record=True)")
    return lines


class Batch(NamedTuple):
    """A worker's job. It holds all that its lives depend on, so it can run anywhere."""

    subjects: list[tuple[str, AnyPersona]]
    dates: Dates
    seed: int
    parcel: Parcel
    record: bool


def live_all(batch: Batch) -> list[Life]:
    lives = []
    for subject, persona in batch.subjects:
        world = World(subject, batch.parcel.program, batch.dates, record=batch.record)
        try:
            lives.append(_live(world, persona, batch))
        except Exception as error:
            error.add_note(f"while simulating {subject} on day {world.day + 1}, seed {batch.seed}")
            raise
    return lives


def actor_in(world: World, persona: AnyPersona, cohort_seed: int) -> Agent | Person:
    seed = f"{cohort_seed} {world.subject}"
    actor = (
        Agent(persona, world, seed)
        if isinstance(persona.usual, AgentTraits)
        else Person(persona, world, seed)
    )
    world.hear = actor.hear
    return actor


def _live(world: World, persona: AnyPersona, batch: Batch) -> Life:
    began, actor = world.now, actor_in(world, persona, batch.seed)
    moods = []
    for _ in range(batch.dates.days):
        moods.append(actor.begin_day())
        world.finish_day()
    status, tally = world.end(), world.tally

    def joined(lines: list[str]) -> bytes | None:
        return "\n".join([*lines, ""]).encode() if batch.record else None

    return Life(
        world.subject,
        persona.name,
        tally.summary(world.now),
        status,
        moods,
        [
            ((a - began) / DAY, (b - began) / DAY, mode)
            for a, b, mode in tally.spans("mode", world.now)
        ],
        [((at - began) / DAY, name) for at, name in tally.episodes],
        isinstance(actor, Agent),
        joined(world.signal_lines),
        joined(world.effect_lines),
    )
