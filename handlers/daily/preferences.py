"""The person's own settings."""

from handrail.fsm import calendar
from handrail.handlers.daily import days, timers
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Day, Preferences
from handrail.handlers.model.signals import Settings
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile

_CLOCK_SETTINGS = ("timezone", "day_start", "briefing_at", "quiet_hours")
_TAKEN_AS_GIVEN = (
    "reward_gating",
    "cooling_off",
    "read_journal",
    "old_self_terms",
    "country",
    "suggestions",
    "language",
    "name",
)
_NO_CONSENT = {"tone": "gentle", "reward_gating": False, "read_journal": False, "research": False}
_NO_CONSENT |= dict.fromkeys(("watched_domains", "private_hours", "old_self_terms"), ())


def _span(times: tuple[str, ...]) -> tuple[int, int] | None:
    if not times or times[0] == times[1]:
        return None
    return calendar.minutes(times[0]), calendar.minutes(times[1])


def _set_clock(preferences: Preferences, name: str, value: str | tuple[str, ...]) -> None:
    if isinstance(value, tuple):
        setattr(preferences, name, _span(value))
    else:
        setattr(preferences, name, value if name == "timezone" else calendar.minutes(value))


def take_defaults(preferences: Preferences, profile: Profile) -> None:
    for name in _CLOCK_SETTINGS:
        if name not in preferences.chosen_at:
            _set_clock(preferences, name, getattr(profile.defaults, name))
    if "briefing_at" not in preferences.chosen_at:
        # Before a late day start, the day's plan would come as that day was ending.
        earliest = preferences.day_start if preferences.day_start < calendar.EVE else 0
        preferences.briefing_at = max(preferences.briefing_at, earliest)


def choose_clock(turn: Turn, signal: Settings) -> None:
    preferences = turn.person.preferences
    for name in _CLOCK_SETTINGS:
        if (value := getattr(signal, name)) is not None and preferences.accepts(name, turn.at):
            _set_clock(preferences, name, value)
    take_defaults(preferences, turn.profile)


def choose(turn: Turn, signal: Settings, day: Day) -> None:
    person, preferences = turn.person, turn.person.preferences
    first_zone = signal.timezone is not None and "timezone" not in preferences.chosen_at
    choose_clock(turn, signal)
    if first_zone and not (person.days or person.base_through or person.resting):
        _correct_the_date(turn)

    def is_new(name: str) -> bool:
        return getattr(signal, name) is not None and preferences.accepts(name, turn.at)

    for name in filter(is_new, _TAKEN_AS_GIVEN):
        setattr(preferences, name, getattr(signal, name))
    if is_new("research"):
        preferences.research_since = (preferences.research_since or day.day) * bool(signal.research)
    if is_new("tone"):
        preferences.firm = signal.tone == "firm"
    if is_new("private_hours"):
        preferences.private_hours = _span(signal.private_hours or ())
    if is_new("rest_days"):
        preferences.rest_days = tuple(map(calendar.WEEKDAYS.index, signal.rest_days or ()))
        for closed in person.days if turn.late else ():
            is_rest = (
                closed.day >= day.day and calendar.weekday(closed.day) in preferences.rest_days
            )
            closed.excused = closed.excused or is_rest
    if is_new("weekend_days"):
        preferences.weekend_days = tuple(map(calendar.WEEKDAYS.index, signal.weekend_days or ()))
    if is_new("work_hours"):
        evening = calendar.minutes(turn.profile.calendar.evening)
        preferences.work_hours = _span(signal.work_hours or ()) or (evening, evening)
    if signal.week_starts and is_new("week_starts"):
        preferences.week_starts = calendar.WEEKDAYS.index(signal.week_starts)
        if person.habits:
            days.add_up_again(turn, day)
    if signal.watched_domains is not None and is_new("watched_domains"):
        watched = {name: preferences.watched.get(name, day.day) for name in signal.watched_domains}
        preferences.watched = watched
        person.skips = _only(person.skips, watched)
        person.older_days_without = _only(person.older_days_without, watched)


def withdrawals(signal: Settings) -> Settings | None:
    """The part of some settings that takes consent away."""
    taken = {name: value for name, value in _NO_CONSENT.items() if getattr(signal, name) == value}
    return Settings.model_validate({"subject": signal.subject, **taken}) if taken else None


def _correct_the_date(turn: Turn) -> None:
    """A zone first given on the first day is not travel: the default was never right."""
    person = turn.person
    today = person.abstaining_since = days.day_at(person, turn.now)
    person.day.day, person.day.started_at = today, min(turn.at, days.day_starts_at(person, today))
    person.today.ends_at = days.day_starts_at(person, today + 1)
    for episode in person.episodes.values():
        episode.opened_day = today
    for terms in (terms for habit in person.habits.values() for terms in habit.terms):
        terms.from_day = today
    if person.weekend and not days.is_weekend(turn):
        person.weekend = 0
        turn.announce(on.WEEKEND_ENDED)


def _only(counts: dict[str, int], domains: dict[str, int]) -> dict[str, int]:
    return {domain: count for domain, count in counts.items() if domain in domains}


def follow_clock(turn: Turn) -> None:
    """Refits today and its timers to a new zone, day start or profile. No day closes twice."""
    person = turn.person
    ends_at = days.day_starts_at(person, person.day.day + 1)
    if ends_at < person.today.ends_at:
        person.day.cut_short = True
    person.today.ends_at = ends_at if person.resting else max(ends_at, turn.now)
    if not person.resting:
        turn.late = False
        days.follow_weekend(turn)
        turn.settle()
        timers.schedule_day(turn)
