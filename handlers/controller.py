"""The engine with the coach on it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from handrail.engine import Engine, Machines
from handrail.fsm.clock import Clock
from handrail.fsm.errors import MachineError, ProfileError, StoreError
from handrail.fsm.fields import check_name
from handrail.fsm.signals import Signal
from handrail.handlers.live import flags, today
from handrail.handlers.live.damage import mend
from handrail.handlers.live.flags import Flag
from handrail.handlers.live.judging import NOT_READ, Composer, Judge, Reader
from handrail.handlers.live.kind import COACH
from handrail.handlers.live.ledger import UnreadError
from handrail.handlers.live.runtime import CoachRuntime
from handrail.handlers.live.upgrade import EarlierFlags, Findings
from handrail.handlers.model.effects import Effect, Status, Step
from handrail.handlers.model.person import Preferences
from handrail.handlers.model.signals import OperatorSignal
from handrail.handlers.profile.profile import Profile, ProfileSource
from handrail.handlers.storage.subagents import subagents_of
from handrail.handlers.today import Today
from handrail.persistence.store import Transaction
from handrail.runtime.ledger import Ledger
from handrail.runtime.programs import Programs

if TYPE_CHECKING:
    from handrail.handlers.review.explanation import Explanation

Work = Callable[[Ledger, float], Any]


class Controller(Engine[Status, Effect]):
    """Runs the coach and your machines for any number of subjects, durably.

    Args:
        profile: A TOML file or a mapping, laid over the default. With none, the database's own.
        reader: Reads text for risk and doubt, in place of the profile's reader.
        composer: Writes a time capsule from a piece of evidence, or returns None.

    The others are those of `Engine`.
    """

    _kind = COACH
    _runtime_class = CoachRuntime

    def __init__(
        self,
        db: str | os.PathLike[str] = "handrail.db",
        *,
        profile: ProfileSource | None = None,
        machines: Machines = None,
        clock: Clock | None = None,
        reader: Reader | None = None,
        composer: Composer | None = None,
        run_timers: bool = True,
    ) -> None:
        super().__init__(db, machines=machines, params=profile, clock=clock, run_timers=run_timers)
        self._judge = Judge(reader, composer)
        self._earlier_flags = EarlierFlags(self._runtime, _red_flags)
        self._reading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        if self._setup.changes is not None and reader is None:
            with suppress(ProfileError, MachineError):  # those wait for the database's machines
                self._judge.built_in_reader(self._setup.program().profile)  # may lack its extra

    async def _start(self) -> None:
        await self._earlier_flags.start()
        await super()._start()

    async def close(self) -> None:
        for lock in list(self._reading.values()):
            async with lock:
                pass
        await super().close()

    async def send(self, signal: Signal | Mapping[str, Any]) -> Step:
        runtime = self._runtime
        parsed = await runtime.parse(signal)
        subject = parsed.subject
        if not (parsed.own_words or subject in self._reading):
            try:
                return await runtime.submit(subject, lambda ledger, now: ledger.send(parsed, now))
            except StoreError:
                rebuild = partial(mend, programs=runtime.programs, subject=subject)
                if not (isinstance(parsed, OperatorSignal) and await runtime.write(rebuild)):
                    raise
        # Words take a while to read; the lock keeps the subject's later signals behind them.
        async with self._reading.setdefault(subject, asyncio.Lock()):
            await runtime.commits.wait_for(subject)  # one may turn reading off
            return await self._read_and_decide(parsed, partial(runtime.submit, subject))

    async def preview(self, signal: Signal | Mapping[str, Any]) -> Step:
        return await self._read_and_decide(await self._runtime.parse(signal), self._rehearse)

    async def _rehearse(self, work: Work) -> Any:
        runtime = self._runtime
        return await runtime.read(lambda tx: work(runtime.ledger(tx), runtime.now()))

    async def _read_and_decide(
        self, signal: Signal, run: Callable[[Work], Awaitable[Step]]
    ) -> Step:
        while True:
            found = signal.own_words and await self._rehearse(lambda on, _: _settings(on, signal))
            judged = await self._judge.live(signal, *found) if found else NOT_READ
            with suppress(UnreadError):
                return await run(lambda ledger, now: ledger.send(signal, now, judged))  # noqa: B023

    def _needs_the_loop(self, signal: Signal) -> bool:
        may_wait = signal.own_words or isinstance(signal, OperatorSignal)
        return bool(may_wait) or signal.subject in self._reading or super()._needs_the_loop(signal)

    async def today(self, subject: str = "me") -> Today:
        """All that a screen for the person's day needs, in one call."""
        return await self._look(
            subject,
            lambda ledger, held, now: today.read(ledger.tx, held.state, ledger.program, now),
        )

    async def explain(
        self, subject: str = "me", *, at: datetime | str | None = None
    ) -> "Explanation":
        found: Explanation = await super().explain(subject, at=at)
        return found

    async def erase(self, subject: str) -> bool:
        check_name("subject", subject)
        async with self._reading.setdefault(subject, asyncio.Lock()):
            # They go first, so that an erasure which was cut short can be asked for again.
            subagents = await self._runtime.read(lambda tx: subagents_of(tx, subject))
            for name in subagents:
                await super().erase(name)
            return await super().erase(subject) or bool(subagents)

    async def flags(
        self, subject: str | None = None, *, limit: int | None = None, after: str | None = None
    ) -> list[Flag]:
        """Everybody's open flags, or one subject's: most urgent first, and then the newest.

        For the next page, give `after` the `cursor` of this one's last.
        """
        await self._earlier_flags.require()
        listed = partial(flags.listed, subject=subject, limit=limit, after=after)
        if subject is None:
            await self._runtime.before_timers()
            return await self._runtime.read(listed)
        return await self._look(subject, lambda ledger, *_: listed(ledger.tx))


def _settings(ledger: Any, signal: Signal) -> tuple[Preferences, Profile] | None:
    """What reading a signal's words needs. None for a repeat, which is not read twice."""
    held = ledger.subject(signal.subject)
    if held and ledger.repeat_of(signal, held):
        return None
    return held.state.preferences if held else Preferences(), ledger.program.profile


def _red_flags(tx: Transaction, programs: Programs, subject: str, through: float) -> Findings:
    from handrail.handlers.reports.flags import earlier_findings
    from handrail.handlers.reports.history import History

    return earlier_findings(History(tx, programs, subject, through, None))
