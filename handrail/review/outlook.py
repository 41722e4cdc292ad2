"""What could move a subject next, read from the machines' tables."""

from collections.abc import Iterator
from typing import Any

from handrail.fsm.api import Edge
from handrail.fsm.calendar import utc, wall_time
from handrail.fsm.turn import Move
from handrail.handlers.daily import days, timers
from handrail.handlers.dispatch import settle_mode
from handrail.handlers.failure_modes.episodes import CLOSED
from handrail.handlers.failure_modes.priority import BY_PRIORITY
from handrail.handlers.machines import ramp as ramps
from handrail.handlers.machines.identity import IDENTITY, Reading
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.model.table import Definition
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.vocabulary import RECOVERY_RAMP, SHELTERED_MODES
from handrail.review.explanation import Possible
from handrail.review.wording import occasion_in_words


def condition_of(edge: Edge[Any], profile: Profile) -> str:
    """The guard in words. An edge with none is taken whenever its occasion comes."""
    if edge.guard:
        return edge.guard.describe(profile)
    return " or ".join(map(occasion_in_words, edge.on))


def _ways_out(machine: Definition[Any], source: str) -> list[Edge[Any]]:
    return [
        edge
        for edge in machine.edges
        if edge.target and source in edge.sources and edge.on != ("fresh_start",)
    ]


def _scratch(state: Person, profile: Profile, now: float, machine: str = "") -> Turn:
    turn = Turn(decode_state(encode_state(state)), profile, now)
    turn.episode = turn.person.episodes.get(machine) or Episode()
    return turn


def _possible(machine: Definition[Any], source: str, context: Any) -> Iterator[Possible]:
    for edge in _ways_out(machine, source):
        yield Possible(
            machine=machine.name,
            source=source,
            target=edge.target or source,
            trigger=edge.trigger,
            guard=condition_of(edge, context.profile),
            values=dict(edge.guard.sees(context)) if edge.guard else {},
            asked_on=list(dict.fromkeys(map(occasion_in_words, edge.on))),
        )


def next_guards(state: Person, profile: Profile, now: float) -> list[Possible]:
    guards: list[Possible] = []
    if state.coached:
        guards += _possible(MODE, state.mode, _scratch(state, profile, now))
    coherence = state.identity.coherence
    reading = Reading(state.identity, coherence or 0.0, profile, lambda _: None, lambda: None)
    for guard in _possible(IDENTITY, state.identity_status, reading):
        guards.append(guard.model_copy(update={"values": {}}) if coherence is None else guard)
    for mode in BY_PRIORITY if state.coached else ():
        turn = _scratch(state, profile, now, mode.name)
        guards += _possible(mode.machine, turn.episode.phase, turn)
    return guards


def _mode_after(turn: Turn, machine: Definition[Turn], edge: Edge[Turn]) -> str:
    source = turn.episode.phase
    turn.move = Move(machine.name, source, edge.target or source, edge.trigger)
    machine.write(turn, turn.move.target)
    # An opening needs the signal that caused it; an ending may start a ramp.
    for callback in edge.do if edge.target == CLOSED else ():
        callback(turn)
    settle_mode(turn)
    return turn.person.mode


def _episode_changes(state: Person, profile: Profile, now: float) -> Iterator[str]:
    """How each open episode can end, then each opening that would change the mode."""
    openings = []
    for mode in BY_PRIORITY:
        episode = state.episodes.get(mode.name)
        if mode.name == "weekend_regression":
            continue  # told with its date
        for edge in _ways_out(mode.machine, episode.phase if episode else CLOSED):
            if episode and edge.target != CLOSED:
                continue
            after = _mode_after(_scratch(state, profile, now, mode.name), mode.machine, edge)
            then = "" if after == state.mode else f" The mode would then be {after}."
            if episode:
                yield f"{mode.name} ends given this: {condition_of(edge, profile)}.{then}"
            elif then:
                openings.append(
                    f"{mode.name} opens given this: {condition_of(edge, profile)}.{then}"
                )
    yield from openings


def _ramp_changes(state: Person, profile: Profile) -> Iterator[str]:
    ramp = state.ramp
    if ramp is None:
        if state.mode not in SHELTERED_MODES and (
            state.streak >= profile.streak_catastrophize.long_days
        ):
            yield (
                f"A day with no task would break the streak of {state.streak} days, unless it is "
                f"excused or a survival day. The mode would then be {RECOVERY_RAMP}."
            )
        return
    where = f"The {ramp.name} ramp is on day {ramp.day} of {len(ramp.days)}"
    if state.mode != RECOVERY_RAMP:
        yield f"{where}, and stands still until {state.mode} ends."
    elif ramp.day == 1 and ramp.name in ramps.PATIENT and not state.day.tasks:
        yield f"{where}, and stays there until a day with a completed task has closed."
    else:
        yield f"{where}. It moves on as each day closes, and ends after the last."


def _rest_changes(state: Person, profile: Profile) -> Iterator[str]:
    until = state.timers.get(timers.PAUSE_END)
    if state.paused:
        ends = "" if until is None else f", or on {_wall(state, until)}"
        yield f"The pause ends with a resume signal{ends}. No episode opens or ends before that."
    else:
        yield "Any signal from the person ends dormancy. No episode opens or ends before that."
    yield (
        f"After {profile.calendar.fresh_start_days} days of rest the person starts afresh, with "
        "no open episode and no ramp."
    )


def _wall(state: Person, instant: float) -> str:
    return wall_time(utc(instant), state.preferences.timezone)


def would_change(state: Person, profile: Profile, now: float) -> list[str]:
    changes: list[str] = []
    if not state.coached:
        changes.append("Coaching begins with any signal but identity_reading, pulse or tick.")
    else:
        if state.resting:
            changes += _rest_changes(state, profile)
        changes += _episode_changes(state, profile, now)
        changes += _ramp_changes(state, profile)
        if state.weekend and not state.resting:
            monday = days.day_starts_at(state, state.weekend + 2)
            changes.append(f"The weekend window closes on {_wall(state, monday)}.")
        elif not state.resting:
            changes.append(f"The weekend window opens on Friday {profile.calendar.weekend_starts}.")
    if state.identity_status != IDENTITY.initial:
        changes += (
            f"A reading of {condition_of(edge, profile)} makes identity {edge.target} again."
            for edge in _ways_out(IDENTITY, state.identity_status)
            if edge.target == IDENTITY.initial
        )
    return changes
