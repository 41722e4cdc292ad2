"""Reminders of habits, at the times that the person chose or put them off to."""

from handrail.fsm import calendar
from handrail.handlers.daily import briefing, days, dosing
from handrail.handlers.daily.offers import offered_habits
from handrail.handlers.habits import changes, doses, records
from handrail.handlers.model.habit_signals import HabitArchived, HabitSet, Snoozed
from handrail.handlers.model.habit_state import Dose, Habit
from handrail.handlers.model.person import Day
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.gate import is_private_now
from handrail.handlers.speaking.lines import (
    PLAIN,
    Actions,
    Content,
    Line,
    answer,
    as_a_task,
    title,
)
from handrail.handlers.speaking.speaker import UNNAMED
from handrail.handlers.vocabulary import REMINDED, REMINDER

# Named like a machine's timer, so that it runs during a rest. No machine can have this name.
TIMER = "/habits:remind"
PAUSED = "safety.paused"


def _next_time(turn: Turn, habit: Habit, after: float) -> float | None:
    if habit.snoozed_until > after:
        return habit.snoozed_until
    zone = turn.person.preferences.timezone
    times = [calendar.next_instant(after, minute, zone) for minute in habit.now.remind_at]
    if habit.now.has_doses:
        waiting = [doses.reminder_at(turn.person, dose) for dose in habit.doses if dose.is_open]
        times += [max(at, turn.now) for at in waiting if at]
    return min(times, default=None)


def next_times(turn: Turn, after: float) -> dict[str, float]:
    person = turn.person
    return {
        name: due
        for name, terms in person.active_habits.items()
        if not person.resting or (terms.essential and not person.wants_no_reminders)
        if (due := _next_time(turn, person.habits[name], after))
    }


def schedule(turn: Turn) -> None:
    timers = turn.person.timers
    dosing.keep_up(turn)
    if timers.get(TIMER, turn.now + 1) <= turn.now:
        return  # it is about to fire
    timers.pop(TIMER, None)
    if times := next_times(turn, turn.now):
        timers[TIMER] = min(times.values())


def remind(turn: Turn) -> None:
    dosing.let_time_pass(turn)
    turn.say(REMINDER)
    schedule(turn)


def set_habit(turn: Turn, signal: HabitSet, day: Day) -> None:
    dosing.keep_up(turn)  # what was logged today is read by the terms that it was logged under
    changes.set_habit(turn.person, signal, day, turn.at)
    if turn.person.wants_no_reminders and turn.person.habits[signal.habit].now.has_doses:
        turn.say(PAUSED)
    schedule(turn)


def _is_known(turn: Turn, name: str) -> bool:
    if name not in turn.person.habits:
        answer(turn, False, "not_found", "no_habit")
    return name in turn.person.habits


def archive_habit(turn: Turn, signal: HabitArchived, day: Day) -> None:
    if _is_known(turn, signal.habit):
        changes.archive(turn.person, signal.habit, day, turn.at)
        schedule(turn)


def press(turn: Turn, signal: dosing.Pressed) -> bool:
    """Puts a signal to the doses that it is for, and says whether it is about doses."""
    if (found := dosing.press(turn, signal)) is None:
        return False
    if signal.dose and not found:
        answer(turn, False, "not_found", "no_dose")
    schedule(turn)
    return True


def snooze(turn: Turn, signal: Snoozed, _day: Day) -> None:
    person, until = turn.person, turn.at + signal.minutes * calendar.MINUTE
    if person.wants_no_reminders or press(turn, signal) or until <= turn.now:
        return
    if signal.task is None:
        briefing.snooze(turn, until)
    elif _is_known(turn, signal.task):
        person.habits[signal.task].snoozed_until = until
        schedule(turn)


