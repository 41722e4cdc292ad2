"""Takes in an agent's signals."""

from typing import Any

from handrail.fsm.api import Machine
from handrail.fsm.signals import Signal
from handrail.handlers.identity.coherence import check_vector
from handrail.handlers.identity.crisis_protocol import take_reading
from handrail.handlers.machines.agent_run import AGENT_RUN, run_of
from handrail.handlers.machines.agent_watches import (
    APPROVAL,
    LOOP_WATCH,
    LOOPING,
    SILENCE_WATCH,
    awaited,
)
from handrail.handlers.machines.identity import HEALTHY, IDENTITY
from handrail.handlers.model import occasions as on
from handrail.handlers.model.agent_signals import (
    AgentStep,
    GoalSet,
    IdentityReading,
    Pulse,
    RunEnded,
)
from handrail.handlers.model.effects import Answer, Suggestion
from handrail.handlers.model.identity_state import LoweredBy
from handrail.handlers.model.inputs import StepScore
from handrail.handlers.model.person import Person
from handrail.handlers.model.pulse import suggest
from handrail.handlers.model.turn import Turn

MACHINES: tuple[Machine[Any], ...] = (IDENTITY, AGENT_RUN, LOOP_WATCH, SILENCE_WATCH)
_IN_ORDER = frozenset({"identity_reading", "goal_set", "agent_step", "run_ended"})


def check(person: Person, signal: Signal) -> None:
    """Refuses a signal that is sound by itself but does not fit this subject."""
    if isinstance(signal, IdentityReading):
        check_vector(person.identity, signal)


def observe(turn: Turn, signal: Signal) -> bool:
    """False if the signal came too late to count."""
    if signal.type in _IN_ORDER and turn.at < turn.person.identity.read_at:
        reason = "A later reading has been taken, so it was stored and changed no state."
        turn.add(Answer, allowed=False, code="too_late", reason=reason)
        return False
    if isinstance(signal, AgentStep):
        _take_step(turn, signal)
    elif isinstance(signal, IdentityReading):
        _read(turn, signal)
    elif isinstance(signal, Pulse):
        _suggest(turn, signal.entropy, signal.coherence)
    elif isinstance(signal, GoalSet):
        _take_goal(turn, signal)
    elif isinstance(signal, RunEnded):
        _tell_the_run(turn, signal)
    elif AGENT_RUN.name in turn.person.machines and signal.type in awaited(turn):
        _tell_the_watches(turn, APPROVAL.key)  # or a refusal, which also ends the wait
    return True


def _read(turn: Turn, reading: IdentityReading | float, lowered_by: LoweredBy = ()) -> None:
    if take_reading(turn, reading, lowered_by) and turn.person.coached:
        turn.late = turn.at < turn.person.day.started_at
        turn.announce(on.IDENTITY_CRITICAL)


def _suggest(turn: Turn, entropy: float, coherence: float) -> None:
    rules = turn.profile.pulse
    action = suggest(entropy, coherence, rules)
    advice = rules.actions[action]
    turn.add(Suggestion, action=action, description=advice.description, tools=advice.tools)


def _tell_the_run(turn: Turn, signal: Signal) -> None:
    turn.tell(AGENT_RUN, signal.type)
    _tell_the_watches(turn, signal.type)


def _tell_the_watches(turn: Turn, trigger: str) -> None:
    turn.tell(LOOP_WATCH, trigger)
    turn.tell(SILENCE_WATCH, trigger)


def _take_goal(turn: Turn, signal: GoalSet) -> None:
    if turn.judgement.same_goal and turn.person.identity_status != HEALTHY:
        # An agent cannot clear its own drift by saying its goal again.
        turn.person.identity.read_at = turn.at
        _tell_the_watches(turn, signal.type)
        return
    _tell_the_run(turn, signal)
    _read(turn, 1.0)


def _take_step(turn: Turn, signal: AgentStep) -> None:
    score = turn.judgement.step
    if score is None:
        _tell_the_run(turn, signal)
        return
    _read(turn, score.coherence, _lowered_by(turn, score))
    _tell_the_run(turn, signal)
    looping = turn.person.state_in(LOOP_WATCH.name) == LOOPING
    # A loop is familiar and brings nothing new, which the pulse would take for being settled.
    _suggest(turn, score.entropy, 0.0 if looping else score.coherence)


def _lowered_by(turn: Turn, score: StepScore) -> LoweredBy:
    if score.coherence > turn.profile.identity.healthy_above:
        return ()
    numbered = enumerate(score.shares, run_of(turn.person).steps + 2 - len(score.shares))
    return tuple((n, share) for n, share in numbered if share <= turn.profile.agent.healthy_above)
