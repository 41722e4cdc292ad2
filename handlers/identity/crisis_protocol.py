"""The crisis protocol, which runs for every identity reading."""

from datetime import datetime

from handrail.fsm.calendar import utc
from handrail.fsm.effects import Event
from handrail.handlers.identity import coherence
from handrail.handlers.machines.identity import CRITICAL, HEALTHY, UNREPORTED, Reading
from handrail.handlers.model import effects
from handrail.handlers.model.agent_signals import IdentityReading
from handrail.handlers.model.crisis import (
    CrisisAction,
    CrisisDetectionResult,
    CrisisProtocolResult,
    IdentityCrisisEvent,
)
from handrail.handlers.model.identity_state import Identity, LoweredBy
from handrail.handlers.model.occasions import READING
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.vocabulary import STATUSES, IdentityStatus


def cooldown_left(identity: Identity, now: float, profile: Profile) -> float:
    """Seconds until the next event may be emitted."""
    if identity.last_event_at is None:
        return 0.0
    # Rounded, because a difference of two epoch times is only good to the microsecond.
    return max(0.0, round(profile.identity.cooldown_seconds - (now - identity.last_event_at), 6))


def detect(
    identity: Identity, previous: str, current: str, now: float, profile: Profile
) -> CrisisDetectionResult:
    """What the latest reading, which found the subject in `previous`, amounts to."""
    last_event = identity.last_event_at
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


def plan_response(
    detection: CrisisDetectionResult, cooldown: float, now: datetime, cause: str | None = None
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
        context += f": {cause}" if cause else ""
        actions.append(CrisisAction(action="snapshot_recorded", context=context))
    if detection.current_status is IdentityStatus.CRITICAL:
        event = IdentityCrisisEvent.from_detection(detection, now, cause)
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


def take_reading(turn: Turn, reading: IdentityReading | float, lowered_by: LoweredBy = ()) -> bool:
    """Runs the identity machine. Says whether an event was emitted on entering Critical."""
    identity, profile = turn.person.identity, turn.profile
    if isinstance(reading, IdentityReading):
        identity.coherence = coherence.measure(identity, reading)
    else:
        identity.coherence = round(reading, coherence.PLACES)
    identity.read_at, identity.lowered_by = turn.at, lowered_by
    previous = turn.person.identity_status
    alarmed = False

    def protocol() -> None:
        nonlocal alarmed
        detection = detect(identity, previous, turn.state, turn.now, profile)
        cooldown = cooldown_left(identity, turn.now, profile)
        result = plan_response(detection, cooldown, utc(turn.now), identity.cause)
        if result.snapshot_context is not None:
            purpose = identity.purpose
            if purpose and len(purpose) >= coherence.LONG_VECTOR:
                purpose = coherence.shortened(purpose)
            turn.snapshot(result.snapshot_context, purpose_vector=purpose)
        if result.event is not None and result.event_emitted:
            identity.last_event_at = turn.now
            turn.add(Event, **result.event.to_workspace_event())
            alarmed = detection.entering_critical
        if result.event is not None and not result.event_emitted:
            if detection.entering_critical:
                identity.unreported_from = previous
            if identity.unreported_from:
                turn.start_timer(UNREPORTED, turn.now + profile.identity.cooldown_seconds)
        elif identity.unreported_from:
            identity.unreported_from = None
            turn.stop_timer(UNREPORTED)
        turn.add(effects.IdentityResult, **vars(result))

    turn.announce(READING, Reading(identity.coherence, protocol))
    return alarmed
