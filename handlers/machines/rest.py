"""Resting: a pause that the person asks for, or dormancy after a long silence.

During a rest no day closes, no built-in failure mode moves, and nothing is pushed but reminders of
essential habits.
"""

from handrail.fsm import calendar
from handrail.fsm.api import Edge, Machine, State, Timer, guard
from handrail.handlers.daily import days, dosing, reminders, timers
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Day, Person
from handrail.handlers.model.signals import Pause, Resume
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.gate import DELETION_REMINDER
from handrail.handlers.vocabulary import AWAKE, DORMANT, PAUSED

PAUSE_ENDS = Timer("pause_ends", label="the end that the person chose")


def pause_ends_at(person: Person, signal: Pause) -> float | None:
    until = signal.until
    return None if until is None else calendar.instant_of(until, person.preferences.timezone)


def take_pause(turn: Turn, signal: Pause, first: Day) -> None:
    """Marks the days that a pause covers. It begins a rest only if it is not over already."""
    person = turn.person
    until = pause_ends_at(person, signal)
    if not person.preferences.accepts("pause", turn.at):  # a later resume or pause has ended it
        later = person.preferences.chosen_at["pause"]
        until = later if until is None else min(until, later)
    for day in (*person.days, person.day) if person.coached else ():
        if day.day >= first.day and (until is None or day.started_at < until):
            day.paused = True
    if until is None or until > turn.now:
        turn.tell(REST, signal.type, until)
        turn.say(reminders.PAUSED)


def _silence(turn: Turn) -> dict[str, object]:
    person = turn.person
    return {"silent_days": person.silent_days, "in_a_collapse": bool(person.depression_level)}


@guard(
    "{p.calendar.dormant_after_days} silent days in a row, or "
    "{p.calendar.dormant_after_days_in_collapse} in a collapse",
    _silence,
)
def has_gone_quiet(turn: Turn) -> bool:
    person, rules = turn.person, turn.profile.calendar
    collapsed = person.depression_level
    patience = rules.dormant_after_days_in_collapse if collapsed else rules.dormant_after_days
    return person.silent_days >= patience


def note_the_time(turn: Turn) -> None:
    turn.person.resting_since = turn.now


def recall_messages(turn: Turn) -> None:
    turn.person.paused_at_id = turn.person.ids


def choose_the_reminders(turn: Turn) -> None:
    """A pause that only moves the end of another keeps what was chosen for that one."""
    person, chosen = turn.person, turn.signal.keep_essential
    if turn.move.source == PAUSED and not person.keeps_essential:
        dosing.pass_over_the_pause(turn)
    if chosen is not None or turn.move.source != PAUSED:
        person.keeps_essential = bool(chosen)
    person.timers.pop(reminders.TIMER, None)
    reminders.schedule(turn)


def set_the_end(turn: Turn) -> None:
    turn.stop_timer(PAUSE_ENDS)
    turn.start_timer(PAUSE_ENDS, turn.detail)


def close_the_days_that_passed(turn: Turn) -> None:
    person = turn.person
    if person.coached:
        days.catch_up(turn)
        if person.wants_no_reminders:
            dosing.pass_over_the_pause(turn)
        if person.paused and turn.now > person.day.started_at:
            person.day.paused = True


def catch_up_in_silence(turn: Turn) -> None:
    """The machines hear of what fell due during the rest, and what they would say is dropped."""
    person, said = turn.person, list(turn.to_say)
    if not person.coached:
        return
    rested_days = person.day.day - days.day_at(person, person.resting_since)
    person.silent_days = 0
    person.last_heard_at = turn.now
    timers.stop_calendar(person)
    if rested_days >= turn.profile.calendar.fresh_start_days:
        turn.announce(on.FRESH_START)
        person.day.ends_run = True
        person.pending = {k: p for k, p in person.pending.items() if k == DELETION_REMINDER}
    turn.announce(on.WOKE)
    if rested_days == 1:
        turn.announce(on.DAY_CLOSED)  # a pause overnight must not hide yesterday
    timers.fire_overdue(turn)
    days.follow_weekend(turn)
    turn.settle()
    timers.schedule_day(turn, opening=not turn.replying)
    turn.to_say = said


PAUSING = (recall_messages, choose_the_reminders, set_the_end)

# fmt: off
REST: Machine[Turn] = Machine("rest", [
    AWAKE,
    State("resting", enter=note_the_time, exit=close_the_days_that_passed, states=[State(PAUSED, timers=PAUSE_ENDS), DORMANT]),
], [
    Edge(AWAKE,   Pause,                PAUSED,  None,           PAUSING,             "pause"),
    Edge(PAUSED,  Pause,                None,    None,           PAUSING,             "pause_again"),
    Edge(PAUSED,  (Resume, PAUSE_ENDS), AWAKE,   None,           catch_up_in_silence, "resume"),
    Edge(AWAKE,   on.DAY_OPENED,        DORMANT, has_gone_quiet, (),                  "go_quiet"),
    Edge(DORMANT, on.HEARD_FROM,        AWAKE,   None,           catch_up_in_silence, "come_back"),
], silent=True)
# fmt: on
