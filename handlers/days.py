"""The subject's days: opening and closing them, and finding the one a late signal belongs to."""

from copy import copy
from datetime import date

from handrail.fsm import calendar
from handrail.fsm.calendar import HOUR
from handrail.fsm.effects import Event
from handrail.fsm.state import Day, State, Today
from handrail.fsm.turn import Turn
from handrail.handlers import domains, ramps
from handrail.handlers.dispatch import announce
from handrail.handlers.offers import task_cap
from handrail.handlers.tally import add_day, baseline

FRIDAY, SATURDAY = 4, 5
# Shorter than any day that a change to summer time makes.
SHORT_DAY = 22 * HOUR


def day_starts_at(state: State, day: int) -> float:
    return calendar.wall_instant(day, state.preferences.day_start, state.preferences.timezone)


def day_at(state: State, instant: float) -> int:
    return calendar.day_of(instant, state.preferences.timezone, state.preferences.day_start)


def open_day(state: State, day: int, started_at: float) -> None:
    ends_at = max(started_at, day_starts_at(state, day + 1))
    state.day = Day(day, started_at, cut_short=ends_at - started_at < SHORT_DAY)
    state.today = Today(ends_at)


def close_day(turn: Turn, next_day: int | None = None) -> bool:
    """Closes today and opens the next. Says whether that broke a streak."""
    state, profile = turn.state, turn.profile
    day, ramp, breaks = state.day, state.ramp, state.tally.breaks
    day.excused = day.excused or calendar.weekday(day.day) in state.preferences.rest_days
    day.away = state.resting and state.resting_since <= day.started_at
    day.paused = day.paused or state.paused
    columns: dict[str, object] = {"mode": state.mode, "task_cap": task_cap(state, profile)}
    if not state.resting:
        state.silent_days = 0 if state.today.heard else state.silent_days + 1
        ramp_day = ramp.day if ramp else None
        if ramp and (plan_done := ramps.close_day(turn)) is not None:
            columns.update(protocol=ramp.name, protocol_day=ramp_day, plan_done=plan_done)
    _record(turn, day, add_day(state.tally, day, profile), state.tally.streak, columns)
    state.days.append(day)
    if next_day is None:
        open_day(state, day.day + 1, state.today.ends_at)
    else:
        open_day(state, next_day, day_starts_at(state, next_day))
    month = calendar.iso_date(day.day)[:7]
    if date.fromordinal(state.day.day).day <= state.day.day - day.day:
        turn.closed_months += (month,)
    while state.days and state.days[0].day < state.day.day - profile.calendar.backfill_days:
        oldest = state.days.pop(0)
        add_day(state.base, oldest, profile)
        domains.retire(state, oldest)
        state.base_through = oldest.day
    report_baseline(turn)
    return state.tally.breaks > breaks


def catch_up(turn: Turn) -> None:
    """Closes the days that went by during a rest, when no timer ran."""
    state = turn.state
    while state.today.ends_at <= turn.now:
        oldest_reachable = day_at(state, turn.now) - turn.profile.calendar.backfill_days
        close_day(turn, oldest_reachable if oldest_reachable > state.day.day + 1 else None)


def _record(turn: Turn, day: Day, survival: bool, streak: int, columns: dict[str, object]) -> None:
    iso_date = calendar.iso_date(day.day)
    turn.record(
        "days",
        f"{turn.state.origin}-{iso_date}",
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
    state = turn.state
    if turn.now - turn.at < calendar.DAY:
        return False
    day = day_at(state, turn.at)
    too_old = day < day_at(state, turn.now) - turn.profile.calendar.backfill_days
    return too_old or day <= state.base_through


def day_of_signal(state: State, at: float) -> Day:
    """The day that holds `at`. Days from before the first signal are made as needed."""
    if at >= state.day.started_at:
        return state.day
    for day in reversed(state.days):
        if at >= day.started_at:
            return day
    first = state.days[0] if state.days else state.day
    while at < first.started_at and first.day - 1 > state.base_through:
        number = first.day - 1
        excused = calendar.weekday(number) in state.preferences.rest_days
        first = Day(number, day_starts_at(state, number), excused=excused, unseen=True)
        state.days.insert(0, first)
    return first


def add_up_again(turn: Turn, changed: Day) -> None:
    """Works out the streak and the survival days anew after a late signal."""
    state = turn.state
    before = {day for day, _ in state.tally.past_streaks}
    tally = state.tally = copy(state.base)
    for day in state.days:
        survival = add_day(tally, day, turn.profile)
        if day.day >= changed.day:
            _record(turn, day, survival, tally.streak, {})
    _follow_breaks(turn, before)
    report_baseline(turn)
    announce(turn, "backfill")


def _follow_breaks(turn: Turn, before: set[int]) -> None:
    """A break that vanished either never happened, or came a day or so later than it seemed."""
    state = turn.state
    after = {day for day, _ in state.tally.past_streaks}
    for gone in (day for day in before - after if day > state.base_through):
        moved_to = min((day for day in after - before if day > gone), default=None)
        last = state.memory.get("last_break")
        if moved_to and last and last["day"] == gone:
            last["day"] = moved_to
        if state.ramp and state.ramp.break_day == gone:
            state.ramp.break_day = moved_to
            if moved_to is None:
                ramps.cancel(turn)
                state.corrected_at_id = state.ids


def report_baseline(turn: Turn) -> None:
    state = turn.state
    tally = state.tally
    if tally.baseline_shifts > state.baseline_shifts_told:
        mean, limit = baseline(tally, turn.profile.baseline)
        turn.emit(
            Event,
            event="baseline_shift",
            baseline=round(mean, 3),
            average=round(tally.mood_average, 3),
            limit=round(limit, 3),
        )
    state.baseline_shifts_told = tally.baseline_shifts


def weekend_starts_at(turn: Turn) -> float:
    return turn.time_today(calendar.minutes(turn.profile.calendar.weekend_starts))


def is_weekend(turn: Turn) -> bool:
    weekday = calendar.weekday(turn.state.day.day)
    return weekday > FRIDAY or (weekday == FRIDAY and turn.now >= weekend_starts_at(turn))


def follow_weekend(turn: Turn) -> None:
    """Opens or closes the weekend window. Travel never closes one that has opened."""
    state = turn.state
    saturday = state.day.day + SATURDAY - calendar.weekday(state.day.day)
    if state.weekend == saturday:
        return
    if state.weekend:
        state.weekend = 0
        announce(turn, "weekend_ended")
    if is_weekend(turn):
        state.weekend = saturday
        announce(turn, "weekend_began")
