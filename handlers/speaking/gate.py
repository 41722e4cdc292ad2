"""The gate: the rules that every message must pass. docs/safety.md gives them in words."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from handrail.fsm import calendar
from handrail.handlers.model.person import Person
from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.wording import Wording
from handrail.handlers.vocabulary import (
    CARETAKER,
    RANK,
    WORK_STRESS,
    WORKING_HOURS,
    Channel,
    PartOfDay,
    Tag,
)

CAP_MESSAGES = frozenset({"cap.reached", "binge.enough"})
GATING_MESSAGES = frozenset({"avoid.gated"})
DELETION_REMINDER = "deletion.reminder"


class Draft(NamedTuple):
    """All that the gate knows of a message."""

    key: str
    owner: str | None  # the failure mode that it speaks for
    channel: Channel
    tags: tuple[Tag, ...]
    tasks: tuple[str, ...] = ()

    def tagged(self, *tags: Tag) -> bool:
        return not set(tags).isdisjoint(self.tags)


class Situation(NamedTuple):
    """All that the gate knows of the person."""

    mode: str
    episodes: frozenset[str]
    yielded: frozenset[str]  # open, but outranking nothing
    depression_level: int
    part_of_day: PartOfDay
    weekend: bool
    company: bool
    firm: bool
    reward_gating: bool
    quiet_hours: bool
    resting: bool  # paused or dormant
    stale: bool  # its timer fired long after it was due
    notifications_today: int


def situation_of(person: Person, profile: Profile, now: float, delay: float = 0.0) -> Situation:
    preferences = person.preferences
    minute = calendar.minute_of(now, preferences.timezone)
    quiet = calendar.within(minute, preferences.quiet_hours)
    stale = delay > profile.gate.stale_after_minutes * calendar.MINUTE
    if delay and not quiet:
        # Only a little late, but late enough to land in quiet hours.
        landing = calendar.minute_of(now + delay, preferences.timezone)
        stale = stale or calendar.within(landing, preferences.quiet_hours)
    return Situation(
        person.mode,
        frozenset(person.episodes),
        frozenset(name for name, episode in person.episodes.items() if episode.yielded),
        person.depression_level,
        profile.calendar.parts_by_minute[minute],
        bool(person.weekend),
        person.company,
        preferences.firm,
        preferences.reward_gating,
        quiet,
        person.resting,
        stale,
        person.today.notifications,
    )


def outranked(owner: str, episodes: frozenset[str], yielded: frozenset[str]) -> bool:
    rivals = episodes - yielded - {owner}
    return any(owner in yielded or RANK[rival] < RANK[owner] for rival in rivals)


def _beyond_minimum(draft: Draft, profile: Profile) -> bool:
    return any(task not in profile.tasks.minimum for task in draft.tasks)


def _asks_for_task(draft: Draft) -> bool:
    return "task" in draft.tags or bool(draft.tasks)


def not_primary(draft: Draft, now: Situation, profile: Profile) -> bool:
    return draft.owner is not None and outranked(draft.owner, now.episodes, now.yielded)


def too_much_in_care(draft: Draft, now: Situation, profile: Profile) -> bool:
    return now.mode == CARETAKER and (
        draft.tagged("pressure", "reward", "commitment")
        or draft.key in CAP_MESSAGES
        or _beyond_minimum(draft, profile)
    )


def demanding_in_crisis(draft: Draft, now: Situation, profile: Profile) -> bool:
    return "identity_crisis" in now.episodes and (
        _asks_for_task(draft) or draft.key in GATING_MESSAGES
    )


def too_much_after_crash(draft: Draft, now: Situation, profile: Profile) -> bool:
    return "post_release_crash" in now.episodes and (
        draft.tagged("pressure", "reward", "feelings") or _beyond_minimum(draft, profile)
    )


def interrupts_work(draft: Draft, now: Situation, profile: Profile) -> bool:
    working = now.mode == WORK_STRESS and now.part_of_day in WORKING_HOURS
    return working and (draft.channel == "notification" or _asks_for_task(draft))


def indiscreet(draft: Draft, now: Situation, profile: Profile) -> bool:
    catalogue = profile.catalogue
    return (now.weekend or now.company) and (
        "reward" in draft.tags
        or any(task in catalogue and catalogue[task].private for task in draft.tasks)
        or ("personal" in draft.tags and draft.channel == "notification")
    )


def without_consent(draft: Draft, now: Situation, profile: Profile) -> bool:
    return ("pressure" in draft.tags and not now.firm) or (
        draft.key in GATING_MESSAGES and not now.reward_gating
    )


def over_budget(draft: Draft, now: Situation, profile: Profile) -> bool:
    rules = profile.gate
    budget = rules.notifications_a_day
    if now.weekend:
        budget = min(budget, rules.notifications_at_weekend)
    if now.depression_level:
        budget = min(budget, rules.notifications_by_depression_level[now.depression_level - 1])
    return draft.channel == "notification" and now.notifications_today >= budget


def wrong_time(draft: Draft, now: Situation, profile: Profile) -> bool:
    return draft.channel == "notification" and (now.quiet_hours or now.resting or now.stale)


Rule = Callable[[Draft, Situation, Profile], bool]

# Each rule says whether it stops the message.
RULES: dict[str, Rule] = {
    "G1": not_primary,
    "G2": too_much_in_care,
    "G3": demanding_in_crisis,
    "G4": too_much_after_crash,
    "G5": interrupts_work,
    "G6": indiscreet,
    "G7": without_consent,
    "G8": over_budget,
    "G9": wrong_time,
}


def is_protected(key: str, tags: tuple[Tag, ...]) -> bool:
    """Whether a message is too important to count against the budget, or to expire soon."""
    return "safety" in tags or key == DELETION_REMINDER


def waived(draft: Draft) -> tuple[str, ...]:
    """G10: the rules that do not apply to this message."""
    if "safety" in draft.tags:
        return tuple(RULES) if draft.channel == "reply" else ("G1", "G5", "G8")
    return ("G8",) if draft.key == DELETION_REMINDER else ()


def stops(
    draft: Draft, now: Situation, profile: Profile, rules: Mapping[str, Rule] = RULES
) -> list[str]:
    """The rules that stop a message; none if it may go."""
    against = [name for name, rule in rules.items() if rule(draft, now, profile)]
    return against and [name for name in against if name not in waived(draft)]


def in_tone(wording: Wording, firm: bool) -> tuple[tuple[Tag, ...], tuple[str, ...]]:
    """G7: the tags and variants to use, which are the gentle twin's unless the tone is firm."""
    if firm or wording.gentle is None:
        return wording.tags, wording.text
    return tuple(tag for tag in wording.tags if tag != "pressure"), wording.gentle
