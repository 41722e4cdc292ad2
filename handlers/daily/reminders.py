"""Reminders of habits, at the times that the person chose or put them off to."""

from typing import Any

from handrail.fsm import calendar
from handrail.handlers.daily import briefing, days
from handrail.handlers.daily.offers import offered_habits
from handrail.handlers.habits import changes, records
from handrail.handlers.model import doses
from handrail.handlers.model.habit_signals import HabitArchived, HabitSet, Snoozed
from handrail.handlers.model.habit_state import Habit
from handrail.handlers.model.person import Day
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.gate import is_private_now
from handrail.handlers.speaking.lines import (
    PLAIN,
    Actions,
    Content,
    Line,
    answer,
    done_button,
    offering,
    title,
)
from handrail.handlers.speaking.speaker import UNNAMED
from handrail.handlers.vocabulary import REMINDER

# Named like a machine's timer, so that it runs during a rest. No machine can have this name.
TIMER = "/habits:remind"
PAUSED = "safety.paused"


def _next_time(turn: Turn, habit: Habit, after: float) -> float | None:
    if habit.snoozed_until > after:
        return habit.snoozed_until
    zone = turn.person.preferences.timezone
    times = (calendar.next_instant(after, minute, zone) for minute in habit.now.remind_at)
    return min(times, default=None)


def next_times(turn: Turn, after: float) -> dict[str, float]:
    person = turn.person
    return {
        name: due
        for name, terms in person.active_habits.items()
        if terms.essential or not person.resting
        if (due := _next_time(turn, person.habits[name], after))
    }


def schedule(turn: Turn) -> None:
    timers = turn.person.timers
    if timers.get(TIMER, turn.now + 1) <= turn.now:
        return  # it is about to fire
    timers.pop(TIMER, None)
    if not turn.person.paused and (times := next_times(turn, turn.now)):
        timers[TIMER] = min(times.values())


def remind(turn: Turn) -> None:
    turn.say(REMINDER)
    schedule(turn)


def set_habit(turn: Turn, signal: HabitSet, day: Day) -> None:
    changes.set_habit(turn.person, signal, day, turn.at)
    schedule(turn)


def _is_known(turn: Turn, name: str) -> bool:
    if name not in turn.person.habits:
        answer(turn, False, "not_found", "no_habit")
    return name in turn.person.habits


def archive_habit(turn: Turn, signal: HabitArchived, day: Day) -> None:
    if _is_known(turn, signal.habit):
        changes.archive(turn.person, signal.habit, day, turn.at)
        schedule(turn)


def snooze(turn: Turn, signal: Snoozed, _day: Day) -> None:
    until = turn.at + signal.minutes * calendar.MINUTE
    if until <= turn.now or turn.person.paused:
        return
    if signal.task is None:
        briefing.snooze(turn, until)
    elif _is_known(turn, signal.task):
        turn.person.habits[signal.task].snoozed_until = until
        schedule(turn)


def end_snooze(turn: Turn, task: str, day: Day) -> None:
    """One that ran past midnight would otherwise ask again for tablets that were just taken."""
    person = turn.person
    is_snoozed = task in person.habits and person.habits[task].snoozed_until > turn.now
    if not is_snoozed:
        return
    put_off = _stands_for(turn, task, person.habits[task].snoozed_until)
    if day is not person.day and days.day_at(person, put_off) != day.day:
        return
    if task in day.skipped or records.standing(person, task, day).done:
        person.habits[task].snoozed_until = turn.now
        schedule(turn)


def _stands_for(turn: Turn, task: str, moment: float) -> float:
    lifetime = turn.profile.gate.message_lifetime_hours * calendar.HOUR
    return doses.latest_time(turn.person, task, moment, lifetime)


def _dated(turn: Turn, task: str) -> dict[str, str]:
    """Tablets that are ticked after midnight must not count as the next night's."""
    person, chosen = turn.person, _stands_for(turn, task, turn.now)
    expires = turn.now + turn.profile.gate.message_lifetime_hours * calendar.HOUR
    outlives_its_day = days.day_at(person, chosen) != days.day_at(person, expires)
    is_dated = outlives_its_day and person.habits[task].now.essential
    return {"at": calendar.utc(chosen).isoformat()} if is_dated else {}


def _tick(turn: Turn, task: str, unnamed: bool) -> tuple[str, dict[str, Any]]:
    label, signal = done_button(turn, task)
    # One dose, so that the morning's "Done" does not silence the evening's reminder.
    if dose := doses.dose_of(turn.person.habits[task].now):
        signal["amount"] = dose
    return turn.profile.actions.done_unnamed if unnamed else label, signal | _dated(turn, task)


def _put_off(turn: Turn, task: str, named: bool) -> Actions:
    labels, minutes = turn.profile.actions, turn.profile.habits.snooze_minutes
    later, not_today = labels.later, labels.not_today
    if named:
        later = labels.later_for.format(task=title(turn, task))
        not_today = labels.not_today_for.format(task=title(turn, task))
    return (
        (later, {"type": "snoozed", "task": task, "minutes": minutes}),
        (not_today, {"type": "task_skipped", "task": task, **_dated(turn, task)}),
    )


def _must_go_unnamed(turn: Turn, task: str) -> bool:
    person = turn.person
    if not (person.dormant and person.habits[task].now.private):
        return is_private_now(task, person)
    # The weekend window stands still in dormancy, so the calendar is asked.
    today, chosen = records.present_day(person, turn.now).day, person.preferences
    evening = calendar.minutes(turn.profile.calendar.weekend_starts)
    opens = calendar.instant_in_day(today, evening, chosen.timezone, chosen.day_start)
    first = days.weekend_of(person, today)
    return person.company or (first > 0 and (first <= today or turn.now >= opens))


def _reminder(turn: Turn) -> Content | None:
    person, times = turn.person, next_times(turn, turn.now - 0.001)
    offered = offered_habits(person, turn.program, turn.now)
    if not (tasks := [name for name in offered if name in times and times[name] <= turn.now]):
        return None
    unnamed = any(_must_go_unnamed(turn, task) for task in tasks)
    named = len(tasks) > 1 and not unnamed
    ticked = [task for task in tasks if not person.habits[task].now.needs_an_amount]
    return offering(tasks, turn)._replace(
        ticks=tuple(_tick(turn, task, unnamed) for task in ticked),
        actions=tuple(each for task in tasks for each in _put_off(turn, task, named)),
        case=UNNAMED if unnamed else None,
    )


def _paused(turn: Turn) -> Content | None:
    return PLAIN if turn.person.paused and turn.person.has_essential_reminders else None


LINES = (Line(REMINDER, _reminder, lasts_hours=0), Line(PAUSED, _paused, lasts_hours=0))
