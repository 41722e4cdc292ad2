"""Takes in an agent's signals."""

from typing import Any

from handrail.fsm.api import Machine
from handrail.fsm.signals import Signal
from handrail.handlers.identity.coherence import check_length
from handrail.handlers.identity.crisis_protocol import take_reading
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.model import occasions as on
from handrail.handlers.model.agent_signals import IdentityReading, Pulse
from handrail.handlers.model.effects import Answer, Suggestion
from handrail.handlers.model.person import Person
from handrail.handlers.model.pulse import suggest
from handrail.handlers.model.turn import Turn

MACHINES: tuple[Machine[Any], ...] = (IDENTITY,)


def check(person: Person, signal: Signal) -> None:
    """Refuses a signal that is sound by itself but does not fit this subject."""
    if isinstance(signal, IdentityReading):
        check_length(person.identity, signal)


def observe(turn: Turn, signal: Signal) -> bool:
    """False if the signal came too late to count."""
    person = turn.person
    if isinstance(signal, Pulse):
        rules = turn.profile.pulse
        action = suggest(signal.entropy, signal.coherence, rules)
        advice = rules.actions[action]
        turn.add(Suggestion, action=action, description=advice.description, tools=advice.tools)
    elif isinstance(signal, IdentityReading) and turn.at < person.identity.read_at:
        reason = "A later reading has been taken, so it was stored and changed no state."
        turn.add(Answer, allowed=False, code="too_late", reason=reason)
        return False
    elif isinstance(signal, IdentityReading) and take_reading(turn, signal) and person.coached:
        turn.late = turn.at < person.day.started_at
        turn.announce(on.IDENTITY_CRITICAL)
    return True
