"""A store in use: deciding a batch, the timer loop, and the scrubbing of deleted text."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any, TypeVar, cast

from handrail.fsm.calendar import HOUR, MINUTE
from handrail.fsm.errors import HandrailError, MachineMissingError, SignalError, StoreError
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup
from handrail.fsm.signals import Signal
from handrail.log import logger
from handrail.persistence import erasure, timers
from handrail.persistence.locations import store_at
from handrail.persistence.store import BREATH_SECONDS, Order, Transaction
from handrail.runtime.adoption import adopt_in_slices, wanted
from handrail.runtime.commits import Commits, Decided, finished
from handrail.runtime.held import Recent
from handrail.runtime.kind import Kind
from handrail.runtime.ledger import BehindError, Ledger, Work
from handrail.runtime.programs import Programs
from handrail.runtime.writes import Writes

T = TypeVar("T")

# Few enough that a live signal never waits long behind a wave of timers.
TIMERS_IN_A_COMMIT = 32
MOMENTS_IN_A_SLICE = 64  # of one subject's timers
# Timers wait this long for a system clock that has leapt so far to come back.
LEAP_SECONDS, LEAP_WAIT_SECONDS = HOUR, 5 * MINUTE
# How soon the work of another process on the same database is noticed.
POLL_SECONDS = 0.5
FIRST_LOOK_SECONDS = 0.02


class _LeapWatch:
    """Compares the system's clock with the monotonic one, which nobody can set."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._trusted = now() - time.monotonic()
        self._leapt_at: float | None = None

    def is_suspect(self) -> bool:
        steady = time.monotonic()
        if (offset := self._now() - steady) > self._trusted + LEAP_SECONDS:
            if self._leapt_at is None:
                self._leapt_at = steady
                logger().warning("clock_leapt_ahead", timers_wait_seconds=LEAP_WAIT_SECONDS)
            if steady < self._leapt_at + LEAP_WAIT_SECONDS:
                return True
        self._trusted, self._leapt_at = offset, None
        return False


