"""What a diagram needs from the coach: where a subject stands, and how two profiles differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from handrail.diagrams.describe import picture_of
from handrail.diagrams.differences import Comparison
from handrail.diagrams.picture import Picture
from handrail.diagrams.text import LONGEST_NAME, shorten
from handrail.handlers.model.program import CoachProgram
from handrail.persistence.store import Transaction
from handrail.runtime.programs import Programs


class Standing(NamedTuple):
    """A subject's state and moves, each by machine."""

    subject: str
    current: Mapping[str, str]  # of the machines that have started
    traffic: Mapping[str, Counter[tuple[str, str, str]]]  # by (source, target, trigger)
    is_behind: bool  # a timer that is due could not be fired


def standing_of(tx: Transaction, programs: Programs, subject: str, now: float) -> Standing | None:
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
    program, person = ledger.program, found.state
    # The coach stores nothing for a built-in machine that has never been needed.
    built_in = program.machines.keys() - program.own.keys() if person.coached else ()
    current = {name: program.machines[name].leaves[0] for name in built_in}
    current |= {name: instance.state for name, instance in person.machines.items()}
    return Standing(subject, current, traffic, found.failure is not None)


def picture_in(
    program: CoachProgram, name: str, standing: Standing | None, comparison: Comparison | None
) -> Picture:
    machine = program.machine(name)
    notes = ["The profile turns this machine off."] * (name in program.turned_off)
    if standing is None:
        return picture_of(machine, program, notes=notes, comparison=comparison)
    who, current = (
        f"Subject “{shorten(standing.subject, LONGEST_NAME)}”",
        standing.current.get(name),
    )
    keyed = {
        each.partition("/")[2]: state
        for each, state in standing.current.items()
        if each.startswith(f"{name}/") and state != machine.leaves[0]
    }
    if keyed:  # such as a flag, which has an instance for each reason
        notes += [f"{who} is now in {state} for {key}." for key, state in keyed.items()]
        current = next(iter(keyed.values()))
    elif current is None:
        notes.append(f"{who} has not started this machine.")
    elif current not in machine.paths:
        notes.append(f"{who} is now in {current}, which this definition lacks.")
        current = None
    else:
        notes.append(f"{who} is now in {current}.")
    if standing.is_behind:
        notes.append("One of its timers is due but could not be fired, so this may be out of date.")
    traffic = standing.traffic[name] if name in standing.current else None
    return picture_of(
        machine, program, current=current, traffic=traffic, notes=notes, comparison=comparison
    )


def comparison_of(a: CoachProgram, b: CoachProgram, names: tuple[str, str]) -> Comparison:
    return Comparison(b, names, dict(_changes(_settings(a), _settings(b))))


def _settings(program: CoachProgram) -> dict[str, Any]:
    return program.profile.model_dump(mode="json") | {
        name: {**vars(program.params[name]), "enabled": name not in program.turned_off}
        for name in program.own
    }


def _changes(
    a: object, b: object, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], tuple[object, object]]]:
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        for key in {**a, **b}:
            yield from _changes(a.get(key), b.get(key), (*path, key))
        # Tasks are offered in the catalogue's order.
        if path == ("catalogue",) and [k for k in a if k in b] != [k for k in b if k in a]:
            yield path, ("one order", "another")
    elif a != b:
        yield path, (a, b)
