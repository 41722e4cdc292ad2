"""Every situation that the gate can be asked about, and a way to cover them all quickly.

There are hundreds of millions, but a rule looks at only a few facts. So a fact gets its value when
it is first read, and the rule is run again for each other value of each fact that it read. One run
then stands for all the situations that differ only in facts that nothing looked at.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import combinations
from math import prod
from typing import Any

from handrail.handlers.briefing import LINES
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking import gate
from handrail.review import promises
from handrail.review.promises import EPISODES, PAST_ITS_LAST_STEP, Facts, Said

Axes = Mapping[str, Sequence[Any]]

EITHER = (False, True)
PARTS_OF_DAY = ("morning", "daytime", "evening", "night")
EPISODE_AXES: Axes = dict.fromkeys(EPISODES, EITHER) | {
    "depression_collapse": (0, 1, 2, 3),
    "voice_avoidance": (False, True, PAST_ITS_LAST_STEP),
}


def _task_lists(profile: Profile) -> list[tuple[str, ...]]:
    """Every mixture of the kinds of task: minimum or not, private or not, and unlisted."""
    kinds: dict[tuple[bool, bool], str] = {}
    for name, task in profile.catalogue.items():
        kinds.setdefault((name in profile.tasks.minimum, task.private), name)
    unlisted = "unlisted"
    while unlisted in profile.catalogue:
        unlisted += "_"
    tasks = [*kinds.values(), unlisted]
    return [mixture for size in range(len(tasks) + 1) for mixture in combinations(tasks, size)]


def _counts_around_limits(profile: Profile) -> list[int]:
    numbers = profile.gate
    limits = numbers.notifications_a_day, numbers.notifications_at_weekend
    near = {
        n + d for n in (*limits, *numbers.notifications_by_depression_level) for d in (-1, 0, 1)
    }
    return sorted((near | {0}) - {-1})


def axes(profile: Profile) -> Axes:
    return {
        **EPISODE_AXES,
        **dict.fromkeys(("ramp", "weekend", "company", "firm", "reward_gating"), EITHER),
        **dict.fromkeys(("quiet_hours", "stale"), EITHER),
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


class _OpenEpisodes(Set[str]):
    """Asking after one episode reads that fact alone."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def __contains__(self, name: object) -> bool:
        return name in EPISODES and bool(getattr(self._facts, str(name)))

    def __iter__(self) -> Iterator[str]:
        return iter([name for name in EPISODES if getattr(self._facts, name)])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __sub__(self, other: Set[Any]) -> Set[str]:
        return frozenset(iter(self)) - other  # the inherited one is slow

    def __getattr__(self, method: str) -> Any:
        return getattr(frozenset(iter(self)), method)

    @classmethod
    def _from_iterable(cls, names: Any) -> frozenset[Any]:
        return frozenset(names)


class SituationOf:
    """Stands in for a `gate.Situation`, and reads a fact only when the gate asks for it."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.episodes = _OpenEpisodes(facts)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._facts, name)

    @property
    def mode(self) -> str:
        return promises.mode_in(self._facts)

    @property
    def yielded(self) -> frozenset[str]:
        past_it = self._facts.voice_avoidance == PAST_ITS_LAST_STEP
        return frozenset({"voice_avoidance"} if past_it else ())

    @property
    def depression_level(self) -> int:
        return int(self._facts.depression_collapse)

    @property
    def resting(self) -> bool:
        return bool(self._facts.resting)


class DraftOf:
    """Stands in for a `gate.Draft` likewise, with the real owner and the real choice of tone."""

    def __init__(self, said: Said, facts: Facts) -> None:
        self.key, self.channel, self.owner = said.key, said.channel, LINES[said.key].owner
        self._facts = facts
        wording = said.profile.messages[said.key]
        self._gentle, self._firm = (gate.in_tone(wording, firm)[0] for firm in EITHER)

    tagged = gate.Draft.tagged

    @property
    def tags(self) -> tuple[str, ...]:
        return self._gentle if self._gentle == self._firm or not self._facts.firm else self._firm

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(self._facts.tasks)


def open_episodes(state: Person, facts: Facts) -> None:
    """Gives a real state the episodes that the facts name."""
    state.episodes = {}
    for name in reversed(EPISODES):
        if value := getattr(facts, name):
            yielded = value == PAST_ITS_LAST_STEP
            state.episodes[name] = Episode(level=3 if yielded else int(value), yielded=yielded)


def in_words(facts: Mapping[str, Any]) -> str:
    """For a counterexample. Episodes that are closed go without saying."""
    parts = []
    for fact, value in facts.items():
        if fact in EPISODES:
            level = f" at level {int(value)}" if fact == "depression_collapse" else ""
            past_it = f" and {value}" if value == PAST_ITS_LAST_STEP else ""
            parts += [f"{fact} open{level}{past_it}"] if value else []
        elif isinstance(value, tuple):
            parts.append(f"{fact}={'+'.join(value) or 'none'}")
        elif isinstance(value, bool):
            parts.append(f"{fact}={'yes' if value else 'no'}")
        else:
            parts.append(f"{fact}={value}")
    return ", ".join(parts) or "nothing in particular"
