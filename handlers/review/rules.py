"""The gate's rules, and the `coach` tables of users' machines, in plain words."""

from collections.abc import Sequence
from datetime import datetime

from handrail.fsm.calendar import within
from handrail.handlers.model.limits import Coach, Limits
from handrail.handlers.model.person import Person
from handrail.handlers.profile.profile import Profile

_RULES = {
    "G1": "Only the most important open episode speaks.",
    "G2": "In caretaker there is no pressure, reward, promise or cap message, and no task beyond "
    "the minimum.",
    "G3": "In an identity crisis no task is asked for, and no reward is gated.",
    "G4": "After a session or release there is no pressure, reward or question about feelings, "
    "and no task beyond the minimum.",
    "G5": "Under work stress, the person's working hours have no notification and no task.",
    "G6": "At the weekend or in company there is no reward or private task, and nothing personal "
    "is pushed.",
    "G7": "Pressure and gated rewards need the person's own consent.",
    "G8": "At most {g.notifications_a_day} notifications a day, {g.notifications_at_weekend} at "
    "the weekend, and {levels} by depression level.",
    "G9": "Nothing is pushed in quiet hours, while paused or dormant, or once downtime has made "
    "it stale. A habit's reminder passes quiet hours.",
    "G10": "Safety messages and deletion reminders pass the rules that they are exempt from.",
    "G11": "Nothing is sent that an active state of one of your own machines forbids.",
    "G12": "Unless risk is clear there is no pressure, reward or gating. While it is acute, only "
    "help and a few short replies are sent.",
    "G13": "A notification has at most two sections.",
}
# For a subject that is not coached, these rules have less to them.
_WITHOUT_COACHING = {
    "G7": "Pressure needs consent.",
    "G8": "At most {g.notifications_a_day} notifications a day.",
    "G9": "Nothing is pushed in quiet hours, while paused, or once downtime has made it stale.",
}
_FORBIDDEN = {
    "pressure": "no pressure",
    "reward": "no reward",
    "commitment": "no request for a promise",
    "personal": "no personal message",
    "task": "no task",
    "feelings": "no question about feelings",
    "cap": "no message about the daily cap",
    "gating": "no gated reward",
}
HELP_COMES_ALONE = (
    "Words about self-harm or hopelessness are answered with the help resources alone."
)


def rule_in_words(rule: str, profile: Profile, coached: bool = True) -> str:
    levels = "/".join(map(str, profile.gate.notifications_by_depression_level))
    rules = _RULES if coached else _RULES | _WITHOUT_COACHING
    return rules[rule].format(g=profile.gate, levels=levels)


def why_stopped(rule: str, profile: Profile, person: Person, at: datetime | None = None) -> str:
    """`at` is on the person's clock. G10 is mostly exemptions, and stops a message in one case."""
    if rule == "G9" and at and within(at.hour * 60 + at.minute, person.preferences.quiet_hours):
        return "It was during their quiet hours."
    return HELP_COMES_ALONE if rule == "G10" else rule_in_words(rule, profile, person.coached)


def restrictions_in_words(tables: Sequence[Coach]) -> list[str]:
    limits = Limits.of(tables)
    forbidden = dict.fromkeys(tag for table in tables for tag in table.forbid)
    parts = [
        limits.mode and f"it asks for {limits.mode} mode",
        *(_FORBIDDEN[tag] for tag in forbidden),
        limits.minimum_only and "no task beyond the minimum",
        limits.intensity < 5 and f"no task above intensity {limits.intensity}",
        limits.protect_streak and "the streak cannot break",
    ]
    return [part for part in parts if part]
