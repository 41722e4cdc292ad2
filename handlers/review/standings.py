"""Where each of a subject's machines stands, why, and by which edges it came there."""

import math
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import msgspec

from handrail.checks.edges import background_of, plain_values, running_timers
from handrail.fsm.calendar import clock_time, utc
from handrail.fsm.effects import Transition
from handrail.fsm.machine import Machine
from handrail.fsm.step import routes_of
from handrail.handlers.failure_modes.episodes import CLOSED
from handrail.handlers.machines.agent_run import AGENT_RUN, run_of
from handrail.handlers.machines.deletion_hold import DELETION_HOLD
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.machines.ramp import RAMP
from handrail.handlers.machines.rest import REST
from handrail.handlers.machines.risk import RISK
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.review.explanation import Due, Standing, Taken
from handrail.handlers.review.past import Past, Sighting, Sightings, move_of
from handrail.handlers.review.wording import condition_of, occasion_in_words, restrictions_in_words
from handrail.handlers.speaking.lines import counted
from handrail.handlers.vocabulary import ACUTE, CARETAKER, RECOVERY_RAMP, WEEKEND

MOVES_SHOWN = 5  # of a user's machine


def _taken(move: Transition, program: CoachProgram, saw: Mapping[str, Any] | None) -> Taken:
    """A stored move names no edge, so each is given that could have made it."""
    machine, params = program.machines[move.machine], program.params[move.machine]
    routes = (r for _, others in routes_of(machine, move.source).values() for r in others)
    edges = [route.edge for route in routes if route.edge.to and route.move == move_of(move)]
    if saw == {}:
        edges = [edge for edge in edges if edge.guard is None] or edges
    words = "; or ".join(dict.fromkeys(condition_of(edge, params) for edge in edges))
    if not edges and move.trigger == "migrate":
        words, saw = "a new version of the machine", {}
    return Taken(
        **move_of(move)._asdict(),
        at=move.at,
        guard=words or move.trigger,  # a newer version may have dropped the edge
        values={} if edges and not any(edge.guard for edge in edges) else plain_values(saw),
    )


def _seen(sighting: Sighting) -> Taken:
    move, reading, program = sighting
    if reading is None:
        return _taken(move, program, {})
    values = plain_values(reading.saw) or {}
    return Taken(**move_of(move)._asdict(), at=move.at, guard=reading.guard, values=values)