class Runtime:
    def __init__(self, kind: Kind, db: str | os.PathLike[str], now: Callable[[], float]) -> None:
        self.kind, self.db, self.now = kind, db, now
        self.store = store_at(db, kind.schema)
        self.programs: Programs[Any] = Programs(kind)
        self.recent = Recent()
        self.latest = -inf  # the furthest that the clock has read at a commit
        self.minds_leaps = False  # `now` is the system's clock
        self.is_open = False
        self._why_not_open = "use it in `async with`"
        self.commits = Commits(self)
        self._watcher: asyncio.Task[None] | None = None
        self._effects_added = asyncio.Event()
        self._listeners = self.announcements = 0
        # Each is told of a commit that added effects, perhaps on another thread than the loop's.
        self.workers: list[Callable[[Writes], None]] = []
        self._scrub_lock = asyncio.Lock()
        self.scrub_owed = False

    async def open(self, setup: Setup, *, run_timers: bool) -> None:
        self.programs = Programs(self.kind, setup)
        await self.store.open()
        try:
            changes, parked, self.scrub_owed = await self.store.read(
                lambda tx: (
                    wanted(tx, self.programs, setup),
                    timers.parked_timers(tx),
                    bool(erasure.scrub_owed(tx)),
                )
            )
            if changes:
                await adopt_in_slices(self.store, self.programs, setup, self.now())
            elif parked and run_timers:
                # Whatever made a timer raise may have been mended since.
                await self.store.write(timers.unpark_all)
        except BaseException:
            await self.store.close()
            raise
        self.recent, self._leaps = Recent(), _LeapWatch(self.now)
        self._effects_added, self._scrub_lock = asyncio.Event(), asyncio.Lock()
        self._loop = asyncio.get_running_loop()
        self.is_open = True
        if absent := self.program.absent:
            logger().warning("python_machines_missing", machines=sorted(absent))
        self._watcher = asyncio.create_task(self._watch(run_timers), name="handrail-timers")

    async def close(self) -> None:
        """Finishes what was accepted."""
        if not self.is_open:
            return
        self._why_not_open, self.is_open = "it was closed", False
        self._effects_added.set()
        try:
            if self._watcher:
                self._watcher.cancel()
                await asyncio.wait([self._watcher])
            await self.commits.finish()
            while self.scrub_owed:
                if await self.scrub() or not self.store.is_scrubbing:
                    break
                await asyncio.sleep(BREATH_SECONDS)
        finally:
            await self.store.close()

    @property
    def program(self) -> Runnable:
        """The one in force when the database was last looked at."""
        program: Runnable = self.programs.latest or self.kind.setup().program()
        return program

    async def parse(self, raw: object) -> Signal:
        """A signal that `program` refuses may be one that another process has since defined."""
        known = self.program
        try:
            return known.parse(raw)
        except SignalError:
            if self.is_open:
                with contextlib.suppress(StoreError):
                    program: Runnable = await self.store.read(self.programs.current)
                    if program is not known:
                        return program.parse(raw)
            raise

    def require_open(self) -> None:
        if not self.is_open:
            raise HandrailError(f"the engine is not open: {self._why_not_open}")
        self.require_own_loop()

    def require_own_loop(self) -> None:
        """Its timers and its work run on the one that it was opened on."""
        if self.is_open and asyncio.get_running_loop() is not self._loop:
            cure = "keep to one `asyncio.run`, or use `SyncEngine` or `SyncController`"
            raise HandrailError(f"the engine was opened on another event loop; {cure}")

    async def read(self, work: Callable[[Transaction], T]) -> T:
        self.require_open()
        return await self.store.read(work)

    def ledger(self, tx: Transaction) -> Ledger:
        return self.kind.ledger(tx, self.programs)

    async def write(self, work: Callable[[Transaction], T]) -> T:
        """A transaction of its own, for work that decides no step."""
        self.require_open()
        return await self.store.write(work)

    def submit(self, subject: str | None, work: Callable[[Ledger, float], T]) -> asyncio.Future[T]:
        """Queues work for the next commit. It is given the ledger and the time.

        Work whose caller is cancelled is dropped if it has not begun, and else is stored whole.
        """
        self.require_open()
        return self.commits.add(subject, work)

    def commit_here(self, subject: str, work: Callable[[Ledger, float], T]) -> T | None:
        """Commits on the caller's thread, which is not the loop's, and so saves four hops.

        None: other work is waiting to share a commit, so this must be submitted too.
        """
        if self.commits.is_busy:
            return None
        done = self.store.write_here(lambda tx: finished(self.decide([Work(subject, work)], tx)))
        if done is None:
            return None
        (outcome,), writes = done
        if writes.needs_scrub:
            asyncio.run_coroutine_threadsafe(self.scrub(), self._loop).result()
        if writes.has_effects:
            self.announce(writes)
        if isinstance(outcome, BehindError):
            return None
        if isinstance(outcome, Exception):
            raise outcome
        return cast(T, outcome)

    def decide(self, works: Sequence[Work], tx: Transaction) -> Decided:
        subjects = [work.subject for work in works if work.subject is not None]
        tx.lock_subjects(subjects)  # first, so that the profile cannot change under the ledger
        ledger = self.kind.ledger(
            tx, self.programs, recent=self.recent, most_moments=MOMENTS_IN_A_SLICE
        )
        ledger.load(subjects)
        now = self.now()
        if now > self.latest:
            self.latest = now
        return ledger.attempt(works, now), ledger

    def announce(self, writes: Writes) -> None:
        """Of a commit that added effects, from any thread."""
        self.announcements += 1
        for tell in self.workers:
            tell(writes)
        if self._listeners:
            self._loop.call_soon_threadsafe(self._wake_listeners)

    async def effects_added(self, announcements: int) -> None:
        """Returns once `announcements` is out of date, or another process may have added some."""
        self._listeners += 1
        try:
            with contextlib.suppress(TimeoutError):
                if announcements == self.announcements:
                    await asyncio.wait_for(self._effects_added.wait(), POLL_SECONDS)
        finally:
            self._listeners -= 1

    def _wake_listeners(self) -> None:
        self._effects_added.set()
        self._effects_added = asyncio.Event()

    async def before_timers(self, *, again: bool = False) -> None:
        """For a program that must look at the clock first. The timer loop says `again`."""

    async def fire_due(self, until: float | None = None) -> None:
        """Fires what is due now; or, each at its own time, all that falls due by `until`."""
        await self.before_timers()

        def sweep(order: Order, ledger: Ledger, now: float) -> tuple[bool, bool]:
            if until is None and self._has_leapt():
                return False, False
            due_by = now if until is None else until
            subjects = ledger.tx.claim_due(due_by, TIMERS_IN_A_COMMIT, order)
            ledger.load(subjects)
            for subject in subjects:
                ledger.catch_up(subject, due_by, punctual=until is not None)
            return len(subjects) == TIMERS_IN_A_COMMIT, bool(ledger.behind)

        order: Order = "ASC"
        while any(left := await self.submit(None, partial(sweep, order))):
            # Long backlogs take turns with the timers that have only just come due.
            order = "DESC" if left[1] and order == "ASC" else "ASC"

    def _has_leapt(self) -> bool:
        return self.minds_leaps and self._leaps.is_suspect()

    async def _watch(self, run_timers: bool) -> None:
        failing, wait = False, FIRST_LOOK_SECONDS
        while True:
            await asyncio.sleep(wait)
            wait = POLL_SECONDS
            try:
                if self.scrub_owed:
                    await self.scrub()
                if run_timers and not self._has_leapt():
                    wait = await self._run_timers()
                failing = False
            except Exception as error:
                if not failing:
                    cause = str(error) if isinstance(error, StoreError) else type(error).__name__
                    logger().warning("timers_delayed", error=cause)
                failing = True

    async def _run_timers(self) -> float:
        """Says how long to wait before looking again."""
        if self.program.own and not self.program.absent:
            await self._take_over()
        await self.before_timers(again=True)
        due = await self.store.read(timers.earliest_timer)
        if due is not None and due <= self.now():
            await self.fire_due()
            due = await self.store.read(timers.earliest_timer)
        return (
            POLL_SECONDS
            if due is None
            else min(POLL_SECONDS, max(FIRST_LOOK_SECONDS, due - self.now()))
        )

    async def _take_over(self) -> None:
        """A process that lacks a Python machine parks that machine's timers for one that has it."""
        reason = MachineMissingError.__name__
        if await self.store.read(lambda tx: timers.has_parked(tx, reason)):
            await self.store.write(lambda tx: timers.unpark(tx, reason))

    async def scrub(self) -> bool:
        """Clears deleted text out of the files. If a reader blocks that, it is tried again."""
        async with self._scrub_lock:
            self.scrub_owed, self.store.is_scrubbing = True, False  # until a slice says otherwise
            with contextlib.suppress(StoreError):
                owed = await self.store.read(erasure.scrub_owed)
                if owed is None:
                    self.scrub_owed = False
                elif await self.store.scrub(owed.erasure):
                    await self.store.write(lambda tx: erasure.mark_scrubbed(tx, owed))
                    self.scrub_owed = False
            return not self.scrub_owed
