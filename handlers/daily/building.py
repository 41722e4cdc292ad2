"""Counts building: what the host reports, and long silences in the person's private hours."""

from handrail.fsm import calendar
from handrail.fsm.calendar import DAY, HOUR, MINUTE
from handrail.handlers.daily import days
from handrail.handlers.model.person import Day
from handrail.handlers.model.signals import Activity
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import CARETAKER

TIMER = "stretch"
ACTIVITIES = "activity_classification"


def _record(turn: Turn, row: str, kind: str, start: float, end: float, **more: object) -> None:
    minutes = round((end - start) / MINUTE, 3)
    turn.record(
        ACTIVITIES,
        row,
        activity_type=kind,
        started_at=start,
        ended_at=end,
        duration_minutes=minutes,
        **more,
    )


def add_activity(turn: Turn, signal: Activity, day: Day) -> None:
    person, row = turn.person, turn.new_id()
    start = turn.at - signal.minutes * MINUTE
    _record(turn, row, signal.activity, start, turn.at, was_interrupted=False, inferred=False)
    _replace_guess(turn, start)
    if signal.activity == "building":
        person.last_building = row
    elif signal.activity == "session":
        day.had_session = True
    earlier = max(0.0, day.started_at - start) / MINUTE
    _add_minutes(day, signal.activity, signal.minutes - earlier)
    if earlier:
        before = days.day_of_signal(person, day.started_at - 1)
        _add_minutes(before, signal.activity, earlier)
        days.add_up_again(turn, before)


def take_back(minutes: float, day: Day, at: float) -> None:
    day.building = max(0.0, day.building - min(minutes, (at - day.started_at) / MINUTE))


def _add_minutes(day: Day, activity: str, minutes: float) -> None:
    if activity == "building":
        day.building += minutes
    elif activity == "protocol_task":
        day.practice += minutes


def _replace_guess(turn: Turn, start: float) -> None:
    """A report of what the person was doing overrules the guess for the same minutes."""
    person = turn.person
    if person.stretch is None:
        return
    row, guessed_from, guessed_to = person.stretch
    overlap = (min(turn.at, guessed_to) - max(start, guessed_from)) / MINUTE
    if (overlap := min(overlap, person.today.inferred_building)) > 0:
        person.today.inferred_building -= overlap
        person.day.building -= overlap
        person.stretch = (row, guessed_from, guessed_to - overlap * MINUTE)
        _record(turn, row, "building", guessed_from, person.stretch[2])


def _window(turn: Turn, span: tuple[int, int], after: float) -> tuple[float, float]:
    zone = turn.person.preferences.timezone
    opens = calendar.next_instant(after, span[0], zone)
    return opens, calendar.next_instant(opens, span[1], zone)


def _latest_window(turn: Turn, span: tuple[int, int]) -> tuple[float, float]:
    window = _window(turn, span, turn.now - 2 * DAY)
    while (following := _window(turn, span, window[0]))[0] <= turn.now:
        window = following
    return window


def count_silence(turn: Turn) -> bool:
    """Adds the silent stretch that is under way, if long enough. Says whether it added any."""
    person = turn.person
    span = person.preferences.private_hours
    # The silence of someone who is very low is not tinkering.
    if span is None or person.resting or person.mode == CARETAKER:
        return False
    opens, closes = _latest_window(turn, span)
    start, end = max(opens, person.last_heard_at), turn.now
    # A window that has closed was dealt with by its timers.
    if turn.now > closes or end - start < turn.profile.build_not_do.stretch_minutes * MINUTE:
        return False
    if person.stretch is None or person.stretch[1] != start:
        person.stretch = (turn.new_id(), start, start)
        turn.record(ACTIVITIES, person.stretch[0], was_interrupted=False, inferred=True)
    row, _, counted_to = person.stretch
    minutes = (end - counted_to) / MINUTE
    person.stretch, person.last_building = (row, start, end), row
    person.day.building += minutes
    person.today.inferred_building += minutes
    _record(turn, row, "building", start, end)
    return minutes > 0


def schedule(turn: Turn) -> None:
    person = turn.person
    person.timers.pop(TIMER, None)
    span = person.preferences.private_hours
    if span is None:
        return
    needed = turn.profile.build_not_do.stretch_minutes * MINUTE
    opens, closes = _latest_window(turn, span)
    first_counts = max(opens, person.last_heard_at) + needed
    if turn.now < closes and first_counts <= closes:
        hourly = min(turn.now + HOUR, closes)
        person.timers[TIMER] = first_counts if first_counts > turn.now else hourly
    else:
        opens, closes = _window(turn, span, turn.now)
        if opens + needed <= closes:
            person.timers[TIMER] = opens + needed
