"""Which timers of a new definition are the same as which of the old one.

A timer is known by its name, or else by what it does. It then inherits the name under which
running instances hold it, so that moving it about in its file changes nothing for them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple
from zlib import crc32

from handrail.fsm.actions import words_of
from handrail.fsm.machine import Machine


class Traits(NamedTuple):
    held_as: str  # by instances
    written: str  # its name, or else its position
    is_named: bool
    state: str
    when: str
    does: object


def timers_of(machine: Machine[Any], renamed: Callable[[str], str] = str) -> dict[str, Traits]:
    written = {held: name for name, held in machine.lineage.timers.items()}
    found = {}
    for name, state in machine.states.items():
        for timer in state.timers:
            does = tuple(
                (
                    tuple(map(renamed, edge.targets)),
                    edge.guard and edge.guard.words,
                    *map(_in_full, (edge.set, *edge.do)),
                )
                for edge in machine.edges
                if timer in edge.on
            )
            spelt = written.get(timer.name, timer.name)
            is_named = machine.definition is None or "." not in spelt
            traits = spelt, is_named, renamed(name), timer.words, (timer.silence is None, does)
            found[timer.name] = Traits(timer.name, *traits)
    return found


def _in_full(action: Any) -> object:
    fields = getattr(action, "expressions", {})
    return action and (words_of(action), *sorted((k, each.text) for k, each in fields.items()))


def inherited_names(old: Machine[Any], new: Machine[Any]) -> dict[str, str]:
    """For each timer that `new` writes, the name under which instances are to hold it."""
    olds = [*timers_of(old, lambda name: new.successor_of(name, old.version) or name).values()]
    news = [*timers_of(new).values()]
    salt = f"{crc32(repr(olds).encode()):08x}"
    names = {each.written: f"{each.written}.{salt}" for each in news}
    unmatched = {*olds}, {*news}

    def match(key: Callable[[Traits], object], in_order: bool = False) -> None:
        for was, now in _pairs(olds, news, unmatched, key, in_order):
            names[now.written] = was.held_as
            unmatched[0].remove(was)
            unmatched[1].remove(now)

    match(lambda each: each.written if each.is_named else object())
    match(lambda each: (each.state, each.does, each.when), in_order=True)
    match(lambda each: (each.does, each.when))  # it was moved to another state
    match(lambda each: (each.state, each.does))
    match(lambda each: (each.state, each.when))
    match(lambda each: each.state)
    return {written: held for written, held in names.items() if held != written}


def _pairs(
    olds: list[Traits],
    news: list[Traits],
    unmatched: tuple[set[Traits], set[Traits]],
    key: Callable[[Traits], object],
    in_order: bool,
) -> Iterator[tuple[Traits, Traits]]:
    groups = defaultdict[object, tuple[list[Traits], list[Traits]]](lambda: ([], []))
    for side, timers in enumerate((olds, news)):
        for timer in (each for each in timers if each in unmatched[side]):
            groups[key(timer)][side].append(timer)
    for before, after in groups.values():
        if in_order or len(before) == len(after) == 1:
            for was, now in zip(before, after, strict=False):
                if in_order or was.written == now.written or not (was.is_named and now.is_named):
                    yield was, now


class Doubts:
    """Finds whether an instance holds a timer whose fate the edit leaves open."""

    def __init__(self, old: Machine[Any], new: Machine[Any]) -> None:
        self._olds = timers_of(old, lambda name: new.successor_of(name, old.version) or name)
        self._news = timers_of(new)

    def about(
        self, held: Collection[str], fired: Collection[str], coming: Collection[str]
    ) -> Traits | None:
        fresh = [self._news[name] for name in coming if name not in held and name in self._news]
        for was in (self._olds[name] for name in held if name in self._olds):
            has_fired = was.held_as in fired
            if was.held_as in coming:
                if has_fired and self._may_be_another(was, self._news[was.held_as]):
                    return was
            elif any(self._may_be_the_same(was, now, has_fired) for now in fresh):
                return was
        return None

    def _may_be_another(self, was: Traits, now: Traits) -> bool:
        """Of waits of 1h and 2h that become 2h and 3h, nobody can say which became which."""
        if was.is_named and now.is_named:
            return False
        ranks = (
            [t.held_as for t in timers.values() if (t.state, t.does) == (was.state, was.does)]
            for timers in (self._olds, self._news)
        )
        return was.does != now.does or (was.when != now.when and next(ranks) != next(ranks))

    def _may_be_the_same(self, was: Traits, now: Traits, has_fired: bool) -> bool:
        is_new = now.held_as not in self._olds
        if was.is_named and now.is_named:
            return has_fired and (was.does, was.when) == (now.does, now.when)
        return (is_new and has_fired) or (was.does == now.does and (is_new or has_fired))
