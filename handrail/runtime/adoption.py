"""Putting a new profile, or new definitions of machines, in force."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from handrail.fsm.errors import MachineError, StoreError
from handrail.fsm.machine import Machine
from handrail.fsm.migration import obstacle
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup
from handrail.fsm.subject import Instance
from handrail.persistence import timers
from handrail.persistence.instances import subjects_in
from handrail.persistence.profiles import in_force, put_in_force, save_profile
from handrail.persistence.store import KEYS_AT_ONCE, Transaction, chunks
from handrail.runtime.programs import Programs


def wanted(tx: Transaction, programs: Programs, setup: Setup) -> Runnable | None:
    """The program that the setup calls for. None if the database has it already."""
    digest, _ = in_force(tx)
    stored = programs.current(tx)
    program = programs.kind.in_place_of(setup.program(stored), stored)
    return program if digest is None or program.digest != stored.digest else None


def adopt(tx: Transaction, programs: Programs, setup: Setup, now: float) -> None:
    """Instances of a machine that has changed are migrated at once, or the change is refused.

    Every other subject takes it up as a step of its own, when its timer is next looked at.
    """
    if wanted(tx, programs, setup) is None:
        return
    tx.lock_all()
    if (program := wanted(tx, programs, setup)) is None:  # another worker was first
        return
    stored = programs.current(tx)
    changed = [name for name in stored.own if _as_used(stored, name) != _as_used(program, name)]
    affected = _unfinished(tx, [stored.own[name] for name in changed])
    if obstacles := _catch_up(tx, programs, affected, now, program):
        raise MachineError(
            [
                f"{name}: {count:,} {'instance is' if count == 1 else 'instances are'} {cause}"
                for (name, cause), count in sorted(obstacles.items())
            ]
        )
    save_profile(tx, program.digest, program.as_json)
    timers.make_all_due(tx, now)
    timers.unpark_all(tx)
    put_in_force(tx, program.digest, now)
    programs.remember(program.digest, program)
    programs.latest = program
    _catch_up(tx, programs, affected, now)


def _as_used(program: Runnable, name: str) -> tuple[object, ...]:
    return program.stored_machines[name], program.params[name], name in program.turned_off


def _unfinished(tx: Transaction, machines: Sequence[Machine[Any]]) -> list[str]:
    found: dict[str, None] = {}
    for machine in machines:
        states = [name for name in machine.paths if not machine.has_finished(Instance(name, 0.0))]
        found |= dict.fromkeys(subjects_in(tx, machine.name, states))
    return list(found)


def _catch_up(
    tx: Transaction,
    programs: Programs,
    subjects: Sequence[str],
    now: float,
    planned: Runnable | None = None,
) -> Counter[tuple[str, str]]:
    """Brings subjects up to now, and counts by machine what would keep them from `planned`."""
    obstacles: Counter[tuple[str, str]] = Counter()
    for names in chunks(subjects, KEYS_AT_ONCE):
        ledger = programs.kind.ledger(tx, programs)
        ledger.load(names)
        for name in names:
            ledger.catch_up(name, now)
            try:
                found = ledger.subject(name)
            except StoreError:
                continue  # its steps are refused anyway
            for key, machine in ledger.program.own.items():
                instance = found and found.state.machines.get(key)
                if (
                    planned
                    and instance
                    and (cause := obstacle(machine, planned.own[key], instance))
                ):
                    obstacles[key, cause] += 1
        ledger.finish()
    return obstacles