def end_snooze(turn: Turn, task: str, day: Day) -> None:
    """One that ran past midnight would otherwise ask again for what was just done."""
    person = turn.person
    is_snoozed = task in person.habits and person.habits[task].snoozed_until > turn.now
    if not is_snoozed or day is not person.day:
        return
    if task in day.skipped or records.progress(person, task, day).done:
        person.habits[task].snoozed_until = turn.now
        schedule(turn)


def _must_go_unnamed(turn: Turn, task: str) -> bool:
    person = turn.person
    if not (person.resting and person.habits[task].now.private):
        return is_private_now(task, person)
    # The weekend window stands still in a rest, so the calendar is asked.
    today, chosen = records.present_day(person, turn.now).day, person.preferences
    evening = calendar.minutes(turn.profile.calendar.weekend_starts)
    opens = calendar.instant_in_day(today, evening, chosen.timezone, chosen.day_start)
    first = days.weekend_of(person, today)
    return person.company or (first > 0 and (first <= today or turn.now >= opens))


def _asked_for(turn: Turn) -> list[tuple[str, Dose | None]]:
    """The doses that have just moved to `reminded`, then the other habits whose time it is."""
    person, times = turn.person, next_times(turn, turn.now - 0.001)
    timely = [n for n, at in times.items() if at <= turn.now and not person.habits[n].now.has_doses]
    due: list[tuple[str, Dose | None]] = [
        (name, dose)
        for name, habit in person.habits.items()
        for dose in habit.doses
        if dose.state == REMINDED and dose.reminded_at == turn.now
    ]
    is_overdue = turn.delay > turn.profile.gate.stale_after_minutes * calendar.MINUTE
    for name in offered_habits(person, turn.program, turn.now) if timely else ():
        if name in timely and not (is_overdue and (due or person.habits[name].now.essential)):
            due.append((name, None))
    return due


def _buttons(turn: Turn, task: str, dose: Dose | None, among: int, unnamed: bool) -> Actions:
    labels, terms = turn.profile.actions, turn.person.habits[task].now
    done, later, skip = labels.done, labels.later_for, labels.not_today_for
    if among == 1 or unnamed:
        later, skip = labels.later, labels.not_today
    if dose and len(terms.remind_at) > 1:  # the day's other doses go on
        skip = labels.skip if among == 1 or unnamed else labels.skip_for
    about = {"task": task, "dose": dose.name} if dose else {"task": task}
    buttons: Actions = (
        (labels.done_unnamed if unnamed else done, {"type": "task_completed", **about}),
        (later, {"type": "snoozed", **about, "minutes": turn.profile.habits.snooze_minutes}),
        (skip, {"type": "task_skipped", **about}),
    )
    return tuple((label.replace("{task}", title(turn, task)), signal) for label, signal in buttons)


def _reminder(turn: Turn) -> Content | None:
    if not (due := _asked_for(turn)):
        return None
    person, words = turn.person, turn.profile.words
    unnamed = any(_must_go_unnamed(turn, task) for task, _ in due)
    buttons = [_buttons(turn, task, dose, len(due), unnamed) for task, dose in due]
    ticks = [
        each[0] for each in buttons if not person.habits[each[0][1]["task"]].now.needs_an_amount
    ]
    named = [as_a_task(turn, task) + (f" ({dose.time})" if dose else "") for task, dose in due]
    times = words.items(dict.fromkeys(dose.time for _, dose in due if dose))
    return Content(
        {"tasks": words.tasks(named), "times": times and f" ({times})"},
        tuple(dict.fromkeys(task for task, _ in due)),
        case=UNNAMED if unnamed else None,
        ticks=tuple(ticks),
        actions=tuple(button for each in buttons for button in each[1:]),
        lasts_until=max(doses.ends_at(person, person.habits[t], d) if d else 0.0 for t, d in due),
    )


def _paused(turn: Turn) -> Content | None:
    person = turn.person
    return PLAIN if person.wants_no_reminders and person.has_essential_reminders else None


LINES = (Line(REMINDER, _reminder, lasts_hours=0), Line(PAUSED, _paused, lasts_hours=0))
