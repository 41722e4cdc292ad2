"""The identity machine: any status can follow any other, by the coherence of each reading."""

from collections.abc import Callable
from dataclasses import dataclass

from handrail.handlers.model.crisis import CrisisDetectionResult
from handrail.handlers.model.person import Identity
from handrail.handlers.model.table import Definition, Edge, GuardReading, Move, guard
from handrail.handlers.profile.profile import Profile
from handrail.handlers.vocabulary import IdentityStatus

STATUSES = HEALTHY, WARNING, DEGRADED, CRITICAL = tuple(status.value for status in IdentityStatus)
READING = ("reading",)


@dataclass
class Reading:
    """One reading as the machine sees it. The controller and the monitor each bring callbacks."""

    identity: Identity
    coherence: float
    profile: Profile
    on_transition: Callable[[Move], None]
    protocol: Callable[[], None]
    trace: list[GuardReading] | None = None
    move: Move = Move("", "", "", "")  # noqa: RUF009 - a tuple


def _coherence(reading: Reading) -> dict[str, object]:
    return {"coherence": reading.coherence, "status": reading.identity.status}


@guard("coherence above {p.identity.healthy_above:g}", _coherence)
def high(reading: Reading) -> bool:
    return reading.coherence > reading.profile.identity.healthy_above


@guard("coherence from {p.identity.warning_from:g} to {p.identity.healthy_above:g}", _coherence)
def slipping(reading: Reading) -> bool:
    rules = reading.profile.identity
    return rules.warning_from <= reading.coherence <= rules.healthy_above


@guard("coherence from {p.identity.critical_below:g} up to {p.identity.warning_from:g}", _coherence)
def low(reading: Reading) -> bool:
    rules = reading.profile.identity
    return rules.critical_below <= reading.coherence < rules.warning_from


@guard("coherence below {p.identity.critical_below:g}", _coherence)
def lost(reading: Reading) -> bool:
    return reading.coherence < reading.profile.identity.critical_below


def emit_transition(reading: Reading) -> None:
    reading.on_transition(reading.move)


def run_crisis_protocol(reading: Reading) -> None:
    reading.protocol()


def _write(reading: Reading, status: str) -> None:
    reading.identity.status = status


MOVED = (emit_transition, run_crisis_protocol)
STAYED = (run_crisis_protocol,)

# fmt: off
IDENTITY = Definition("identity", STATUSES, [
    Edge("cohere",  (WARNING, DEGRADED, CRITICAL), HEALTHY,  READING, high,     MOVED),
    Edge("waver",   (HEALTHY, DEGRADED, CRITICAL), WARNING,  READING, slipping, MOVED),
    Edge("degrade", (HEALTHY, WARNING, CRITICAL),  DEGRADED, READING, low,      MOVED),
    Edge("lose",    (HEALTHY, WARNING, DEGRADED),  CRITICAL, READING, lost,     MOVED),
    Edge("remain",  (HEALTHY,),                    None,     READING, high,     STAYED),
    Edge("remain",  (WARNING,),                    None,     READING, slipping, STAYED),
    Edge("remain",  (DEGRADED,),                   None,     READING, low,      STAYED),
    Edge("remain",  (CRITICAL,),                   None,     READING, lost,     STAYED),
], write=_write)
# fmt: on


def cooldown_left(identity: Identity, now: float, profile: Profile) -> float:
    """Seconds until the next event may be emitted."""
    if identity.last_event_at is None:
        return 0.0
    # Rounded, because a difference of two epoch times is only good to the microsecond.
    return max(0.0, round(profile.identity.cooldown_seconds - (now - identity.last_event_at), 6))


def detect(
    identity: Identity, previous: str, now: float, profile: Profile
) -> CrisisDetectionResult:
    """What the latest reading, which found the subject in `previous`, amounts to."""
    current, last_event = identity.status, identity.last_event_at
    return CrisisDetectionResult(
        identity_coherence=1.0 if identity.coherence is None else identity.coherence,
        previous_status=IdentityStatus(previous),
        current_status=IdentityStatus(current),
        status_changed=current != previous,
        entering_crisis=previous == HEALTHY != current,
        entering_critical=current == CRITICAL != previous,
        recovering=STATUSES.index(current) < STATUSES.index(previous),
        time_since_last_event=None if last_event is None else round(now - last_event, 6),
        can_emit_event=cooldown_left(identity, now, profile) == 0,
    )
