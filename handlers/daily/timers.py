"""The passing of time: which timers a subject has, what each does, and resting and waking."""

from collections.abc import Callable

from handrail.fsm import calendar
from handrail.handlers.briefing import briefing_keys
from handrail.handlers.daily import building, days
from handrail.handlers.dispatch import announce, settle_mode
from handrail.handlers.machines import deletion_hold as deletion
from handrail.handlers.machines import ramp as ramps
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.gate import DELETION_REMINDER
from handrail.handlers.speaking.speaker import QUIET_END, RETRY, recall, speak

PAUSE_END = "pause_end"
_WHILE_RESTING = (deletion.TIMER, PAUSE_END)
_OF_THE_CALENDAR = ("day_close", "weekend", "briefing", "evening", QUIET_END, building.TIMER)


def next_due(person: Person) -> float | None:
    timers = person.timers
    if person.paused or person.dormant:
        return min((timers[name] for name in _WHILE_RESTING if name in timers), default=None)
    return min(timers.values()) if timers else None


def _first_due(person: Person, now: float) -> str | None:
    due = [name for name, at in person.timers.items() if at <= now]
    if due and person.resting:
        due = [name for name in due if name in _WHILE_RESTING]
    if len(due) > 1:
        due.sort(
            key=lambda name: (person.timers[name], _ORDER.get(name, _ORDER["briefing"] - 1), name)
        )
    return due[0] if due else None


def fire_due(turn: Turn, punctual: bool) -> None:
    """Fires each timer that is due by `turn.now`, at its own time and in order."""
    person, until = turn.person, turn.now
    turn.replying = turn.late = False
    while (due := next_due(person)) is not None and due <= until:
        turn.now = turn.at = person.clock = max(due, person.clock)
        turn.delay = 0.0 if punctual else until - turn.now
        while name := _first_due(person, turn.now):
            _fire(turn, name)
            settle_mode(turn)
        speak(turn)
        schedule_follow_ups(turn)
    turn.now = turn.at = until


def _fire(turn: Turn, name: str) -> None:
    del turn.person.timers[name]
    if action := _ACTIONS.get(name):
        action(turn)
    else:
        announce(turn, name)


def schedule_day(turn: Turn, *, opening: bool = False) -> None:
    """Sets the calendar's timers from the subject's settings as they now stand."""
    person, timers = turn.person, turn.person.timers
    for name in _OF_THE_CALENDAR:
        # One that is due this instant, at the turn of the day, must still fire.
        if not opening or timers.get(name, 0) > turn.now:
            timers.pop(name, None)
    timers["day_close"] = person.today.ends_at
    briefing = turn.time_today(person.preferences.briefing_at)
    if not person.today.briefed and (briefing > turn.now or (opening and briefing == turn.now)):
        timers["briefing"] = briefing
    if calendar.weekday(person.day.day) == days.FRIDAY and not person.weekend:
        timers["weekend"] = max(turn.now, days.weekend_starts_at(turn))
    building.schedule(turn)


def schedule_follow_ups(turn: Turn) -> None:
    """The evening round and the end of quiet hours get a timer only when something waits."""
    person = turn.person
    if not person.pending and "work_stress" not in person.episodes:
        return
    preferences, timers = person.preferences, person.timers
    waits = {pending.waits_for for pending in person.pending.values()}
    if "evening" not in timers and (RETRY in waits or "work_stress" in person.episodes):
        evening = calendar.minutes(turn.profile.calendar.evening_round)
        timers["evening"] = calendar.next_instant(turn.now, evening, preferences.timezone)
    if QUIET_END not in timers and QUIET_END in waits:
        quiet, zone = preferences.quiet_hours, preferences.timezone
        asleep = quiet and calendar.within(calendar.minute_of(turn.now, zone), quiet)
        timers[QUIET_END] = (
            calendar.next_instant(turn.now, quiet[1], zone)
            if quiet and asleep
            else turn.now + calendar.MINUTE
        )


def begin_coaching(turn: Turn) -> None:
    person = turn.person
    today = person.abstaining_since = days.day_at(person, turn.now)
    days.open_day(person, today, days.day_starts_at(person, today))
    person.last_heard_at = turn.now
    days.follow_weekend(turn)
    settle_mode(turn)
    schedule_day(turn)


def wake(turn: Turn) -> None:
    """Ends a pause or dormancy. What fell due meanwhile catches up without a word."""
    person, said = turn.person, list(turn.to_say)
    days.catch_up(turn)
    if person.paused and turn.now > person.day.started_at:
        person.day.paused = True
    rested_days = person.day.day - days.day_at(person, person.resting_since)
    person.paused = person.dormant = False
    person.silent_days = 0
    person.last_heard_at = turn.now
    for name in (PAUSE_END, *_OF_THE_CALENDAR):
        person.timers.pop(name, None)
    if rested_days >= turn.profile.calendar.fresh_start_days:
        announce(turn, "fresh_start")
        ramps.cancel(turn)
        person.day.ends_run = True
        person.pending = {k: p for k, p in person.pending.items() if k == DELETION_REMINDER}
    announce(turn, "woke")
    if rested_days == 1:
        announce(turn, "day_closed")  # a pause overnight must not hide yesterday
    for name in sorted(person.timers, key=person.timers.__getitem__):
        if name != deletion.TIMER and person.timers.get(name, float("inf")) <= turn.now:
            _fire(turn, name)
    days.follow_weekend(turn)
    settle_mode(turn)
    schedule_day(turn, opening=not turn.replying)
    turn.to_say = said


def _close_day(turn: Turn) -> None:
    person, rules = turn.person, turn.profile.calendar
    broke = days.close_day(turn)
    announce(turn, "day_closed")
    if broke:
        announce(turn, "streak_broke")
    days.follow_weekend(turn)
    schedule_day(turn, opening=True)
    collapsed = "depression_collapse" in person.episodes
    patience = rules.dormant_after_days_in_collapse if collapsed else rules.dormant_after_days
    if person.silent_days >= patience:
        person.dormant = True
        person.resting_since = turn.now


def _brief(turn: Turn) -> None:
    turn.person.today.briefed = True
    announce(turn, "briefing")
    recall(turn, RETRY, QUIET_END)
    turn.to_say = list(dict.fromkeys((*turn.to_say, *briefing_keys(turn.person))))


def _evening_round(turn: Turn) -> None:
    announce(turn, "evening")
    recall(turn, RETRY)


def _count_silence(turn: Turn) -> None:
    if building.count_silence(turn):
        announce(turn, "stretch")
    building.schedule(turn)


_ACTIONS: dict[str, Callable[[Turn], None]] = {
    PAUSE_END: wake,
    building.TIMER: _count_silence,
    "day_close": _close_day,
    "weekend": days.follow_weekend,
    deletion.TIMER: deletion.ripen,
    "briefing": _brief,
    "evening": _evening_round,
    QUIET_END: lambda turn: recall(turn, QUIET_END),
}
# Timers of one instant fire in this order, with the failure modes' own in the middle.
_ORDER = {name: position for position, name in enumerate(_ACTIONS)}
