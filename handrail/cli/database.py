"""A database as a command finds it, and the program that the command's options call for."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from handrail.cli import logs
from handrail.cli.terminal import warn
from handrail.cli.view import View, view_of
from handrail.fsm.errors import StoreError
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import MachineSource, Setup
from handrail.fsm.signals import Signal
from handrail.fsm.status import Step
from handrail.kinds import kind_of
from handrail.persistence.locations import database_exists, store_at
from handrail.persistence.store import Transaction
from handrail.runtime.adoption import adopt, differs
from handrail.runtime.programs import Programs

T = TypeVar("T")


class _Undone(Exception):
    """Rolls a transaction back."""


class Database:
    """Making one stores nothing, and refuses every mistake in the profile and the machines."""

    def __init__(
        self,
        location: str | None,
        profile: Path | None,
        machines: Iterable[MachineSource],
        *,
        must_exist: bool = False,
        no_coach: bool = False,
    ) -> None:
        self.location = location or ":memory:"
        self.kind = kind_of(self.location, no_coach=no_coach)
        self.setup = self.kind.setup.of(profile, machines)
        self.is_new = not database_exists(self.location)
        stored = None
        try:
            stored = None if self.is_new else self.read(Programs(self.kind, self.setup).current)
        except StoreError as error:
            if must_exist or "holds no Handrail database" not in str(error):
                raise
            self.is_new = True
        self.program = self.setup.program(stored)
        self._stored = stored or self.program
        self.would_change = stored is None or differs(
            self.kind.in_place_of(self.program, stored), stored
        )

    @property
    def view(self) -> View:
        return view_of(self.kind)

    def read(self, work: Callable[[Transaction], T]) -> T:
        return asyncio.run(self._transact(work, write=False))

    async def _transact(self, work: Callable[[Transaction], T], *, write: bool) -> T:
        location = ":memory:" if self.is_new else self.location
        store = store_at(location, self.kind.schema, create=False)
        await store.open()
        try:
            return await (store.write if write else store.read)(work)
        finally:
            await store.close()

    def run(self, work: Callable[[Any], Awaitable[T]], *, run_timers: bool = False) -> T:
        """Puts the program in force, and runs the work on an open engine."""
        return self._run(work, self.setup, self.program, run_timers)

    def _run(
        self, work: Callable[[Any], Awaitable[T]], setup: Setup, program: Runnable, timers: bool
    ) -> T:
        async def run() -> T:
            async with self.kind.engine(self.location, setup, run_timers=timers) as engine:
                return await work(engine)

        with logs.as_sentences() if program.absent else nullcontext():
            return asyncio.run(run())

    def look(self, work: Callable[[Any], Awaitable[T]]) -> T:
        """Runs work under the stored program. Of what was given, only Python's code is used."""
        if self.would_change:
            warn(
                "warning: the database has another profile or definition, and this command uses "
                "that one; `handrail adopt` stores yours"
            )
        return self._run(work, self.setup.for_reading(), self._stored, False)

    def rehearse_signal(self, signal: Signal) -> Step:
        """Takes up the program and decides the signal, in a transaction that is rolled back."""
        steps: list[Step] = []

        def work(tx: Transaction) -> NoReturn:
            programs, now = Programs(self.kind, self.setup), time.time()
            adopt(tx, programs, self.setup, now)
            ledger = self.kind.ledger(tx, programs)
            held = ledger.subject(signal.subject) or ledger.newcomer(signal.subject, now)
            steps.append(ledger.send(signal, now, ledger.prepare(signal, held)))
            raise _Undone

        with logs.silenced() if self.program.own else nullcontext(), suppress(_Undone):
            asyncio.run(self._transact(work, write=True))
        return steps[-1]
