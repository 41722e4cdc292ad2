"""A database as a command finds it, and the program that the command's options call for."""

import asyncio
import pkgutil
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NoReturn, TypeVar, cast

from handrail.cli import logs
from handrail.cli.view import View
from handrail.fsm.errors import MachineFailedError, StoreError
from handrail.fsm.setup import MachineSource
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import Setup
from handrail.handlers.controller import Controller
from handrail.handlers.live.judging import Judge
from handrail.handlers.model.effects import Step
from handrail.handlers.model.person import Preferences
from handrail.handlers.profile.profile import ProfileSource
from handrail.persistence.locations import database_exists, store_at
from handrail.persistence.store import Transaction
from handrail.runtime import sending
from handrail.runtime.adoption import adopt
from handrail.runtime.ledger import Ledger
from handrail.runtime.programs import Programs

T = TypeVar("T")


class _Undone(Exception):
    """Rolls a transaction back, and carries out what it would have given."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Database:
    """Making one stores nothing, and refuses every mistake in the profile and the machines."""

    def __init__(
        self,
        location: str | None,
        profile: Path | None,
        machines: Iterable[MachineSource],
        *,
        must_exist: bool = False,
    ) -> None:
        self.location = location or ":memory:"
        self.setup = Setup.of(profile, machines)
        self.view: View = pkgutil.resolve_name("handrail.handlers.terminal.view:VIEW")
        self.is_new = not database_exists(self.location)
        stored = None
        try:
            stored = None if self.is_new else self.read(Programs().current)
        except StoreError as error:
            if must_exist or "holds no Handrail database" not in str(error):
                raise
            self.is_new = True
        self.program = self.setup.program(stored)
        self.would_change = stored is None or self.program.digest != stored.digest

    def read(self, work: Callable[[Transaction], T]) -> T:
        return asyncio.run(self._transact(work, write=False))

    async def _transact(self, work: Callable[[Transaction], T], *, write: bool) -> T:
        store = store_at(":memory:") if self.is_new else store_at(self.location, create=False)
        await store.open()
        try:
            return await (store.write if write else store.read)(work)
        finally:
            await store.close()

    def run(self, work: Callable[[Controller], Awaitable[T]], *, run_timers: bool = False) -> T:
        """Puts the program in force, and runs the work on an open controller."""
        with logs.as_sentences() if self.program.absent else nullcontext():
            return asyncio.run(self._run(work, self.setup, run_timers))

    async def _run(
        self, work: Callable[[Controller], Awaitable[T]], setup: Setup, run_timers: bool
    ) -> T:
        # A controller takes a setup for a profile, so no file is read a second time.
        given = None if setup == Setup() else cast(ProfileSource, setup)
        async with Controller(self.location, profile=given, run_timers=run_timers) as controller:
            return await work(controller)

    def rehearse_look(self, work: Callable[[Controller], Awaitable[object]]) -> None:
        """Tries work that only looks on the stored program, which the new one may be mending."""
        with logs.silenced(), suppress(MachineFailedError):
            asyncio.run(self._run(work, Setup(), False))

    def rehearse_signal(self, signal: Signal) -> Step:
        """Takes up the program and decides the signal, in a transaction that is rolled back."""

        def work(tx: Transaction) -> NoReturn:
            programs, now = Programs(self.setup.python), time.time()
            adopt(tx, programs, self.setup, now)
            ledger = Ledger(tx, programs)
            found = ledger.subject(signal.subject)
            preferences = found.state.preferences if found else Preferences()
            judged = Judge().blocking(signal, preferences, ledger.profile)
            raise _Undone(sending.send(ledger, signal, judged, now))

        try:
            with logs.silenced() if self.program.own else nullcontext():
                asyncio.run(self._transact(work, write=True))
        except _Undone as undone:
            return undone.step
        raise AssertionError("the rehearsal was committed")
