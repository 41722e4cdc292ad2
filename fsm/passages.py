"""Which states an edge leaves and enters, among nested, parallel and history states.

This is the algorithm of W3C SCXML, with one difference: unless an edge `reenter`s, it leaves no
more than it must to enter its targets.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from handrail.fsm.machine import Edge, Machine, State

Memory = Mapping[str, tuple[str, ...]]  # by history state, the states that it would resume


class Passage(NamedTuple):
    left: tuple[State[Any], ...]  # from the inside out
    entered: tuple[State[Any], ...]  # from the outside in; a history state, if its default is used
    resumed: frozenset[str]  # those entered by way of a history state
    remembered: Memory


def passage(
    machine: Machine[Any], active: Sequence[str], source: str, edge: Edge[Any], memory: Memory
) -> Passage:
    """`active` has all the active states, in the file's order."""
    tops = _outermost_left(machine, active, source, edge)
    left = [machine.states[name] for name in active if not tops.isdisjoint(machine.paths[name])]
    remembered = {
        history.name: tuple(
            name
            for name in active
            if machine.states[name] in state.children
            or (history.history == "deep" and state in machine.paths[name][:-1])
        )
        for state in left
        for history in state.states
        if history.history
    }
    kept = {*active} - {state.name for state in left}
    entered, resumed = entry(machine, edge.targets, kept, {**memory, **remembered})
    return Passage(tuple(reversed(left)), entered, resumed, remembered)


def _outermost_left(
    machine: Machine[Any], active: Sequence[str], source: str, edge: Edge[Any]
) -> set[State[Any]]:
    here, goals = machine.paths[source], [machine.paths[name] for name in edge.targets]
    if not edge.reenter and all(here[-1] in goal[:-1] or goal[-1] in here for goal in goals):
        tops: set[State[Any]] = set()
        for *above, goal in goals:
            holder = [machine.root, *(each for each in above if each.name in active)][-1]
            tops.update([goal] if holder.parallel and not goal.history else holder.children)
        return tops
    holders = [each for each in here[:-1] if all(each in goal[:-1] for goal in goals)]
    return {*[machine.root, *(each for each in holders if not each.parallel)][-1].children}


def entry(
    machine: Machine[Any], targets: Iterable[str], kept: Collection[str], memory: Memory
) -> tuple[tuple[State[Any], ...], frozenset[str]]:
    """What is entered on the way to the targets and below them, and which of it is resumed."""
    wanted: set[str] = set()
    resumed: set[str] = set()

    def want(names: Iterable[str]) -> None:
        for name in names:
            *above, state = machine.paths[name]
            wanted.update(each.name for each in above)
            if state.history and name in memory:
                resumed.update(each.name for n in memory[name] for each in machine.paths[n])
                wanted.update(memory[name])
            else:
                wanted.add(name)
                want(state.to)

    def descend(state: State[Any]) -> Iterable[State[Any]]:
        def chosen() -> list[State[Any]]:
            return [each for each in state.children if each.name in wanted or each.name in kept]

        if not state.parallel and not chosen():
            want(state.initials)
        if not state.parallel and not chosen():  # its initial is a history state with no default
            want(each.name for each in state.children[:1])
        yield from (each for each in state.states if each.history and each.name in wanted)
        for child in state.children if state.parallel else chosen()[:1]:
            yield child
            yield from descend(child)

    want(targets)
    entered = tuple(each for each in descend(machine.root) if each.name not in kept)
    return entered, frozenset(resumed)
