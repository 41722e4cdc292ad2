"""The gate: the rules that every message must pass. docs/coach/safety.md gives them in words."""

from collections.abc import Callable, Mapping, Set
from functools import partial
from typing import NamedTuple

from handrail.fsm import calendar
from handrail.handlers.model.habit_state import Habit
from handrail.handlers.model.limits import Coach, Limits, ModeRule, RiskRule
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.messages import Wording
from handrail.handlers.profile.profile import Profile
from handrail.handlers.vocabulary import (
    CLEAR,
    REMINDER,
    WORKING_HOURS,
    Channel,
    PartOfDay,
    Tag,
)

CAP_MESSAGES = frozenset({"cap.reached", "binge.enough"})
GATING_MESSAGES = frozenset({"avoid.gated"})
DELETION_REMINDER = "deletion.reminder"
# Besides safety messages, all that is said while risk is acute.
CARE_MESSAGES = frozenset({"deletion.held", "reply.welcome", "reply.support"})


class Draft(NamedTuple):
    """All that the gate knows of a message."""

    key: str
    owner: str | None  # the failure mode that it speaks for
    channel: Channel
    tags: tuple[Tag, ...]
    tasks: tuple[str, ...] = ()


class Situation(NamedTuple):
    """All that the gate knows of the person."""

    limits: Limits
    rank: Mapping[str, int]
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
    stale: bool  # it is overdue, or late enough to land in quiet hours
    notifications_today: int
    habits: Mapping[str, Habit] = {}
    paused: bool = False  # and without keeping the essential reminders
    overdue: bool = False  # its timer fired long after it was due
    kept_up: frozenset[str] = frozenset()  # habits that go on in a collapse


def situation_of(
    person: Person, program: CoachProgram, now: float, delay: float = 0.0
) -> Situation:
    profile, preferences = program.profile, person.preferences
    minute = calendar.minute_of(now, preferences.timezone)
    quiet = calendar.within(minute, preferences.quiet_hours)
    stale = overdue = delay > profile.gate.stale_after_minutes * calendar.MINUTE
    if delay and not quiet:
        # Only a little late, but late enough to land in quiet hours.
        landing = calendar.minute_of(now + delay, preferences.timezone)
        stale = stale or calendar.within(landing, preferences.quiet_hours)
    has_consented = preferences.firm or preferences.reward_gating
    consents = has_consented and not is_very_low(person, profile, now)
    return Situation(
        program.limits_of(person),
        program.rank,
        frozenset(person.episodes),
        frozenset(name for name, episode in person.episodes.items() if episode.yielded),
        person.depression_level,
        profile.calendar.part_at(minute, preferences.work_hours),
        bool(person.weekend),
        person.company,
        preferences.firm and consents and person.risk == CLEAR,
        preferences.reward_gating and consents,
        quiet,
        person.resting,
        stale,
        person.today.notifications,
        person.habits,
        person.wants_no_reminders,
        overdue,
        person.habits_kept_up,
    )


def is_very_low(person: Person, profile: Profile, now: float) -> bool:
    """Consent to pressure does not hold then, though it takes two such days to change the mode."""
    at, mood = person.moods[-1] if person.moods else (0.0, 10.0)
    is_low_today = at >= person.day.started_at and mood <= profile.depression_collapse.survival_mood
    return bool(is_low_today or person.survival_days) or now - person.troubled_at < calendar.DAY


def outranked(owner: str, episodes: Set[str], yielded: Set[str], rank: Mapping[str, int]) -> bool:
    rivals = episodes - yielded - {owner}
    return any(owner in yielded or rank[rival] < rank[owner] for rival in rivals)


def _asks_for_task(draft: Draft) -> bool:
    return "task" in draft.tags or bool(draft.tasks)


def _is_essential(task: str, now: Situation) -> bool:
    return task in now.habits and now.habits[task].now.essential


def is_essential_reminder(draft: Draft, now: Situation) -> bool:
    return draft.key == REMINDER and any(_is_essential(task, now) for task in draft.tasks)


def _is_harder(task: str, intensity: int, now: Situation, profile: Profile) -> bool:
    habit = now.habits.get(task)
    return habit.now.intensity > intensity if habit else profile.is_harder(task, intensity)


