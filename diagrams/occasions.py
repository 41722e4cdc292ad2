"""The occasions on which edges are tried, in plain words. Like guards, they may name numbers."""

from collections.abc import Iterable

from handrail.handlers.profile.profile import Profile

WORDS = {
    "activity": "reported activity",
    "app_opened": "the app opening",
    "backfill": "a late signal",
    "briefing": "briefing time",
    "change": "any change",
    "check_in": "a check-in",
    "company": "company coming or going",
    "crisis.no_deadline": "the {p.identity_crisis.no_deadline_hours:g}-hour timer",
    "day_closed": "the day’s end",
    "deletion_requested": "a request to delete",
    "dial_changed": "a turn of the dial",
    "evening": "the evening round, at {p.calendar.evening_round}",
    "fresh_start": "a return after {p.calendar.fresh_start_days} days or more",
    "identity_critical": "a critical identity reading",
    "journal": "a journal entry",
    "reading": "each reading",
    "release": "a release",
    "release.over": "the {p.post_release_crash.lasts_minutes:g}-minute timer",
    "release.settled": "the {p.post_release_crash.settle_minutes:g}-minute timer",
    "release.silence": "the {p.post_release_crash.silence_minutes:g}-minute timer",
    "release.timeout": "the {p.post_release_crash.timeout_hours:g}-hour timer",
    "session_ended": "a session’s end",
    "settings": "a change of settings",
    "streak_broke": "a broken streak",
    "stretch": "silence in private hours",
    "task_completed": "a finished task",
    "task_done": "a finished task",
    "weekend_began": "the weekend’s start",
    "weekend_ended": "the weekend’s end",
    "woke": "a return from a rest",
    "work_stress_reported": "a report of work stress",
}


def template(occasion: str) -> str:
    """An occasion with no words of its own goes by its name."""
    return WORDS.get(occasion) or occasion.replace("_", " ").replace("{", "{{").replace("}", "}}")


def describe(occasions: Iterable[str], profile: Profile) -> str:
    return either(template(occasion).format(p=profile) for occasion in occasions)


def either(choices: Iterable[str]) -> str:
    *others, last = dict.fromkeys(choices)
    return f"{', '.join(others)} or {last}" if others else last
