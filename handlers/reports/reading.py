"""Opens a database just to look at it."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from handrail.handlers.storage.schema import SCHEMA
from handrail.persistence.locations import store_at
from handrail.persistence.store import T, Transaction


def read(db: str | os.PathLike[str], work: Callable[[Transaction], T]) -> T:
    async def run() -> T:
        store = store_at(db, SCHEMA, create=False)
        await store.open()
        try:
            return await store.read(work)
        finally:
            await store.close()

    # On a thread of its own, because a notebook already runs an event loop on this one.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, run()).result()
