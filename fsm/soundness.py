"""What can be found wrong with one machine, before it runs and without looking at any other."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

from handrail.fsm import values
from handrail.fsm.actions import why_unfit
from handrail.fsm.errors import Mistakes, brief
from handrail.fsm.parts import Edge, State, Work
from handrail.fsm.triggers import ALWAYS, DONE, DURATION_RULE, Timer, seconds_in

if TYPE_CHECKING:
    from handrail.fsm.machine import Machine

MOST_STATES = 200
MOST_EDGES = 1000
MOST_RETRIES = 100
TOO_LARGE = f"may have {MOST_STATES} states and {MOST_EDGES:,} edges at most"


def check(machine: "Machine[Any]", found: Mistakes) -> None:
    place, version = machine.place, machine.version
    machine.check_name(machine.name, place("name"), found)
    if type(version) is not int or not 1 <= version <= 1_000_000:
        found.add(place("version"), "must be a whole number from 1 to 1,000,000")
    else:
        _check_migrations(machine, found)
    if len(machine.paths) > MOST_STATES or len(machine.edges) > MOST_EDGES:
        found.add(machine.name, TOO_LARGE)
        found.refuse()
    if not machine.top:
        found.add(place("states"), "a machine needs at least one state")
    if not all(isinstance(each, str) and each for each in machine.subjects or ()):
        found.add(place("subjects"), 'must be a pattern such as "order-*", or a list of them')
    _check_targets(machine, machine.root.initials, place("initial"), found)
    timers: set[str] = set()
    for name, state in machine.states.items():
        _check_state(machine, state, machine.place_of(name), found)
        for timer in state.timers:
            _check_timer(machine, timer, name, timers, found)
    for edge in machine.edges:
        _check_edge(machine, edge, found)
    for where, function in _functions(machine):
        if unfit := why_unfit(function):
            found.add(where, unfit)


def _check_migrations(machine: "Machine[Any]", found: Mistakes) -> None:
    for part, versions in (("migrate", machine.migrate), ("migrate_data", machine.migrate_data)):
        for old in (old for old in versions if not 1 <= old < machine.version):
            cause = f"only a version before this one ({machine.version}) can be migrated from"
            found.add(machine.place(f"{part}.{old}"), cause)
    for old, renamed in machine.migrate.items():
        later = [state for n, moves in machine.migrate.items() if n > old for state in moves]
        for source, target in renamed.items():
            if target not in (*machine.paths, *later):
                place = machine.place(f"migrate.{old}", source)
                found.unknown(place, "state", target, machine.paths)


def _functions(machine: "Machine[Any]") -> Iterator[tuple[str, object]]:
    yield from machine.actions()
    yield from ((machine.place("promises"), each) for each in machine.promises)
    yield from ((machine.place_of(edge), edge.guard) for edge in machine.edges if edge.guard)


def _check_targets(
    machine: "Machine[Any]",
    names: Sequence[str],
    place: str,
    found: Mistakes,
    inside: State[Any] | None = None,
) -> None:
    paths = machine.paths
    known = [n for n, path in paths.items() if inside in path[:-1]] if inside else paths
    for name in names:
        if name not in known and not (inside and any(s.name == name for s in inside.states)):
            found.unknown(place, "child state" if inside else "state", name, known)
    for one, other in combinations(sorted({*names} & {*known}), 2):
        if not machine.can_coexist(one, other):
            cure = "list states of different regions"
            found.add(place, f"{one} and {other} cannot be active at once; {cure}")
            return


def _check_state(machine: "Machine[Any]", state: State[Any], place: str, found: Mistakes) -> None:
    _check_targets(machine, state.initials, f"{place}.initial", found, state)
    if state.final and state.states:
        found.add(place, "a final state holds no other states")
    if state.parallel and state.initials:
        found.add(f"{place}.initial", "a parallel state enters all its children, so it has none")
    if state.parallel and not state.children:
        found.add(f"{place}.parallel", "needs child states, which are its regions")
    if state.parallel and machine.settles:
        found.add(place, "a machine that settles has no parallel states; use ALWAYS edges")
    if state.history:
        _check_history(machine, state, place, found)
    elif state.to:
        found.add(f"{place}.to", "only a history state has this; write it in an edge")
    if state.run:
        _check_work(state.run, f"{place}.run", found)


def _check_history(machine: "Machine[Any]", state: State[Any], place: str, found: Mistakes) -> None:
    *above, _ = machine.paths[state.name]
    if state.history not in ("shallow", "deep"):
        found.add(f"{place}.history", 'must be "shallow" or "deep"')
    if state.states or state.timers or state.exit or state.final or state.run:
        found.add(place, "a history state is never active, so it has only a default `to`")
    if not above or not above[-1].children:
        found.add(place, "a history state belongs beside the child states that it resumes")
        return
    _check_targets(machine, state.to, f"{place}.to", found, above[-1])
    if {*state.to} & {each.name for each in above[-1].states if each.history}:
        found.add(f"{place}.to", "must not be a history state of the same parent")


def _check_work(work: Work, place: str, found: Mistakes) -> None:
    values.check_name(work.name, f"{place}.work", found)
    for name in work.arguments:
        if values.check_name(name, place, found) and name in ("id", "subject", "attempt"):
            found.add(f"{place}.with.{name}", f"every job has a use for {name!r}; choose another")
    if type(work.retries) is not int or not 0 <= work.retries <= MOST_RETRIES:
        found.add(f"{place}.retries", f"must be a whole number from 0 to {MOST_RETRIES}")
    for key, duration in (("backoff", work.backoff), ("timeout", work.timeout)):
        if duration is not None and not seconds_in(duration):
            found.add(f"{place}.{key}", f"{brief(duration)} is not a duration {DURATION_RULE}")


def _check_timer(
    machine: "Machine[Any]", timer: Timer, state: str, seen: set[str], found: Mistakes
) -> None:
    place = machine.place_of(state)
    if timer.name in seen:
        found.add(place, f"another timer is named {timer.name!r}")
    seen.add(timer.name)
    if sum(each is not None for each in (timer.wait, timer.silence, timer.at)) > 1:
        found.add(place, "a timer has only one of wait, silence and at")
    if timer.resumes and timer.at:
        found.add(place, "a timer with `at` keeps its time, so it cannot resume")
    elif timer.resumes and not any(
        machine.paths[name][-2] in machine.paths[state] or machine.states[state] in path
        for name, path in machine.paths.items()
        if path[-1].history and len(path) > 1
    ):
        found.add(place, "a timer resumes only by way of a history state, and none leads here")


def _check_edge(machine: "Machine[Any]", edge: Edge[Any], found: Mistakes) -> None:
    place = machine.place_of(edge)
    if not edge.sources or not edge.on:
        found.add(place, "an edge needs a state to leave from, and a trigger")
    _check_targets(machine, edge.targets, f"{place}.to", found)
    if edge.reenter and not edge.targets:
        found.add(f"{place}.reenter", "needs a `to`")
    if ALWAYS in edge.on and not edge.guard and not edge.targets:
        found.add(place, "with no `if` and no `to`, it would be taken for ever")
    for source in edge.sources:
        if source not in machine.paths:
            found.unknown(place, "state", source, machine.paths)
            continue
        state = machine.states[source]
        if state.final or state.history:
            what = "final" if state.final else "a history state"
            found.add(place, f"{source} is {what}, so it has no edges")
        if DONE in edge.on and not state.is_done(active=machine.paths):
            lacking = "in each of its regions" if state.parallel else "among its children"
            found.add(place, f"{source} is never done: it needs a final state {lacking}")
        for timer in (on for on in edge.on if isinstance(on, Timer)):
            if timer not in machine.timers_in(source):
                found.add(place, f"the timer {timer.name!r} does not run in {source}")
