"""A subject's state as its users see it."""

from handrail.fsm.calendar import utc
from handrail.handlers.daily.days import day_at
from handrail.handlers.daily.offers import offered_tasks, practice_owed, task_cap
from handrail.handlers.daily.timers import next_due
from handrail.handlers.machines.agent_watches import LOOP_WATCH, LOOPING
from handrail.handlers.model.effects import BareStatus, Status
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.vocabulary import IdentityStatus

_STATUSES = {status.value: status for status in IdentityStatus}


def status_of(person: Person, program: CoachProgram, now: float) -> Status:
    profile, now = program.profile, max(now, person.clock)
    day, ramp, due = person.day, person.ramp, next_due(person)
    failure_modes = program.open_failure_modes(person)
    # No day closes during a rest, so the one in the state may be long past.
    current = now < person.today.ends_at
    since = person.abstaining_since
    today = day.day if current or since is None else day_at(person, now)
    streak, resting, chosen = person.streak, person.resting, person.preferences
    paused = resting and person.paused
    frozen = (person.tally.frozen or paused) and not (day.kept and current)
    return (BareStatus if person.bare else Status).unchecked(
        {
            "subject": person.subject,
            "mode": person.mode,
            "identity_status": _STATUSES[person.identity_status],
            "coherence": person.identity.coherence,
            "failure_mode": failure_modes[0] if failure_modes else None,
            "open_failure_modes": failure_modes,
            "depression_level": person.depression_level,
            "survival_days": person.survival_days,
            "streak_days": streak,
            "streak_frozen": frozen and streak > 0,
            "streak_break_count": person.tally.breaks,
            "tasks_today": len(day.tasks) if current else 0,
            "task_cap": task_cap(person, program),
            "offered_tasks": offered_tasks(person, program, now),
            "protocol": ramp.name if ramp else None,
            "protocol_day": ramp.day if ramp else None,
            "weekend": bool(person.weekend),
            "paused": paused,
            "dormant": resting and not paused,
            "practice_owed_minutes": practice_owed(person, profile) if current else 0.0,
            "abstinence_days": 0 if since is None else max(0, today - since),
            "help_resources": list(profile.help_for(chosen.language, chosen.country)),
            "next_timer": None if due is None else utc(due),
            "timezone": person.preferences.timezone,
            "coached": person.coached,
            "machines": program.machine_statuses(person) if program.own else {},
            "risk": person.risk,
            "looping": person.state_in(LOOP_WATCH.name) == LOOPING,
        }
    )
