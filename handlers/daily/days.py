"""The subject's days: opening and closing them, and finding the one a late signal belongs to."""

from copy import copy
from datetime import date

from handrail.fsm import calendar
from handrail.fsm.calendar import HOUR
from handrail.handlers.daily import domains, watch
from handrail.handlers.daily.offers import task_cap
from handrail.handlers.daily.tally import add_day, baseline
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Day, Person, Today
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import RECOVERY_RAMP

FRIDAY, SATURDAY = 4, 5
# Shorter than any day that a change to summer time makes.
SHORT_DAY = 22 * HOUR


def day_starts_at(person: Person, day: int) -> float:
    return calendar.wall_instant(day, person.preferences.day_start, person.preferences.timezone)


def day_at(person: Person, instant: float) -> int:
    return calendar.day_of(instant, person.preferences.timezone, person.preferences.day_start)


def open_day(person: Person, day: int, started_at: float) -> None:
    ends_at = max(started_at, day_starts_at(person, day + 1))
    person.day = Day(day, started_at, cut_short=ends_at - started_at < SHORT_DAY)
    person.today = Today(ends_at)


def close_day(turn: Turn, next_day: int | None = None) -> bool:
    """Closes today and opens the next. Says whether that broke a streak."""
    person, profile = turn.person, turn.profile
    day, ramp, breaks = person.day, person.ramp, person.tally.breaks
    day.excused = day.excused or calendar.weekday(day.day) in person.preferences.rest_days
    day.away = person.resting and person.resting_since <= day.started_at
    day.paused = day.paused or person.paused
    columns: dict[str, object] = {"mode": person.mode, "task_cap": task_cap(person, turn.program)}
    if not person.resting:
        person.silent_days = 0 if person.today.heard else person.silent_days + 1
        if ramp and person.mode == RECOVERY_RAMP:
            planned = ramp.days[ramp.day - 1].tasks
            plan_done = bool(day.tasks) and all(task in day.tasks for task in planned)
            columns.update(protocol=ramp.name, protocol_day=ramp.day, plan_done=plan_done)
            turn.announce(on.DAY_ENDING, plan_done)
    _record(turn, day, add_day(person.tally, day, profile), person.tally.streak, columns)
    person.days.append(day)
    if next_day is None:
        open_day(person, day.day + 1, person.today.ends_at)
    else:
        open_day(person, next_day, day_starts_at(person, next_day))
    month = calendar.iso_date(day.day)[:7]
    if date.fromordinal(person.day.day).day <= person.day.day - day.day:
        turn.closed_months += (month,)
    while person.days and person.days[0].day < person.day.day - profile.days_kept:
        oldest = person.days.pop(0)
        add_day(person.base, oldest, profile)
        domains.retire(person, oldest)
        person.base_through = oldest.day
    report_baseline(turn)
    return person.tally.breaks > breaks


def catch_up(turn: Turn) -> None:
    """Closes the days that went by during a rest, when no timer ran."""
    person = turn.person
    while person.today.ends_at <= turn.now:
        oldest_reachable = day_at(person, turn.now) - turn.profile.calendar.backfill_days
        close_day(turn, oldest_reachable if oldest_reachable > person.day.day + 1 else None)


def _record(turn: Turn, day: Day, survival: bool, streak: int, columns: dict[str, object]) -> None:
    iso_date = calendar.iso_date(day.day)
    turn.record(
        "days",
        f"{turn.person.origin}-{iso_date}",
        date=iso_date,
        started_at=day.started_at,
        tasks=len(day.tasks),
        check_ins=day.check_ins,
        mood=day.mood,
        survival=survival,
        streak_days=streak,
        building_minutes=day.building,
        practice_minutes=day.practice,
        excused=day.excused or day.cut_short,
        excused_domains=day.excused_domains or None,
        sheltered=day.sheltered,
        away=day.away or day.paused,
        **columns,
    )


def is_too_late(turn: Turn) -> bool:
    person = turn.person
    if turn.now - turn.at < calendar.DAY:
        return False
    day = day_at(person, turn.at)
    too_old = day < day_at(person, turn.now) - turn.profile.calendar.backfill_days
    return too_old or day <= person.base_through


def day_of_signal(person: Person, at: float) -> Day:
    """The day that holds `at`. Days from before the first signal are made as needed."""
    if at >= person.day.started_at:
        return person.day
    for day in reversed(person.days):
        if at >= day.started_at:
            return day
    first = person.days[0] if person.days else person.day
    while at < first.started_at and first.day - 1 > person.base_through:
        number = first.day - 1
        excused = calendar.weekday(number) in person.preferences.rest_days
        first = Day(number, day_starts_at(person, number), excused=excused, unseen=True)
        person.days.insert(0, first)
    return first


def add_up_again(turn: Turn, changed: Day) -> None:
    """Works out the streak and the survival days anew after a late signal."""
    person = turn.person
    before = {day for day, _ in person.tally.past_streaks}
    tally = person.tally = copy(person.base)
    for day in person.days:
        survival = add_day(tally, day, turn.profile)
        if day.day >= changed.day:
            _record(turn, day, survival, tally.streak, {})
    _follow_breaks(turn, before)
    report_baseline(turn)
    turn.announce(on.BACKFILL)
    watch.look_back(turn)


def _follow_breaks(turn: Turn, before: set[int]) -> None:
    """A break that vanished either never happened, or came a day or so later than it seemed."""
    person = turn.person
    after = {day for day, _ in person.tally.past_streaks}
    for gone in (day for day in before - after if day > person.base_through):
        moved_to = min((day for day in after - before if day > gone), default=None)
        turn.announce(on.BREAK_MOVED, (gone, moved_to))


def report_baseline(turn: Turn) -> None:
    person = turn.person
    tally = person.tally
    if tally.baseline_shifts > person.baseline_shifts_told:
        mean, limit = baseline(tally, turn.profile.baseline)
        turn.emit(
            "baseline_shift",
            baseline=round(mean, 3),
            average=round(tally.mood_average, 3),
            limit=round(limit, 3),
        )
        turn.raise_flag("baseline_shift")
        turn.say("baseline.gentle")
    person.baseline_shifts_told = tally.baseline_shifts


def weekend_starts_at(turn: Turn) -> float:
    return turn.time_today(calendar.minutes(turn.profile.calendar.weekend_starts))


def is_weekend(turn: Turn) -> bool:
    weekday = calendar.weekday(turn.person.day.day)
    return weekday > FRIDAY or (weekday == FRIDAY and turn.now >= weekend_starts_at(turn))


def follow_weekend(turn: Turn) -> None:
    """Opens or closes the weekend window. Travel never closes one that has opened."""
    person = turn.person
    saturday = person.day.day + SATURDAY - calendar.weekday(person.day.day)
    if person.weekend == saturday:
        return
    if person.weekend:
        person.weekend = 0
        turn.announce(on.WEEKEND_ENDED)
    if is_weekend(turn):
        person.weekend = saturday
        turn.announce(on.WEEKEND_BEGAN)
