"""Domains of practice, and how long a watched one has gone without any."""

from handrail.fsm.calendar import weekday
from handrail.fsm.profile import Profile
from handrail.fsm.signals import TaskSignal
from handrail.fsm.state import Day, State


def domain_of(signal: TaskSignal, profile: Profile) -> str:
    known = profile.catalogue.get(signal.task)
    return signal.domain or (known.domain if known else signal.task)


def _extend(count: int, day: Day, domain: str, watched_since: int) -> int:
    if day.day < watched_since or domain in day.tasks.values():
        return 0
    spared = day.excused or day.sheltered or day.paused or day.away or day.cut_short
    return count if spared or domain in day.excused_domains else count + 1


def days_without(state: State, domain: str) -> int:
    """Days since the domain was last practised or first watched, through today."""
    since = state.preferences.watched.get(domain)
    if since is None:
        return 0
    count = state.older_days_without.get(domain, 0)
    for day in state.days:
        count = _extend(count, day, domain, since)
    with_today = _extend(count, state.day, domain, since)
    resting_today = weekday(state.day.day) in state.preferences.rest_days
    return min(count, with_today) if resting_today else with_today


def retire(state: State, day: Day) -> None:
    """Carries the counts past a day that is leaving the state."""
    older = state.older_days_without
    for domain, since in state.preferences.watched.items():
        older[domain] = _extend(older.get(domain, 0), day, domain, since)
