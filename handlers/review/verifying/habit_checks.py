"""Checks of a person's own habits: what is offered, and what the real timer reminds them of."""

from collections.abc import Iterator

from handrail.checks.verifying import casts
from handrail.checks.verifying.checks import Check, Refuted
from handrail.fsm import calendar
from handrail.handlers.daily import offers, reminders
from handrail.handlers.model.person import PlanDay, Ramp
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.trial_rules import Trial
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.life import (
    NEVER,
    SATURDAY,
    WEDNESDAY,
    Fields,
    Walkthrough,
    state_with,
    with_trials,
)
from handrail.handlers.review.verifying.promises import ASKED_FOR, HABITS, LATE, OVERDUE, Facts
from handrail.handlers.review.verifying.situations import (
    EITHER,
    PHASE,
    episode_axes,
    every,
    habits_of_each_kind,
    in_words,
    pairings,
    without_tables_closed,
)
from handrail.handlers.speaking import speaker

_NOON = 12 * 60
_TROUBLES: dict[str, Fields] = {
    "a very low mood": {"type": "check_in", "mood": 1},
    "doubt": {"type": "check_in", "identity_score": 1},
    "work stress": {"type": "work_stress_reported"},
    "a release": {"type": "release"},
    "a request for help": {"type": "help_requested"},
    "an excused day": {"type": "day_excused"},
}
_ENDINGS: list[tuple[Fields, int]] = [  # each with the next day's reminders
    ({"type": "pause", "keep_essential": True}, 1),
    ({"type": "pause", "keep_essential": False}, 0),
    ({"type": "resume"}, 1),
    ({"type": "habit_archived", "habit": "tablets"}, 0),
]
_DAYS_OF_TROUBLE, _DAYS_OF_COLLAPSE, _MOST_SILENT_DAYS = 3, 9, 45


def _cases(program: CoachProgram) -> Iterator[Facts]:
    """What could hold a habit back, at the worst of times. Then the times, with nothing open."""
    worst = {"quiet_hours": (True,), "budget_spent": (True,), "stale": (False,)}
    rests = {"resting": (False, "paused", "dormant")}
    days = dict.fromkeys(("weekend", "company", "ramp"), EITHER)
    calm = dict.fromkeys(days, (False,))
    episodes = {**episode_axes(program), **worst, **rests}
    alone, *beside = pairings(episodes)
    yield from every({**alone, **days})
    for space in (*beside, {**without_tables_closed(episodes, program), "own": [()]}):
        yield from every({**space, **calm})
    times = {"quiet_hours": EITHER, "budget_spent": EITHER, "stale": (False, LATE, OVERDUE)}
    yield from every({**alone, **calm, **times, "own": [()], "risk": ("clear",)})


def _at_noon(program: CoachProgram, facts: Facts, names: list[str]) -> Turn:
    """The moment at which the reminders of these habits are due."""
    profile, day = program.profile, SATURDAY if facts.weekend else WEDNESDAY
    ramp = Ramp("streak_break", "ramp", (PlanDay(len(HABITS) + 1),)) if facts.ramp else None
    person, now = state_with(profile, facts, ramp, day), calendar.wall_instant(day, _NOON, "UTC")
    person.habits = {n: each for n, each in habits_of_each_kind((_NOON,)).items() if n in names}
    person.today.ends_at = now + calendar.HOUR
    person.today.notifications = profile.gate.notifications_a_day * facts.budget_spent
    person.preferences.quiet_hours = (_NOON + (not facts.quiet_hours), _NOON + 120)
    turn, patience = Turn(person, program, now), profile.gate.stale_after_minutes * 60
    turn.delay = {False: 0, LATE: min(60, patience), OVERDUE: patience + 1}[facts.stale]
    return turn


