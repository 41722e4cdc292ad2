"""Every situation that the gate can be asked about, and a way to cover them all quickly.

There are hundreds of millions, but a rule looks at only a few facts. So a fact gets its value when
it is first read, and the rule is run again for each other value of each fact that it read. One run
then stands for all the situations that differ only in facts that nothing looked at.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from math import prod
from types import SimpleNamespace
from typing import Any

from handrail.fsm.subject import Instance
from handrail.handlers.model.habit_state import Habit, Terms
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.profile import Profile
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.promises import EPISODES, PAST_ITS_LAST_STEP, Asked, Facts

Axes = Mapping[str, Sequence[Any]]

EITHER = (False, True)
PHASE = " phase"  # after a failure mode's name, this names the fact of which state it is in
PARTS_OF_DAY = ("morning", "daytime", "evening", "night")
EPISODE_AXES: Axes = dict.fromkeys(EPISODES, EITHER) | {
    "depression_collapse": (0, 1, 2, 3),
    "voice_avoidance": (False, True, PAST_ITS_LAST_STEP),
}


def _task_lists(profile: Profile) -> list[tuple[str, ...]]:
    """Every mixture of the kinds of task: minimum or not, private or not, and unlisted.

    Then a task of each intensity, a habit of each kind, and an essential habit beside another.
    """
    kinds: dict[tuple[bool, bool], str] = {}
    for name, task in profile.catalogue.items():
        kinds.setdefault((name in profile.tasks.minimum, task.private), name)
    unlisted = "unlisted"
    while unlisted in profile.catalogue:
        unlisted += "_"
    tasks = [*kinds.values(), unlisted]
    mixtures = [mixture for size in range(len(tasks) + 1) for mixture in combinations(tasks, size)]
    more = promises.beyond_the_minimum(list(profile.catalogue), profile)
    by_intensity = {profile.catalogue[name].intensity: name for name in more}.values()
    mixtures += [(name,) for name in by_intensity]
    mixtures += [*((name,) for name in promises.HABITS), ("an essential habit", "a habit")]
    return list(dict.fromkeys(mixtures))


def _counts_around_limits(profile: Profile) -> list[int]:
    numbers = profile.gate
    limits = [numbers.notifications_a_day, numbers.notifications_at_weekend]
    limits += numbers.notifications_by_depression_level
    near = {limit + step for limit in limits for step in (-1, 0, 1)}
    return sorted((near | {0}) - {-1})


def _phases(name: str, program: CoachProgram) -> list[str]:
    """One open state of a failure mode stands for those that have the same tables."""
    _closed, *phases = program.machines[name].leaves
    return [*{tuple(map(id, program.tables[name][each])): each for each in phases[::-1]}.values()]


def _standings(program: CoachProgram) -> list[tuple[Asked, ...]]:
    """No user's machine restricts; each one does, in each way that it can; and all do at once."""
    ways: dict[Asked, Asked] = {}
    for machine in program.own.values():
        for state in machine.leaves:
            if asked := promises.asked_in(machine, state):
                ways.setdefault(asked._replace(state=""), asked)
    together = tuple({asked.machine: asked for asked in ways.values()}.values())
    return list(dict.fromkeys([(), *((asked,) for asked in ways.values()), together]))


def episode_axes(program: CoachProgram) -> Axes:
    phases = {name + PHASE: _phases(name, program) for name in EPISODES}
    return {**EPISODE_AXES, **phases, "risk": promises.RISKS, "own": _standings(program)}


def without_tables_closed(space: Axes, program: CoachProgram) -> Axes:
    """The same, with only those failure modes open that restrict something."""
    idle = [name for name in EPISODES if not any(program.tables[name].values())]
    return {**space, **dict.fromkeys(idle, (False,))}


def pairings(space: Axes) -> Iterator[Axes]:
    """Where users' machines restrict: beside no other episode, each one, and all nine.

    Ranking reads every episode, so all their combinations for each machine would take too long.
    """
    none = {**space, **dict.fromkeys(EPISODES, (False,))}
    yield none
    yield from ({**none, name: space[name][1:]} for name in EPISODES)
    yield {**none, **{name: space[name][1:2] for name in EPISODES}}


