"""The doses of an essential habit: how much one is, and which of them a reminder is about."""

import math

from handrail.fsm import calendar
from handrail.handlers.model.habit_state import Terms
from handrail.handlers.model.person import Day, Person

MINUTES_A_DAY = 24 * 60


def dose_of(terms: Terms) -> float | None:
    """What one reminder asks for, if the day's amount is spread over several."""
    if not (terms.essential and terms.at_least and len(terms.remind_at) > 1):
        return None
    return math.ceil(terms.at_least / len(terms.remind_at) * 1000) / 1000


def latest_time(person: Person, task: str, moment: float, within: float) -> float:
    """The chosen time that a reminder at `moment` stands for, which a snooze may have passed."""
    zone, chosen = person.preferences.timezone, person.habits[task].now.remind_at
    times = (calendar.next_instant(moment - within, minute, zone) for minute in chosen)
    return max((each for each in times if each <= moment), default=moment)


def was_taken(person: Person, task: str, day: Day, moment: float) -> bool:
    """Whether something was logged since `moment`, and every dose until then is accounted for."""
    terms, start = person.habits[task].now, person.preferences.day_start
    if (dose := dose_of(terms)) is None or person.last_task_at < moment:
        return False
    gone = (calendar.minute_of(moment, person.preferences.timezone) - start) % MINUTES_A_DAY
    due = sum((minute - start) % MINUTES_A_DAY <= gone for minute in terms.remind_at)
    return day.amounts.get(task, 0.0) >= round(max(1, due) * dose, 9)
