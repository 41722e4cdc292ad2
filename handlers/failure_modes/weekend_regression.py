"""Every weekend, before anything has slipped: a discreet plan, and a welcome back on Monday."""

from collections.abc import Callable
from statistics import fmean

from msgspec import Struct

from handrail.fsm.api import Edge, guard, say
from handrail.fsm.calendar import iso_date, weekday
from handrail.handlers.daily.days import day_after_weekend
from handrail.handlers.daily.offers import still_open, weekend_plan
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    note,
    open_episode,
    resolve,
    start_afresh,
)
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Day, Person
from handrail.handlers.model.signals import (
    Company,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import PLAIN, Content, Line, offering

NAME = "weekend_regression"
OPEN = ("weekend",)


class Weekend(Struct):
    row: str  # of its plan
    saturday: int  # its first day, whichever that is for the person
    told: bool = False  # Monday's message has gone out


class Weekends(Struct, omit_defaults=True):
    last_weekend: Weekend | None = None  # the present one, while it lasts


Turn = CoachTurn[Weekends]


def _latest(turn: Turn) -> Weekend | None:
    return turn.data_of(NAME, Weekends).last_weekend


def _window(turn: Turn) -> dict[str, object]:
    return {"weekend_window": bool(turn.person.weekend)}


@guard("it is the weekend, from {p.calendar.weekend_starts} on its eve", _window)
def has_begun(turn: Turn) -> bool:
    return bool(turn.person.weekend)


@guard("the weekend is over", _window)
def has_ended(turn: Turn) -> bool:
    last = _latest(turn)
    return last is None or turn.person.weekend != last.saturday


def _days_of(person: Person, saturday: int) -> list[Day]:
    after = day_after_weekend(person, saturday)
    return [day for day in (*person.days, person.day) if saturday <= day.day < after]


def _lower_weekend_mood(person: Person) -> bool:
    moods: tuple[list[float], list[float]] = ([], [])
    for day in person.days:
        if day.mood is not None:
            moods[weekday(day.day) in person.preferences.weekend_days].append(day.mood)
    return all(moods) and fmean(moods[True]) < fmean(moods[False])


def open_the_episode(turn: Turn) -> None:
    person, thin = turn.person, turn.profile.weekend_regression.thin_tasks
    earlier = filter(None, (_days_of(person, person.weekend - days) for days in (7, 14)))
    open_episode(
        turn,
        "weekend_plan",
        "Discreet tasks and shared activities for the weekend.",
        weekend_date=iso_date(person.weekend),
        company=person.company,
        thin_weekends=sum(sum(len(d.tasks) for d in days) < thin for days in earlier) or None,
        lower_weekend_mood=_lower_weekend_mood(person),
    )


def note_the_company(turn: Turn) -> None:
    note(turn, company=turn.person.company)


def store_the_plan(turn: Turn) -> None:
    person = turn.person
    discreet, shared = (
        weekend_plan(person.weekend, turn.profile) if person.uses_catalogue else ([], [])
    )
    turn.data.last_weekend = Weekend(turn.episode.id, person.weekend)
    turn.record(
        "weekend_plans",
        turn.episode.id,
        weekend_date=iso_date(person.weekend),
        planned_covert_tasks=discreet,
        planned_shared_activities=shared,
        completed_covert_tasks=[],
        completed_shared_activities=[],
    )


def _done(turn: Turn) -> list[str]:
    last = _latest(turn)
    days = _days_of(turn.person, last.saturday) if last else []
    return [task for day in days for task in day.tasks]


def _marked(turn: Turn, mark: str) -> list[str]:
    done = _done(turn)
    return [task for task in turn.profile.tasks_marked(mark) if task in done]


def _floor_met(turn: Turn) -> bool:
    done, minimum = set(_done(turn)), set(turn.profile.tasks.minimum)
    if not done.isdisjoint(turn.person.habits):
        return True
    return minimum <= done and not (done - minimum).isdisjoint(
        turn.profile.tasks_marked("discreet")
    )


def score_the_weekend(turn: Turn) -> None:
    """1, plus 1 for each task up to 6, plus 3 for meeting the floor."""
    last = _latest(turn)
    if last is None or not _days_of(turn.person, last.saturday):
        return
    done, floor_met = _done(turn), _floor_met(turn)
    turn.record(
        "weekend_plans",
        last.row,
        completed_covert_tasks=_marked(turn, "discreet"),
        completed_shared_activities=_marked(turn, "shared"),
        engagement_score=1 + min(6, len(done)) + 3 * floor_met,
        notes={"tasks": len(done), "floor_met": floor_met},
    )


def _plan(turn: Turn) -> Content | None:
    person = turn.person
    # By Saturday's briefing the day's own plan says the same.
    if NAME not in person.episodes or (person.today.briefed and person.day.day >= person.weekend):
        return None
    if not person.uses_catalogue:
        return None
    if (person.day.mood or 10) <= turn.profile.replies.low_mood:
        return None  # "Have a good weekend" is no thing to say to them
    discreet, shared = weekend_plan(person.weekend, turn.profile)
    discreet, shared = (still_open(person, turn.profile, each) for each in (discreet, shared))
    tasks = [*discreet[:2], *shared[:1]]
    return offering(tasks, turn) if tasks else None


def _monday(outcome: str) -> Callable[[Turn], Content | None]:
    def compose(turn: Turn) -> Content | None:
        person = turn.person
        last = _latest(turn)
        if last is None or last.told or person.day.day != day_after_weekend(person, last.saturday):
            return None
        days, floor_met = _days_of(person, last.saturday), _floor_met(turn)
        # A weekend that was meant to be free is not a gap.
        was_off = all(day.excused or day.paused or day.sheltered or day.away for day in days)
        if all(day.free for day in days) and not floor_met:
            return None
        actual = "kept" if floor_met else "back" if _done(turn) else None if was_off else "gap"
        return PLAIN if actual == outcome else None

    return compose


def _told(turn: Turn, _section: Section, _variant: int) -> None:
    if last := _latest(turn):
        last.told = True


# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED, on.WEEKEND_BEGAN, OPEN[0], has_begun, (open_the_episode, store_the_plan, say("weekend.plan")), "begin"),
    Edge(OPEN,   Company,          None,    None,      note_the_company, "visit"),
    Edge(OPEN,   on.WEEKEND_ENDED, CLOSED,  has_ended, (resolve("window_closed", well=_floor_met), score_the_weekend), "end"),
    Edge(CLOSED, on.BACKFILL,      None,    None,      score_the_weekend, "rescore"),
    start_afresh(OPEN),
], data=Weekends, lines=[
    Line("weekend.plan", _plan, retry=True),
    Line("weekend.kept", _monday("kept"), _told, in_briefing=True),
    Line("weekend.back", _monday("back"), _told, in_briefing=True),
    Line("weekend.gap", _monday("gap"), _told, in_briefing=True),
])
# fmt: on
