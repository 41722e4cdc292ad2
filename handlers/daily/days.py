"""The subject's days: opening and closing them, and finding the one a late signal belongs to."""

from copy import copy
from datetime import date

from handrail.fsm import calendar
from handrail.fsm.calendar import HOUR
from handrail.handlers.daily import domains, time_off, watch
from handrail.handlers.daily.offers import held_back, task_cap
from handrail.handlers.daily.tally import add_day, baseline
from handrail.handlers.habits import records
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Day, Person, Today
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import CLEAR, RECOVERY_RAMP

# Shorter than any day that a change to summer time makes.
SHORT_DAY = 22 * HOUR


def day_starts_at(person: Person, day: int) -> float:
    start = person.preferences.day_start
    return calendar.instant_in_day(day, start, person.preferences.timezone, start)


def day_at(person: Person, instant: float) -> int:
    return calendar.day_of(instant, person.preferences.timezone, person.preferences.day_start)


def open_day(person: Person, day: int, started_at: float) -> None:
    ends_at = max(started_at, day_starts_at(person, day + 1))
    person.day = Day(day, started_at, cut_short=ends_at - started_at < SHORT_DAY)
    person.today = Today(ends_at)
    time_off.mark(person, person.day)


def close_day(turn: Turn, next_day: int | None = None) -> bool:
    """Closes today and opens the next. Says whether that broke a streak."""
    person, profile = turn.person, turn.profile
    day, ramp, breaks = person.day, person.ramp, person.tally.breaks
    day.excused = day.excused or calendar.weekday(day.day) in person.preferences.rest_days
    day.away = person.resting and person.resting_since <= day.started_at
    day.paused = day.paused or person.paused
    columns: dict[str, object] = {"mode": person.mode, "task_cap": task_cap(person, turn.program)}
    if person.habits and not (day.sheltered or day.excused or person.resting):
        day.held_back = held_back(person, turn.program)
    if ramp and person.mode == RECOVERY_RAMP and not person.resting:
        planned = ramp.days[ramp.day - 1].tasks if person.uses_catalogue else ()
        plan_done = bool(day.tasks) and all(task in day.tasks for task in planned)
        columns.update(protocol=ramp.name, protocol_day=ramp.day, plan_done=plan_done)
        turn.announce(on.DAY_ENDING, plan_done)
    _record(turn, day, _add_up(turn, day), person.tally.streak, columns)
    if not person.resting:
        person.silent_days = 0 if person.today.heard else person.silent_days + _is_missed(turn)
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
        records.retire(person, oldest)
        person.base_through = oldest.day
    report_baseline(turn)
    return person.tally.breaks > breaks


def _add_up(turn: Turn, day: Day) -> bool:
    """Adds a closed day to the person's tally and their habits'. Says if it was a survival day."""
    person = turn.person
    day.free = records.nothing_owed(person, day)
    survival = add_day(person.tally, day, turn.profile)
    records.add_day(person, day)
    return survival


def _is_missed(turn: Turn) -> bool:
    """Whether silence today means anything. It does not when nothing was expected of it."""
    person, day = turn.person, turn.person.day
    if person.tally.run or person.risk != CLEAR:
        return True
    lately_heard = turn.now - person.last_heard_at < 7 * calendar.DAY
    return not ((day.free and lately_heard) or time_off.covers(person, day.day))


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


def is_too_late(turn: Turn, at: float) -> bool:
    person = turn.person
    if turn.now - at < calendar.DAY:
        return False
    day = day_at(person, at)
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
        time_off.mark(person, first)
        person.days.insert(0, first)
    return first


def add_up_again(turn: Turn, changed: Day, *, announce: bool = True) -> None:
    """Works out the streak and the survival days anew after a late signal."""
    person = turn.person
    before = {day for day, _ in person.tally.past_streaks}
    tally = person.tally = copy(person.base)
    records.rewind(person)
    for day in person.days:
        survival = _add_up(turn, day)
        if day.day >= changed.day:
            _record(turn, day, survival, tally.streak, {})
    _follow_breaks(turn, before)
    if announce:
        announce_the_change(turn)


def announce_the_change(turn: Turn) -> None:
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


def mark_present(turn: Turn, first: Day) -> None:
    """A late signal shows that the person was not dormant after all, only offline."""
    for day in turn.person.days:
        if 0 <= day.day - first.day <= turn.profile.calendar.dormant_after_days and not day.paused:
            # These days were protecting their streak, and hearing from them must not cost it.
            day.cut_short, day.away = day.cut_short or day.away, False


def shelter_late(turn: Turn, first: Day, days_more: int, cause: float) -> None:
    """Shelters the days that a late signal would have sheltered, had it come in time."""
    for day in (*turn.person.days, turn.person.day):
        if 0 <= day.day - first.day <= days_more:
            day.sheltered, day.showed_up = True, day.showed_up or day.visited
            day.sheltered_by = (*day.sheltered_by, cause)[:8]


def weekend_of(person: Person, day: int) -> int:
    """The first day of the weekend that a day is in, or is the eve of. 0 for any other day."""
    weekend = person.preferences.weekend_days
    if calendar.weekday(day) not in weekend:
        return day + 1 if calendar.weekday(day + 1) in weekend else 0
    while calendar.weekday(day - 1) in weekend:
        day -= 1
    return day


def day_after_weekend(person: Person, first: int) -> int:
    while calendar.weekday(first) in person.preferences.weekend_days:
        first += 1
    return first


def weekend_starts_at(turn: Turn) -> float:
    return turn.time_today(calendar.minutes(turn.profile.calendar.weekend_starts))


def is_weekend(turn: Turn) -> bool:
    today = turn.person.day.day
    first = weekend_of(turn.person, today)
    return first > 0 and (first <= today or turn.now >= weekend_starts_at(turn))


def follow_weekend(turn: Turn) -> None:
    """Opens or closes the weekend window. Travel never closes one that has opened."""
    person = turn.person
    first = weekend_of(person, person.day.day)
    if person.weekend == first:
        return
    if person.weekend:
        person.weekend = 0
        turn.announce(on.WEEKEND_ENDED)
    if is_weekend(turn):
        person.weekend = first
        turn.announce(on.WEEKEND_BEGAN)
