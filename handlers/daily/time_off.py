"""Excused days: one, or a range, which may lie ahead."""

from handrail.fsm import calendar
from handrail.fsm.errors import SignalError
from handrail.handlers.model.habit_signals import MOST_DAYS_EXCUSED, DayExcused
from handrail.handlers.model.person import Day, Person, TimeOff
from handrail.handlers.model.turn import Turn

MOST_AHEAD = 50
MOST_KEPT = 200
MOST_DOMAINS = 100


def span_of(signal: DayExcused, day: int) -> tuple[int, int]:
    first = signal.first.toordinal() if signal.first else day
    return first, signal.until.toordinal() if signal.until else max(first, day)


def check(person: Person, signal: DayExcused, at: float) -> None:
    day = calendar.day_of(at, person.preferences.timezone, person.preferences.day_start)
    first, last = span_of(signal, day)
    if last < first:
        raise SignalError("until", "is before the signal's own day; give from as well")
    if last - first >= MOST_DAYS_EXCUSED:
        raise SignalError("until", f"a range may have {MOST_DAYS_EXCUSED} days at most")
    if last > day and sum(each.last > day for each in person.time_off) >= MOST_AHEAD:
        raise SignalError("until", f"{MOST_AHEAD} ranges already lie ahead")


def covers(person: Person, day: int) -> bool:
    return any(each.first <= day <= each.last and not each.domain for each in person.time_off)


def mark(person: Person, day: Day) -> None:
    for each in person.time_off:
        if each.first <= day.day <= each.last:
            if each.domain is None:
                day.excused = True
            elif each.domain not in day.excused_domains:
                day.excused_domains = (*day.excused_domains, each.domain)[-MOST_DOMAINS:]


def excuse(turn: Turn, signal: DayExcused, day: Day) -> Day | None:
    """Returns the earliest closed day that it changed."""
    person = turn.person
    first, last = span_of(signal, day.day)
    kept = [each for each in person.time_off if each.last > person.base_through]
    kept.append(TimeOff(first, last, signal.domain, turn.at))
    person.time_off = sorted(kept, key=lambda each: each.last)[-MOST_KEPT:]
    mark(person, person.day)
    closed = [d for d in person.days if first <= d.day <= last] if first < person.day.day else []
    for each in closed:
        mark(person, each)
    return closed[0] if closed else None


def end_early(person: Person, set_at: float) -> bool:
    """For a range that was set too long ago to be taken back. The days that are over stay."""
    today = person.day
    running = [each for each in person.time_off if each.set_at == set_at and each.last >= today.day]
    for each in running:
        each.last = today.day - 1
    if running:
        today.excused, today.excused_domains = False, ()
        mark(person, today)
    return bool(running)


def take_back(person: Person, signal: DayExcused, day: Day, at: float) -> None:
    first, last = span_of(signal, day.day)
    if (entry := TimeOff(first, last, signal.domain, at)) in person.time_off:
        person.time_off.remove(entry)
    for each in (*person.days, person.day):
        if first <= each.day <= last:
            if signal.domain is None:
                is_rest = calendar.weekday(each.day) in person.preferences.rest_days
                each.excused = is_rest and each is not person.day
            each.excused_domains = tuple(d for d in each.excused_domains if d != signal.domain)
            mark(person, each)
