"""Group commit: work waits in one queue, and a batch of it shares a transaction.

While one batch is stored, Python has nothing to do. So where it pays, the work is split in two
halves, and each is decided from memory while the other is stored.
"""

import asyncio
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import chain, islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from handrail.fsm.errors import StoreError
from handrail.persistence.early import EarlyTransaction, TooEarlyError
from handrail.persistence.store import Transaction
from handrail.runtime.ledger import BehindError, Ledger, Work
from handrail.runtime.writes import Writes

if TYPE_CHECKING:
    from handrail.runtime.runtime import Runtime

MOST_IN_A_COMMIT = 256
FEWEST_TO_OVERLAP = 16 if (os.cpu_count() or 1) > 1 else float("inf")
MOST_ON_THE_LOOP = 0.01  # seconds of deciding, and again of handing the batch over
BATCHES_AFTER_A_MISS = 32  # that are decided within their transactions

Decided = tuple[list[Any], Ledger]  # each work's result or error
Written = tuple[list[Any], Writes]


class _Request(Work):
    result: asyncio.Future[Any]


class _Flight(NamedTuple):
    batch: list[_Request]
    stored: asyncio.Task[Written]
    may_be_followed: bool  # it is being stored, and none of it is owed another turn


def finished(decided: Decided) -> Written:
    outcomes, ledger = decided
    ledger.finish()
    return outcomes, ledger.writes


def _half_of(works: int) -> int:
    return min((works + 1) // 2, MOST_IN_A_COMMIT)


class Commits:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._queue: deque[_Request] = deque()
        self._taken: deque[list[_Request]] = deque(maxlen=2)
        self._task: asyncio.Task[None] | None = None
        self._work_seconds = 0.0  # of the processor, for one of the latest batch
        self._batches_to_wait = 0

    @property
    def is_busy(self) -> bool:
        return bool(self._queue or (self._task and not self._task.done()))

    def add(self, subject: str | None, work: Callable[[Ledger, float], Any]) -> asyncio.Future[Any]:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._commit_all(), name="handrail-commits")
        result: asyncio.Future[Any] = asyncio.Future(loop=self._task.get_loop())
        self._queue.append(_Request(subject, work, result))
        return result

    async def wait_for(self, subject: str) -> None:
        """Returns once the work that has been added for a subject is stored."""
        waiting = chain(*self._taken, self._queue)
        if theirs := [request.result for request in waiting if request.subject == subject]:
            await asyncio.wait(theirs)

    async def finish(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    async def _commit_all(self) -> None:
        while waiting := len(self._queue):
            if self._pays_to_overlap(waiting):
                again = await self._overlap()
            else:
                again = await self._commit(self._take(waiting))
            # Work that is owed another turn keeps its place ahead of what came later.
            self._queue.extendleft(reversed(again))
            await asyncio.sleep(0)  # those who were answered may join the next batch
        self._taken.clear()

    def _take(self, most: int) -> list[_Request]:
        queue = self._queue
        taken = [queue.popleft() for _ in range(min(most, len(queue), MOST_IN_A_COMMIT))]
        self._taken.append(batch := [each for each in taken if not each.result.cancelled()])
        return batch

    def _pays_to_overlap(self, works: int) -> bool:
        """It costs a second sync, which on a slow disk is more than it hides."""
        if works < FEWEST_TO_OVERLAP or self._batches_to_wait:
            return False
        half, recent, store = _half_of(works), self._runtime.recent, self._runtime.store
        fits = store.commit_seconds / 4 <= half * self._work_seconds <= MOST_ON_THE_LOOP
        subjects = {each.subject for each in islice(self._queue, half)}
        return fits and recent.mark is not None and recent.current.keys() >= subjects

    async def _overlap(self) -> list[_Request]:
        flight, again = await self._launch(len(self._queue)), list[_Request]()
        while flight.may_be_followed and not again:
            await asyncio.sleep(0)
            works = len(self._queue) + len(flight.batch)
            if not (self._queue and self._pays_to_overlap(works)):
                break
            earlier, flight = flight, await self._launch(works)
            again = await self._answer(earlier.batch, earlier.stored)
        return again + await self._answer(flight.batch, flight.stored)

    async def _launch(self, works: int) -> _Flight:
        batch, news = self._take(_half_of(works)), SimpleQueue[bool]()
        stored = asyncio.create_task(self._store_early(batch, news.put))
        await asyncio.sleep(0)
        try:
            # The store needs the GIL to begin, and a busy loop would keep it for milliseconds.
            return _Flight(batch, stored, not stored.done() and news.get(timeout=MOST_ON_THE_LOOP))
        except Empty:
            return _Flight(batch, stored, False)

    async def _store_early(self, batch: list[_Request], say: Callable[[bool], None]) -> Written:
        """Decides on the loop's thread, since the store's is busy."""
        early = EarlyTransaction(self._runtime.kind.schema, self._runtime.recent.mark)
        try:
            decided = self._decide(batch, cast(Transaction, early))
        except Exception:  # it is met again, and dealt with, within a transaction
            raise TooEarlyError from None

        def write(tx: Transaction) -> Written:
            is_all_done = BehindError not in map(type, decided[0])
            tx.before_end = lambda commits: say(commits and is_all_done)
            early.become(tx)
            return finished(decided)

        return await self._runtime.store.write(write, hopeful=True)

    def _decide(self, batch: Sequence[_Request], tx: Transaction) -> Decided:
        began = time.thread_time()
        decided = self._runtime.decide(batch, tx)
        self._work_seconds = (time.thread_time() - began) / max(1, len(batch))
        return decided

    async def _commit(self, batch: list[_Request]) -> list[_Request]:
        self._batches_to_wait -= bool(self._batches_to_wait)
        if not batch:
            return []
        stored = self._runtime.store.write(lambda tx: finished(self._decide(batch, tx)))
        return await self._answer(batch, stored)

    async def _answer(self, batch: list[_Request], stored: Awaitable[Written]) -> list[_Request]:
        """Returns the work that is owed another turn."""
        again: list[_Request] = []
        try:
            outcomes, writes = await stored
        except TooEarlyError:
            self._batches_to_wait = BATCHES_AFTER_A_MISS
            return batch
        except Exception as error:
            # After a StoreError the commit may have landed, so it must not be tried again.
            if len(batch) > 1 and not isinstance(error, StoreError):
                for request in batch:
                    again += await self._commit([request])
                return again
            outcomes = [error] * len(batch)
        else:
            if writes.needs_scrub:
                await self._runtime.scrub()
            if writes.has_effects:
                self._runtime.announce(writes)
        for request, outcome in zip(batch, outcomes, strict=True):
            if request.result.done():
                continue
            if not isinstance(outcome, Exception):
                request.result.set_result(outcome)
            elif isinstance(outcome, BehindError):
                again.append(request)
            else:
                request.result.set_exception(outcome)
        # Kept any longer, these would outlive a collection, and be slow to free.
        batch.clear()
        outcomes.clear()
        return again
