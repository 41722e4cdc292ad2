"""Works through the backlog of some routes. Any number may run on one database."""

import asyncio
import threading
import uuid
from collections import Counter
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

from handrail.delivery.calling import waiting_task
from handrail.delivery.rounds import Claim, Lane, Round
from handrail.delivery.route import LONGEST_WAIT_SECONDS, Refusal, Route, cause_of
from handrail.fsm.errors import BusyError, StoreError
from handrail.fsm.protocol import HARMLESS_STEP_BACK
from handrail.log import logger
from handrail.persistence import deliveries, holds, workers
from handrail.persistence.deliveries import JOB, ON, Delivery, Key
from handrail.persistence.store import Transaction
from handrail.runtime.runtime import POLL_SECONDS, Runtime
from handrail.runtime.writes import Writes

REST_SECONDS = 0.005  # lets a burst of effects be queued in one commit
# Routes that are added together start together, or one's events could overtake another's.
JOINING_SECONDS = 0.05
# Past this many, `advance` does not stop for each further attempt of what never gives up.
MOST_ATTEMPTS_STOPPED_FOR = 20
REVIEW_SECONDS = 60.0


def _backing_off(names: list[str], refused_after: float, tx: Transaction) -> list[Delivery]:
    return [row for name in names for row in deliveries.backing_off(tx, name, refused_after)]


