"""A binge that comes before burnout: say that it is enough."""

from itertools import pairwise

from msgspec import Struct

from handrail.fsm.api import Edge, guard, say
from handrail.handlers.daily.offers import task_cap
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    open_episode,
    resolve,
    start_afresh,
)
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import PLAIN, Content, Line
from handrail.handlers.vocabulary import CARETAKER

NAME = "everything_at_once"
OPEN = ("bingeing",)
USUAL_DAYS = 14


class Binge(Struct, omit_defaults=True):
    tasks: int = 0  # done by the time the episode opened
    broke_after_binge: bool = False  # the latest streak did
    binge_cycles: tuple[int, ...] = ()  # big days that a day of nothing followed


Turn = CoachTurn[Binge]


def _usual(person: Person) -> float:
    active = [len(person.extras(day)) for day in person.days[-USUAL_DAYS:] if day.tasks]
    return sum(active) / len(active) if active else 0.0


def _today(turn: Turn) -> dict[str, object]:
    person = turn.person
    return {
        "tasks_today": len(person.extras(person.day)),
        "domains_today": len(set(person.extras(person.day).values())),
        "streak_day": person.tally.streak + 1,
        "cap": task_cap(person, turn.program),
        "usual_tasks": round(_usual(person), 2),
    }


def _broke_after_binge(person: Person) -> bool:
    past = person.tally.past_streaks
    return bool(past) and any(day.binged and day.day == past[-1][0] - 1 for day in person.days)


def _last_break(turn: Turn) -> dict[str, object]:
    past = turn.person.tally.past_streaks
    return {
        "broken_streak_days": past[-1][1] if past else None,
        "the_day_after_a_binge": _broke_after_binge(turn.person),
    }


@guard(
    "today is above both the cap and {p.everything_at_once.usual_times:g} times the usual, with "
    "{p.everything_at_once.tasks} tasks, or {p.everything_at_once.spread_tasks} across "
    "{p.everything_at_once.spread_domains} domains, or {p.everything_at_once.early_tasks} by "
    "streak day {p.everything_at_once.early_streak_days}",
    _today,
)
def is_bingeing(turn: Turn) -> bool:
    person, rules = turn.person, turn.profile.everything_at_once
    count = len(person.extras(person.day))
    many = (
        count >= rules.tasks
        or (count >= rules.early_tasks and person.tally.streak < rules.early_streak_days)
        or (
            count >= rules.spread_tasks
            and len(set(person.extras(person.day).values())) >= rules.spread_domains
        )
    )
    return (
        many
        and getattr(turn.signal, "task", None) not in person.habits
        and count > (task_cap(person, turn.program) or 0)
        and count > rules.usual_times * _usual(person)
    )


@guard("its day has closed", _today)
def day_is_over(turn: Turn) -> bool:
    return turn.person.day.day > turn.episode.opened_day


@guard(
    "a streak of under {p.streak_catastrophize.long_days} days broke the day after a binge",
    _last_break,
)
def burnt_out(turn: Turn) -> bool:
    person, long_days = turn.person, turn.profile.streak_catastrophize.long_days
    return _broke_after_binge(person) and person.tally.past_streaks[-1][1] < long_days


def open_the_episode(turn: Turn) -> None:
    person = turn.person
    person.day.binged = True
    count = turn.data.tasks = len(person.extras(person.day))
    open_episode(
        turn,
        "enough_for_today",
        "Says that this is enough for today.",
        **_today(turn),
        session_too=person.day.had_session
        and count >= turn.profile.everything_at_once.spread_tasks,
        last_streak_ended_after_binge=turn.data.broke_after_binge,
    )


def remember_the_break(turn: Turn) -> None:
    turn.data.broke_after_binge = _broke_after_binge(turn.person)


def start_the_ramp(turn: Turn) -> None:
    turn.activate("post_binge", break_day=turn.person.tally.past_streaks[-1][0])


def _stopped(turn: Turn) -> bool:
    episode = turn.episode
    counts = (
        len(turn.person.extras(day)) for day in turn.person.days if day.day == episode.opened_day
    )
    return next(counts, None) == turn.data.tasks


def _enough(turn: Turn) -> Content | None:
    return PLAIN if NAME in turn.person.episodes else None


def _cycles(turn: Turn) -> list[int]:
    """The recent big days that a day of nothing followed, some too old to be in the state."""
    person, rules = turn.person, turn.profile.everything_at_once
    many = rules.tasks
    data, days = turn.data_of(NAME, Binge), person.days
    oldest_seen = days[0].day if days else person.day.day
    cycles = [day for day in data.binge_cycles if day < oldest_seen]
    cycles += [
        big.day
        for big, after in pairwise(days)
        if not (after.tasks or after.away or after.paused) and len(person.extras(big)) >= many
    ]
    cycles = [day for day in cycles if person.day.day - day <= rules.pattern_days]
    data.binge_cycles = tuple(cycles)
    return cycles


def _pattern(turn: Turn) -> Content | None:
    rules, cycles = turn.profile.everything_at_once, len(_cycles(turn))
    if cycles < rules.pattern_cycles or turn.person.mode == CARETAKER:
        return None
    days = turn.profile.words.counted(rules.pattern_days, "day")
    return Content({"cycles": cycles, "days": days, "tasks": rules.tasks})


# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED, on.TASK_DONE,             OPEN[0], is_bingeing, (open_the_episode, say("binge.enough")), "binge"),
    Edge(OPEN,   (on.DAY_CLOSED, on.WOKE), CLOSED,  day_is_over, resolve("day_closed", well=_stopped), "close_day"),
    Edge(CLOSED, on.STREAK_BROKE,          None,    None,        remember_the_break, "break"),
    Edge(CLOSED, on.STREAK_BROKE,          None,    burnt_out,   start_the_ramp, "burn_out"),
    start_afresh(OPEN),
], data=Binge, lines=[
    Line("binge.enough", _enough, retry=True),
    Line("binge.pattern", _pattern, in_briefing=True, rare=True),
])
# fmt: on
