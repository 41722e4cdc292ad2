"""Real states, turns and programs for the checks to try, and a subject who lives with no store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from typing import Any

from handrail.fsm import calendar
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.subject import Instance
from handrail.handlers.daily.timers import next_due
from handrail.handlers.decide import decide, new_state
from handrail.handlers.model.effects import Message
from handrail.handlers.model.inputs import Input, Judgement
from handrail.handlers.model.person import Person, Ramp
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.trial_rules import Trial
from handrail.handlers.review.verifying.promises import Facts
from handrail.handlers.review.verifying.situations import put_into
from handrail.handlers.speaking.lines import Content

Fields = dict[str, Any]

WEDNESDAY = date(2025, 1, 15).toordinal()
SATURDAY = WEDNESDAY + 3
NEVER = 1e-300  # a draw that is made with this probability withholds


def state_with(profile: Profile, facts: Facts, ramp: Ramp | None, day: int) -> Person:
    state = new_state("verify", 0.0, profile)
    state.preferences.timezone = "UTC"
    put_into(state, facts)
    state.ramp, state.day.day = ramp, day
    state.weekend, state.company = SATURDAY if facts.weekend else 0, facts.company
    if facts.resting:
        state.machines["rest"] = Instance(facts.resting, 0.0)
    return state


def always_speaking(program: CoachProgram) -> CoachProgram:
    """The same program, in which every message has something to say whenever it is asked."""
    blank, eager = Content(defaultdict(str)), copy(program)
    eager.lines = {
        key: replace(line, compose=lambda _: blank, sent=None, rare=False)
        for key, line in program.lines.items()
    }
    return eager


def turn_saying(program: CoachProgram, keys: Sequence[str]) -> Turn:
    noon = calendar.wall_instant(WEDNESDAY, 12 * 60, "UTC")
    person = new_state("verify", noon, program.profile)
    person.day.day, person.preferences.quiet_hours = WEDNESDAY, None
    turn = Turn(person, program, noon)
    turn.to_say = list(keys)
    return turn


def with_trials(program: CoachProgram, trials: dict[str, Trial]) -> CoachProgram:
    """Past the profile's own refusal, so that the draw must hold by itself."""
    changed = copy(program)
    changed.profile = program.profile.model_copy(update={"trials": trials})
    return changed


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
