"""What the requests of one worker process share."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from handrail.engine import Engine, runtime_of
from handrail.fsm.errors import HandrailError, StoreError
from handrail.fsm.protocol import Runnable
from handrail.persistence.health import can_write
from handrail.persistence.locations import is_postgres, store_at
from handrail.persistence.profiles import in_force
from handrail.persistence.store import Transaction
from handrail.service.access import Caller, Keys
from handrail.service.feed import Feed
from handrail.service.limits import Claim
from handrail.service.metrics import Metrics

T = TypeVar("T")


class Worker:
    def __init__(self, engine: Engine[Any, Any], token: str | None) -> None:
        self.engine = engine
        self.runtime = runtime_of(engine)
        self.keys = Keys(token) if token else None
        self.feed = Feed(self.runtime)
        self.metrics = Metrics()
        self.drawing = asyncio.Lock()
        self._probe: asyncio.Task[bool] | None = None

    async def program(self) -> Runnable:
        """The one in force, which another process may have changed; else the last that was seen."""
        try:
            program: Runnable = await self.runtime.read(self.runtime.programs.current)
        except StoreError:
            program = self.runtime.program
        return program

    async def read_at_length(self, work: Callable[[Transaction], T]) -> T:
        """On an SQLite connection of its own, so that status reads don't wait behind it."""
        context = copy_context()  # links are made there too

        def mounted(tx: Transaction) -> T:
            return context.run(work, tx)

        if (path := self.runtime.db) == ":memory:" or is_postgres(path):
            return await self.runtime.read(mounted)
        await self.runtime.read(in_force)  # refuses if the path now names another file
        store = store_at(path, self.runtime.kind.schema, create=False)
        await store.open()
        try:
            return await store.read(mounted)
        finally:
            await store.close()

    async def database_works(self, seconds: float) -> bool:
        """Whether it can be read and written. Anyone may ask, so all share one query."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._ask_database())
        done, _ = await asyncio.wait([self._probe], timeout=seconds)
        return any(probe.result() for probe in done)

    async def _ask_database(self) -> bool:
        try:
            await self.runtime.read(in_force)
            return await can_write(self.runtime.store)
        except HandrailError:
            return False


async def worker_of(request: Request) -> Worker:
    worker: Worker = request.app.state.worker
    return worker


def from_scope(key: str) -> Any:
    """A dependency on what the gateway has noted about the request."""

    async def noted(request: Request) -> Any:
        return request.scope[f"handrail.{key}"]

    return Depends(noted)


ThisWorker = Annotated[Worker, Depends(worker_of)]
Asking = Annotated[Caller, from_scope("caller")]
Room = Annotated[Claim, from_scope("claim")]
