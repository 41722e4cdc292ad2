"""Tinkering with the system in place of practice: offer a break, then give the figures."""

from collections.abc import Callable

from msgspec import Struct

from handrail.fsm.api import Edge, guard, say
from handrail.handlers.daily.offers import (
    from_catalogue,
    is_at_cap,
    is_day_off,
    nameable,
    offered_habits,
    practice_owed,
    still_open,
)
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    escalate,
    open_episode,
    resolve,
    start_afresh,
)
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Person
from handrail.handlers.model.signals import (
    Activity,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import Content, Line, offering
from handrail.handlers.vocabulary import CARETAKER

NAME = "build_not_do"
OPEN = SOFT, FIRM = "soft", "firm"
BUILT = (Activity, on.STRETCH)
WEEK = 7


class Building(Struct, omit_defaults=True):
    hours: int = 0  # of building today that a message has answered


Turn = CoachTurn[Building]


def _today(turn: Turn) -> dict[str, object]:
    day = turn.person.day
    return {
        "building_minutes": day.building,
        "practice_minutes": day.practice,
        "tasks_today": len(day.tasks),
    }


def _practised(turn: Turn) -> bool:
    day, rules = turn.person.day, turn.profile.build_not_do
    return day.practice >= rules.practice_minutes or len(day.tasks) >= rules.tasks


def _hours_built(turn: Turn) -> int:
    return int(turn.person.day.building // turn.profile.build_not_do.owed_every_minutes)


@guard(
    "{p.build_not_do.soft_minutes:g} minutes of building today, with under "
    "{p.build_not_do.practice_minutes:g} of practice and under {p.build_not_do.tasks} tasks",
    _today,
)
def only_building(turn: Turn) -> bool:
    enough = turn.person.day.building >= turn.profile.build_not_do.soft_minutes
    return enough and not _practised(turn)


@guard("{p.build_not_do.firm_minutes:g} minutes of building today", _today)
def still_building(turn: Turn) -> bool:
    return turn.person.day.building >= turn.profile.build_not_do.firm_minutes


@guard("a further {p.build_not_do.owed_every_minutes:g} minutes of building, unpaid", _today)
def owes_more(turn: Turn) -> bool:
    # The hour that brings the firm step needs no second message.
    turning_firm = turn.state == SOFT and still_building.holds(turn)
    further = _hours_built(turn) > turn.data.hours
    return further and not turning_firm and not _practised(turn)


@guard(
    "{p.build_not_do.practice_minutes:g} minutes of practice, or {p.build_not_do.tasks} tasks",
    _today,
)
def has_practised(turn: Turn) -> bool:
    return _practised(turn)


@guard("its day has closed", _today)
def day_is_over(turn: Turn) -> bool:
    return turn.person.day.day > turn.episode.opened_day


def _sessions_giving_way(person: Person) -> bool:
    earlier, recent = person.days[-2 * WEEK : -WEEK], person.days[-WEEK:]
    rarer = sum(day.had_session for day in recent) < sum(day.had_session for day in earlier)
    return rarer and sum(day.building for day in recent) > sum(day.building for day in earlier)


def open_the_episode(turn: Turn) -> None:
    open_episode(
        turn,
        "practice_break",
        "One named task, offered as a break.",
        **_today(turn),
        inferred=turn.person.today.inferred_building > 0,
        sessions_getting_rarer=_sessions_giving_way(turn.person),
    )


def count_the_hours(turn: Turn) -> None:
    turn.data.hours = _hours_built(turn)


def _asking(turn: Turn) -> str | None:
    return "inferred" if turn.person.today.inferred_building else None


def _step(phase: str) -> Callable[[Turn], Content | None]:
    def compose(turn: Turn) -> Content | None:
        person, profile = turn.person, turn.profile
        if person.state_in(NAME) != phase or is_at_cap(person, turn.program):
            return None
        choices = from_catalogue(person, turn.program, 1, intensity=1) or profile.tasks.minimum[-1:]
        if not person.uses_catalogue:
            habits = nameable(person, offered_habits(person, turn.program, turn.now))
            choices = [name for name in habits if not person.habits[name].now.essential][:1]
        if not (tasks := still_open(person, profile, choices)):
            return None
        return offering(
            tasks,
            turn,
            building=turn.profile.words.counted(person.day.building, "minute"),
            practice=turn.profile.words.counted(person.day.practice, "minute"),
        )._replace(case=_asking(turn))

    return compose


def _owed(turn: Turn) -> Content | None:
    if (
        NAME not in turn.person.episodes
        or is_day_off(turn.person)
        or is_at_cap(turn.person, turn.program)
    ):
        return None
    owed = turn.profile.words.counted(practice_owed(turn.person, turn.profile), "minute")
    return Content({"owed": owed}, case=_asking(turn))


def _interrupted(turn: Turn, section: Section, _variant: int) -> None:
    if row := turn.person.last_building:
        turn.record(
            "activity_classification", row, was_interrupted=True, interrupted_by=section.key
        )


def _pattern(turn: Turn) -> Content | None:
    person, rules = turn.person, turn.profile.build_not_do
    days = person.days[-rules.pattern_days :]
    if len(days) < rules.pattern_days or person.mode == CARETAKER:
        return None
    for day in days:
        if (
            day.building < rules.pattern_minutes
            or day.building <= rules.pattern_ratio * day.practice
        ):
            return None
    values = {
        "days": turn.profile.words.counted(len(days), "day"),
        "building": turn.profile.words.counted(sum(day.building for day in days), "minute"),
        "practice": turn.profile.words.counted(sum(day.practice for day in days), "minute"),
    }
    guessed = person.stretch is not None and person.stretch[2] > days[0].started_at
    return Content(values, case="inferred" if guessed else None)


# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED, BUILT,                             SOFT,   only_building,  (open_the_episode, count_the_hours, say("build.soft")), "tinker"),
    Edge(OPEN,   (on.DAY_CLOSED, on.WOKE),          CLOSED, day_is_over,    resolve("day_closed", well=False), "close_day"),
    Edge(OPEN,   (on.TASK_DONE, Activity, on.WOKE), CLOSED, has_practised,  resolve("practised", well=True), "practise"),
    Edge(SOFT,   BUILT,                             FIRM,   still_building, (escalate(2), count_the_hours, say("build.firm")), "keep_on"),
    Edge(OPEN,   BUILT,                             None,   owes_more,      (count_the_hours, say("build.owed")), "owe"),
    start_afresh(OPEN),
], data=Building, lines=[
    Line("build.soft", _step(SOFT), _interrupted, retry=True),
    Line("build.firm", _step(FIRM), _interrupted, retry=True),
    Line("build.owed", _owed, _interrupted, lasts_hours=1),
    Line("build.pattern", _pattern, in_briefing=True, rare=True),
])
# fmt: on
