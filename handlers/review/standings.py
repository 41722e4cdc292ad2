"""Where each of the coach's machines stands, why, and by which edges it came there."""

import math
from collections.abc import Callable
from datetime import date
from typing import Any

from handrail.checks import edges
from handrail.checks.edges import condition_of, move_of
from handrail.checks.explain import MOVES_SHOWN, Explainer
from handrail.checks.explanation import MachineStanding, Taken
from handrail.fsm.calendar import clock_time, utc
from handrail.fsm.effects import Transition
from handrail.fsm.machine import Machine
from handrail.fsm.plurals import counted
from handrail.handlers.failure_modes.episodes import CLOSED
from handrail.handlers.machines.agent_run import AGENT_RUN, run_of
from handrail.handlers.machines.deletion_hold import DELETION_HOLD
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.machines.ramp import RAMP
from handrail.handlers.machines.rest import REST
from handrail.handlers.machines.risk import RISK
from handrail.handlers.model.effects import IdentityResult
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.vocabulary import ACUTE, CARETAKER, RECOVERY_RAMP, WEEKEND
from handrail.persistence.records import snapshot_after


def background_of(state: Person, program: CoachProgram) -> list[Machine[Any]]:
    """The built-in machines with no place of their own, once they have left their initial state."""
    elsewhere = {MODE.name, IDENTITY.name, *program.rank, *program.own}
    return [
        machine
        for name, machine in program.machines.items()
        if name not in elsewhere and state.state_in(name) not in (None, machine.leaves[0])
    ]


def rank_of(name: str, state: Person, program: CoachProgram) -> str:
    if state.risk == ACUTE:
        return "It is open and recorded, but risk is acute and outranks it."
    if name == (first := program.open_failure_modes(state)[0]):
        return "It is the primary episode, so it may speak."
    return f"It is open and recorded, but {first} outranks it."