class Standings:
    def __init__(self, state: Person, program: CoachProgram, past: Past, saw: Sightings) -> None:
        self._state, self._program, self._past, self._saw = state, program, past, saw
        self._open = program.open_failure_modes(state)

    def machines(self) -> list[Standing]:
        state, own = self._state, self._program.own
        found = [self._mode()] if state.coached else []
        if state.coached or state.identity.coherence is not None:
            found.append(self._identity())
        names = dict.fromkeys((*self._open, *(name for name in own if name in state.machines)))
        return found + [self._own(own[n]) if n in own else self._episode(n) for n in names]

    def background(self) -> list[Standing]:
        return [self._in_background(each) for each in background_of(self._state, self._program)]

    def _in_background(self, machine: Machine[Any]) -> Standing:
        state = self._state
        reasons = {
            RISK: self._why_risk,
            REST: self._why_rest,
            RAMP: self._why_ramp,
            DELETION_HOLD: self._why_hold,
            AGENT_RUN: self._why_run,
        }
        move = None if machine.silent else self._past.last_move(machine.name)
        return self._standing(
            machine,
            # A state that an earlier release stored has this, but no true `since`.
            utc(state.resting_since if machine is REST else state.machines[machine.name].since),
            reasons[machine]() if machine in reasons else self._why_there(machine),
            [_taken(move, self._program, None)] if move else [],
            timers=self._timers(machine),
        )

    def _standing(
        self, machine: Machine[Any], since: datetime, reason: str, taken: list[Taken], **more: Any
    ) -> Standing:
        state = self._state.state_in(machine.name) or machine.initial
        return Standing(
            machine=machine.name,
            state=state,
            since=since,
            reason=reason,
            taken=taken,
            parents=[each.name for each in machine.paths.get(state, ())[:-1]],
            **more,
        )

    def _timers(self, machine: Machine[Any]) -> list[Due]:
        params = self._program.params[machine.name]
        running = running_timers(self._state, machine).items()
        return [Due(timer=occasion_in_words(timer, params), at=utc(at)) for timer, at in running]

    def _since(self, move: Transition | None) -> datetime:
        return move.at if move else utc(self._past.first_seen())

    def _mode(self) -> Standing:
        move = self._past.last_move(MODE.name)
        taken = [_taken(move, self._program, self._seen_by_the_mode(move))] if move else []
        return self._standing(MODE, self._since(move), self._why_mode(), taken)

    def _seen_by_the_mode(self, move: Transition) -> dict[str, Any] | None:
        seen = self._past.circumstances_at(move)
        risks = [m.target for m in self._past.last_moves(RISK.name, MOVES_SHOWN) if m.id < move.id]
        return {"risk": ACUTE, **seen} if seen and risks[-1:] == [ACUTE] else seen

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

    def _identity(self) -> Standing:
        status, coherence = self._state.identity_status, self._state.identity.coherence
        if coherence is None:
            move, reason = None, f"There has been no reading, and every subject starts {status}."
        else:
            move = self._past.last_move(IDENTITY.name)
            edge = next(edge for edge in IDENTITY.edges if edge.to == status)
            band = condition_of(edge, self._program.profile)
            # Rounded down, so that it never seems to reach the band above.
            shown = math.floor(round(coherence * 1000, 6)) / 1000
            reason = f"The latest reading was {shown:g}, and {status} means {band}."
            if cause := self._state.identity.cause:
                reason += f" It fell because of {cause}."
        taken = [_taken(move, self._program, self._past.reading_at(move))] if move else []
        return self._standing(IDENTITY, self._since(move), reason, taken)

    def _rank_of(self, name: str) -> str:
        if self._state.risk == ACUTE:
            return "It is open and recorded, but risk is acute and outranks it."
        if name == self._open[0]:
            return "It is the primary episode, so it may speak."
        return f"It is open and recorded, but {self._open[0]} outranks it."

    def _episode(self, name: str) -> Standing:
        episode = self._state.episodes[name]
        seen = {(move_of(each.move), each.move.at): each for each in self._saw.get(name, ())}
        # A reported trigger is free text, so it may be the person's own words.
        signs = {key: value for key, value in episode.signals.items() if key != "trigger"}
        taken: list[Taken] = []
        for move in self._past.moves_since(episode.opened_at, name):
            if opening := move.source == CLOSED:
                taken = []
            if sighting := seen.get((move_of(move), move.at)):
                taken.append(_seen(sighting))
            else:
                taken.append(_taken(move, self._program, signs if opening else None))
        machine = self._program.machines[name]
        return self._standing(machine, utc(episode.opened_at), self._rank_of(name), taken)

    def _own(self, machine: Machine[Any]) -> Standing:
        name, program = machine.name, self._program
        instance = self._state.machines[name]
        if sightings := self._saw.get(name):
            taken = [_seen(each) for each in list(sightings)[-MOVES_SHOWN:]]
        else:
            taken = [_taken(m, program, None) for m in self._past.last_moves(name, MOVES_SHOWN)]
        unknown = instance.data is None and (machine.data or machine.is_stand_in)
        return self._standing(
            machine,
            utc(instance.since),
            " ".join(self._why_own(machine, taken)),
            taken,
            timers=self._timers(machine),
            own=True,
            data=None if unknown else plain_values(msgspec.to_builtins(instance.data or {})),
            restricts=restrictions_in_words(program.tables[name][instance.state])
            if name in self._open
            else [],
        )

    def _why_own(self, machine: Machine[Any], taken: list[Taken]) -> list[str]:
        name, state = machine.name, self._state.machines[machine.name].state
        sentences = []
        if taken:
            sentences.append(f"It came from {taken[-1].source}, given this: {taken[-1].guard}.")
        elif not machine.silent:
            sentences.append("It started there, and has not moved.")
        if state not in machine.paths or machine.paths[state][-1].final:
            sentences.append("It has finished.")
        elif name in self._program.turned_off:
            sentences.append("The profile has turned it off, so it stays as it is.")
        if name in self._open:
            sentences.append(self._rank_of(name))
        return sentences or ["It keeps no record of its moves."]

    def _why_there(self, machine: Machine[Any]) -> str:
        """A silent machine stores no move, so each edge is given that leads to where it is."""
        state, params = self._state.state_in(machine.name), self._program.params[machine.name]
        edges = (e for e in machine.edges if e.to and machine.innermost(e.to) == state)
        causes = dict.fromkeys(condition_of(edge, params) for edge in edges)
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