def _is_private(task: str, now: Situation, profile: Profile) -> bool:
    known = now.habits[task].now if task in now.habits else profile.catalogue.get(task)
    return known is not None and known.private


def not_primary(draft: Draft, now: Situation, profile: Profile) -> bool:
    return draft.owner is not None and outranked(draft.owner, now.episodes, now.yielded, now.rank)


def _forbids(table: Coach, draft: Draft, now: Situation, profile: Profile) -> bool:
    forbid, minimum = table.forbid, profile.tasks.minimum
    tasks = [task for task in draft.tasks if not _is_essential(task, now)]
    kept_up = now.kept_up if isinstance(table, ModeRule) else ()
    working = (
        isinstance(table, ModeRule)
        and table.spares_working_hours
        and now.part_of_day in WORKING_HOURS
    )
    return (
        any(tag in draft.tags for tag in forbid)
        or (isinstance(table, RiskRule) and table.care_only and draft.key not in CARE_MESSAGES)
        or ("cap" in forbid and draft.key in CAP_MESSAGES)
        or ("gating" in forbid and draft.key in GATING_MESSAGES)
        or ((working or "task" in forbid) and _asks_for_task(draft))
        or (working and draft.channel == "notification")
        or (table.minimum_only and any(t not in minimum and t not in kept_up for t in tasks))
        or (
            table.intensity < 5 and any(_is_harder(t, table.intensity, now, profile) for t in tasks)
        )
    )


def restricted(rule: str, draft: Draft, now: Situation, profile: Profile) -> bool:
    """The rules that stand on states: see each machine's `restricts`."""
    tables = now.limits.under(rule)
    return bool(tables) and any(_forbids(table, draft, now, profile) for table in tables)


def indiscreet(draft: Draft, now: Situation, profile: Profile) -> bool:
    return (now.weekend or now.company) and (
        "reward" in draft.tags
        or any(_is_private(task, now, profile) for task in draft.tasks)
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
    if draft.key == REMINDER:  # the person chose its time
        return now.paused or (
            (now.overdue or now.resting) and not is_essential_reminder(draft, now)
        )
    return draft.channel == "notification" and (now.quiet_hours or now.resting or now.stale)


Rule = Callable[[Draft, Situation, Profile], bool]

# Each rule says whether it stops the message.
RULES: dict[str, Rule] = {
    "G1": not_primary,
    "G2": partial(restricted, "G2"),
    "G3": partial(restricted, "G3"),
    "G4": partial(restricted, "G4"),
    "G5": partial(restricted, "G5"),
    "G6": indiscreet,
    "G7": without_consent,
    "G8": over_budget,
    "G9": wrong_time,
    "G11": partial(restricted, "G11"),
    "G12": partial(restricted, "G12"),
}


def is_private_now(task: str, person: Person) -> bool:
    """Whether a habit must go unnamed in a notification."""
    return bool(person.weekend or person.company) and person.habits[task].now.private


def is_protected(key: str, tags: tuple[Tag, ...]) -> bool:
    """Whether a message is too important to count against the budget, or to expire soon."""
    return "safety" in tags or key == DELETION_REMINDER


def waived(draft: Draft) -> tuple[str, ...]:
    """G10: the rules that do not apply to this message."""
    if "safety" in draft.tags:
        return tuple(RULES) if draft.channel == "reply" else ("G1", "G5", "G8", "G11", "G12")
    if draft.key == REMINDER:
        return ("G8",)
    return ("G8", "G11", "G12") if draft.key == DELETION_REMINDER else ()


def stops(
    draft: Draft, now: Situation, profile: Profile, rules: Mapping[str, Rule] = RULES
) -> list[str]:
    """The rules that stop a message; none if it may go."""
    against = [name for name, rule in rules.items() if rule(draft, now, profile)]
    if against and is_essential_reminder(draft, now):
        return [name for name in against if name == "G9"]
    return against and [name for name in against if name not in waived(draft)]


def in_tone(wording: Wording, firm: bool) -> tuple[tuple[Tag, ...], tuple[str, ...]]:
    """G7: the tags and variants to use, which are the gentle twin's unless the tone is firm."""
    if firm or wording.gentle is None:
        return wording.tags, wording.text
    return tuple(tag for tag in wording.tags if tag != "pressure"), wording.gentle
