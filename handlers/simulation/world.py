"""One subject, the controller and a virtual clock: whichever is due next goes next."""

import heapq
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import count
from typing import Any, cast

from handrail.fsm.calendar import utc
from handrail.fsm.signals import Signal
from handrail.handlers.daily.offers import offered_tasks
from handrail.handlers.live.judging import Judge
from handrail.handlers.live.kind import COACH
from handrail.handlers.live.ledger import CoachLedger
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import SIGNAL_TYPES, Tick
from handrail.handlers.profile.profile import Profile
from handrail.handlers.simulation.dates import Dates
from handrail.handlers.simulation.summary import Tally
from handrail.handlers.text import TextReader
from handrail.runtime.replay import MemoryRun


class _RememberingJudge(Judge):
    """Simulated people write the same few made-up entries over and over."""

    def __init__(self) -> None:
        super().__init__()
        self._remembering = cache(lru_cache(maxsize=4096))

    def built_in_reader(self, profile: Profile) -> TextReader:
        return self._remembering(super().built_in_reader(profile))


_JUDGE = _RememberingJudge()


class World:
    def __init__(
        self,
        subject: str,
        program: CoachProgram,
        dates: Dates,
        *,
        record: bool,
        run: MemoryRun | None = None,
    ) -> None:
        self.subject = subject
        self.profile = program.profile
        self.dates = dates
        self.now = dates.midnight_before(0)
        self.day = 0
        self.tally = Tally(self.now, program)
        self.hear: Callable[[list[Effect]], None] = lambda _effects: None
        self.signal_lines: list[str] = []
        self.effect_lines: list[str] = []
        self._record = record
        self._run = run or MemoryRun(program, COACH)
        cast(CoachLedger, self._run.ledger).judge = _JUDGE
        self._with_added_fields = {
            kind: program.signals[name] for name, kind in SIGNAL_TYPES.items()
        }
        self._timer: float | None = None
        self._agenda: list[tuple[float, int, Callable[..., object], tuple[Any, ...]]] = []
        self._order = count()

    def time_today(self, seconds: float) -> float:
        return self.dates.time_on(self.day, seconds)

    def plan(self, at: float, action: Callable[..., object], *arguments: Any) -> None:
        heapq.heappush(self._agenda, (max(at, self.now), next(self._order), action, arguments))

    def send(self, kind: type[Signal], **fields: Any) -> list[Effect]:
        is_last = kind is Tick
        kind = self._with_added_fields.get(kind, kind)
        if self._record:
            # With an id, storing the same simulation a second time adds nothing.
            name = f"end-{self.day}" if is_last else f"simulated-{len(self.signal_lines)}"
            signal = kind(subject=self.subject, at=utc(self.now), id=name, **fields)
            self.signal_lines.append(signal.model_dump_json(exclude_none=True))
        else:
            signal = kind(subject=self.subject, **fields)
        effects = self._run.receive(signal, self.now, self.now)
        self._deliver(effects)
        return effects

    def offer(self) -> list[str]:
        """The status's `offered_tasks`, without the cost of the rest of it."""
        return offered_tasks(self._run.state_of(self.subject), self._run.program, self.now)

    def finish_day(self) -> None:
        """Runs the subject's plans and the controller's timers, up to midnight or the end."""
        midnight, agenda = self.dates.midnight_before(self.day + 1), self._agenda
        while True:
            planned = agenda[0][0] if agenda and agenda[0][0] < midnight else midnight
            if self._timer is not None and self._timer <= planned:
                self.now = max(self.now, self._timer)
                self._deliver(self._run.advance(self.subject, self.now))
            elif planned < midnight:
                self.now, _, action, arguments = heapq.heappop(agenda)
                action(*arguments)
            else:
                break
        self.now = midnight
        self.day += 1

    def end(self) -> Status:
        self.send(Tick)  # takes a replay of the signals to this same moment
        status: Status = self._run.status(self.subject, self.now)
        return status

    def _deliver(self, effects: list[Effect]) -> None:
        self._timer = self._run.next_due(self.subject)
        self.tally.add(effects, self._run.state_of(self.subject))
        if effects:
            if self._record:
                self.effect_lines += [effect.model_dump_json() for effect in effects]
            self.hear(effects)
