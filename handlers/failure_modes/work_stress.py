"""Functioning, with nothing to spare: silence by day, and one kind thing in the evening."""

from collections.abc import Callable

from msgspec import Struct

from handrail.fsm.api import Edge, activate, guard, say
from handrail.fsm.calendar import HOUR, WEEKDAYS, weekday
from handrail.handlers.daily.days import shelter_late
from handrail.handlers.daily.offers import held_back, is_day_off, offered_tasks
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    escalate,
    open_episode,
    resolve,
    start_afresh,
)
from handrail.handlers.model import occasions as on
from handrail.handlers.model.limits import Coach
from handrail.handlers.model.person import Person
from handrail.handlers.model.signals import (
    Activity,
    AppOpened,
    CheckIn,
    WorkStressReported,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import Content, Line, offering
from handrail.handlers.vocabulary import WORK_STRESS, WORKING_HOURS

NAME = "work_stress"
OPEN = STRAINED, PROLONGED = "strained", "prolonged"
REPORTS = (CheckIn, WorkStressReported)
NEW_DAY = (on.DAY_CLOSED, on.WOKE)
SPENT = ("low", "depleted")
WEEKDAYS_KEPT = 6


class Strain(Struct, omit_defaults=True):
    confirmed_at: float = 0.0  # the latest sign of it in this episode
    confirmed_on: int = 0
    stress_weekdays: tuple[int, ...] = ()  # on which the latest episodes opened


Turn = CoachTurn[Strain]


def _check_in(turn: Turn) -> dict[str, object]:
    signal = turn.signal
    if not isinstance(signal, CheckIn):
        return {"reported": isinstance(signal, WorkStressReported)}
    return {
        "exec_function": signal.exec_function,
        "anxiety": signal.anxiety,
        "energy": signal.energy,
        "part_of_day": turn.part_of_day(turn.at),
    }


def _unconfirmed_days(turn: Turn) -> int:
    return max(0, turn.person.day.day - turn.data.confirmed_on - 1)


def _days(turn: Turn) -> dict[str, object]:
    return {
        "day_of_episode": turn.person.day.day - turn.episode.opened_day + 1,
        "closed_days_unconfirmed": _unconfirmed_days(turn),
    }


@guard(
    "it is reported; or before evening, executive function is low or depleted, anxiety "
    "{p.work_stress.anxiety:g} or more and energy {p.work_stress.energy:g} or more",
    _check_in,
)
def is_strained(turn: Turn) -> bool:
    signal, rules = turn.signal, turn.profile.work_stress
    if not isinstance(signal, CheckIn):
        return isinstance(signal, WorkStressReported)
    return (
        signal.exec_function in SPENT
        and (signal.anxiety or 0) >= rules.anxiety
        and (signal.energy or 0) >= rules.energy
        and turn.part_of_day(turn.at) in WORKING_HOURS
    )


@guard("it is reported again, or executive function is low or depleted", _check_in)
def is_confirmed(turn: Turn) -> bool:
    signal = turn.signal
    if isinstance(signal, CheckIn):
        return signal.exec_function in SPENT
    return not isinstance(signal, Activity) or signal.activity == "work_stress"


@guard("executive function is medium or high", _check_in)
def has_eased(turn: Turn) -> bool:
    signal, today = turn.signal, turn.person.today
    latest = (today.exec_function, today.exec_function_at)
    level, at = (signal.exec_function, turn.at) if isinstance(signal, CheckIn) else latest
    return level in ("medium", "high") and at >= turn.data.confirmed_at


@guard("{p.work_stress.timeout_days} closed days with nothing that confirms it", _days)
def has_faded(turn: Turn) -> bool:
    return _unconfirmed_days(turn) >= turn.profile.work_stress.timeout_days


@guard("it is day {p.work_stress.prolonged_from_day} of the episode", _days)
def goes_on(turn: Turn) -> bool:
    day = turn.person.day.day - turn.episode.opened_day + 1
    return day >= turn.profile.work_stress.prolonged_from_day


def _missed_usual_hours(person: Person, now: float) -> int:
    """Hours earlier today that had no signal, though on most recent days they did."""
    days, today = person.days, person.day
    return sum(
        not today.active_hours >> hour & 1
        and 2 * sum(day.active_hours >> hour & 1 for day in days) > max(len(days), 2)
        for hour in range(int((now - today.started_at) // HOUR))
    )


def _is_past_the_round(turn: Turn) -> bool:
    work_hours = turn.person.preferences.work_hours
    if work_hours:
        return turn.part_of_day() == turn.part_of_day(turn.now - HOUR) == "evening"
    return turn.now >= turn.time_today(turn.profile.calendar.round_at(None))


@guard("it would have opened an episode, or confirmed one", _check_in)
def was_strained(turn: Turn) -> bool:
    confirms = isinstance(turn.signal, CheckIn | Activity) and is_confirmed.holds(turn)
    return is_strained.holds(turn) or (turn.detail.sheltered and confirms)


def shelter_those_days(turn: Turn) -> None:
    shelter_late(turn, turn.detail, turn.profile.work_stress.timeout_days + 1, turn.at)


def open_the_episode(turn: Turn) -> None:
    person = turn.person
    today, earlier = weekday(person.day.day), turn.data.stress_weekdays
    turn.data.stress_weekdays = (*earlier, today)[-WEEKDAYS_KEPT:]
    turn.data.confirmed_at = 0.0
    open_episode(
        turn,
        "daytime_silence",
        "No notifications or tasks by day, and one restorative task in the evening.",
        **_check_in(turn),
        silent_usual_hours=_missed_usual_hours(person, turn.now) or None,
        recurring_weekday=today in earlier and WEEKDAYS[today],
    )
    if _is_past_the_round(turn):
        turn.say("work.evening")


def confirm(turn: Turn) -> None:
    person, data = turn.person, turn.data
    if turn.at != turn.episode.rests_on and is_strained.holds(turn):
        turn.episode.rests_on = 0.0  # this would have opened it too
    if turn.at >= data.confirmed_at:
        days = (
            day.day for day in (person.day, *reversed(person.days)) if day.started_at <= turn.at
        )
        data.confirmed_at, data.confirmed_on = turn.at, next(days, person.day.day)


def _by_day(phase: str) -> Callable[[Turn], Content | None]:
    def compose(turn: Turn) -> Content | None:
        profile = turn.profile
        if turn.person.state_in(NAME) != phase or turn.part_of_day() not in WORKING_HOURS:
            return None
        anchors = profile.tasks_marked("anchor") if turn.person.uses_catalogue else []
        titles = profile.words.tasks(map(profile.title, anchors))
        return Content({"anchors": titles}) if anchors else None

    return compose


def _evening(turn: Turn) -> Content | None:
    person = turn.person
    tasks = offered_tasks(person, turn.program, turn.now) if person.mode == WORK_STRESS else []
    if not (tasks := [task for task in tasks if task not in person.habits]):
        holds_habits = person.mode == WORK_STRESS and held_back(person, turn.program)
        return Content(case="habits") if holds_habits and not is_day_off(person) else None
    optional = person.state_in(NAME) == PROLONGED
    return offering(tasks, turn)._replace(case="optional" if optional else None)


def _eased(turn: Turn) -> Content | None:
    return None if NAME in turn.person.episodes else Content()


EASED = (activate("work_stress_recovery"), say("work.eased"))

# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED,    REPORTS,              STRAINED,  is_strained,  (open_the_episode, confirm), "strain"),
    Edge(CLOSED,    on.LATE_SIGNAL,       None,      was_strained, shelter_those_days, "look_back"),
    Edge(OPEN,      (*REPORTS, Activity), None,      is_confirmed, confirm, "confirm"),
    Edge(STRAINED,  AppOpened,            None,      None,         say("work.passive"), "look_in"),
    Edge(PROLONGED, AppOpened,            None,      None,         say("work.anchors_only"), "look_in"),
    Edge(OPEN,      on.EVENING,           None,      None,         say("work.evening"), "unwind"),
    Edge(OPEN,      (CheckIn, on.WOKE),   CLOSED,    has_eased,    (resolve("eased", well=True), *EASED), "ease"),
    Edge(OPEN,      NEW_DAY,              CLOSED,    has_faded,    (resolve("timeout", well=False), *EASED), "fade"),
    Edge(STRAINED,  NEW_DAY,              PROLONGED, goes_on,      escalate(2), "prolong"),
    start_afresh(OPEN),
], data=Strain, restricts=Coach(mode="work_stress"), lines=[
    Line("work.passive", _by_day(STRAINED), lasts_hours=0),
    Line("work.anchors_only", _by_day(PROLONGED), lasts_hours=0),
    Line("work.evening", _evening, lasts_hours=4),
    Line("work.eased", _eased, retry=True, lasts_hours=24),
])
# fmt: on
