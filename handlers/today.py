"""A person's day, as one screen needs it."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, Literal

from handrail.fsm import calendar
from handrail.fsm.effects import Frozen
from handrail.handlers.daily.offers import held_back, is_day_off
from handrail.handlers.habits import doses, records
from handrail.handlers.model.effects import Message, Status
from handrail.handlers.model.habit_state import EVERY_DAY
from handrail.handlers.model.person import Day, Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.status import status_of

DAYS_SHOWN = 14


class Week(Frozen):
    """A weekly habit's progress: times done, or the sum of its amounts."""

    done: float
    target: float
    met: bool


class DoseToday(Frozen):
    dose: str  # its local date and time, as a signal takes it
    state: str  # due, reminded, put_off, taken, skipped or missed


class HabitToday(Frozen):
    habit: str
    title: str
    offered: bool
    owed: bool
    done: bool
    amount: float | None  # logged today
    streak: int
    streak_unit: Literal["days", "weeks"]
    kept: float | None  # the share of the last 30 days' targets that were met
    week: Week | None
    terms: dict[str, Any]  # as `habit_set` takes them
    doses: list[DoseToday]  # today's, for an essential habit with reminders


class TaskToday(Frozen):
    task: str
    title: str


class PastDay(Frozen):
    date: date
    mood: float | None
    tasks: list[str]
    protected: bool


class Today(Frozen):
    date: date
    habits: list[HabitToday]
    offers: list[TaskToday]
    done: list[TaskToday]
    messages: list[Message]
    days: list[PastDay]  # oldest first, and ending with today
    settings: dict[str, Any]
    status: Status


def titles_wanted(person: Person) -> list[int]:
    return [habit.now.title for habit in person.habits.values() if habit.now.title]


def today_of(
    person: Person,
    program: CoachProgram,
    now: float,
    texts: Mapping[int, str],
    messages: Sequence[Message],
) -> Today:
    status, day = status_of(person, program, now), _present(person, now)

    def title(task: str) -> str:
        if task not in person.habits:
            return program.profile.title_for(person.preferences.language, task)
        return texts.get(person.habits[task].now.title or 0) or task.replace("_", " ")

    def titled(tasks: Sequence[str]) -> list[TaskToday]:
        return [TaskToday(task=task, title=title(task)) for task in tasks]

    spared = held_back(person, program) if person.habits else ()
    return Today(
        date=date.fromordinal(day.day),
        habits=[
            _habit(
                person, name, day, now, title(name), name in status.offered_tasks, name in spared
            )
            for name in person.active_habits
        ],
        offers=titled(status.offered_tasks),
        done=titled(list(day.tasks)),
        messages=list(messages),
        days=_days(person, day) if person.coached else [],
        settings=_settings(person, program),
        status=status,
    )


def _present(person: Person, now: float) -> Day:
    if person.coached:
        return records.present_day(person, now)
    return Day(calendar.day_of(now, person.preferences.timezone))


def _habit(
    person: Person, name: str, day: Day, now: float, title: str, offered: bool, spared: bool
) -> HabitToday:
    terms, found = person.habits[name].now, records.progress(person, name, day)
    streak, kept = records.with_today(person, name, day)
    week = None
    if terms.per_week:
        week = Week(done=found.times, target=terms.per_week, met=found.week_met)
    elif terms.summed_weekly:
        target = terms.at_least or terms.at_most or 0
        week = Week(done=found.total, target=target, met=found.week_met)
    weekdays = [each for n, each in enumerate(calendar.WEEKDAYS) if terms.weekdays >> n & 1]
    given = {
        "days": None if terms.weekdays == EVERY_DAY else weekdays,
        "per_week": terms.per_week or None,
        "at_least": terms.at_least,
        "at_most": terms.at_most,
        "unit": terms.unit or None,
        "per": "week" if terms.summed_weekly else None,
        "remind_at": [calendar.clock_time(minute) for minute in terms.remind_at],
        "essential": terms.essential,
        "domain": terms.domain or None,
        "minutes": terms.minutes,
        "intensity": terms.intensity,
        "private": terms.private,
    }
    habit, dosed = person.habits[name], terms.has_doses
    return HabitToday(
        habit=name,
        title=title,
        offered=offered,
        owed=found.owed and not (spared or found.done or person.paused or (dosed and not offered)),
        done=found.done,
        amount=day.amounts.get(name),
        streak=streak,
        streak_unit="weeks" if terms.weekly else "days",
        kept=kept,
        week=week,
        terms={field: value for field, value in given.items() if value is not None},
        doses=[
            DoseToday(dose=dose.name, state=doses.state_of(person, habit, dose, now))
            for dose in (doses.of_day(person, name, day.day, now) if dosed else ())
        ],
    )


def _days(person: Person, today: Day) -> list[PastDay]:
    known = {day.day: day for day in (*person.days, person.day)}
    first = max(min(known), today.day - DAYS_SHOWN + 1)

    def shown(day: Day) -> PastDay:
        rests = day.day >= person.day.day and (person.resting or is_day_off(person))
        spared = day.excused or day.sheltered or day.paused or day.away or day.cut_short
        return PastDay(
            date=date.fromordinal(day.day),
            mood=day.mood,
            tasks=list(day.tasks),
            protected=day.protected or day.free or spared or rests,
        )

    return [shown(known.get(n) or Day(n, away=True)) for n in range(first, today.day + 1)]


def _settings(person: Person, program: CoachProgram) -> dict[str, Any]:
    """As a `settings` signal takes them."""
    chosen, parts = person.preferences, program.profile.calendar

    def span(hours: tuple[int, int] | None) -> list[str]:
        return [calendar.clock_time(each) for each in hours] if hours and len({*hours}) > 1 else []

    return {
        "name": chosen.name,
        "language": chosen.language,
        "country": chosen.country,
        "timezone": chosen.timezone,
        "day_start": calendar.clock_time(chosen.day_start),
        "briefing_at": calendar.clock_time(chosen.briefing_at),
        "quiet_hours": span(chosen.quiet_hours),
        "private_hours": span(chosen.private_hours),
        "work_hours": span(chosen.work_hours)
        if chosen.work_hours
        else [parts.morning, parts.evening],
        "week_starts": calendar.WEEKDAYS[chosen.week_starts],
        "weekend_days": [calendar.WEEKDAYS[day] for day in chosen.weekend_days],
        "rest_days": [calendar.WEEKDAYS[day] for day in chosen.rest_days],
        "tone": "firm" if chosen.firm else "gentle",
        "reward_gating": chosen.reward_gating,
        "cooling_off": chosen.cooling_off,
        "read_journal": chosen.read_journal,
        "research": bool(chosen.research_since),
        "suggestions": chosen.suggestions,
        "watched_domains": list(chosen.watched),
        "old_self_terms": list(chosen.old_self_terms),
    }
