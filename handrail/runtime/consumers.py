"""Named, durable readers of the outbox. A name has one reader at a time, across processes."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial
from typing import Any

from handrail.fsm.errors import BusyError, StoreError
from handrail.persistence import consumers
from handrail.persistence.outbox import effects_at, id_at, last_position, position_of
from handrail.persistence.store import Transaction
from handrail.persistence.workers import LEASE_SECONDS
from handrail.runtime.archive import Page, read_page
from handrail.runtime.runtime import POLL_SECONDS, Runtime


class Consumers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._reader = uuid.uuid4().hex
        self._leases: dict[str, asyncio.Task[None]] = {}

    async def effects(self, name: str, follow: bool) -> AsyncGenerator[Any]:
        """A later call for the same name on this controller takes over from an earlier one."""
        runtime = self._runtime
        while runtime.is_open:
            await runtime.before_timers()  # so that nothing from a false future goes out
            position = await runtime.write(partial(consumers.lease, name=name, reader=self._reader))
            if position is None and not follow:
                raise BusyError(f"the consumer {name!r} already has a reader")
            if position is None:
                await asyncio.sleep(POLL_SECONDS)
                continue
            if earlier := self._leases.get(name):
                earlier.cancel()
            lease = self._leases[name] = asyncio.create_task(self._renew(name))
            try:
                async for effect in self._read(position, lease, follow):
                    yield effect
                if not follow or self._leases.get(name) is not lease:
                    return
            finally:
                if self._leases.get(name) is lease:
                    await self._release(name)

    async def _read(
        self, position: int, lease: asyncio.Task[None], follow: bool
    ) -> AsyncIterator[Any]:
        runtime = self._runtime

        def holding() -> bool:
            return runtime.is_open and not (lease.done() or lease.cancelling())

        def read_on(tx: Transaction) -> tuple[Page, str | None]:
            # A database that was restored gives the same positions out again.
            there = id_at(tx, position)
            if position > last_position(tx) or (there and mark and there != mark):
                raise StoreError(
                    "the consumer's position is from a future that the database has lost, as when "
                    "it is restored from a backup; start the loop again, and skip the ids you know"
                )
            page = read_page(tx, runtime.programs, runtime.now(), position)
            return page, id_at(tx, page.through)

        mark: str | None = None  # the id of the effect at `position`
        while holding():
            announcements = runtime.announcements
            try:
                page, last = await runtime.read(read_on)
                for at, effect in page.entries:
                    # The person may have paused while the consumer was busy with earlier ones.
                    may_be_stale = effect.kind in runtime.kind.archive.perishable
                    again = partial(self._still_deliverable, at)
                    fresh = await runtime.read(again) if may_be_stale and holding() else effect
                    if not holding():
                        return
                    if fresh is not None:
                        yield fresh
                    position, mark = at, effect.id
            except BusyError:
                if not follow:
                    raise
                await asyncio.sleep(POLL_SECONDS)
                continue
            caught_up, position = page.through == position and not page.entries, page.through
            mark = last
            if caught_up and not follow:
                return
            if caught_up:
                await runtime.effects_added(announcements)

    async def ack(self, name: str, effect_id: str) -> None:
        def work(tx: Transaction) -> None:
            # It is gone if its subject was erased after it was delivered.
            if (position := position_of(tx, effect_id)) is not None:
                consumers.acknowledge(tx, name, position)

        await self._runtime.write(work)

    def _still_deliverable(self, position: int, tx: Transaction) -> Any:
        runtime, stored = self._runtime, effects_at(tx, [position]).get(position)
        archive, now = runtime.kind.archive, runtime.now()
        return stored and archive.deliverable(tx, runtime.programs, now, archive.effect(*stored))

    async def _renew(self, name: str) -> None:
        """Ends if another reader has taken the name."""
        while True:
            await asyncio.sleep(LEASE_SECONDS / 3)
            with contextlib.suppress(StoreError):
                take = partial(consumers.lease, name=name, reader=self._reader)
                if await self._runtime.store.write(take) is None:
                    return

    async def _release(self, name: str) -> None:
        if lease := self._leases.pop(name, None):
            lease.cancel()
            with contextlib.suppress(StoreError):
                drop = partial(consumers.drop_lease, name=name, reader=self._reader)
                await self._runtime.store.write(drop)

    async def close(self) -> None:
        for name in list(self._leases):
            await self._release(name)
