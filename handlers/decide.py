"""The pure step: from a state, an input and a profile to a new state and what to do.

Nothing here reads a clock, does I/O or uses chance, so live use, replay, simulation, dry runs and
explanations all share it.
"""

import hashlib

from handrail.fsm.calendar import MINUTE, instant_of
from handrail.fsm.errors import SignalError
from handrail.fsm.signals import Signal
from handrail.handlers import intake
from handrail.handlers.daily import preferences, timers
from handrail.handlers.identity.coherence import check_length
from handrail.handlers.machines import deletion_hold as deletion
from handrail.handlers.model import signals as s
from handrail.handlers.model.inputs import Elapsed, Input, Received
from handrail.handlers.model.person import (
    STATE_VERSION,
    Person,
    Preferences,
    decode_state,
    encode_state,
)
from handrail.handlers.model.table import GuardReading
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking.speaker import speak

MOST_AHEAD = 5 * MINUTE


def new_state(subject: str, now: float, profile: Profile) -> Person:
    origin = hashlib.blake2b(f"{now:.6f} {subject}".encode(), digest_size=8).hexdigest()
    person = Person(STATE_VERSION, subject, origin, now, Preferences(), dial=profile.defaults.dial)
    preferences.take_defaults(person.preferences, profile)
    return person


def time_of(signal: Signal, person: Person, now: float) -> float:
    """When a live signal happened."""
    if signal.received_at is not None:
        raise SignalError("received_at", "belongs in files; a live signal arrives now")
    if signal.at is None:
        return now
    zone = person.preferences.timezone
    if isinstance(signal, s.Settings) and not person.coached:
        zone = signal.timezone or zone
    at = instant_of(signal.at, zone)
    if at > now + MOST_AHEAD:
        hint = "" if signal.at.tzinfo else f" (read as {zone} time)"
        raise SignalError("at", f"is over 5 minutes in the future{hint}")
    return at


def check(person: Person, signal: Signal, at: float) -> None:
    """Refuses a signal that is sound by itself but does not fit this subject."""
    if isinstance(signal, s.IdentityReading):
        check_length(person.identity, signal)
    elif isinstance(signal, s.DeletionRequested):
        deletion.check_room(person, signal)
    elif isinstance(signal, s.Pause):
        until = preferences.pause_ends_at(person, signal)
        if until is not None and until <= at:
            raise SignalError("until", "is not later than the start of the pause")


def decide(person: Person, step: Input, profile: Profile) -> Turn:
    """Decides a step and leaves `state` as it was. The new one is the result's `state`."""
    return decide_in_place(decode_state(encode_state(person)), step, profile)


def decide_in_place(
    person: Person, step: Input, profile: Profile, trace: list[GuardReading] | None = None
) -> Turn:
    """`decide` for a caller that owns `state`, and that will discard it if this raises.

    Timers that are due must have had their own step first.
    """
    turn = Turn(person, profile, max(step.now, person.clock))
    if trace is not None:
        turn.trace = trace
    if isinstance(step, Received):
        person.clock = turn.now
        turn.at = min(step.at, turn.now)
        turn.signal, turn.judgement = step.signal, step.judgement
        intake.receive(turn, step.signal)
    elif isinstance(step, Elapsed):
        timers.fire_due(turn, step.punctual)
    else:
        _follow_profile(turn)
    person.clock = turn.now
    return turn


def _follow_profile(turn: Turn) -> None:
    person = turn.person
    person.clock = turn.now
    preferences.take_defaults(person.preferences, turn.profile)
    if person.coached:
        preferences.follow_clock(turn)
        speak(turn)
        timers.schedule_follow_ups(turn)
        timers.fire_due(turn, punctual=True)
