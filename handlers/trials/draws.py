"""The draw that a trial makes, after the gate, and the outcome that follows it."""

import hashlib
from typing import TYPE_CHECKING, Any

from handrail.fsm.calendar import DAY, HOUR
from handrail.fsm.signals import Signal
from handrail.handlers.model.person import Day
from handrail.handlers.model.signals import CheckIn, Pause, TaskCompleted
from handrail.handlers.model.trial_state import Decision, TrialState, Window
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.trial_rules import Trial, why_exempt
from handrail.handlers.vocabulary import CARETAKER, CLEAR, MOOD_LOG

if TYPE_CHECKING:
    from handrail.handlers.speaking.gate import Draft

TABLE = "decisions"
RECENT_DAYS = 7
MOST_WINDOWS = 200  # for each trial; while that many are open, chance has no say


def note_unavailable(turn: Turn, key: str) -> None:
    """The gate stopped a message."""
    if name := _trial_of(turn, key):
        _log(turn, name, available=False, treated=False, variant=None)


def draw(turn: Turn, draft: "Draft", variant: int, variants: int) -> int | None:
    """The variant to send, or None if a trial withholds the message."""
    name = _trial_of(turn, draft.key)
    if name is None or why_exempt(draft.key, draft.tags):
        return variant
    person, trial = turn.person, turn.profile.trials[name]
    state = person.trials.setdefault(name, TrialState())
    if (
        person.mode == CARETAKER
        or person.risk != CLEAR
        or (trial.vary == "wording" and variants < 2)
        or not _has_room(turn, state)
    ):
        _log(turn, name, available=False, treated=False, variant=variant)
        return variant
    chance, choice = _chances(person.origin, name, state.decisions)
    treated = chance < trial.probability_at(turn.now)
    if trial.vary == "wording":
        drawn: int | None = 1 + int(choice * (variants - 1)) if treated else 0
    else:
        drawn = variant if treated else None
    _log(turn, name, available=True, treated=treated, variant=drawn)
    return drawn


def note_outcome(turn: Turn, signal: Signal, day: Day) -> None:
    """A signal from the person has been taken in."""
    for state in turn.person.trials.values():
        _close_windows(turn, state)
        if not turn.person.preferences.research_since:
            _leave(turn, state)
        for window in state.windows:
            if window.opened_at <= turn.at < window.ends_at and (seen := _seen(signal, window)):
                turn.record(TABLE, window.row, **seen)


def _trial_of(turn: Turn, key: str) -> str | None:
    if not turn.person.preferences.research_since:
        return None
    return next((name for name, each in turn.profile.trials.items() if each.message == key), None)


def _chances(origin: str, trial: str, decision: int) -> tuple[float, float]:
    """Two numbers from 0 up to 1. `origin` stands for the subject."""
    digest = hashlib.blake2b(f"{decision} {trial}".encode(), key=origin.encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48, int.from_bytes(digest[6:12]) / 2**48


def _log(turn: Turn, name: str, *, available: bool, treated: bool, variant: int | None) -> None:
    trial: Trial = turn.profile.trials[name]
    state = turn.person.trials.setdefault(name, TrialState())
    state.decisions += 1
    fields = {
        "trial": name,
        "available": available,
        "probability": trial.probability_at(turn.now),
        "treated": treated,
        "variant": variant,
        **_context(turn, state),
    }
    row, ends_at = turn.add(Decision, **fields).id, turn.now + trial.window_hours * HOUR
    turn.record(
        TABLE,
        row,
        **fields,
        at=turn.now,
        decision_point=state.decisions,
        message=trial.message,
        vary=trial.vary,
        measure=trial.outcome,
        window_ends_at=ends_at,
    )
    if _has_room(turn, state):
        window = Window(row, turn.now, ends_at, trial.outcome, sent=variant is not None)
        state.windows.append(window)
        turn.record(TABLE, row, outcome_so_far=window.outcome, checked_in=False, paused=False)


def _context(turn: Turn, state: TrialState) -> dict[str, Any]:
    person, since = turn.person, turn.now - RECENT_DAYS * DAY
    days = [day for day in (*person.days, person.day) if day.day >= person.day.day - RECENT_DAYS]
    moods = sum(day.moods for day in days)
    return {
        "recent_mood": round(sum(day.mood_sum for day in days) / moods, 3) if moods else None,
        "recent_tasks": sum(task != MOOD_LOG for day in days for task in day.tasks),
        "recent_sends": sum(each.sent and each.opened_at >= since for each in state.windows),
        "notifications_today": person.today.notifications,
        "weekend": bool(person.weekend),
        "days_enrolled": max(0, person.day.day - person.preferences.research_since),
    }


def _close_windows(turn: Turn, state: TrialState) -> None:
    for window in state.windows:
        if not window.closed and window.ends_at <= turn.now:
            window.closed = True
            turn.record(TABLE, window.row, outcome=window.outcome)
    kept_days = max(turn.profile.calendar.backfill_days + 1, RECENT_DAYS)
    state.windows = [each for each in state.windows if each.ends_at > turn.now - kept_days * DAY]


def _has_room(turn: Turn, state: TrialState) -> bool:
    _close_windows(turn, state)
    if len(state.windows) >= MOST_WINDOWS and state.windows[0].closed:
        del state.windows[0]
    return len(state.windows) < MOST_WINDOWS


def _leave(turn: Turn, state: TrialState) -> None:
    """Nothing more is observed, so a window that is still open never gets an outcome."""
    for window in state.windows:
        if not window.closed:
            turn.record(TABLE, window.row, outcome_so_far=None, checked_in=None, paused=None)
    state.windows = []


def _seen(signal: Signal, window: Window) -> dict[str, Any]:
    """Adds a signal to the window that it falls in, and gives the columns that change."""
    if isinstance(signal, Pause):
        return {"paused": True}
    seen: dict[str, Any] = {}
    if isinstance(signal, CheckIn):
        seen["checked_in"] = True
        if window.measure == "checked_in" or (window.measure == "mood" and signal.mood):
            window.count += 1
            window.total += signal.mood or 0
    elif isinstance(signal, TaskCompleted) and signal.task != MOOD_LOG:
        window.count += window.measure == "task_done"
    else:
        return seen
    seen["outcome_so_far"] = window.outcome
    return seen | ({"outcome": window.outcome} if window.closed else {})
