"""The passing of time: the calendar's own timers, and firing those and the machines' in order."""

from collections.abc import Callable
from math import inf

from handrail.fsm import calendar
from handrail.handlers.daily import briefing, building, days, reminders, watch
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.speaker import QUIET_END, RETRY, recall, speak
from handrail.handlers.vocabulary import FAILURE_MODES

_OF_THE_CALENDAR = (
    "day_close",
    "weekend",
    "briefing",
    "evening",
    QUIET_END,
    building.TIMER,
    briefing.SNOOZE,
)


def _rests(timer: str) -> bool:
    """The calendar's timers and the built-in failure modes' stand still during a rest."""
    machine, _, own = timer.partition(":")
    return not own or machine in FAILURE_MODES


def next_due(person: Person) -> float | None:
    timers = person.timers
    if person.resting:
        return min((due for name, due in timers.items() if not _rests(name)), default=None)
    return min(timers.values()) if timers else None


def _first_due(turn: Turn) -> str | None:
    person, now = turn.person, turn.now
    timers = person.timers
    if not timers or min(timers.values()) > now:
        return None
    resting, order = person.resting, turn.program.timer_order
    due = [name for name, at in timers.items() if at <= now and not (resting and _rests(name))]
    if len(due) > 1:
        due.sort(key=lambda name: (timers[name], _ORDER.get(name, _MACHINES), order[name]))
    return due[0] if due else None


def fire_due(turn: Turn, punctual: bool, most: float = inf, through: float = inf) -> None:
    """Fires each timer that is due by `turn.now`, at its own time and in order. See `Elapsed`."""
    person, until = turn.person, turn.now
    turn.replying = turn.late = False
    while (due := next_due(person)) is not None and due <= min(until, through):
        if due > person.clock and (most := most - 1) < 0:
            return
        turn.now = turn.at = person.clock = max(due, person.clock)
        turn.delay = 0.0 if punctual else until - turn.now
        while name := _first_due(turn):
            _fire(turn, name)
            turn.settle()
        speak(turn)
        schedule_follow_ups(turn)
    turn.now = turn.at = min(until, through)


def _fire(turn: Turn, name: str) -> None:
    del turn.person.timers[name]
    if action := _ACTIONS.get(name):
        action(turn)
    else:
        machine, _, timer = name.partition(":")
        turn.program.ear[machine](turn, f":{timer}", None)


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
    if days.weekend_of(person, person.day.day) > person.day.day and not person.weekend:
        timers["weekend"] = max(turn.now, days.weekend_starts_at(turn))
    building.schedule(turn)
    if person.habits:
        reminders.schedule(turn)


def schedule_follow_ups(turn: Turn) -> None:
    """The evening round and the end of quiet hours get a timer only when something waits."""
    person = turn.person
    if not person.pending and "work_stress" not in person.episodes:
        return
    preferences, timers = person.preferences, person.timers
    waits = {pending.waits_for for pending in person.pending.values()}
    if "evening" not in timers and (RETRY in waits or "work_stress" in person.episodes):
        evening = turn.profile.calendar.round_at(preferences.work_hours)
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
    person.day.paused = person.paused
    days.follow_weekend(turn)
    turn.settle()
    schedule_day(turn)


def stop_calendar(person: Person) -> None:
    for name in _OF_THE_CALENDAR:
        person.timers.pop(name, None)


def fire_overdue(turn: Turn) -> None:
    """Fires, now, the timers that stood still during a rest and whose time has passed."""
    timers = turn.person.timers
    for name in sorted(filter(_rests, timers), key=timers.__getitem__):
        if timers.get(name, float("inf")) <= turn.now:
            _fire(turn, name)


def _close_day(turn: Turn) -> None:
    broke = days.close_day(turn)
    turn.announce(on.DAY_CLOSED)
    if broke:
        turn.announce(on.STREAK_BROKE)
    days.follow_weekend(turn)
    schedule_day(turn, opening=True)
    watch.look_back(turn)
    watch.mind_the_silence(turn)
    turn.announce(on.DAY_OPENED)


def _brief(turn: Turn) -> None:
    turn.person.today.briefed = True
    turn.announce(on.BRIEFING)
    recall(turn, RETRY, QUIET_END)
    briefing.choose_sections(turn)


def _evening_round(turn: Turn) -> None:
    turn.announce(on.EVENING)
    recall(turn, RETRY)


def _count_silence(turn: Turn) -> None:
    if building.count_silence(turn):
        turn.announce(on.STRETCH)
    building.schedule(turn)


_ACTIONS: dict[str, Callable[[Turn], None]] = {
    building.TIMER: _count_silence,
    "day_close": _close_day,
    "weekend": days.follow_weekend,
    "briefing": _brief,
    briefing.SNOOZE: briefing.say_it_again,
    reminders.TIMER: reminders.remind,
    "evening": _evening_round,
    QUIET_END: lambda turn: recall(turn, QUIET_END),
}
# Timers of one instant fire in this order, with the machines' own at the asterisk.
_IN_ORDER = (
    "rest:pause_ends",
    building.TIMER,
    "day_close",
    "weekend",
    "*",
    "briefing",
    briefing.SNOOZE,
    "evening",
    QUIET_END,
    reminders.TIMER,
)
_ORDER = {name: position for position, name in enumerate(_IN_ORDER)}
_MACHINES = _ORDER["*"]
