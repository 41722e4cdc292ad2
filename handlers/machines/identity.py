"""The identity machine: any status can follow any other, by the coherence of each reading."""

from collections.abc import Callable
from typing import Any, NamedTuple

from handrail.fsm.api import Edge, Machine, Turn, guard
from handrail.handlers.model.occasions import READING
from handrail.handlers.profile.agent_rules import IdentityRules
from handrail.handlers.vocabulary import STATUSES

HEALTHY, WARNING, DEGRADED, CRITICAL = STATUSES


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


@guard("coherence above {p.identity.healthy_above:g}", _coherence)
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


# fmt: off
IDENTITY: Machine[Turn[Any]] = Machine("identity", STATUSES, [
    Edge((WARNING, DEGRADED, CRITICAL), READING, HEALTHY,  high,     run_crisis_protocol, "cohere"),
    Edge((HEALTHY, DEGRADED, CRITICAL), READING, WARNING,  slipping, run_crisis_protocol, "waver"),
    Edge((HEALTHY, WARNING, CRITICAL),  READING, DEGRADED, low,      run_crisis_protocol, "degrade"),
    Edge((HEALTHY, WARNING, DEGRADED),  READING, CRITICAL, lost,     run_crisis_protocol, "lose"),
    Edge(STATUSES,                      READING, None,     None,     run_crisis_protocol, "remain"),
])
# fmt: on
