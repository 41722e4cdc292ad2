"""Doubles of what the gate is given, which read a fact only when the gate asks for it."""

from collections.abc import Iterable, Iterator, Sequence, Set
from types import SimpleNamespace
from typing import Any, NamedTuple

from handrail.handlers.decide import new_state
from handrail.handlers.model.limits import Coach
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.promises import Facts, Said
from handrail.handlers.review.verifying.situations import (
    EITHER,
    Axes,
    Sweep,
    episode_axes,
    habits_of_each_kind,
    in_words,
    put_into,
    without_tables_closed,
)
from handrail.handlers.speaking import gate


class _Fork(NamedTuple):
    fact: str
    branches: dict[Any, "_Fork | Sequence[Coach]"]


class RuleTables:
    """What the real program puts under one rule, as a tree of the facts that this depends on."""

    def __init__(self, program: CoachProgram) -> None:
        self.program = program
        bearing = {**episode_axes(program), "ramp": EITHER, "weekend": EITHER}
        self._axes = without_tables_closed(bearing, program)
        self._person = new_state("verify", 0.0, program.profile)
        self._trees: dict[str, _Fork | Sequence[Coach]] = {}

    def under(self, rule: str, facts: Facts) -> Sequence[Coach]:
        if rule not in self._trees:
            self._trees[rule] = self._grow(rule, SimpleNamespace(), list(self._axes))
        node = self._trees[rule]
        while isinstance(node, _Fork):
            node = node.branches[getattr(facts, node.fact)]
        return node

    def _grow(self, rule: str, facts: Facts, unset: list[str]) -> _Fork | Sequence[Coach]:
        if not unset:
            put_into(self._person, facts)
            return self.program.limits_of(self._person).under(rule)
        branches = {}
        for value in self._axes[unset[0]]:
            setattr(facts, unset[0], value)
            branches[value] = self._grow(rule, facts, unset[1:])
        first, *others = branches.values()
        return first if all(each == first for each in others) else _Fork(unset[0], branches)


class _Limits(NamedTuple):
    tables: RuleTables
    facts: Facts

    def under(self, rule: str) -> Sequence[Coach]:
        return self.tables.under(rule, self.facts)


class _OpenEpisodes(Set[str]):
    """Asking after one episode reads that fact alone."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def __contains__(self, name: object) -> bool:
        return promises.is_open(str(name), self._facts)

    def __iter__(self) -> Iterator[str]:
        facts = self._facts
        built_in = [name for name in promises.EPISODES if getattr(facts, name)]
        return iter(built_in + [asked.machine for asked in facts.own])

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
    """Stands for a `gate.Situation`, with the program's real ranks and tables."""

    kept_up = frozenset[str]()  # `habit_checks.ordinary` lives through a collapse with one

    def __init__(self, facts: Facts, tables: RuleTables) -> None:
        self._facts = facts
        self.episodes = _OpenEpisodes(facts)
        self.habits = habits_of_each_kind()
        self.limits, self.rank = _Limits(tables, facts), tables.program.rank

    def __getattr__(self, name: str) -> Any:
        return getattr(self._facts, name)

    @property
    def yielded(self) -> frozenset[str]:
        past_it = self._facts.voice_avoidance == promises.PAST_ITS_LAST_STEP
        return frozenset({"voice_avoidance"} if past_it else ())

    @property
    def depression_level(self) -> int:
        return int(self._facts.depression_collapse)

    @property
    def firm(self) -> bool:
        return promises.is_firm(self._facts)

    @property
    def overdue(self) -> bool:
        return bool(self._facts.stale == promises.OVERDUE)

    @property
    def paused(self) -> bool:
        return bool(self._facts.resting == "paused")

    @property
    def resting(self) -> bool:
        return bool(self._facts.resting)


class DraftOf:
    """Stands for a `gate.Draft`, with the real owner and the real choice of tone."""

    def __init__(self, said: Said, facts: Facts, program: CoachProgram) -> None:
        self.key, self.channel, self.owner = said.key, said.channel, program.lines[said.key].owner
        self._facts = facts
        wording = said.profile.messages[said.key]
        self._gentle, self._firm = (gate.in_tone(wording, firm)[0] for firm in EITHER)

    @property
    def tags(self) -> tuple[str, ...]:
        return (
            self._firm
            if self._gentle != self._firm and promises.is_firm(self._facts)
            else self._gentle
        )

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(self._facts.tasks)


def cases_of(
    said: Said, spaces: Iterable[Axes], tables: RuleTables
) -> Iterator[tuple[Sweep, Any, Any]]:
    """Each case of the facts that the caller reads, with the draft and the situation for it."""
    for facts in map(Sweep, spaces):
        case = facts, DraftOf(said, facts, tables.program), SituationOf(facts, tables)
        for _ in facts:
            yield case


def case_in_words(said: Said, facts: Sweep) -> str:
    return f"{said.key} as a {said.channel}, with {in_words(facts.facts_read())}"
