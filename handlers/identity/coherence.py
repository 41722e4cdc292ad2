"""From an identity reading to a coherence between 0 and 1."""

import math
from collections.abc import Sequence

from handrail.fsm.errors import SignalError
from handrail.handlers.model.agent_signals import IdentityReading
from handrail.handlers.model.identity_state import Identity

SHORTEST_VECTOR = 1e-8
PLACES = 9
LONG_VECTOR = 64  # from here on it is an embedding, and is stored with fewer digits


def shortened(vector: Sequence[float]) -> list[float]:
    return [float(f"{component:.6g}") for component in vector]


def _direction(vector: Sequence[float]) -> list[float] | None:
    # Scaled down first, so that the length of a huge vector cannot overflow.
    scale = max(map(abs, vector)) or 1.0
    scaled = [component / scale for component in vector]
    length = math.hypot(*scaled)
    if length * scale < SHORTEST_VECTOR:
        return None
    return [component / length for component in scaled]


def cosine(first: Sequence[float], second: Sequence[float]) -> float:
    a, b = _direction(first), _direction(second)
    return math.fsum(x * y for x, y in zip(a, b, strict=True)) if a and b else 0.0


def synchrony(phases: Sequence[float]) -> float:
    """The Kuramoto order parameter: the length of the mean unit phasor."""
    real, imaginary = math.fsum(map(math.cos, phases)), math.fsum(map(math.sin, phases))
    return math.hypot(real, imaginary) / len(phases)


def check_vector(identity: Identity, reading: IdentityReading) -> None:
    last, purpose = identity.purpose, reading.purpose
    if purpose and reading.anchor and _direction(purpose) is None:
        raise SignalError("purpose", "has no length, so it cannot be an anchor")
    if last and purpose and len(last) != len(purpose) and not reading.anchor:
        raise SignalError(
            "purpose",
            f"has {len(purpose)} numbers, but the last had {len(last)}; "
            "send it with anchor: true to start again",
        )


def measure(identity: Identity, reading: IdentityReading) -> float:
    """The reading's coherence. Its vector, if any, becomes the one to compare the next with."""
    purpose, previous = reading.purpose, identity.purpose
    if purpose is None:
        return round(reading.coherence or 0.0, PLACES)
    identity.purpose = list(purpose)
    if reading.anchor:
        identity.anchor = list(purpose)
    if reading.anchor or previous is None:
        return 1.0
    alignment = cosine(purpose, previous)
    if identity.anchor is not None:
        anchored = cosine(purpose, identity.anchor)
        returning = round(anchored - cosine(previous, identity.anchor), PLACES) > 0
        alignment = anchored if returning else min(alignment, anchored)
    if reading.phases is not None:
        alignment *= synchrony(reading.phases)
    elif reading.synchrony is not None:
        alignment *= reading.synchrony
    return round(min(1.0, max(0.0, alignment)), PLACES)
