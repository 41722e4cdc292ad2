"""Which other machines bear on one, so that the search can leave the rest out."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from handrail.checks import extended
from handrail.checks.verifying.clues import Clues, parts_of
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup, joining_part
from handrail.fsm.triggers import Entered, Heard

Own = Machine[Any]
P = TypeVar("P", bound=Runnable)


def clues_of(machine: Own, program: Runnable) -> Clues:
    return Clues.of(parts_of(machine, machine.edges), program.params[machine.name])


def awaited_by(machine: Own) -> set[str]:
    return {on.machine for edge in machine.edges for on in edge.on if isinstance(on, Entered)}


def signals_of(machine: Own) -> list[str]:
    heard = [on.name for edge in machine.edges for on in edge.on if isinstance(on, Heard)]
    return list(dict.fromkeys([*heard, *machine.signals]))


def _targets(machine: Own) -> set[str]:
    return {getattr(action, "target", "") for _, action in machine.actions()}


def _closure(
    names: Iterable[str], program: Runnable, needs: Callable[[Own], Iterable[str]]
) -> tuple[str, ...]:
    found, waiting = set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) in program.own and name not in found:
            found.add(name)
            waiting += needs(program.own[name])
    return tuple(name for name in program.own if name in found)


def movers_of(name: str, program: Runnable) -> tuple[str, ...]:
    """The machine, those whose moves it hears of, and those that sway what it sees of the coach."""

    def needs(machine: Own) -> Iterable[str]:
        clues, awaited = clues_of(machine, program), awaited_by(machine)
        watches_the_coach = clues.reads("status") or bool(awaited - program.own.keys())
        for other in program.own.values():
            sways = joining_part(other) or _targets(other) & program.protocols
            named = other.name in awaited or (clues.reads("status") and other.name in clues.labels)
            if other.name not in program.turned_off and (named or (watches_the_coach and sways)):
                yield other.name

    return _closure([name], program, needs)


def needed_to_load(names: Iterable[str], program: Runnable) -> tuple[str, ...]:
    """These machines, and those that declare something which they use."""

    def needs(machine: Own) -> Iterable[str]:
        yield from (machine.outranks or "", *awaited_by(machine))
        used = _targets(machine) | clues_of(machine, program).labels.keys()
        for other in program.own.values():
            for kind in other.signals.keys() & signals_of(machine):
                own_fields = machine.signals.get(kind)
                if own_fields is None or other.signals[kind].keys() - own_fields.keys():
                    yield other.name
            if used & {*other.messages, *other.protocols}:
                yield other.name

    return _closure(names, program, needs)


def changes_to_run_only(names: Iterable[str], program: Runnable) -> dict[str, Any]:
    changes = dict(program.changes)
    for other in sorted(program.own.keys() - set(names)):
        changes[other] = {**changes.get(other, {}), "enabled": False}
    return changes


def running_only(names: Iterable[str], program: P) -> P:
    changes, setup = changes_to_run_only(names, program), extended(Setup, program)
    return program if changes == program.changes else setup.of(changes).program(program)