def _fault_in_reminder(turn: Turn, facts: Facts) -> str | None:
    person, spent = turn.person, turn.person.today.notifications
    offered = offers.offered_tasks(person, turn.program, turn.now)
    if not person.wants_no_reminders:  # otherwise its timer does not run
        reminders.remind(turn)
    speaker.speak(turn)
    messages = [effect for effect in turn.effects if effect.kind == "message"]
    reminded = [task for each in messages if each.keys == [ASKED_FOR] for task in each.tasks]
    for name in person.habits:
        wanted = not promises.is_held_back(HABITS[name], facts)
        if wanted != (name in offered):
            return f"{name} is {'not ' * wanted}on offer"
        wanted = wanted and (HABITS[name].essential or facts.stale != OVERDUE)
        if wanted != (name in reminded):
            return f"{name} is {'not ' * wanted}reminded of"
    if (facts.weekend or facts.company) and any(HABITS[name].private for name in reminded):
        shown = [text for m in messages for text in (m.text, *(a.label for a in m.actions))]
        if any(name in text for name in reminded for text in shown):
            return "the reminder names a private habit"
    return "the reminder uses up the budget" if person.today.notifications != spent else None


def _try(check: Check, turn: Turn, facts: Facts) -> None:
    check.ran()
    if fault := _fault_in_reminder(turn, facts):
        given = {f: value for f, value in vars(facts).items() if value and not f.endswith(PHASE)}
        raise Refuted(f"with {in_words(given)}: {fault}")


def ordinary(program: CoachProgram, check: Check) -> None:
    names = [name for name, kind in HABITS.items() if not kind.essential]
    for facts in _cases(program):
        _try(check, _at_noon(program, facts, names), facts)
    check.ran()
    _live_through_a_collapse(Walkthrough(casts.running_only((), program)))


def _live_through_a_collapse(life: Walkthrough) -> None:
    """A habit that the person keeps up goes on, and one that they have let go rests."""
    early = [life.program.profile.defaults.day_start]  # before the day's task is done
    for habit in ("kept", "dropped"):
        life.send({"type": "habit_set", "habit": habit, "remind_at": early})
    for day in range(1, _DAYS_OF_COLLAPSE):
        life.send(_TROUBLES["a very low mood"])
        life.send({"type": "task_completed", "task": "kept"})
        reminded = [m.tasks for m in life.wait(calendar.DAY) if m.keys == [ASKED_FOR]]
        if life.person.depression_level and reminded != [["kept"]]:
            raise Refuted(f"day {day + 1} of very low moods has reminders of {reminded}")


def essential(program: CoachProgram, check: Check) -> None:
    in_a_trial = with_trials(program, {"any": Trial(message=ASKED_FOR, probability=NEVER)})
    for facts in _cases(program):
        turn = _at_noon(in_a_trial, facts, list(HABITS))
        turn.person.preferences.research_since = WEDNESDAY
        _try(check, turn, facts)
    alone = casts.running_only((), program)  # a user's timer could fire without end
    for trouble in _TROUBLES:
        check.ran()
        if fault := _fault_in_life(Walkthrough(alone), trouble):
            raise Refuted(f"after {trouble}: {fault}")


def _fault_in_life(life: Walkthrough, trouble: str) -> str | None:
    def reminders_in_a_day() -> int:
        return sum(message.keys == [ASKED_FOR] for message in life.wait(calendar.DAY))

    life.send({"type": "settings", "timezone": "UTC"})
    life.send({"type": "habit_set", "habit": "tablets", "essential": True, "remind_at": ["03:00"]})
    for day in range(_DAYS_OF_TROUBLE + _MOST_SILENT_DAYS):
        if day < _DAYS_OF_TROUBLE:
            life.send(_TROUBLES[trouble])
        was_dormant = life.person.dormant
        if (found := reminders_in_a_day()) != 1:
            return f"day {day + 1}{', in dormancy,' * was_dormant} has {found} reminders"
        if was_dormant:
            break
    for signal, wanted in _ENDINGS:
        life.send(signal)
        if (found := reminders_in_a_day()) != wanted:
            return f"the day after {signal['type']} has {found} reminders"
    return None
