"""The identity machine: any status can follow any other, by the coherence of each reading."""

from collections.abc import Callable
from typing import Any, NamedTuple

from handrail.fsm.api import Edge, Machine, State, Timer, Turn, guard
from handrail.fsm.calendar import utc
from handrail.fsm.effects import Event
from handrail.handlers.model.crisis import IdentityCrisisEvent
from handrail.handlers.model.occasions import IDENTITY_CRITICAL, READING
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.profile.agent_rules import IdentityRules
from handrail.handlers.vocabulary import STATUSES

HEALTHY, WARNING, DEGRADED, CRITICAL = STATUSES
UNREPORTED = Timer(
    "unreported", label="a cooldown with no reading, after an entry that had no event"
)


class Reading(NamedTuple):
    """The controller runs the crisis protocol at once. The monitor leaves it to its caller."""

    coherence: float
    protocol: Callable[[], None] = lambda: None


def _reading(turn: Turn[Any]) -> float:
    return float(turn.detail.coherence)


def _bands(turn: Turn[Any]) -> IdentityRules:
    bands: IdentityRules = turn.params.identity
    return bands


def _coherence(turn: Turn[Any]) -> dict[str, object]:
    return {"coherence": _reading(turn), "status": turn.state} if turn.detail else {}


def _and_why(turn: Turn[Any]) -> dict[str, object]:
    cause = turn.person.identity.cause if isinstance(turn, CoachTurn) else None
    return _coherence(turn) | ({"lowered_by": cause} if cause else {})


@guard("coherence above {p.identity.healthy_above:g}", _and_why)
def high(turn: Turn[Any]) -> bool:
    return _reading(turn) > _bands(turn).healthy_above


@guard("coherence from {p.identity.warning_from:g} to {p.identity.healthy_above:g}", _coherence)
def slipping(turn: Turn[Any]) -> bool:
    rules = _bands(turn)
    return rules.warning_from <= _reading(turn) <= rules.healthy_above


@guard("coherence from {p.identity.critical_below:g} up to {p.identity.warning_from:g}", _coherence)
def low(turn: Turn[Any]) -> bool:
    rules = _bands(turn)
    return rules.critical_below <= _reading(turn) < rules.warning_from


@guard("coherence below {p.identity.critical_below:g}", _coherence)
def lost(turn: Turn[Any]) -> bool:
    return _reading(turn) < _bands(turn).critical_below


def run_crisis_protocol(turn: Turn[Any]) -> None:
    turn.detail.protocol()


def report_the_entry(turn: CoachTurn[Any]) -> None:
    """The cooldown held its event back, and no reading has come to emit one."""
    identity = turn.person.identity
    previous, identity.unreported_from = identity.unreported_from or CRITICAL, None
    event = IdentityCrisisEvent.of(
        identity.coherence or 0.0, previous, CRITICAL, utc(turn.now), identity.cause
    )
    identity.last_event_at = turn.now
    turn.add(Event, **event.to_workspace_event())
    if turn.person.coached:
        turn.announce(IDENTITY_CRITICAL)


# fmt: off
IDENTITY: Machine[Any] = Machine("identity", [HEALTHY, WARNING, DEGRADED, State(CRITICAL, timers=UNREPORTED)], [
    Edge((WARNING, DEGRADED, CRITICAL), READING, HEALTHY,  high,     run_crisis_protocol, "cohere"),
    Edge((HEALTHY, DEGRADED, CRITICAL), READING, WARNING,  slipping, run_crisis_protocol, "waver"),
    Edge((HEALTHY, WARNING, CRITICAL),  READING, DEGRADED, low,      run_crisis_protocol, "degrade"),
    Edge((HEALTHY, WARNING, DEGRADED),  READING, CRITICAL, lost,     run_crisis_protocol, "lose"),
    Edge(STATUSES,                      READING, None,     None,     run_crisis_protocol, "remain"),
    Edge(CRITICAL,                      UNREPORTED, None,  None,     report_the_entry,    "report_late"),
])
# fmt: on
