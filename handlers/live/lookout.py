"""Notices that the clock has come back from a leap, and finds the subjects that it left ahead."""

import time
from functools import partial
from math import inf

from handrail.fsm.calendar import HOUR
from handrail.fsm.errors import BusyError, StoreError
from handrail.fsm.protocol import HARMLESS_STEP_BACK
from handrail.handlers.decide import is_ahead
from handrail.handlers.live.archive import ARCHIVE
from handrail.handlers.storage import rewinding
from handrail.log import logger
from handrail.runtime.ledger import Ledger
from handrail.runtime.runtime import Runtime

# A search reads a row for each subject, so the pause after it is this many times its length.
REST_FOR_EACH_SECOND = 500
LEAST_REST_SECONDS = 2.0
# Two hosts that disagree must not undo and redo each other's timers all the time.
SAME_SUBJECT_AFTER_SECONDS = HOUR


class Lookout:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._next_search = -inf
        self._tried_at: dict[str, float] = {}

    async def after_a_step_back(self) -> None:
        """Searches if this process has seen its own clock go back. A reader is never failed."""
        runtime = self._runtime
        if (now := runtime.now()) < runtime.latest - HARMLESS_STEP_BACK:
            latest, runtime.latest = runtime.latest, now
            self._tried_at.clear()
            try:
                await self._search()
            except StoreError:
                runtime.latest = max(runtime.latest, latest)

    async def before_timers(self, *, again: bool = False) -> None:
        """Also searches the first time, and with `again` now and then, for others' leaps."""
        await self.after_a_step_back()
        if self._next_search == -inf or (again and time.monotonic() >= self._next_search):
            await self._search()

    async def _search(self) -> None:
        store, now, began = self._runtime.store, self._runtime.now(), time.monotonic()
        names = await store.read(lambda tx: rewinding.subjects_beyond(tx, now + HARMLESS_STEP_BACK))
        rest = max(LEAST_REST_SECONDS, (time.monotonic() - began) * REST_FOR_EACH_SECOND)
        recent = began - SAME_SUBJECT_AFTER_SECONDS
        self._tried_at = {name: at for name, at in self._tried_at.items() if at > recent}
        stuck = 0
        for name in (name for name in names if name not in self._tried_at):
            try:
                stuck += await self._runtime.submit(name, partial(_bring_back, name))
            except BusyError:
                raise
            except StoreError:  # a damaged subject must not keep the others ahead
                stuck += 1
            self._tried_at[name] = began
        if stuck:
            logger().warning("subjects_ahead_of_clock", subjects=stuck, see="handrail repair")
        self._next_search = time.monotonic() + rest


def _bring_back(name: str, ledger: Ledger, now: float) -> bool:
    """Says whether the subject is still ahead. If so, only its safety messages may go out."""
    ledger.catch_up(name, now)
    subject = ledger.subject(name)
    if subject is None or subject.state.bare or not is_ahead(subject.state, now):
        return False
    since = now + HARMLESS_STEP_BACK
    ahead = ARCHIVE.history(ledger.tx, subject.state.origin, kinds=["message"], since=since)
    ordinary = [each.id for each in ahead if "safety" not in each.tags]
    rewinding.withhold(ledger.tx, ordinary)
    return True
