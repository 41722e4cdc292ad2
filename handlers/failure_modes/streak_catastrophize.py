"""A broken streak feels like losing everything: show what is still there, and start small."""

from itertools import pairwise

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
    say,
    start_afresh,
    write_notes,
)
from handrail.handlers.keepsakes import evidence
from handrail.handlers.machines import ramp as ramps
from handrail.handlers.model.person import Person
from handrail.handlers.model.table import Edge, guard
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import Content, Line

NAME = "streak_catastrophize"
OPEN = ("broken",)
LAST = "last_break"  # the episode's id and the missed day; gone once the break is corrected
STREAKS_NAMED = 6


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
    person, missed = turn.person, turn.person.memory[LAST]["day"]
    return any(day.tasks for day in (person.day, *person.days) if day.day > missed)


@guard("a late signal shows that the streak did not break", _last_break)
def never_broke(turn: Turn) -> bool:
    person = turn.person
    last = person.memory.get(LAST)
    if last is None or last["day"] <= person.base_through:
        return False
    return all(day != last["day"] for day, _ in person.tally.past_streaks)


def open_the_episode(turn: Turn) -> None:
    person = turn.person
    day, length = person.tally.past_streaks[-1]
    person.memory[LAST] = {"episode": turn.episode.id, "day": day}
    alongside = dict.fromkeys([*recent_episodes(person, day), *person.episodes])
    open_episode(
        turn,
        "evidence_and_ramp",
        "Shows what did not disappear, and starts the streak_break ramp.",
        streak_days=length,
        missed_day=iso_date(day),
        weekday=WEEKDAYS[weekday(day)],
        alongside=[name for name in alongside if name not in (NAME, "weekend_regression")],
        after_release=person.memory.get("released_on", 0) >= day - 1,
    )
    note_the_mood(turn)


def note_the_mood(turn: Turn) -> None:
    person = turn.person
    note_mood_drop(turn, mood_drop(person), turn.profile.streak_catastrophize.mood_drop)
    note(
        turn,
        all_or_nothing=person.memory.get("all_or_nothing_on", 0) >= person.memory[LAST]["day"] - 1,
    )


def start_the_ramp(turn: Turn) -> None:
    ramps.start(turn, "streak_break", break_day=turn.person.memory[LAST]["day"])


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
    person = turn.person
    episode = person.memory.pop(LAST)["episode"]
    person.corrected_at_id = person.ids
    turn.record(EVENTS, episode, resolution_signal="corrected", effectiveness_score=None)


def _evidence(turn: Turn) -> Content | None:
    return evidence.what_remains(turn) if LAST in turn.person.memory else None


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
    person, lengths = turn.person, _lengths(turn.person)
    if LAST not in person.memory or len(lengths) < turn.profile.streak_catastrophize.trend_streaks:
        return None
    return Content({"streaks": ", ".join(map(str, lengths))}, case=_trend_of(lengths))


# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge("break",     (CLOSED,), OPEN[0], ("streak_broke",),       was_long,    (open_the_episode, start_the_ramp, say("streak.evidence"), say("streak.trend"))),
    Edge("react",     OPEN,      None,    ("check_in", "journal"), None,        (note_the_mood,)),
    Edge("correct",   OPEN,      CLOSED,  ("backfill", "woke"),    never_broke, (resolve("corrected", well=None), forget_the_break)),
    Edge("correct",   (CLOSED,), None,    ("backfill",),           never_broke, (forget_the_break,)),
    Edge("come_back", OPEN,      CLOSED,  ("task_done", "woke"),   is_back,     (resolve("re_engaged", well=True), review)),
    start_afresh(OPEN, review),
], lines=[
    Line("streak.evidence", _evidence, retry=True, with_next_signal=True, lasts_hours=72),
    Line("streak.trend", _trend, retry=True, with_next_signal=True, lasts_hours=72),
])
# fmt: on
