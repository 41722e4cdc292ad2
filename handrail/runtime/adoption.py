"""Putting new params or new definitions of machines in force, if no instance would lose by it."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from math import inf

from handrail.fsm.errors import InputError, MachineError, StoreError
from handrail.fsm.inputs import Reprofiled
from handrail.fsm.migration import Change, why_stale
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup
from handrail.fsm.subject import Instance
from handrail.persistence import timers
from handrail.persistence.instances import revisions_in
from handrail.persistence.profiles import every_profile, in_force, put_in_force, save_profile
from handrail.persistence.store import BREATH_SECONDS, WORK_SECONDS, Store, Transaction, chunks
from handrail.runtime.programs import Programs

SUBJECTS_IN_A_SLICE = 128
MOMENTS_IN_A_SLICE = 16  # of one subject's timers


def differs(program: Runnable, stored: Runnable) -> bool:
    return program is not stored and program.digest != stored.digest


def wanted(tx: Transaction, programs: Programs, setup: Setup) -> Runnable | None:
    """The program that the setup calls for. None if the database has it already."""
    digest, _ = in_force(tx)
    stored = programs.current(tx)
    program = programs.kind.in_place_of(setup.program(stored), stored)
    return program if digest is None or differs(program, stored) else None


def adopt(tx: Transaction, programs: Programs, setup: Setup, now: float) -> None:
    """All in the caller's transaction."""
    adoption = _Adoption(programs, setup, now)
    if wanted(tx, programs, setup):
        for names in chunks(adoption.switch(tx), SUBJECTS_IN_A_SLICE):
            adoption.catch_up(names, inf, tx)


async def adopt_in_slices(store: Store, programs: Programs, setup: Setup, now: float) -> None:
    """Beside other writers. Instances are examined on a snapshot, and migrated afterwards."""
    adoption = _Adoption(programs, setup, now)

    async def catch_up(names: list[str]) -> None:
        rested = time.monotonic()
        while batch := names[-SUBJECTS_IN_A_SLICE:]:
            work = partial(adoption.catch_up, batch, MOMENTS_IN_A_SLICE)
            names[-len(batch) :] = await store.write(work)
            if time.monotonic() > rested + WORK_SECONDS:
                await asyncio.sleep(BREATH_SECONDS)
                rested = time.monotonic()

    await catch_up(await store.read(adoption.look))
    await catch_up(await store.write(adoption.switch))


class _Adoption:
    def __init__(self, programs: Programs, setup: Setup, now: float) -> None:
        self._programs, self._setup, self._now = programs, setup, now
        # The subjects that were found fit, at these revisions, to leave this stored program.
        self._fit: dict[str, set[tuple[str, int]]] = {}

    def look(self, tx: Transaction) -> list[str]:
        """Refuses what it can on a snapshot. Returns the subjects that must catch up first."""
        program = wanted(tx, self._programs, self._setup)
        return self._examine(tx, program) if program else []

    def switch(self, tx: Transaction) -> list[str]:
        """Returns the subjects to migrate. They are made due, so a crash only delays that."""
        tx.lock_all()
        programs, now = self._programs, self._now
        if (program := wanted(tx, programs, self._setup)) is None:  # another worker was first
            return []
        self._examine(tx, program)
        stored = programs.current(tx)
        changed = [name for name in stored.own if _as_used(stored, name) != _as_used(program, name)]
        affected = [*dict(_unfinished(tx, stored, program, changed))]
        save_profile(tx, program.digest, program.as_json)
        timers.save_timers(tx, [(subject, now, None) for subject in affected])
        timers.make_all_due(tx, now)
        timers.unpark_all(tx)
        put_in_force(tx, program.digest, now)
        programs.remember(program.digest, program)
        programs.latest = program
        return affected

    def catch_up(self, names: Sequence[str], most: float, tx: Transaction) -> list[str]:
        """Returns those that need another turn."""
        tx.lock_subjects(names)
        ledger = self._programs.kind.ledger(tx, self._programs, most_moments=most)
        ledger.load(names)
        for name in names:
            ledger.catch_up(name, self._now)
        ledger.finish()
        return [*ledger.behind]

    def _examine(self, tx: Transaction, program: Runnable) -> list[str]:
        """Raises what stands in the way. Overdue timers fire under the old definitions first."""
        stored = self._programs.current(tx)
        changes = {
            name: Change(machine, program.own[name], program.params[name])
            for name, machine in stored.own.items()
            if _as_used(stored, name)[0] != _as_used(program, name)[0]
        }
        earlier = every_profile(tx) if changes else []
        if stale := [cause for each in changes.values() if (cause := why_stale(each, earlier))]:
            raise MachineError(stale)
        fit = self._fit.setdefault(stored.digest, set())
        rows = [row for row in _unfinished(tx, stored, program, [*changes]) if row not in fit]
        obstacles, lagging = Counter[tuple[str, str]](), list[str]()
        most = inf if tx.writable else MOMENTS_IN_A_SLICE
        for chunk in chunks([*dict(rows).items()], SUBJECTS_IN_A_SLICE):
            ledger = self._programs.kind.ledger(tx, self._programs, most_moments=most)
            ledger.load([name for name, _ in chunk])
            for name, revision in chunk:
                try:
                    held = ledger.subject(name)
                except StoreError:
                    continue  # its steps are refused anyway
                is_current = held is not None and held.profile == ledger.digest
                ledger.catch_up(name, self._now)
                if held and name not in ledger.behind:
                    obstacles.update(self._obstacles(program, changes, held.stored))
                if is_current and name not in ledger.behind:
                    fit.add((name, revision))
                else:
                    lagging.append(name)
            ledger.finish()
        if obstacles:
            raise MachineError(
                [
                    f"{name}: {count:,} {'instance is' if count == 1 else 'instances are'} {cause}"
                    for (name, cause), count in sorted(obstacles.items())
                ]
            )
        return lagging

    def _obstacles(
        self, program: Runnable, changes: dict[str, Change], stored: bytes
    ) -> list[tuple[str, str]]:
        state = program.decode(stored)
        started = ((name, state.machines.get(name), change) for name, change in changes.items())
        causes = ((name, it and change.obstacle(it, state.timers)) for name, it, change in started)
        if found := [(name, cause) for name, cause in causes if cause]:
            return found
        try:
            program.decide(state, Reprofiled(self._now))
        except InputError as error:
            return [(getattr(error, "field", "machines"), f"unable to take it up: {error}")]
        return []


def _as_used(program: Runnable, name: str) -> tuple[object, ...]:
    definition = json.dumps(program.stored_machines[name])  # its order means something too
    return definition, program.params[name], name in program.turned_off


def _unfinished(
    tx: Transaction, stored: Runnable, program: Runnable, machines: Sequence[str]
) -> Iterator[tuple[str, int]]:
    """(subject, revision) of each instance that has a future under either definition."""
    for old, new in ((stored.own[name], program.own[name]) for name in machines):
        instances = (Instance(state, 0.0, None, old.version) for state in old.paths | new.paths)
        states = [
            it.state for it in instances if not (old.has_finished(it) and new.has_finished(it))
        ]
        yield from revisions_in(tx, old.name, states)
