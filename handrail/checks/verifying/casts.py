"""Which other machines bear on one, so that the search can leave the rest out."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from handrail.checks import extended
from handrail.checks.verifying.clues import Clues, parts_of
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup, joining_part
from handrail.fsm.triggers import Entered, Heard, Timer

Own = Machine[Any]
P = TypeVar("P", bound=Runnable)


class Cast(NamedTuple):
    subject: str
    machines: tuple[str, ...]


def clues_of(machine: Own, program: Runnable) -> Clues:
    return Clues.of(parts_of(machine, machine.edges), program.params[machine.name])


def awaited_by(machine: Own) -> set[str]:
    return {*machine.watched, *(on.machine for on in machine.triggers if isinstance(on, Entered))}


def signals_of(machine: Own) -> list[str]:
    heard = [on.name for on in machine.triggers if isinstance(on, Heard)]
    return list(dict.fromkeys([*heard, *machine.signals]))


def timers_of(machine: Own) -> list[Timer]:
    return [timer for state in (machine.root, *machine.states.values()) for timer in state.timers]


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


def cast_of(name: str, program: Runnable) -> Cast:
    """The machine, those whose moves it hears of, and those that sway what it sees of the coach."""

    def needs(machine: Own) -> Iterable[str]:
        clues, awaited = clues_of(machine, program), awaited_by(machine)
        watches_the_coach = clues.reads("status") or bool(awaited - program.own.keys())
        for other in program.own.values():
            sways = joining_part(other) or _targets(other) & program.protocols
            named = other.name in awaited or (clues.reads("status") and other.name in clues.labels)
            if other.name not in program.turned_off and (named or (watches_the_coach and sways)):
                yield other.name

    def sharing(subject: str) -> Cast:
        return Cast(subject, tuple(each.name for each in movers if each.is_for(subject)))

    movers = [program.own[each] for each in _closure([name], program, needs)]
    names = ["me", *(each.replace("*", "1") for mover in movers for each in mover.subjects or ())]
    return max(map(sharing, filter(program.own[name].is_for, names)), key=lambda c: len(c.machines))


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
            if used & {*other.messages, *other.protocols, *other.signals}:
                yield other.name

    return _closure(names, program, needs)


def running_only(names: Iterable[str], program: P) -> P:
    alone: P = extended(Setup, program).without(program, program.own.keys() - {*names})
    return alone
