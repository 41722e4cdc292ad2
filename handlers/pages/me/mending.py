"""Changing what was said earlier: a new signal is dated then, and the old one is retracted."""

from datetime import date, timedelta
from secrets import token_hex

from handrail.fsm.calendar import utc
from handrail.handlers.live.merging import count_mends
from handrail.handlers.pages.me.visit import Visit
from handrail.handlers.storage.imported import MENDED
from handrail.handlers.storage.own_history import Logged
from handrail.handlers.today import Today
from handrail.service.pages import Form
from handrail.service.pages.forms import id_of

# Later than the signal that it replaces, so that nothing which rested on that one rests on it.
A_MOMENT = 0.001


def earliest_counted(visit: Visit, today: Today) -> date:
    return today.date - timedelta(visit.profile.calendar.backfill_days)


def mend_id(form: Form) -> str:
    return f"{MENDED}{id_of(form)}"


class Mend:
    """Of one day."""

    def __init__(self, visit: Visit, today: Today, day: date) -> None:
        self._visit = visit
        self.counts = day >= earliest_counted(visit, today)  # by itself: a late signal can reach it

    async def take_back(self, old: Logged) -> None:
        """On a day that a late signal cannot reach, as if that had been done at once."""
        then = None if self.counts else utc(max(old.at, old.received_at) + 2 * A_MOMENT)
        await self._visit.send("retracted", id=f"{MENDED}{token_hex(12)}", at=then, signal=old.name)

    async def finish(self) -> None:
        if not self.counts:
            await count_mends(self._visit.runtime, self._visit.subject)
