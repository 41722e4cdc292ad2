"""The pure step: from a state, an input and a profile to a new state and what to do.

Nothing here reads a clock, does I/O or uses chance, so live use, replay, simulation, dry runs and
explanations all share it.
"""

import hashlib

from handrail.fsm import signals as s
from handrail.fsm.calendar import MINUTE, instant_of
from handrail.fsm.coherence import check_length
from handrail.fsm.errors import SignalError
from handrail.fsm.inputs import Elapsed, Input, Received
from handrail.fsm.machine import GuardReading
from handrail.fsm.profile import Profile
from handrail.fsm.state import STATE_VERSION, Preferences, State, decode_state, encode_state
from handrail.fsm.turn import Turn
from handrail.handlers import deletion, intake, preferences, timers
from handrail.handlers.speaker import speak

MOST_AHEAD = 5 * MINUTE


def new_state(subject: str, now: float, profile: Profile) -> State:
    origin = hashlib.blake2b(f"{now:.6f} {subject}".encode(), digest_size=8).hexdigest()
    state = State(STATE_VERSION, subject, origin, now, Preferences(), dial=profile.defaults.dial)
    preferences.take_defaults(state.preferences, profile)
    return state


def time_of(signal: s.Signal, state: State, now: float) -> float:
    """When a live signal happened."""
    if signal.received_at is not None:
        raise SignalError("received_at", "belongs in files; a live signal arrives now")
    if signal.at is None:
        return now
    zone = state.preferences.timezone
    if isinstance(signal, s.Settings) and not state.coached:
        zone = signal.timezone or zone
    at = instant_of(signal.at, zone)
    if at > now + MOST_AHEAD:
        hint = "" if signal.at.tzinfo else f" (read as {zone} time)"
        raise SignalError("at", f"is over 5 minutes in the future{hint}")
    return at


def check(state: State, signal: s.Signal, at: float) -> None:
    """Refuses a signal that is sound by itself but does not fit this subject."""
    if isinstance(signal, s.IdentityReading):
        check_length(state.identity, signal)
    elif isinstance(signal, s.DeletionRequested):
        deletion.check_room(state, signal)
    elif isinstance(signal, s.Pause):
        until = preferences.pause_ends_at(state, signal)
        if until is not None and until <= at:
            raise SignalError("until", "is not later than the start of the pause")


def decide(state: State, step: Input, profile: Profile) -> Turn:
    """Decides a step and leaves `state` as it was. The new one is the result's `state`."""
    return decide_in_place(decode_state(encode_state(state)), step, profile)


def decide_in_place(
    state: State, step: Input, profile: Profile, trace: list[GuardReading] | None = None
) -> Turn:
    """`decide` for a caller that owns `state`, and that will discard it if this raises.

    Timers that are due must have had their own step first.
    """
    turn = Turn(state, profile, max(step.now, state.clock))
    if trace is not None:
        turn.trace = trace
    if isinstance(step, Received):
        state.clock = turn.now
        turn.at = min(step.at, turn.now)
        turn.signal, turn.judgement = step.signal, step.judgement
        intake.receive(turn, step.signal)
    elif isinstance(step, Elapsed):
        timers.fire_due(turn, step.punctual)
    else:
        _follow_profile(turn)
    state.clock = turn.now
    return turn


def _follow_profile(turn: Turn) -> None:
    state = turn.state
    state.clock = turn.now
    preferences.take_defaults(state.preferences, turn.profile)
    if state.coached:
        preferences.follow_clock(turn)
        speak(turn)
        timers.schedule_follow_ups(turn)
        timers.fire_due(turn, punctual=True)
