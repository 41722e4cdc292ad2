"""The identity machine and the crisis protocol on their own, for an agent with no database."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime
from numbers import Real
from typing import Any, NamedTuple, cast

from handrail.fsm import step
from handrail.fsm.calendar import utc
from handrail.fsm.clock import Clock, seconds_from
from handrail.fsm.own import OwnProgram
from handrail.fsm.subject import Subject
from handrail.fsm.turn import Turn
from handrail.handlers.identity.coherence import check_vector, measure
from handrail.handlers.identity.crisis_protocol import cooldown_left, detect, plan_response
from handrail.handlers.machines.identity import IDENTITY, Reading
from handrail.handlers.model.agent_signals import IdentityReading
from handrail.handlers.model.crisis import CrisisDetectionResult, CrisisProtocolResult
from handrail.handlers.model.identity_state import Identity
from handrail.handlers.model.occasions import READING
from handrail.handlers.model.signals import parse_signal
from handrail.handlers.profile.profile import Profile, ProfileSource
from handrail.handlers.vocabulary import IdentityStatus

USUAL_DIMENSIONS = 13


class PurposeSnapshot(NamedTuple):
    vector: tuple[float, ...]
    context: str
    timestamp: datetime


class SelfEgoNode:
    """An agent's purpose vector, and the snapshots that the crisis protocol has taken of it."""

    def __init__(
        self,
        purpose_vector: Iterable[float] | None = None,
        *,
        profile: ProfileSource | None = None,
        clock: Clock | None = None,
    ) -> None:
        blank = [0.0] * USUAL_DIMENSIONS
        self.purpose_vector = blank if purpose_vector is None else list(purpose_vector)
        length = Profile.load(profile).identity.trajectory_length
        self.identity_trajectory: deque[PurposeSnapshot] = deque(maxlen=length)
        self._now = seconds_from(clock)

    def record_purpose_snapshot(self, context: str) -> None:
        snapshot = PurposeSnapshot(tuple(self.purpose_vector), context, utc(self._now()))
        self.identity_trajectory.append(snapshot)


class IdentityContinuityMonitor:
    """Follows one subject's identity status, and keeps the cooldown between events."""

    def __init__(self, *, profile: ProfileSource | None = None, clock: Clock | None = None) -> None:
        self._profile = Profile.load(profile)
        self._now = seconds_from(clock)
        self._identity = Identity()
        self._program = OwnProgram([IDENTITY], params={IDENTITY.name: self._profile})
        self._subject = Subject("agent", "monitor", 0.0)
        self._previous = IDENTITY.initial
        self._lock = threading.RLock()

    @property
    def status(self) -> IdentityStatus:
        found = self._subject.machines.get(IDENTITY.name)
        return IdentityStatus(found.state if found else IDENTITY.initial)

    def observe(
        self,
        coherence: float | Iterable[float] | None = None,
        *,
        purpose: Iterable[float] | None = None,
        synchrony: float | None = None,
        phases: Iterable[float] | None = None,
        anchor: bool = False,
    ) -> CrisisDetectionResult:
        """Takes a reading: a coherence, or a purpose vector (which may also come first)."""
        first: Any = coherence
        if purpose is None and first is not None and not isinstance(first, Real | str):
            first, purpose = None, first
        fields = {"purpose": purpose, "synchrony": synchrony, "phases": phases, "anchor": anchor}
        raw = {"type": "identity_reading", "coherence": first, **fields}
        signal = cast(IdentityReading, parse_signal(raw))
        identity = self._identity
        with self._lock:
            check_vector(identity, signal)
            identity.coherence = measure(identity, signal)
            self._previous = self.status.value
            # The protocol is not run here: the caller runs it, with `CrisisProtocol.execute`.
            turn = Turn[None](self._subject, self._program, self._now())
            step.run(IDENTITY, turn, READING.key, Reading(identity.coherence))
            return self.detect_crisis()

    def detect_crisis(self) -> CrisisDetectionResult:
        """The latest reading's detection, with the cooldown as it stands now."""
        with self._lock:
            status = self.status.value
            return detect(self._identity, self._previous, status, self._now(), self._profile)

    def mark_event_emitted(self) -> None:
        """Starts the cooldown."""
        with self._lock:
            self._identity.last_event_at = self._now()

    def _respond(self, detection: CrisisDetectionResult) -> CrisisProtocolResult:
        with self._lock:
            now = self._now()
            cooldown = cooldown_left(self._identity, now, self._profile)
            result = plan_response(detection, cooldown, utc(now))
            if result.event_emitted:
                self.mark_event_emitted()
            return result


class CrisisProtocol:
    """Records snapshots into `ego`, and gives each emitted event's payload to `on_event`."""

    def __init__(
        self, ego: SelfEgoNode, *, on_event: Callable[[dict[str, Any]], object] | None = None
    ) -> None:
        self.ego = ego
        self._on_event = on_event

    async def execute(
        self, detection: CrisisDetectionResult, monitor: IdentityContinuityMonitor
    ) -> CrisisProtocolResult:
        result = monitor._respond(detection)
        if result.snapshot_context is not None:
            self.ego.record_purpose_snapshot(result.snapshot_context)
        if result.event and result.event_emitted and self._on_event:
            self._on_event(result.event.to_workspace_event())
        return result
