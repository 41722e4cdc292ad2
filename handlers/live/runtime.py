"""What the coach does in the background: minding the clock, and its trials' weekly learning."""

import os
from collections.abc import Callable
from typing import TypeVar

from handrail.handlers.live.learning import learn, learn_on_the_way
from handrail.handlers.live.lookout import Lookout
from handrail.persistence.store import Transaction
from handrail.runtime.kind import Kind
from handrail.runtime.runtime import Runtime

T = TypeVar("T")


class CoachRuntime(Runtime):
    def __init__(self, kind: Kind, db: str | os.PathLike[str], now: Callable[[], float]) -> None:
        super().__init__(kind, db, now)
        self.lookout = Lookout(self)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        self.require_open()
        await self.lookout.after_a_step_back()
        return await self.store.read(work)

    async def before_timers(self, *, again: bool = False) -> None:
        await self.lookout.before_timers(again=again)

    async def fire_due(self, until: float | None = None) -> None:
        if until is not None:
            await self.before_timers()
            await learn_on_the_way(self.store, self.programs, self.now(), until, super().fire_due)
        await super().fire_due(until)
        await learn(self.store, self.programs, self.now() if until is None else until)
