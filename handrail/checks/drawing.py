"""What a diagram needs beyond the machine: where a subject stands, and how two profiles differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from handrail.checks import extended
from handrail.diagrams.describe import picture_of
from handrail.diagrams.differences import ProfilePair
from handrail.diagrams.picture import Picture
from handrail.diagrams.text import LONGEST_NAME, shorten
from handrail.fsm.protocol import Runnable
from handrail.persistence.store import Transaction
from handrail.runtime.programs import Programs


class Whereabouts(NamedTuple):
    """A subject's state and moves, each by machine."""

    subject: str
    current: Mapping[str, list[str]]  # of the machines that have started
    traffic: Mapping[str, Counter[tuple[str, str, str]]]  # by (source, target, trigger)
    is_behind: bool  # a timer that is due could not be fired


def whereabouts_of(
    tx: Transaction, programs: Programs, subject: str, now: float
) -> Whereabouts | None:
    """As it is once the timers due by `now` have fired. Nothing is stored."""
    ledger = programs.kind.ledger(tx, programs)
    if (found := ledger.subject(subject)) is None:
        return None
    effects = ledger.archive.history(tx, found.state.origin, kinds=["transition"])
    effects += ledger.catch_up(subject, now)
    traffic: dict[str, Counter[tuple[str, str, str]]] = defaultdict(Counter)
    for effect in effects:
        if effect.kind == "transition":
            traffic[effect.machine][effect.source, effect.target, effect.trigger] += 1
    program = ledger.program
    current = extended(resting_in, program)(program, found.state)
    for name, instance in found.state.machines.items():
        machine = program.machines.get(name)
        current[name] = machine.states_of(instance) if machine else [instance.state]
    return Whereabouts(subject, current, traffic, found.failure is not None)


def resting_in(program: Runnable, state: Any) -> dict[str, list[str]]:
    """Where machines are for which nothing is stored."""
    return {}


def picture_in(
    program: Runnable, name: str, standing: Whereabouts | None, comparison: ProfilePair | None
) -> Picture:
    machine = program.machine(name)
    notes = ["The profile turns this machine off."] * (name in program.turned_off)
    if standing is None:
        return picture_of(machine, program, notes=notes, comparison=comparison)
    who = f"Subject “{shorten(standing.subject, LONGEST_NAME)}”"
    current = standing.current.get(name, [])
    keyed = {
        each.partition("/")[2]: state
        for each, (state, *_) in standing.current.items()
        if each.startswith(f"{name}/") and state != machine.leaves[0]
    }
    if keyed:  # such as a flag, which has an instance for each reason
        notes += [f"{who} is now in {state} for {key}." for key, state in keyed.items()]
        current = [*keyed.values()][:1]
    elif not current:
        notes.append(f"{who} has not started this machine.")
    elif not machine.paths.keys() >= {*current}:
        notes.append(f"{who} is now in {' and '.join(current)}, which this definition lacks.")
        current = []
    else:
        notes.append(f"{who} is now in {' and '.join(current)}.")
    if standing.is_behind:
        notes.append("One of its timers is due but could not be fired, so this may be out of date.")
    traffic = standing.traffic[name] if name in standing.current else None
    return picture_of(
        machine, program, current=current, traffic=traffic, notes=notes, comparison=comparison
    )


def comparison_of(a: Runnable, b: Runnable, names: tuple[str, str]) -> ProfilePair:
    settings = extended(settings_of, a)
    return ProfilePair(b, names, dict(_changes(settings(a), settings(b))))


def settings_of(program: Runnable) -> dict[str, Any]:
    return {
        name: {**vars(program.params[name]), "enabled": name not in program.turned_off}
        for name in program.own
    }


def _changes(
    a: object, b: object, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], tuple[object, object]]]:
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        for key in {**a, **b}:
            yield from _changes(a.get(key), b.get(key), (*path, key))
        # The order of a table of tables may matter, as that of a catalogue does.
        is_list = len(path) == 1 and all(isinstance(each, Mapping) for each in a.values())
        if is_list and [k for k in a if k in b] != [k for k in b if k in a]:
            yield path, ("one order", "another")
    elif a != b:
        yield path, (a, b)
