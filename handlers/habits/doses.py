"""The doses of an essential habit: which a day has, and which of them a signal is for."""

from collections.abc import Iterable
from itertools import product

from msgspec.structs import replace

from handrail.fsm import calendar
from handrail.fsm.calendar import HOUR
from handrail.handlers.habits import records
from handrail.handlers.model.habit_state import MINUTES_A_DAY, Dose, Habit, Terms, first_minute
from handrail.handlers.model.person import Day, Person
from handrail.handlers.vocabulary import DUE, MISSED, PUT_OFF, SKIPPED, TAKEN

REMINDED_FOR = 4 * HOUR  # after its time, if that passed unseen
COUNTS_NEXT_DAY = 6 * HOUR
COUNTS_DAY_BEFORE = 2 * HOUR
REPEAT = HOUR
UNKNOWN_TIME = 0.0  # of a tick from before the habit had doses


def time_of(person: Person, dose: Dose) -> float:
    day, minute = divmod(dose.wall, MINUTES_A_DAY)
    return calendar.wall_instant(day, minute, person.preferences.timezone)


def ends_at(person: Person, habit: Habit, dose: Dose) -> float:
    """When the next dose takes its place. If tomorrow has none, it can be put off for longer."""
    at, zone = time_of(person, dose), person.preferences.timezone
    usual = min((calendar.next_instant(at, each, zone) for each in habit.now.remind_at), default=at)
    if dose.until + REMINDED_FOR <= usual:
        return usual
    later = (time_of(person, each) for each in habit.doses if each.wall > dose.wall)
    return max(usual, min([dose.until + REMINDED_FOR, *later]))


def reminder_at(person: Person, dose: Dose) -> float | None:
    """Never before the dose's own time, which a change of zone may have moved past `until`."""
    at = max(dose.until, time_of(person, dose))
    return at if dose.state == PUT_OFF or (dose.state == DUE and at > dose.since) else None


def state_of(person: Person, habit: Habit, dose: Dose, now: float) -> str:
    """No timer runs in a pause, so a dose may have been missed without hearing of it."""
    return MISSED if dose.is_open and now >= ends_at(person, habit, dose) else dose.state


def of_day(person: Person, name: str, day: int, now: float) -> list[Dose]:
    """The stored ones, fitted to the habit's times as they now stand. It changes nothing."""
    habit, start = person.habits[name], person.preferences.day_start
    stored, terms, first = habit.doses_on(day, start), habit.on(day), first_minute(day, start)
    times = terms.remind_at if terms and _has_doses(person, name, terms, day, now) else ()
    walls = sorted(first + (minute - start) % MINUTES_A_DAY for minute in times)
    if walls == [dose.wall for dose in stored]:
        return stored
    since = max(now - 0.001, habit.now.set_at)
    fresh = [Dose(wall, since) for wall in walls if all(wall != each.wall for each in stored)]
    if terms and not stored:
        return _as_logged(person, name, terms, day, fresh)
    gone = [dose for dose in stored if dose.wall not in walls]
    kept = [dose for dose in stored if dose.wall in walls]
    return sorted([*kept, *_moved(person, habit, gone, fresh, now)], key=lambda dose: dose.wall)


def _has_doses(person: Person, name: str, terms: Terms, day: int, now: float) -> bool:
    if not terms.has_doses:
        return False
    if terms.weekly and day == (today := records.present_day(person, now)).day:
        return records.progress(person, name, today).due
    return bool(terms.weekdays >> calendar.weekday(day) & 1)


def _moved(
    person: Person, habit: Habit, gone: list[Dose], fresh: list[Dose], now: float
) -> Iterable[Dose]:
    """Gives each new time the dose that it stands in for. One that was settled is never lost."""
    pairs = zip(gone, fresh, strict=True) if len(gone) == len(fresh) else product(gone, fresh)
    for old, new in sorted(pairs, key=lambda p: (not p[0].ticks, abs(p[0].wall - p[1].wall))):
        if old in gone and new in fresh:
            gone.remove(old)
            fresh.remove(new)
            was = (*old.was, old.wall)[-4:]
            if old.ticks:
                yield replace(old, wall=new.wall, was=was)
            elif time_of(person, new) > now or _would_crowd(person, habit, old, new):
                yield replace(new, was=was)
            else:  # its new time has gone by, so today's reminder keeps the old one
                yield replace(old, wall=new.wall, was=was, until=reminder_at(person, old) or 0.0)
    yield from (*fresh, *(dose for dose in gone if dose.ticks))


def _would_crowd(person: Person, habit: Habit, old: Dose, new: Dose) -> bool:
    """Whether its old time is so near the next dose's that two reminders would invite two."""
    following = ends_at(person, habit, new)
    return following - time_of(person, old) < (following - time_of(person, new)) / 4


def _as_logged(person: Person, name: str, terms: Terms, number: int, new: list[Dose]) -> list[Dose]:
    """What was logged before the habit had doses settles those whose time had come, or one."""
    if not new or number > person.day.day:
        return new
    day = next((d for d in (person.day, *person.days) if d.day == number), Day())
    amount, taken = day.amounts.get(name), 0
    if name in day.tasks:
        latest = person.last_task_at + (REPEAT if amount else 0)
        taken = sum(time_of(person, dose) <= latest for dose in new)
        taken = max(1, min(taken, round(amount / terms.share) if amount and terms.share else taken))
    for dose in new[:taken]:
        dose.state, dose.ticks = TAKEN, ((UNKNOWN_TIME, amount and amount / taken),)
    for dose in new[taken:][: name in day.skipped]:
        dose.state, dose.ticks = SKIPPED, ((UNKNOWN_TIME, None),)
    return new


def open_today(person: Person, name: str, day: Day, now: float) -> list[Dose]:
    habit, found = person.habits[name], of_day(person, name, day.day, now)
    return [dose for dose in found if dose.is_open and now < ends_at(person, habit, dose)]


def near(person: Person, name: str, at: float) -> list[Dose]:
    """The stored doses that a signal which names none can be for, nearest first."""
    habit, chosen = person.habits[name], person.preferences
    today = habit.doses_on(calendar.day_of(at, chosen.timezone, chosen.day_start), chosen.day_start)

    def distance(dose: Dose) -> float:
        own = time_of(person, dose)
        return min(abs(at - own), abs(at - (dose.until or own)))

    def counts(dose: Dose) -> bool:
        has_come = time_of(person, dose) <= at
        # It is still asked for if it was put off, or if today has no dose to take its place.
        is_awaited = has_come and (dose.until or not today) and at < ends_at(person, habit, dose)
        reach = COUNTS_NEXT_DAY if has_come else COUNTS_DAY_BEFORE
        return dose in today or bool(is_awaited) or distance(dose) <= reach

    return sorted(filter(counts, habit.doses), key=distance)


def meant(person: Person, name: str, at: float, settles_as: str) -> list[Dose]:
    """For a tick or a skip that names no dose: those that it may settle, likeliest first.

    A repeat gets the dose that is settled already, so that it never silences a later one.
    """
    close, settled = near(person, name, at), {TAKEN, settles_as}
    waiting = [dose for dose in close if dose.state not in settled]
    if any(abs(at - time_of(person, dose)) <= REPEAT for dose in waiting):
        return waiting
    earlier = [(abs(at - tick), d) for d in person.habits[name].doses for tick, _ in d.ticks]
    repeated = [dose for gap, dose in sorted(earlier, key=lambda each: each[0]) if gap <= REPEAT]
    return repeated[:1] or waiting or close[:1]
