"""What an identity reading finds, and what the crisis protocol did about it."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field

from handrail.fsm.effects import Frozen
from handrail.handlers.vocabulary import IdentityStatus


class CrisisDetectionResult(Frozen):
    identity_coherence: float
    previous_status: IdentityStatus
    current_status: IdentityStatus
    status_changed: bool
    entering_crisis: bool
    entering_critical: bool
    recovering: bool
    time_since_last_event: float | None
    can_emit_event: bool


class IdentityCrisisEvent(Frozen):
    identity_coherence: float
    previous_status: IdentityStatus
    current_status: IdentityStatus
    reason: str
    timestamp: datetime

    @classmethod
    def from_detection(
        cls,
        detection: CrisisDetectionResult,
        timestamp: datetime | None = None,
        cause: str | None = None,
    ) -> Self:
        statuses = detection.previous_status, detection.current_status
        moment = timestamp or datetime.now(UTC)
        return cls.of(detection.identity_coherence, *statuses, moment, cause)

    @classmethod
    def of(
        cls, coherence: float, previous: str, current: str, timestamp: datetime, cause: str | None
    ) -> Self:
        level = f"IC {coherence:.4f}"
        if current != IdentityStatus.CRITICAL:
            reason = f"Identity is {current}, short of critical ({level})"
        elif previous != current:
            reason = f"Identity entered critical from {previous} ({level})"
        else:
            reason = f"Identity remains critical ({level})"
        return cls(
            identity_coherence=coherence,
            previous_status=IdentityStatus(previous),
            current_status=IdentityStatus(current),
            reason=f"{reason}: {cause}" if cause else reason,
            timestamp=timestamp,
        )

    def to_workspace_event(self) -> dict[str, Any]:
        """The payload of the `identity_critical` event."""
        return {"event": "identity_critical", **self.model_dump(mode="json")}


class CrisisAction(Frozen):
    action: Literal[
        "snapshot_recorded", "event_generated", "introspection_triggered", "event_skipped_cooldown"
    ]
    context: str | None = None
    event_type: str | None = None
    remaining: float | None = Field(default=None, description="Seconds of cooldown left")


class CrisisProtocolResult(Frozen):
    detection: CrisisDetectionResult
    snapshot_recorded: bool
    snapshot_context: str | None
    event: IdentityCrisisEvent | None
    event_emitted: bool
    actions: list[CrisisAction]
