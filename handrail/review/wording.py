"""The gate's rules and the machines' occasions in plain words."""

from handrail.fsm.triggers import Heard, Trigger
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
    "G11": "Nothing is sent that an active state of one of your own machines forbids.",
}
HELP_COMES_ALONE = "Words about self-harm are answered with the help resources alone."


def rule_in_words(rule: str, profile: Profile) -> str:
    levels = "/".join(map(str, profile.gate.notifications_by_depression_level))
    return _RULES[rule].format(g=profile.gate, levels=levels)


def occasion_in_words(trigger: Trigger, params: object) -> str:
    """`params` are those of the machine that waits for it."""
    words = trigger.words.format(p=params)
    if isinstance(trigger, Heard):
        return f"{'an' if words[0] in 'aeiou' else 'a'} {words} signal"
    return words
