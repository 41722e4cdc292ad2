"""The crisis protocol, which runs for every identity reading."""

from datetime import datetime

from handrail.fsm.calendar import utc
from handrail.fsm.effects import Event
from handrail.handlers.identity import coherence
from handrail.handlers.machines.identity import IDENTITY, Reading, cooldown_left, detect
from handrail.handlers.model import effects
from handrail.handlers.model.crisis import (
    CrisisAction,
    CrisisDetectionResult,
    CrisisProtocolResult,
    IdentityCrisisEvent,
)
from handrail.handlers.model.signals import IdentityReading
from handrail.handlers.model.table import Move
from handrail.handlers.model.turn import Turn, emit_transition
from handrail.handlers.vocabulary import IdentityStatus


def plan_response(
    detection: CrisisDetectionResult, cooldown: float, now: datetime
) -> CrisisProtocolResult:
    """What to do about a detection, with `cooldown` seconds still to run. The caller does it."""
    actions = []
    context = event = None
    emitted = False
    if detection.current_status is not IdentityStatus.HEALTHY:
        context = (
            f"IC={detection.identity_coherence:.4f}, "
            f"{detection.previous_status} -> {detection.current_status}"
        )
        actions.append(CrisisAction(action="snapshot_recorded", context=context))
    if detection.current_status is IdentityStatus.CRITICAL:
        event = IdentityCrisisEvent.from_detection(detection, now)
        actions.append(CrisisAction(action="event_generated", event_type="IdentityCritical"))
        emitted = detection.can_emit_event and cooldown == 0
        if emitted:
            actions.append(CrisisAction(action="introspection_triggered"))
        else:
            actions.append(CrisisAction(action="event_skipped_cooldown", remaining=cooldown))
    return CrisisProtocolResult(
        detection=detection,
        snapshot_recorded=context is not None,
        snapshot_context=context,
        event=event,
        event_emitted=emitted,
        actions=actions,
    )


def take_reading(turn: Turn, reading: IdentityReading | float) -> bool:
    """Runs the identity machine. Says whether an event was emitted on entering Critical."""
    identity, profile = turn.person.identity, turn.profile
    if isinstance(reading, IdentityReading):
        identity.coherence = coherence.measure(identity, reading)
    else:
        identity.coherence = round(reading, coherence.PLACES)
    identity.read_at = turn.at
    previous = identity.status
    alarmed = False

    def on_transition(move: Move) -> None:
        turn.move = move
        emit_transition(turn)

    def protocol() -> None:
        nonlocal alarmed
        detection = detect(identity, previous, turn.now, profile)
        cooldown = cooldown_left(identity, turn.now, profile)
        result = plan_response(detection, cooldown, utc(turn.now))
        if result.snapshot_context is not None:
            turn.snapshot("identity", result.snapshot_context, identity.purpose)
        if result.event is not None and result.event_emitted:
            identity.last_event_at = turn.now
            turn.emit(Event, **result.event.to_workspace_event())
            alarmed = detection.entering_critical
        turn.emit(effects.IdentityResult, **vars(result))

    seen = Reading(identity, identity.coherence, profile, on_transition, protocol, turn.trace)
    IDENTITY.run(seen, previous, "reading")
    return alarmed