class Worker:
    """With `own_clock`, a handler is also tried again once its wait has passed in real time."""

    def __init__(self, runtime: Runtime, *, own_clock: bool = False) -> None:
        self._runtime, self._own_clock = runtime, own_clock
        self.routes: dict[str, Route] = {}
        self.serves: list[str] = []  # the routes that it has announced
        self.feeds: list[str] = []  # of those with a consumer, the ones that are now its own
        self.outcomes: Counter[str] = Counter()  # delivered and refused
        self.has_had_work = False
        self._task: asyncio.Task[None] | None = None
        self._taken: dict[Key, asyncio.Task[None]] = {}

    def add(self, route: Route) -> None:
        self.routes[route.name] = route
        if self._task:
            self._loop.call_later(JOINING_SECONDS, self._wake.set)

    def start(self) -> None:
        self._name, self._loop = uuid.uuid4().hex, asyncio.get_running_loop()
        self._wake, self.between_rounds = asyncio.Event(), asyncio.Lock()
        self._taken = {}
        self._attempting: Counter[Lane] = Counter()
        self._joined: set[str] = set()
        self._early: list[Delivery] = []  # whose waits are to be ended
        self._reviewed_at = -inf
        self._pause = POLL_SECONDS  # short after some work, to which another process may reply
        self._missed: str | None = None
        self._heart: threading.Thread | None = None
        self._ended = threading.Event()
        self._is_told, self._is_taking = False, True
        self._runtime.workers.append(self._told)
        self._task = asyncio.create_task(self._run(), name="handrail-delivery")
        if self.has_functions:
            self._wake.set()

    @property
    def has_functions(self) -> bool:
        return any(route.is_announced for route in self.routes.values())

    @property
    def may_have_work(self) -> bool:
        """Without functions there are only sends, which nothing but a user's machine makes."""
        return bool(self.has_had_work or self.has_functions or self._runtime.program.own)

    @property
    def is_caller(self) -> bool:
        """Whether the code that asks is run by one of its functions."""
        return waiting_task() in self._taken.values()

    def wake(self) -> None:
        self._wake.set()

    def _told(self, writes: Writes) -> None:
        if writes.has_errands:
            self.has_had_work = True
            self._loop.call_soon_threadsafe(self._wake.set)
        elif self.feeds and not self._is_told and writes.seen_by != self._name:
            self._is_told = True
            self._loop.call_soon_threadsafe(self._loop.call_later, REST_SECONDS, self._wake.set)

    async def stop(self, *, draining: float, grace: float) -> None:
        """Goes on for `draining` seconds, and gives the last attempts `grace` more to end.

        One that is cut short is made again.
        """
        task, self._task = self._task, None
        if task is None:
            return
        try:
            if draining and (self.has_had_work or self.has_functions):
                with suppress(TimeoutError, StoreError):
                    await asyncio.wait_for(self.idle(), draining)
            self._is_taking = False
            if self._taken:
                await asyncio.wait(self._taken.values(), timeout=grace)
        finally:
            self._runtime.workers.remove(self._told)
            for each in (tasks := [task, *self._taken.values()]):
                each.cancel()
            await asyncio.wait(tasks, timeout=grace)
            self._ended.set()
            for route in self.routes.values():
                await route.close()
            if self._heart:
                await asyncio.to_thread(self._heart.join)
                with suppress(StoreError):
                    await self._runtime.store.write(partial(workers.leave, name=self._name))

    async def idle(self) -> None:
        """Returns once everything that is due has had an attempt, and none is under way."""
        while self.may_have_work:
            is_quiet = await self._round(look_first=True)
            if self._taken:
                await asyncio.wait(self._taken.values(), return_when=asyncio.FIRST_COMPLETED)
            elif is_quiet:
                return

    def next_due(self, tx: Transaction, now: float) -> float:
        """When a retry is next due."""
        times = (
            deliveries.next_due(
                tx, name, now, 2**31 - 1 if name.startswith(JOB) else MOST_ATTEMPTS_STOPPED_FOR
            )
            for name in list(self.routes)
        )
        return min((each for each in times if each is not None), default=inf)

    async def _run(self) -> None:
        failing = False
        try:
            while self._runtime.is_open:
                if not self._wake.is_set():
                    with suppress(TimeoutError):
                        async with asyncio.timeout(self._pause):
                            await self._wake.wait()
                    self._pause = min(2 * self._pause, POLL_SECONDS)
                try:
                    if self._wake.is_set() or self.may_have_work:
                        await self._round(look_first=not self._wake.is_set())
                    failing = False
                except Exception as error:
                    if not failing and self._runtime.is_open:
                        logger().warning("delivery_delayed", error=cause_of(error))
                    failing = True
                    await asyncio.sleep(POLL_SECONDS)
        finally:
            self._ended.set()  # or a loop that ended with the engine open would keep its claims

    async def _round(self, *, look_first: bool) -> bool:
        """Says whether there was nothing to do, and nothing under way."""
        runtime = self._runtime
        async with self.between_rounds:
            was_quiet = not self._taken
            self._wake.clear()
            self._is_told = False
            if not self._is_taking:
                return was_quiet
            await self._join()
            await self._end_waits()
            routes = [self.routes[name] for name in sorted(self._joined)]
            round_ = Round(self._name, routes, dict(self._attempting), set(self._taken))
            if look_first and not await runtime.read(lambda tx: round_.has_work(tx, runtime.now())):
                self.serves, self.feeds = round_.serves, round_.feeds
                return was_quiet
            await runtime.before_timers()  # so that nothing from a false future goes out
            # A subject that is always busy is queued for, or it would hold up the feed for ever.
            missed, self._missed = self._missed, None
            claims = await runtime.submit(missed, round_.take)
            self._missed = round_.missed
            self.serves, self.feeds = round_.serves, round_.feeds
            if round_.serves and not self._heart:
                self._heart = threading.Thread(
                    target=self._beat, name="handrail-heart", daemon=True
                )
                self._heart.start()
            for claim in claims if self._is_taking else ():
                self.has_had_work = True
                self._attempting[claim.lane] += 1
                self._taken[claim.row.key] = asyncio.create_task(self._carry(claim))
            if round_.has_more:
                self._loop.call_later(0 if claims else REST_SECONDS, self._wake.set)
            return was_quiet and not (claims or round_.has_more)

    async def _join(self) -> None:
        runtime = self._runtime
        for route in [each for each in self.routes.values() if each.name not in self._joined]:
            route.warn_if_unused(runtime.program, runtime.kind.events)
            if route.consumer:
                await runtime.write(route.join)
            if route.is_mended_by_restart:
                self._early += await runtime.read(partial(_backing_off, [route.name], -1.0))
            self._joined.add(route.name)

    async def _end_waits(self) -> None:
        """Also those that began while a clock was ahead, which would last as long as its leap."""
        runtime, now = self._runtime, self._runtime.now()
        if not -HARMLESS_STEP_BACK < now - self._reviewed_at < REVIEW_SECONDS:
            ahead = partial(_backing_off, list(self._joined), now + HARMLESS_STEP_BACK)
            self._early += await runtime.read(ahead)
            self._reviewed_at = now
        if early := self._early:
            self._early = []

            def end(tx: Transaction) -> None:
                deliveries.hasten(tx, early)
                holds.lift_beyond(tx, now + 2 * LONGEST_WAIT_SECONDS)

            await runtime.write(end)

    def _beat(self) -> None:
        """On a thread of its own, so that a function that blocks the loop keeps its claim."""
        renew = partial(workers.renew, name=self._name)
        while not self._ended.wait(workers.LEASE_SECONDS / 3):
            with suppress(StoreError, RuntimeError):  # the latter as the interpreter exits
                asyncio.run(self._runtime.store.write(renew))

    async def _carry(self, claim: Claim) -> None:
        route, lane, row, effect = claim
        try:
            try:
                outcome = await route.attempt(row, effect)
            except Exception as error:
                outcome = Refusal(cause_of(error))
            finally:
                self._attempting[lane] -= 1
            self.outcomes["refused" if isinstance(outcome, Refusal) else "delivered"] += 1
            self._pause = REST_SECONDS
            self._wake.set()  # first, so that the next claims share the commit
            if (wait := await self._settle(claim, outcome)) is not None and wait <= 60:
                self._loop.call_later(wait, self._ripen, row._replace(attempts=row.attempts + 1))
        except Exception as error:
            logger().warning("delivery_delayed", error=cause_of(error))
            await asyncio.sleep(POLL_SECONDS)
        finally:
            del self._taken[row.key]

    async def _settle(self, claim: Claim, outcome: Any) -> float | None:
        """Keeps at it, since an outcome that is lost means another attempt."""
        route, _, row, effect = claim
        subject = route.subject_of(row)

        def settle(ledger: Any, now: float) -> float | None:
            return route.settle(ledger, row, effect, outcome, now)

        def settle_alone(tx: Transaction) -> float | None:
            tx.lock_subjects({subject, row.subject})
            wait = settle(ledger := self._runtime.ledger(tx), self._runtime.now())
            ledger.finish()
            return wait

        # Sharing a commit fails if the subject's state is damaged.
        with suppress(StoreError):
            return await self._runtime.submit(subject, settle)
        while True:
            with suppress(BusyError):
                return await self._runtime.write(settle_alone)
            await asyncio.sleep(POLL_SECONDS)

    def _ripen(self, row: Delivery) -> None:
        if self._own_clock and row.destination.startswith(ON):
            self._early.append(row)
        self._wake.set()
