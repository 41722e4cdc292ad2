"""The gate's rules and the machines' occasions in plain words."""

from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.profile.profile import Profile

_RULES = {
    "G1": "Only the most important open episode speaks.",
    "G2": "In caretaker there is no pressure, reward, promise or cap message, and no task beyond "
    "the minimum.",
    "G3": "In an identity crisis no task is asked for, and no reward is gated.",
    "G4": "After a session or release there is no pressure, reward or question about feelings, "
    "and no task beyond the minimum.",
    "G5": "Under work stress, mornings and daytime have no notification and no task.",
    "G6": "At the weekend or in company there is no reward or private task, and nothing personal "
    "is pushed.",
    "G7": "Pressure and gated rewards need the person's own consent.",
    "G8": "At most {g.notifications_a_day} notifications a day, {g.notifications_at_weekend} at "
    "the weekend, and {levels} by depression level.",
    "G9": "Nothing is pushed in quiet hours, while paused or dormant, or once downtime has made "
    "it stale.",
    "G10": "Safety messages and deletion reminders pass the rules that they are exempt from.",
}
HELP_COMES_ALONE = "Words about self-harm are answered with the help resources alone."

_OCCASIONS = {
    "change": "any change",
    "reading": "an identity reading",
    "backfill": "a late signal",
    "briefing": "briefing time",
    "day_closed": "the close of a day",
    "fresh_start": "coming back from a long rest",
    "identity_critical": "identity entering Critical",
    "streak_broke": "a broken streak",
    "stretch": "silence in private hours",
    "task_done": "a completed task",
    "weekend_began": "the start of the weekend",
    "weekend_ended": "the end of the weekend",
    "woke": "the end of a rest",
}


def rule_in_words(rule: str, profile: Profile) -> str:
    levels = "/".join(map(str, profile.gate.notifications_by_depression_level))
    return _RULES[rule].format(g=profile.gate, levels=levels)


def occasion_in_words(occasion: str) -> str:
    if occasion in SIGNAL_TYPES:
        return f"{'an' if occasion[0] in 'aeiou' else 'a'} {occasion} signal"
    return _OCCASIONS.get(occasion, "its timer")
