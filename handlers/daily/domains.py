"""Domains of practice, and how long a watched one has gone without any."""

from handrail.fsm.calendar import weekday
from handrail.handlers.model.person import Day, Person
from handrail.handlers.model.signals import TaskSignal
from handrail.handlers.profile.profile import Profile


def domain_of(signal: TaskSignal, person: Person, profile: Profile) -> str:
    if terms := person.habit(signal.task):
        return signal.domain or terms.domain or signal.task
    known = profile.catalogue.get(signal.task)
    return signal.domain or (known.domain if known else signal.task)


def _extend(count: int, day: Day, domain: str, watched_since: int) -> int:
    if day.day < watched_since or domain in day.tasks.values():
        return 0
    spared = day.excused or day.sheltered or day.paused or day.away or day.cut_short
    return count if spared or domain in day.excused_domains else count + 1


def days_without(person: Person, domain: str) -> int:
    """Days since the domain was last practised or first watched, through today."""
    since = person.preferences.watched.get(domain)
    if since is None:
        return 0
    count = person.older_days_without.get(domain, 0)
    for day in person.days:
        count = _extend(count, day, domain, since)
    with_today = _extend(count, person.day, domain, since)
    resting_today = weekday(person.day.day) in person.preferences.rest_days
    return min(count, with_today) if resting_today else with_today


def retire(person: Person, day: Day) -> None:
    """Carries the counts past a day that is leaving the state."""
    older = person.older_days_without
    for domain, since in person.preferences.watched.items():
        older[domain] = _extend(older.get(domain, 0), day, domain, since)
