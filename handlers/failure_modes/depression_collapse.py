"""Several very low days: ask for almost nothing, stay close, and point towards real help."""

from copy import copy

from handrail.fsm.api import Action, Edge, Guard, activate, guard, say
from handrail.fsm.calendar import HOUR, MINUTE
from handrail.handlers.daily.tally import add_day, level_due
from handrail.handlers.failure_modes import collapse_review, low_days
from handrail.handlers.failure_modes.collapse_data import NAME, Collapse, Current
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    EVENTS,
    FailureMode,
    escalate,
    note,
    open_episode,
    recent_episodes,
    resolve,
    start_afresh,
)
from handrail.handlers.model import occasions as on
from handrail.handlers.model.limits import Coach
from handrail.handlers.model.signals import (
    AppOpened,
    CheckIn,
    Journal,
    TaskCompleted,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.vocabulary import BY_COLLAPSE

OPEN = LEVEL_1, LEVEL_2, LEVEL_3 = "level_1", "level_2", "level_3"
JUDGED = (on.DAY_CLOSED, on.BACKFILL)
CORRECTED = (on.RETRACTION, on.BACKFILL)
ENGAGED = (CheckIn, TaskCompleted, AppOpened, Journal)

Turn = CoachTurn[Collapse]


def _run_mood(turn: Turn) -> float | None:
    tally = turn.person.tally
    return round(tally.run_mood_sum / tally.run_moods, 9) if tally.run_moods else None


def _run(turn: Turn) -> dict[str, object]:
    return {"survival_days": turn.person.survival_days, "mean_mood": _run_mood(turn)}


def _level_found_late(turn: Turn) -> int:
    """Late signals can show a collapse that began days ago, and that nothing has ended since."""
    return level_due(turn.person, turn.profile) if turn.trigger == on.BACKFILL.key else 0


def _good_minutes(turn: Turn) -> float:
    good = turn.data.current.good
    return (good[1] - good[0]) / MINUTE if good else 0.0


def _recovery(turn: Turn) -> dict[str, object]:
    return {
        "latest_mood": turn.person.last_mood,
        "minutes_spanned_by_good_check_ins": round(_good_minutes(turn)),
        "steady_days": turn.person.tally.steady_days,
    }


@guard("{p.depression_collapse.level_1_days} survival days in a row", _run)
def is_low(turn: Turn) -> bool:
    days = turn.profile.depression_collapse.level_1_days
    return turn.person.survival_days >= days or _level_found_late(turn) >= 1


@guard(
    "{p.depression_collapse.level_2_days} survival days, with mood averaging "
    "{p.depression_collapse.level_2_mood:g} or less",
    _run,
)
def is_very_low(turn: Turn) -> bool:
    rules, mood = turn.profile.depression_collapse, _run_mood(turn)
    long_enough = turn.person.survival_days >= rules.level_2_days
    very_low = long_enough and mood is not None and mood <= rules.level_2_mood
    return very_low or _level_found_late(turn) == 2


@guard("{p.depression_collapse.level_3_days} survival days in a row", _run)
def stays_low(turn: Turn) -> bool:
    days = turn.profile.depression_collapse.level_3_days
    return turn.person.survival_days >= days or _level_found_late(turn) == 3


@guard(
    "check-ins in a row at mood {p.depression_collapse.recovery_mood:g} or more span "
    "{p.depression_collapse.recovery_span_minutes:g} minutes",
    _recovery,
)
def has_lifted(turn: Turn) -> bool:
    if turn.person.tally.level and not level_due(turn.person, turn.profile):
        return True
    return _good_minutes(turn) >= turn.profile.depression_collapse.recovery_span_minutes


@guard("{p.depression_collapse.timeout_days} days with a task, and no survival day", _recovery)
def is_steady(turn: Turn) -> bool:
    return turn.person.tally.steady_days >= turn.profile.depression_collapse.timeout_days


@guard("it opened on silent days, and late signals show that they were not low", _run)
def was_only_offline(turn: Turn) -> bool:
    person, episode = turn.person, turn.episode
    if not turn.data.current.presumed or episode.opened_day - 1 <= person.base_through:
        return False
    if level_due(person, turn.profile):
        return False
    tally = copy(person.base)
    for day in person.days:
        add_day(tally, day, turn.profile)
        long_run = tally.run >= turn.profile.depression_collapse.level_1_days
        if long_run and day.day >= episode.opened_day - 1:
            return False
    return True


def calls_for(level: int) -> Guard[Turn]:
    words = f"level {level}" if level else "no collapse"

    @guard(f"the days, as corrected, call for {words}", _run)
    def holds(turn: Turn) -> bool:
        if turn.trigger == on.RETRACTION.key:
            was_called_for = turn.detail > level
        else:  # silent days were presumed low
            reachable = turn.episode.opened_day - 1 > turn.person.base_through
            was_called_for = reachable and turn.data.current.presumed
        higher = any(each.holds(turn) for each in (is_low, is_very_low, stays_low)[level:])
        return was_called_for and not higher and level_due(turn.person, turn.profile) == level

    return holds


def lower(level: int) -> Action[Turn]:
    def callback(turn: Turn) -> None:
        turn.episode.level = level
        turn.record(EVENTS, turn.episode.id, level=level)

    return Action(callback, f"lower to level {level}")


def go_by_the_days(turn: Turn) -> None:
    """A good mood may be what was taken back. The days still hold those that stand."""
    turn.data.current.good, turn.data.current.presumed = [], True


def open_the_episode(turn: Turn) -> None:
    person = turn.person
    before, run = recent_episodes(person, person.day.day), person.days[-person.survival_days :]
    presumed = turn.late or not all(day.check_ins for day in run)
    turn.data.current = Current(presumed, before, low_at=turn.now)
    turn.episode.rests_on = BY_COLLAPSE
    content = "The minimum tasks, a soft morning line and a frozen streak."
    open_episode(turn, "caretaker_mode", content, **_run(turn))


def note_the_signs(turn: Turn) -> None:
    person, rules = turn.person, turn.profile.depression_collapse
    moods, days = [mood for _, mood in person.moods[-2:]], person.days[-2:]
    note(
        turn,
        two_low_check_ins=len(moods) == 2 and max(moods) <= rules.survival_mood,
        low_energy=any(0 < day.energy_sum <= rules.drained_energy * day.energies for day in days),
        two_days_without_a_task=len(days) == 2 and not any(day.tasks for day in days),
        silent_for_a_day=turn.now - person.last_heard_at >= 24 * HOUR,
    )


def follow_the_mood(turn: Turn) -> None:
    """Keeps the first and last time of the current row of good check-ins, in whatever order."""
    signal, current = turn.signal, turn.data.current
    if not isinstance(signal, CheckIn) or signal.mood is None or turn.at < current.low_at:
        return
    good = current.good
    if signal.mood >= turn.profile.depression_collapse.recovery_mood:
        good = [*good, turn.at]
    else:
        current.low_at = turn.at
        good = [at for at in good if at > turn.at]
    current.good = [min(good), max(good)] if good else []


def end_the_run(turn: Turn) -> None:
    """A late signal has ended it on its own day. Later days may yet turn out to have been low."""
    if not turn.late or level_due(turn.person, turn.profile):
        turn.person.day.ends_run = True


def raise_a_flag(turn: Turn) -> None:
    turn.raise_flag("deep_collapse")


DEEPENED = (say("low.support"), collapse_review.check_for_harm)
ENDED = (
    end_the_run,
    activate("depression_recovery"),
    collapse_review.check_for_harm,
    collapse_review.review,
)

# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED,  JUDGED,                 LEVEL_1, is_low,           (open_the_episode, note_the_signs), "collapse"),
    Edge(LEVEL_1, JUDGED,                 LEVEL_2, is_very_low,      (escalate(2), *DEEPENED), "deepen"),
    Edge(LEVEL_1, JUDGED,                 LEVEL_3, stays_low,        (escalate(3), raise_a_flag, *DEEPENED), "persist"),
    Edge(LEVEL_2, JUDGED,                 LEVEL_3, stays_low,        (escalate(3), raise_a_flag), "persist"),
    Edge(OPEN,    JUDGED,                 None,    None,             note_the_signs, "go_on"),
    Edge(OPEN,    ENGAGED,                None,    None,             (follow_the_mood, collapse_review.note_the_response, say("low.thanks")), "engage"),
    Edge(OPEN,    (CheckIn, on.WOKE),     CLOSED,  has_lifted,       (resolve("mood_lifted", well=True), *ENDED), "lift"),
    Edge(OPEN,    JUDGED,                 CLOSED,  is_steady,        (resolve("timeout", well=False), *ENDED), "time_out"),
    Edge(OPEN,    (on.BACKFILL, on.WOKE), CLOSED,  was_only_offline, resolve("corrected", well=None), "correct"),
    Edge(OPEN,    on.RETRACTION,          None,    None,             go_by_the_days,        "retract"),
    Edge(OPEN,    on.RETRACTION,          CLOSED,  calls_for(0),     resolve("corrected", well=None), "correct"),
    Edge(OPEN[1:], CORRECTED,             LEVEL_1, calls_for(1),     lower(1), "correct"),
    Edge(LEVEL_3, CORRECTED,              LEVEL_2, calls_for(2),     lower(2), "correct"),
    start_afresh(OPEN, collapse_review.review),
], data=Collapse, restricts=Coach(mode="caretaker"), lines=low_days.LINES, opens_late=True)
# fmt: on
