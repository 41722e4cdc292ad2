"""A broken streak feels like losing everything: show what is still there, and start small."""

from itertools import pairwise

from msgspec import Struct

from handrail.fsm.api import Edge, guard, say
from handrail.fsm.calendar import HOUR, WEEKDAYS, iso_date, weekday
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    EVENTS,
    FailureMode,
    mood_drop,
    note,
    note_mood_drop,
    open_episode,
    recent_episodes,
    resolve,
    start_afresh,
    write_notes,
)
from handrail.handlers.keepsakes import evidence
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Person
from handrail.handlers.model.signals import (
    CheckIn,
    Journal,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import Content, Line

NAME = "streak_catastrophize"
OPEN = ("broken",)
STREAKS_NAMED = 6


class Break(Struct):
    episode: str  # its id
    day: int  # the one that was missed


class Breaks(Struct, omit_defaults=True):
    last_break: Break | None = None  # gone once a late signal has corrected it


Turn = CoachTurn[Breaks]


def _missed_day(turn: Turn) -> int:
    last = turn.data_of(NAME, Breaks).last_break
    return last.day if last else 0


def _last_break(turn: Turn) -> dict[str, object]:
    person = turn.person
    day, length = (person.tally.past_streaks or ((0, 0),))[-1]
    return {
        "streak_days": person.streak,
        "last_broken_streak_days": length,
        "missed_day": iso_date(day) if day else None,
        "tasks_today": len(person.day.tasks),
    }


@guard("a streak of {p.streak_catastrophize.long_days} days or more broke", _last_break)
def was_long(turn: Turn) -> bool:
    past = turn.person.tally.past_streaks
    return bool(past) and past[-1][1] >= turn.profile.streak_catastrophize.long_days


@guard("a task is done", _last_break)
def is_back(turn: Turn) -> bool:
    person, missed = turn.person, _missed_day(turn)
    return any(day.tasks for day in (person.day, *person.days) if day.day > missed)


@guard("a late signal shows that the streak did not break", _last_break)
def never_broke(turn: Turn) -> bool:
    person = turn.person
    missed = _missed_day(turn)
    return missed > person.base_through and all(
        day != missed for day, _ in person.tally.past_streaks
    )


def open_the_episode(turn: Turn) -> None:
    person = turn.person
    day, length = person.tally.past_streaks[-1]
    turn.data.last_break = Break(turn.episode.id, day)
    alongside = dict.fromkeys([*recent_episodes(person, day), *person.episodes])
    open_episode(
        turn,
        "evidence_and_ramp",
        "Shows what did not disappear, and starts the streak_break ramp.",
        streak_days=length,
        missed_day=iso_date(day),
        weekday=WEEKDAYS[weekday(day)],
        alongside=[name for name in alongside if name not in (NAME, "weekend_regression")],
        after_release=person.released_on >= day - 1,
    )
    note_the_mood(turn)


def note_the_mood(turn: Turn) -> None:
    person = turn.person
    note_mood_drop(turn, mood_drop(person), turn.profile.streak_catastrophize.mood_drop)
    note(
        turn,
        all_or_nothing=person.all_or_nothing_on >= _missed_day(turn) - 1,
    )


def start_the_ramp(turn: Turn) -> None:
    turn.activate("streak_break", break_day=_missed_day(turn))


def review(turn: Turn) -> None:
    episode = turn.episode
    engaged = episode.engaged_at
    write_notes(
        turn,
        **{name: episode.signals[name] for name in ("weekday", "streak_days", "alongside")},
        hours_to_re_engage=engaged and round((engaged - episode.opened_at) / HOUR, 2),
        message_before=episode.engaged_after,
    )


def forget_the_break(turn: Turn) -> None:
    if last := turn.data.last_break:
        turn.record(EVENTS, last.episode, resolution_signal="corrected", effectiveness_score=None)
    turn.data.last_break = None
    turn.person.corrected_at_id = turn.person.ids


def follow_the_break(turn: Turn) -> None:
    last, (seemed, was) = turn.data.last_break, turn.detail
    if was and last and last.day == seemed:
        last.day = was


def _evidence(turn: Turn) -> Content | None:
    return evidence.what_remains(turn) if _missed_day(turn) else None


def _trend_of(lengths: list[int]) -> str | None:
    padded = [float("inf"), *lengths, float("inf")]
    lows = [
        n
        for before, n, after in zip(padded, lengths, padded[2:], strict=False)
        if before > n <= after
    ]
    if all(earlier < later for earlier, later in pairwise(lengths)):
        return "rising"
    rising = len(lows) > 1 and all(earlier < later for earlier, later in pairwise(lows))
    return "lows_rising" if rising else None


def _lengths(person: Person) -> list[int]:
    return [length for _, length in person.tally.past_streaks[-STREAKS_NAMED:]]


def _trend(turn: Turn) -> Content | None:
    lengths = _lengths(turn.person)
    too_few = len(lengths) < turn.profile.streak_catastrophize.trend_streaks
    if not _missed_day(turn) or too_few or len(set(lengths)) == 1:
        return None
    streaks = turn.profile.words.items(map(str, lengths))
    return Content({"streaks": streaks}, case=_trend_of(lengths))


# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED,          on.STREAK_BROKE,         OPEN[0], was_long,    (open_the_episode, start_the_ramp, say("streak.evidence"), say("streak.trend")), "break"),
    Edge(OPEN,            (CheckIn, Journal),      None,    None,        note_the_mood, "react"),
    Edge(OPEN,            (on.BACKFILL, on.WOKE),  CLOSED,  never_broke, (resolve("corrected", well=None), forget_the_break), "correct"),
    Edge(CLOSED,          on.BACKFILL,             None,    never_broke, forget_the_break, "correct"),
    Edge((CLOSED, *OPEN), on.BREAK_MOVED,          None,    None,        follow_the_break, "follow"),
    Edge(OPEN,            (on.TASK_DONE, on.WOKE), CLOSED,  is_back,     (resolve("re_engaged", well=True), review), "come_back"),
    start_afresh(OPEN, review),
], data=Breaks, lines=[
    Line("streak.evidence", _evidence, retry=True, with_next_signal=True, lasts_hours=72),
    Line("streak.trend", _trend, retry=True, with_next_signal=True, lasts_hours=72),
])
# fmt: on