class Standings:
    def __init__(self, why: Explainer[Person, CoachProgram]) -> None:
        self._why, self._state, self._program, self._past = why, why.state, why.program, why.past
        self._open = why.program.open_failure_modes(why.state)

    def machines(self) -> list[MachineStanding]:
        state, own = self._state, self._program.own
        found = (
            [self._after(MODE, self._why_mode(), self._seen_by_the_mode)] if state.coached else []
        )
        if state.coached or state.identity.coherence is not None:
            found.append(self._after(IDENTITY, self._why_identity(), self._seen_by_identity))
        names = dict.fromkeys((*self._open, *(name for name in own if name in state.machines)))
        return found + [
            self._why.own_standing(own[n]) if n in own else self._episode(n) for n in names
        ]

    def background(self) -> list[MachineStanding]:
        return [self._in_background(each) for each in background_of(self._state, self._program)]

    def _in_background(self, machine: Machine[Any]) -> MachineStanding:
        state = self._state
        reasons = {
            RISK: self._why_risk,
            REST: self._why_rest,
            RAMP: self._why_ramp,
            DELETION_HOLD: self._why_hold,
            AGENT_RUN: self._why_run,
        }
        move = None if machine.silent else self._past.last_move(machine.name, state)
        return self._why.standing(
            machine,
            # A state that an earlier release stored has this, but no true `since`.
            utc(state.resting_since if machine is REST else state.machines[machine.name].since),
            reasons[machine]() if machine in reasons else self._why_there(machine),
            [edges.taken(move, self._program, None)] if move else [],
            timers=self._why.timers_of(machine),
        )

    def _after(
        self, machine: Machine[Any], reason: str, saw: Callable[[Transition], dict[str, Any] | None]
    ) -> MachineStanding:
        """Of one that every subject has been in from the start."""
        if move := self._past.last_move(machine.name, self._state):
            taken = edges.taken(move, self._program, saw(move))
            return self._why.standing(machine, move.at, reason, [taken])
        return self._why.standing(machine, utc(self._past.first_seen()), reason, [])

    def _seen_by_the_mode(self, move: Transition) -> dict[str, Any] | None:
        """From the snapshot that follows its move."""
        if (kept := snapshot_after(self._past.tx, self._state.subject, "mode", move.id)) is None:
            return None
        risks = self._past.last_moves(RISK.name, MOVES_SHOWN, self._state)
        was_acute = [each.target for each in risks if each.id < move.id][-1:] == [ACUTE]
        return ({"risk": ACUTE} if was_acute else {}) | {
            "open_failure_modes": kept["open_failure_modes"],
            "ramp": kept["protocol"],
            "weekend_window": kept["weekend"],
        }

    def _seen_by_identity(self, move: Transition) -> dict[str, Any] | None:
        if (body := self._past.body_after(move, "identity")) is None:
            return None
        detection = IdentityResult.model_validate_json(body).detection
        return {"coherence": detection.identity_coherence, "status": move.source}

    def _why_mode(self) -> str:
        state, tables = self._state, self._program.tables
        if state.risk == ACUTE:
            return "Risk is acute, and that comes before everything else."
        causes = [
            name
            for name in self._open
            if any(table.mode == state.mode for table in tables[name][state.machines[name].state])
        ]
        if causes:
            are_open = f"{' and '.join(causes)} {'are' if len(causes) > 1 else 'is'} open"
            if state.mode == CARETAKER:
                return f"{are_open}, and care comes before everything else."
            reason = f"{are_open}, which calls for this mode, and nothing calls for care."
            return reason + self._working_hours()
        if state.mode == RECOVERY_RAMP and (ramp := state.ramp):
            return f"The {ramp.name} ramp is running, on day {ramp.day} of {len(ramp.days)}."
        if state.mode == WEEKEND:
            return "The weekend window is open, with no need for care, no work stress and no ramp."
        if state.mode == MODE.initial:
            return "Nothing calls for care, and there is no work stress, ramp or weekend."
        return "That is the mode which was stored."

    def _working_hours(self) -> str:
        parts, chosen = self._program.profile.calendar, self._state.preferences.work_hours
        start, end = map(clock_time, chosen) if chosen else (parts.morning, parts.evening)
        if start == end:
            return " The person has no working hours to keep silent."
        return f" No task is pushed from {start} to {end}{self._but_for('essential habits')}."

    def _but_for(self, exception: str) -> str:
        has_any = any(terms.essential for terms in self._state.active_habits.values())
        return f", apart from {exception}" if has_any and not self._state.paused else ""

    def _why_identity(self) -> str:
        status, identity = self._state.identity_status, self._state.identity
        if identity.coherence is None:
            return f"There has been no reading, and every subject starts {status}."
        edge = next(edge for edge in IDENTITY.edges if edge.to == status)
        band = condition_of(edge, self._program.profile)
        # Rounded down, so that it never seems to reach the band above.
        shown = math.floor(round(identity.coherence * 1000, 6)) / 1000
        fell = f" It fell because of {identity.cause}." if identity.cause else ""
        return f"The latest reading was {shown:g}, and {status} means {band}.{fell}"

    def _episode(self, name: str) -> MachineStanding:
        episode = self._state.episodes[name]
        seen = {(move_of(each.move), each.move.at): each for each in self._why.saw.get(name, ())}
        # A reported trigger is free text, so it may be the person's own words.
        signs = {key: value for key, value in episode.signals.items() if key != "trigger"}
        taken: list[Taken] = []
        for move in self._past.moves_since(episode.opened_at, name):
            if opening := move.source == CLOSED:
                taken = []
            if sighting := seen.get((move_of(move), move.at)):
                taken.append(edges.seen(*sighting))
            else:
                taken.append(edges.taken(move, self._program, signs if opening else None))
        machine = self._program.machines[name]
        return self._why.standing(
            machine, utc(episode.opened_at), rank_of(name, self._state, self._program), taken
        )

    def _why_there(self, machine: Machine[Any]) -> str:
        """A silent machine stores no move, so each edge is given that leads to where it is."""
        state, params = self._state.state_in(machine.name), self._program.params[machine.name]
        ways_in = (e for e in machine.edges if e.to and machine.innermost(e.to) == state)
        causes = dict.fromkeys(condition_of(edge, params) for edge in ways_in)
        return f"It began given this: {'; or '.join(causes)}."

    def _why_risk(self) -> str:
        alarm = date.fromordinal(RISK.data_of(self._state.machines[RISK.name]).triggered_on)
        meanwhile = (
            "Only help and a few short replies are sent, and no task is offered"
            f"{self._but_for('essential habits and their reminders')}."
            if self._state.risk == ACUTE
            else "Coaching goes on with no pressure, reward or gating."
        )
        return f"The latest alarm was on {alarm:%a %d %b %Y}. {meanwhile}"

    def _why_rest(self) -> str:
        meanwhile = "no day closes, and nothing is" if self._state.coached else "nothing is"
        exception = self._but_for("essential reminders")
        return f"{self._why_there(REST)} Meanwhile {meanwhile} pushed{exception}."

    def _why_run(self) -> str:
        run = run_of(self._state)
        return f"It has had {counted(run.steps, 'step')}{'' if run.goal else ', and no goal'}."

    def _why_ramp(self) -> str:
        ramp = self._state.ramp
        assert ramp is not None
        return f"The {ramp.name} ramp is on day {ramp.day} of {len(ramp.days)}."

    def _why_hold(self) -> str:
        holds = self._state.holds
        ripe = sum(hold.ripe for hold in holds)
        held = f"It holds {counted(len(holds), 'request')} to delete evidence"
        return f"{held}, of which {ripe} can be confirmed now." if ripe else f"{held}."
