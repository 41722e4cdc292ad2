"""A subject's state as its users see it."""

from handrail.fsm.calendar import utc
from handrail.fsm.effects import Status
from handrail.fsm.profile import Profile
from handrail.fsm.state import State
from handrail.handlers.days import day_at
from handrail.handlers.offers import offered_tasks, practice_owed, task_cap
from handrail.handlers.timers import next_due


def status_of(state: State, profile: Profile, now: float) -> Status:
    now = max(now, state.clock)
    day, ramp, due = state.day, state.ramp, next_due(state)
    failure_modes = state.open_failure_modes()
    # No day closes during a rest, so the one in the state may be long past.
    current = now < state.today.ends_at
    since = state.abstaining_since
    today = day.day if current or since is None else day_at(state, now)
    streak = state.streak
    frozen = (state.tally.frozen or state.paused) and not (day.kept and current)
    return Status(
        subject=state.subject,
        mode=state.mode,
        identity_status=state.identity.status,  # type: ignore[arg-type]
        coherence=state.identity.coherence,
        failure_mode=failure_modes[0] if failure_modes else None,
        open_failure_modes=failure_modes,
        depression_level=state.depression_level,
        survival_days=state.survival_days,
        streak_days=streak,
        streak_frozen=frozen and streak > 0,
        streak_break_count=state.tally.breaks,
        tasks_today=len(day.tasks) if current else 0,
        task_cap=task_cap(state, profile),
        offered_tasks=offered_tasks(state, profile, now),
        protocol=ramp.name if ramp else None,
        protocol_day=ramp.day if ramp else None,
        weekend=bool(state.weekend),
        paused=state.paused,
        dormant=state.dormant,
        practice_owed_minutes=practice_owed(state, profile) if current else 0.0,
        abstinence_days=0 if since is None else max(0, today - since),
        help_resources=list(profile.help_resources),
        next_timer=None if due is None else utc(due),
        timezone=state.preferences.timezone,
    )
