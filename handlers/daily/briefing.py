"""The morning briefing: which sections it has, and the day's plan, which is the last of them."""

from handrail.fsm.calendar import MINUTE, weekday
from handrail.handlers.daily.offers import is_day_off, left_for_later, nameable, offered_tasks
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import Content, Line, offering, ramp_note, suggesting
from handrail.handlers.speaking.speaker import PLAN
from handrail.handlers.vocabulary import (
    AFTER_A_LAPSE,
    CARETAKER,
    MOOD_LOG,
    WORK_STRESS,
    WORKING_HOURS,
)

SUGGEST_PAUSE = "away.pause"
SNOOZE = "snooze"
AFTER_A_LOW = 3  # tasks
WEEK = 7


def choose_sections(turn: Turn) -> None:
    """The longer the person stays away, the fewer mornings have anything but safety messages."""
    person, rules = turn.person, turn.profile.away
    episodes, silent = person.episodes, 0 if person.today.heard else person.silent_days
    mornings, pause_on = rules.mornings, rules.pause_on
    if person.depression_level:
        mornings, pause_on = rules.mornings_in_collapse, rules.pause_in_collapse_on
    lines = turn.program.briefing
    if silent and (silent not in mornings or silent == pause_on):
        lines = [line for line in lines if "safety" in turn.profile.messages[line.key].tags]
    due = [line.key for line in lines if not line.needs_episode or line.owner in episodes]
    turn.to_say += [key for key in due if key not in turn.to_say]
    if silent == pause_on:
        turn.say(SUGGEST_PAUSE)


def snooze(turn: Turn, until: float) -> None:
    timers = turn.person.timers
    if "briefing" in timers:  # it has yet to come
        timers["briefing"] = max(timers["briefing"], min(until, turn.person.today.ends_at - MINUTE))
    elif until < turn.person.today.ends_at:
        timers[SNOOZE] = until


def say_it_again(turn: Turn) -> None:
    turn.say("low.morning" if turn.person.depression_level else PLAN)


def _suggest_pause(turn: Turn) -> Content:
    kept = {"keep_essential": True} if turn.person.has_essential_reminders else {}
    button = turn.profile.actions.pause, {"type": "pause", **kept}
    return Content(case="essential" if kept else None, actions=(button,))


def _was_excused(turn: Turn) -> bool:
    """Yesterday was, and not as a regular rest day. Whatever the reason was may still hold."""
    days, rest_days = turn.person.days, turn.person.preferences.rest_days
    return bool(days) and days[-1].excused and weekday(days[-1].day) not in rest_days


def _plan(turn: Turn) -> Content | None:
    labels, minutes = turn.profile.actions, turn.profile.habits.snooze_minutes
    later = (labels.later, {"type": "snoozed", "minutes": minutes})
    content = _days_offer(turn)
    return content and content._replace(actions=(later, (labels.day_off, {"type": "day_excused"})))


def _first(turn: Turn, tasks: list[str], most: int) -> list[str]:
    """A short list, which never leaves out somebody's medicine."""
    habit = turn.person.habit
    return [t for n, t in enumerate(tasks) if n < most or ((terms := habit(t)) and terms.essential)]


def _logs_moods(person: Person) -> bool:
    week = person.days[-WEEK:]
    return len(week) < WEEK or any(MOOD_LOG in day.tasks for day in week)


def _days_offer(turn: Turn) -> Content | None:
    person = turn.person
    tasks = offered_tasks(person, turn.program, turn.now)
    if MOOD_LOG in tasks and not _logs_moods(person):
        tasks = [task for task in tasks if task != MOOD_LOG] + [MOOD_LOG] * person.uses_catalogue
    if person.habits:
        tasks = _first(turn, nameable(person, tasks), turn.profile.habits.most_in_a_briefing)
    if person.mode == WORK_STRESS:
        # By day it is drafted so that the gate records the silence. The evening has its own line.
        return offering(tasks, turn) if turn.part_of_day() in WORKING_HOURS else None
    if person.mode == CARETAKER or not tasks or is_day_off(person):
        return None
    if person.survival_days and not person.silent_days:
        return suggesting(_first(turn, tasks, AFTER_A_LOW), turn, "after_a_low")
    if left_for_later(person, turn.program):
        return suggesting(tasks, turn, "fewer")
    if _was_excused(turn):
        return suggesting(_first(turn, tasks, AFTER_A_LOW), turn, "after_a_day_off")
    # A ramp that waits on its first day would otherwise give the same note every morning.
    is_new_day = person.ramp and (person.ramp.day > 1 or not person.ramp.days_closed)
    if (ramp := person.ramp) and person.active_habits:  # the notes speak of the catalogue's tasks
        is_new_day = is_new_day and ramp.day == 1 and ramp.name not in AFTER_A_LAPSE
    if person.ramp and is_new_day and (note := person.ramp.days[person.ramp.day - 1].note):
        note = ramp_note(turn, person.ramp.name, note)
        return suggesting(tasks, turn, "ramp", note=note)
    if person.weekend and person.uses_catalogue:
        return suggesting(tasks, turn, "weekend")
    optional = [task for task in tasks if not ((terms := person.habit(task)) and terms.essential)]
    return suggesting(tasks, turn, "one" if len(optional) == 1 else None)


def _plan_sent(turn: Turn, section: Section, _variant: int) -> None:
    turn.person.last_offer = (turn.now, section.tasks)


LINES = (
    Line(SUGGEST_PAUSE, _suggest_pause, lasts_hours=12),
    Line(PLAN, _plan, _plan_sent, in_briefing=True, lasts_hours=12),
)
