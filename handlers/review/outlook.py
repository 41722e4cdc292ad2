"""What could move a subject next, read from the machines' tables."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from handrail.checks import edges
from handrail.checks.edges import condition_of, running_timers
from handrail.checks.explain import Explainer
from handrail.checks.explanation import Possible
from handrail.fsm import step
from handrail.fsm.actions import Action
from handrail.fsm.calendar import instant_in_day, minutes
from handrail.fsm.machine import Edge, Machine
from handrail.fsm.triggers import Timer
from handrail.fsm.turn import Move
from handrail.handlers.daily import days
from handrail.handlers.failure_modes import streak_catastrophize
from handrail.handlers.joining import has_episodes
from handrail.handlers.machines.deletion_hold import DELETION_HOLD
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.machines.ramp import RAMP
from handrail.handlers.machines.rest import REST
from handrail.handlers.machines.risk import ACUTE_ENDS, RISK, WATCH_ENDS
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.program import CoachProgram, mode_called_for
from handrail.handlers.review.standings import background_of
from handrail.handlers.vocabulary import RECOVERY_RAMP, WATCHFUL

_WEEKEND = {on.WEEKEND_BEGAN, on.WEEKEND_ENDED}  # told with their dates


def ways_out(machine: Machine[Any], source: str) -> list[Edge[Any]]:
    """A fresh start ends everything, so it is told once, with the rest that leads to it."""
    return [e for e in machine.edges_from(source) if e.to and on.FRESH_START not in e.on]


class Outlook:
    def __init__(self, why: Explainer[Person, CoachProgram]) -> None:
        self._why, self._wall, self._scratch = why, why.wall, why.scratch
        state, program = self._state, self._program = why.state, why.program
        self._profile = program.profile
        running = [program.machines[n] for n in program.rank if n not in program.turned_off]
        unstarted = program.own.keys() - state.machines.keys()
        self._unstarted = [each for each in running if each.name in unstarted]
        started = (each for each in running if each.name not in unstarted)
        self._ranked = [each for each in started if state.coached or each.name in program.own]

    def guards(self) -> list[Possible]:
        state = self._state
        machines: list[Machine[Any]] = [MODE] if state.coached else []
        if state.coached or state.identity.coherence is not None:
            machines.append(IDENTITY)
        machines += (*self._ranked, *background_of(state, self._program))
        return [guard for machine in machines for guard in self._guards_of(machine)]

    def _guards_of(self, machine: Machine[Any]) -> Iterator[Possible]:
        if machine.name in self._program.own:
            return self._why.guards_of(machine)
        moving = ways_out(machine, (turn := self._scratch(machine)).state)
        # An edge with no guard makes sense only after those that are asked before it.
        fallbacks = {
            on for edge in moving if edge.guard is None and machine.silent for on in edge.on
        }
        return (
            each for e, each in edges.possible(turn) if e in moving or fallbacks.intersection(e.on)
        )

    def would_change(self) -> list[str]:
        state = self._state
        changes = [*self._risk(), *self._rest()]
        if state.coached:
            changes += (*self._episodes(), *self._ramp(), *self._hold(), *self._weekend())
        if state.identity_status != IDENTITY.initial:
            changes += (
                f"A reading of {condition_of(edge, self._profile)} makes identity {edge.to} again."
                for edge in ways_out(IDENTITY, state.identity_status)
                if edge.to == IDENTITY.initial
            )
        return [*changes, *self._starts()]

    def _starts(self) -> Iterator[str]:
        """Of the machines that could change the mode, or of all if the subject has no other."""
        state = self._state
        idle = not self._ranked and state.identity.coherence is None
        wanted = (m for m in self._unstarted if idle or (state.coached and has_episodes(m)))
        return filter(None, map(self._why.starts_with, wanted))

    def _endings(self, machine: Machine[Any]) -> str:
        """What takes a silent machine back to its initial state."""
        due = running_timers(self._state, machine)
        leaving = ways_out(machine, self._state.machines[machine.name].state)
        triggers = [each for edge in leaving if edge.to == machine.initial for each in edge.on]
        words = (
            edges.occasion_in_words(t, self._profile) for t in triggers if not isinstance(t, Timer)
        )
        times = "".join(f", or on {self._wall(at)}" for t, at in due.items() if t in triggers)
        return f"with {' or '.join(words)}{times}"

    def _risk(self) -> Iterator[str]:
        due = running_timers(self._state, RISK)
        if ACUTE_ENDS in due:
            turn = self._scratch(RISK)
            turn.instance.state = WATCHFUL
            mode = mode_called_for(turn.person, turn.limits)
            yield (
                f"Risk eases to {WATCHFUL} on {self._wall(due[ACUTE_ENDS])}, or sooner with an "
                f"all_right signal. As things stand, the mode would then be {mode}."
            )
        if WATCH_ENDS in due:
            yield f"Risk is clear from {self._wall(due[WATCH_ENDS])}, unless there is a new alarm."
        if self._state.flags:
            yield "A flag stays open until a named human sends flag_closed for it."

    def _rest(self) -> Iterator[str]:
        state = self._state
        if not state.resting:
            return
        ends = f"{'The pause' if state.paused else 'Dormancy'} ends {self._endings(REST)}."
        if not state.coached:
            yield ends
            return
        built_in = "built-in " if self._program.own else ""
        yield f"{ends} No {built_in}episode opens or ends before that."
        yield (
            f"After {self._profile.calendar.fresh_start_days} days of rest the person starts "
            f"afresh, with no open {built_in}episode and no ramp."
        )

    def _hold(self) -> Iterator[str]:
        if DELETION_HOLD in background_of(self._state, self._program):
            for at in running_timers(self._state, DELETION_HOLD).values():
                yield f"A held deletion can be confirmed from {self._wall(at)}."
            yield f"The hold on deletion ends {self._endings(DELETION_HOLD)}."

    def _ramp(self) -> Iterator[str]:
        state, ramp = self._state, self._state.ramp
        if ramp is None:
            yield from self._streak()
            return
        where = f"The {ramp.name} ramp is on day {ramp.day} of {len(ramp.days)}"
        turn = self._scratch(RAMP)
        if not step.run(RAMP, turn, on.DAY_ENDING.key, False):
            yield f"{where}, and stands still until {state.mode} ends."
        elif turn.person.ramp is None:
            yield f"{where}, and ends as this day closes."
        elif turn.person.ramp.day > ramp.day:
            yield f"{where}. It moves on as each day closes, and ends after the last."
        else:
            yield f"{where}, and stays there until a day with a completed task has closed."

    def _streak(self) -> Iterator[str]:
        state = self._state
        if (
            streak_catastrophize.FAILURE_MODE in self._ranked
            and not self._program.limits_of(state).protect_streak
            and state.streak >= self._profile.streak_catastrophize.long_days
        ):
            spared = "no habit is owed, or it is" if state.active_habits else "it is"
            yield (
                f"A day with no task would break the streak of {state.streak} days, unless "
                f"{spared} excused or a survival day. The mode would then be {RECOVERY_RAMP}."
            )

    def _weekend(self) -> Iterator[str]:
        state = self._state
        if state.weekend and not state.resting:
            closes = days.day_starts_at(state, days.day_after_weekend(state, state.weekend))
            yield f"The weekend window closes on {self._wall(closes)}."
        elif state.preferences.weekend_days and not state.resting:
            chosen, evening = state.preferences, minutes(self._profile.calendar.weekend_starts)
            eve = next(day for day in count(state.day.day) if days.weekend_of(state, day))
            opens = instant_in_day(eve, evening, chosen.timezone, chosen.day_start)
            yield f"The weekend window opens on {self._wall(opens)}."

    def _episodes(self) -> Iterator[str]:
        """How each open episode can end, then each other move that would change the mode."""
        others = []
        for machine in self._ranked:
            name, own = machine.name, machine.name in self._program.own
            if own and not has_episodes(machine):
                continue
            was_open = name in self._state.episodes
            for edge in ways_out(machine, self._state.state_in(name) or machine.initial):
                if _WEEKEND.intersection(edge.on):
                    continue
                is_open, mode = self._after(machine, edge)
                given = condition_of(edge, self._program.params[name])
                if own and edge.guard:
                    occasions = edges.occasions_of(edge, self._program.params[name])
                    given = f"{' or '.join(occasions)}, if {given}"
                then = "" if mode == self._state.mode else f" The mode would then be {mode}."
                if was_open and not is_open:
                    yield f"{name} ends given this: {given}.{then}"
                elif then:
                    verb = "opens" if is_open and not was_open else f"moves to {edge.to}"
                    others.append(f"{name} {verb} given this: {given}.{then}")
        yield from others

    def _after(self, machine: Machine[Any], edge: Edge[Any]) -> tuple[bool, str]:
        """Whether the machine would have an episode once the edge was taken, and the mode."""
        turn, name, program = self._scratch(machine), machine.name, self._program
        person, own = turn.person, name in program.own
        target = machine.innermost(edge.to or turn.state)
        is_open = bool(program.tables[name][target]) if own else target != machine.initial
        left, entered = step.passage(machine, turn.state, edge.to or target)
        exits, entries = (a for s in left for a in s.exit), (a for s in entered for a in s.enter)
        turn.move = Move(name, turn.state, target, edge.name or "")
        # A built-in ending may start a ramp. Other actions may need a signal, so they are not run.
        for action in (*exits, *edge.do, *entries):
            if isinstance(action, Action) and action.kind == "activate":
                turn.activate(action.target)
            elif not own and not is_open:
                action(turn)
        turn.instance.state = target
        if is_open:
            person.episodes.setdefault(name, Episode(name))
        else:
            person.episodes.pop(name, None)
        return is_open, mode_called_for(person, turn.limits)
