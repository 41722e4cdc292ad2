"""A blocking twin of `Controller`."""

import os
from datetime import datetime
from typing import TYPE_CHECKING, cast

from handrail.engine import Machines
from handrail.fsm.clock import Clock
from handrail.handlers.controller import Controller
from handrail.handlers.live.judging import Composer, Reader
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.profile.profile import ProfileSource
from handrail.sync import SyncEngine, blocking

if TYPE_CHECKING:
    from handrail.handlers.review.explanation import Explanation


class SyncController(SyncEngine[Status, Effect]):
    """Takes the arguments of `Controller`, and has its methods. Any thread may call them."""

    def __init__(
        self,
        db: str | os.PathLike[str] = "handrail.db",
        *,
        profile: ProfileSource | None = None,
        machines: Machines = None,
        clock: Clock | None = None,
        reader: Reader | None = None,
        composer: Composer | None = None,
        run_timers: bool = True,
    ) -> None:
        options = {"clock": clock, "reader": reader, "composer": composer, "run_timers": run_timers}
        self._prepare(COACH, db, profile, machines, **options)

    today = blocking(Controller.today)
    flags = blocking(Controller.flags)

    def explain(self, subject: str = "me", *, at: datetime | str | None = None) -> "Explanation":
        return self._call(lambda engine: cast(Controller, engine).explain(subject, at=at))
