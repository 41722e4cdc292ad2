"""A subject who lives through real steps, with no store."""

from collections.abc import Iterator
from typing import Any

from handrail.fsm import calendar
from handrail.fsm.inputs import Elapsed, Received
from handrail.handlers.daily.timers import next_due
from handrail.handlers.decide import decide, new_state
from handrail.handlers.model.effects import Message
from handrail.handlers.model.inputs import Input, Judgement
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.review.verifying.state_checks import WEDNESDAY

Fields = dict[str, Any]


class Walkthrough:
    """One subject, whose day begins a minute after the briefing, so that the next is far off."""

    def __init__(self, program: CoachProgram) -> None:
        self.program, defaults = program, program.profile.defaults
        minute = calendar.minutes(defaults.briefing_at)
        self.now = calendar.wall_instant(WEDNESDAY - 3, minute, defaults.timezone) + 60
        self.person = new_state("verify", self.now, program.profile)

    def _take(self, step: Input) -> list[Message]:
        effects = decide(self.person, step, self.program).effects
        return [effect for effect in effects if effect.kind == "message"]

    def send(self, fields: Fields, judgement: Judgement | None = None) -> list[Message]:
        signal = self.program.parse(fields)
        return self._take(Received(self.now, self.now, signal, judgement or Judgement(read=True)))

    def wait(self, seconds: float) -> Iterator[Message]:
        self.now += seconds
        while (due := next_due(self.person)) is not None and due <= self.now:
            yield from self._take(Elapsed(due, punctual=True))