def in_parts(space: Axes) -> Iterator[Axes]:
    """Every combination while no user's machine restricts, and the `pairings` while some do."""
    yield {**space, "own": space["own"][:1]}
    if standings := space["own"][1:]:
        yield from pairings({**space, "own": standings})


def every(space: Axes) -> Iterator[SimpleNamespace]:
    for values in product(*space.values()):
        yield SimpleNamespace(**dict(zip(space, values, strict=True)))


def axes(program: CoachProgram) -> Axes:
    profile = program.profile
    return {
        **episode_axes(program),
        **dict.fromkeys(("ramp", "weekend", "company", "firm", "reward_gating"), EITHER),
        "quiet_hours": EITHER,
        "stale": (False, promises.LATE, promises.OVERDUE),
        "resting": (False, "paused", "dormant"),
        "part_of_day": PARTS_OF_DAY,
        "notifications_today": _counts_around_limits(profile),
        "tasks": _task_lists(profile),
    }


class Sweep:
    """Facts that take their values as they are read. Iterating goes through every case."""

    def __init__(self, axes: Axes) -> None:
        self._axes = axes
        self._read: dict[str, int] = {}  # fact -> which of its values, in order of reading
        self._covers = prod(map(len, axes.values()))

    def __getattr__(self, fact: str) -> Any:
        values = self._axes[fact]
        self._read[fact] = 0
        self._covers //= len(values)
        setattr(self, fact, values[0])
        return values[0]

    def __iter__(self) -> Iterator[None]:
        yield
        while self._read:
            fact, index = self._read.popitem()
            values = self._axes[fact]
            if index + 1 < len(values):
                self._read[fact] = index + 1
                setattr(self, fact, values[index + 1])
                yield
            else:
                self._covers *= len(values)
                delattr(self, fact)

    def situations_covered(self) -> int:
        return self._covers

    def facts_read(self) -> dict[str, Any]:
        return {fact: getattr(self, fact) for fact in self._read}


def habits_of_each_kind(remind_at: tuple[int, ...] = ()) -> dict[str, Habit]:
    return {
        name: Habit([Terms(0, 0.0, remind_at=remind_at, **kind._asdict())])
        for name, kind in promises.HABITS.items()
    }


def put_into(person: Person, facts: Facts) -> None:
    """Gives a real state these episodes and this risk, and the mode that they should cause."""
    episodes = person.episodes = {}
    machines = person.machines = {"mode": Instance(promises.mode_in(facts), 0.0)}
    machines["risk"] = Instance(facts.risk, 0.0)
    for asked in facts.own:
        episodes[asked.machine] = Episode(asked.machine)
        machines[asked.machine] = Instance(asked.state, 0.0)
    for name in reversed(EPISODES):
        if value := getattr(facts, name):
            yielded = value == PAST_ITS_LAST_STEP
            episodes[name] = Episode(name, level=3 if yielded else int(value), yielded=yielded)
            machines[name] = Instance(getattr(facts, name + PHASE), 0.0)


def in_words(facts: Mapping[str, Any]) -> str:
    """For a counterexample. Closed episodes and a clear risk go without saying."""
    parts = []
    for fact, value in facts.items():
        if fact in EPISODES:
            level = f" at level {int(value)}" if fact == "depression_collapse" else ""
            past_it = f" and {value}" if value == PAST_ITS_LAST_STEP else ""
            parts += [f"{fact} open{level}{past_it}"] if value else []
        elif fact.endswith(PHASE):
            parts += [f"{fact}={value}"] if facts.get(fact.removesuffix(PHASE), True) else []
        elif fact == "risk":
            parts += [f"risk {value}"] if value != "clear" else []
        elif fact == "own":
            parts += [f"{asked.machine} in {asked.state}" for asked in value]
        elif isinstance(value, tuple):
            parts.append(f"{fact}={'+'.join(value) or 'none'}")
        elif isinstance(value, bool):
            parts.append(f"{fact}={'yes' if value else 'no'}")
        else:
            parts.append(f"{fact}={value}")
    return ", ".join(parts) or "nothing in particular"
