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
        level = f"IC {detection.identity_coherence:.4f}"
        if detection.entering_critical:
            reason = f"Identity entered critical from {detection.previous_status} ({level})"
        elif detection.current_status is IdentityStatus.CRITICAL:
            reason = f"Identity remains critical ({level})"
        else:
            reason = f"Identity is {detection.current_status}, short of critical ({level})"
        return cls(
            identity_coherence=detection.identity_coherence,
            previous_status=detection.previous_status,
            current_status=detection.current_status,
            reason=f"{reason}: {cause}" if cause else reason,
            timestamp=timestamp or datetime.now(UTC),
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
