"""What a habit's days add up to: what is owed, its streak, and the share of targets met.

Like the person's own tally it is a fold, so a late signal changes its day and adds up again.
"""

from copy import copy
from typing import NamedTuple

from handrail.fsm import calendar
from handrail.handlers.model.habit_state import Record, Terms, first_minute
from handrail.handlers.model.person import Day, Person
from handrail.handlers.vocabulary import TAKEN

KEPT_DAYS = 30
_KEPT_MASK = (1 << KEPT_DAYS) - 1


class HabitProgress(NamedTuple):
    """Where a habit stands on a day that has yet to be added."""

    due: bool  # it is one of its days, and the week was not met before it
    owed: bool
    done: bool
    times: int  # in the week, with this day
    total: float
    week_met: bool


def present_day(person: Person, now: float) -> Day:
    """Today. No day closes during a rest, so the one in the state may be long past."""
    if now < person.today.ends_at or not person.resting:
        return person.day
    return Day(calendar.day_of(now, person.preferences.timezone, person.preferences.day_start))


def _week_of(day: int, week_starts: int) -> int:
    return day - (calendar.weekday(day) - week_starts) % 7


def _is_met(terms: Terms, amount: float | None) -> bool:
    """Of something that was logged. With no amount, the person has simply said "done"."""
    if amount is None:
        return True
    if terms.at_most is not None:
        return amount <= terms.at_most
    return amount >= (terms.at_least or 0)


def _progress(record: Record, terms: Terms, name: str, day: Day, person: Person) -> HabitProgress:
    week = _week_of(day.day, person.preferences.week_starts)
    same_week = record.week == week
    times, total = (record.times, record.total) if same_week else (0, 0.0)
    logged, amount = name in day.tasks, day.amounts.get(name)
    done = logged and (terms.summed_weekly or _is_met(terms, amount))
    if terms.has_doses and not terms.needs_an_amount:
        doses = person.habits[name].doses_on(day.day, person.preferences.day_start)
        if taken := sum(dose.state == TAKEN for dose in doses):
            done = taken >= len(terms.remind_at) and (done or (terms.share or 0) <= 1)
        else:  # a tick tonight may be for tomorrow's dose
            done = done and not doses
    due = owed = bool(terms.weekdays >> calendar.weekday(day.day) & 1)
    days_left, with_today = week + 7 - day.day, round(total + (amount or 0.0), 9)
    week_met = False
    if terms.per_week:
        due, week_met = times < terms.per_week, times + done >= terms.per_week
        owed = terms.per_week - times >= days_left
    elif terms.summed_weekly:
        is_limit = terms.at_most is not None
        due = due and (is_limit or total < (terms.at_least or 0))
        week_met = times + done > 0 and _is_met(terms, with_today)
        later = (calendar.weekday(day.day + n) for n in range(1, days_left))
        is_last_chance = not any(terms.weekdays >> weekday & 1 for weekday in later)
        owed = due and is_last_chance and not (is_limit and times)
    if terms.weekly and (record.spared if same_week else _begins_too_late(terms, days_left)):
        owed = False
    return HabitProgress(due, owed, done, times + done, with_today, week_met)


def _begins_too_late(terms: Terms, days_left: int) -> bool:
    """Nobody fails a week that was part gone when they began."""
    return days_left < (terms.per_week or 7)


def progress(person: Person, name: str, day: Day) -> HabitProgress:
    habit = person.habits[name]
    found = _progress(habit.record, terms := habit.now, name, day, person)
    # Once a limit is logged there is nothing more to do about it, whether it was kept or not.
    return found._replace(done=name in day.tasks) if terms.at_most is not None else found


def due_on(person: Person, day: Day) -> dict[str, HabitProgress]:
    """The essential habits first, and then those that are owed."""
    active = person.active_habits
    due = [(name, found) for name in active if (found := progress(person, name, day)).due]
    return dict(sorted(due, key=lambda each: (not active[each[0]].essential, not each[1].owed)))


def _is_spared(terms: Terms, name: str, day: Day) -> bool:
    return name in day.held_back or (terms.domain or name) in day.excused_domains


def nothing_owed(person: Person, day: Day) -> bool:
    """False for someone with no habits, who is owed a day's practice as ever."""
    has_any = False
    for name, habit in person.habits.items():
        if terms := habit.on(day.day):
            has_any = True
            owed = _progress(habit.record, terms, name, day, person).owed
            if owed and not _is_spared(terms, name, day):
                return False
    return has_any


def _add(record: Record, terms: Terms, name: str, day: Day, person: Person) -> None:
    found = _progress(record, terms, name, day, person)
    week = _week_of(day.day, person.preferences.week_starts)
    if record.week != week:
        record.week, record.spared = week, _begins_too_late(terms, week + 7 - day.day)
    if record.in_weeks != terms.weekly:
        record.streak = record.streak // 7 if terms.weekly else record.streak * 7
        record.in_weeks = terms.weekly
    gap = min(KEPT_DAYS, max(0, day.day - record.through))
    record.targets, record.met = record.targets << gap & _KEPT_MASK, record.met << gap & _KEPT_MASK
    record.through, record.times, record.total = day.day, found.times, found.total
    spared = day.protected or _is_spared(terms, name, day)
    record.spared |= spared and found.due
    if terms.weekly and day.day == week + 6:
        _judge(record, found.week_met, record.spared)
    elif not terms.weekly and found.due:
        _judge(record, found.done, spared)


def _judge(record: Record, met: bool, spared: bool) -> None:
    if met or not spared:
        record.targets |= 1
        record.met |= met
        record.streak = record.streak + 1 if met else 0


def add_day(person: Person, day: Day) -> None:
    for name, habit in person.habits.items():
        if terms := habit.on(day.day):
            _add(habit.record, terms, name, day, person)


def rewind(person: Person) -> None:
    for habit in person.habits.values():
        habit.record = copy(habit.base)


def retire(person: Person, day: Day) -> None:
    """Carries the records past a day that is leaving the state."""
    for name, habit in list(person.habits.items()):
        if terms := habit.on(day.day):
            _add(habit.base, terms, name, day, person)
        while len(habit.terms) > 1 and habit.terms[1].from_day <= day.day:
            del habit.terms[0]
        first_kept = first_minute(day.day + 1, person.preferences.day_start)
        habit.doses = [dose for dose in habit.doses if dose.wall >= first_kept]
        if habit.now.archived and len(habit.terms) == 1:
            del person.habits[name]


def with_today(person: Person, name: str, day: Day) -> tuple[int, float | None]:
    """The streak, and the share of targets met. Today can only add to them until it closes."""
    habit = person.habits[name]
    record, terms = copy(habit.record), habit.now
    found = _progress(record, terms, name, day, person)
    unfinished = copy(day)
    unfinished.protected = True
    _add(record, terms, name, unfinished, person)
    is_judged = day.day == record.week + 6
    if terms.weekly and found.week_met and terms.at_most is None and not is_judged:
        _judge(record, True, False)
    targets = record.targets.bit_count()
    return record.streak, round(record.met.bit_count() / targets, 3) if targets else None
