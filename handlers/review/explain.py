"""What the coach adds to an explanation."""

from collections.abc import Iterable, Iterator
from typing import Any

from handrail.checks.explain import Explainer
from handrail.checks.explanation import MachineStanding
from handrail.fsm.machine import Machine
from handrail.handlers.machines.agent_watches import LOOPING, SILENT
from handrail.handlers.machines.identity import IDENTITY, Reading
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.review.concern import concern_in_words, low_days, open_flags
from handrail.handlers.review.explanation import Explanation
from handrail.handlers.review.habits import habits_of
from handrail.handlers.review.held_back import held_back
from handrail.handlers.review.outlook import Outlook
from handrail.handlers.review.rules import restrictions_in_words
from handrail.handlers.review.standings import Standings, rank_of
from handrail.handlers.vocabulary import WATCHFUL


class CoachExplainer(Explainer[Person, CoachProgram]):
    turn_class = Turn

    def explanation(self) -> Explanation:
        state, program = self.state, self.program
        standings, outlook = Standings(self), Outlook(self)
        machines, background = standings.machines(), standings.background()
        flags, lows = open_flags(state), low_days(state, program.profile)
        concern = concern_in_words(flags, lows, program.profile)
        return Explanation(
            **self._heading([*self._summary(machines, background), *concern]),
            mode=state.mode,
            identity_status=state.identity_status,
            paused=state.paused,
            dormant=state.dormant,
            machines=machines,
            guards=outlook.guards(),
            withheld=held_back(state, program, self.past, self.moment),
            would_change=outlook.would_change(),
            coached=state.coached,
            background=background,
            risk=state.risk,
            flags=flags,
            low_days=lows,
            habits=habits_of(state, program, self.moment),
        )

    def _has_moves_to_show(self) -> bool:
        return bool(self.state.episodes) or super()._has_moves_to_show()

    def _fill_in(self, names: Iterable[str]) -> None:
        """Such a machine may have changed the mode, and opened an episode."""
        super()._fill_in([*names, MODE.name])
        state, program = self.state, self.program
        for name in self.absent.intersection(state.machines) - program.turned_off:
            if state.coached and program.tables[name].get(state.machines[name].state):
                state.episodes.setdefault(name, Episode(name, opened_at=state.machines[name].since))

    def scratch(self, machine: Machine[Any]) -> Turn:
        turn: Turn = super().scratch(machine)
        turn.episode = turn.person.episodes.get(machine.name) or Episode()
        if machine is IDENTITY and self.state.identity.coherence is not None:
            turn.detail = Reading(self.state.identity.coherence)
        return turn

    def own_standing(self, machine: Machine[Any]) -> MachineStanding:
        found, name = super().own_standing(machine), machine.name
        if name not in self.state.episodes:
            return found
        reason = f"{found.reason} {rank_of(name, self.state, self.program)}"
        restricts = restrictions_in_words(self.program.tables[name][found.state])
        return found.model_copy(update={"reason": reason, "restricts": restricts})

    def _summary(
        self, machines: list[MachineStanding], background: list[MachineStanding]
    ) -> Iterator[str]:
        state = self.state
        if state.coached:
            yield f"In {state.mode} since {self.wall(machines[0].since)}."
            yield machines[0].reason
        for each in () if state.coached else machines:
            if each.machine != IDENTITY.name:
                yield self.is_in(each)
                continue
            yield f"Identity is {each.state} since {self.wall(each.since)}."
            if each.state != IDENTITY.initial:
                yield each.reason
        if not machines and not background:
            yield "No machine has started."
        for each in background:
            if each.state in (LOOPING, SILENT):
                yield f"The run has been {each.state} since {self.wall(each.since)}."
        if state.risk == WATCHFUL:
            yield "Risk is watchful, so there is no pressure."
        if state.paused:
            yield "Coaching is paused." if state.coached else "The subject is paused."
        if state.dormant:
            yield "The subject is dormant."
