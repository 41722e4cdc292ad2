"""One post of a person's at a time, on any worker, so that a tab finds what another has done."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from handrail.fsm.errors import StoreError
from handrail.persistence.access import Pass, add_pass, find_pass, remove_pass
from handrail.persistence.store import Transaction
from handrail.persistence.workers import LEASE_SECONDS
from handrail.runtime.runtime import Runtime

_RETRY_SECONDS = 0.02
# So that a worker's own posts keep their order, and do not poll.
_QUEUES = WeakValueDictionary[tuple[Runtime, str], asyncio.Lock]()


@asynccontextmanager
async def turn_of(runtime: Runtime, key: str) -> AsyncIterator[None]:
    """`key` is stored, so it must not give the person's name away."""

    def take(tx: Transaction) -> Pass | None:
        tx.lock_subjects([key])
        held = find_pass(tx, key, now := time.time())
        if held and held.expires_at <= now + LEASE_SECONDS:  # or the clock has been set back
            return None
        remove_pass(tx, key)
        add_pass(tx, key, mine := Pass("turn", None, now + LEASE_SECONDS), now)
        return mine

    def give_back(tx: Transaction) -> None:
        tx.lock_subjects([key])
        if find_pass(tx, key, 0) == taken:
            remove_pass(tx, key)

    async with _QUEUES.setdefault((runtime, key), asyncio.Lock()):
        while (taken := await runtime.write(take)) is None:  # noqa: ASYNC110 - another process
            await asyncio.sleep(_RETRY_SECONDS)
        try:
            yield
        finally:
            with suppress(StoreError):  # it runs out by itself
                await runtime.write(give_back)
