"""A line on each person, and the order in which they need someone."""

from statistics import fmean
from typing import Any, NamedTuple

from handrail.fsm.calendar import iso_date
from handrail.handlers.live.monthly import PREVENTIVE
from handrail.handlers.reports import attention
from handrail.handlers.reports.attention import Line, is_pressing
from handrail.handlers.reports.cases import MONTH
from handrail.handlers.reports.flags import FLAGS
from handrail.handlers.reports.history import History
from handrail.handlers.reports.moods import WEEK, fell_from, is_fresh, is_low_or_falling
from handrail.handlers.reports.totals import health, troubled_days
from handrail.handlers.vocabulary import CARETAKER, DIRECTOR

RANK = {name: place for place, name in enumerate(FLAGS)}


class Latest(NamedTuple):
    """The latest check-in that had a mood."""

    mood: float | None = None
    on: str | None = None
    fell_from: float | None = None
    is_worrying: bool = False


def _latest(h: History) -> Latest:
    if not h.moods:
        return Latest()
    at, mood = h.moods[-1]
    day = h.day_of(at)
    before = fell_from(h.moods, list(filter(None, map(h.mood_on, range(day - WEEK, day)))))
    is_worrying = is_fresh(at, h.end) and is_low_or_falling(mood, before)
    return Latest(mood, iso_date(day), before, is_worrying)


def line_on(h: History, days: range, red_flags: list[Line], stored: list[Line]) -> dict[str, Any]:
    troubled, latest = troubled_days(h), _latest(h)
    closed = [day for day in h.present if day.day in days]
    moods = [h.mood_on(day) for day in range(h.last_day - MONTH + 1, h.last_day + 1)]
    known = list(filter(None, moods))
    setbacks = [each for each in h.episodes if each.mode != PREVENTIVE]
    still_open = (each.mode for each in setbacks if each.resolved_at is None)
    mode = h.moves[-1][2] if h.moves else DIRECTOR
    open_flags = [each["reason"] for each in attention.in_order(stored) if each["open"]]
    # Someone who has just fallen, or who wrote of suicide and vanished, has had no episode.
    score_misleads = bool(open_flags) or latest.is_worrying
    score = health(sum(day.day not in troubled for day in closed), len(closed))
    return {
        "subject": h.subject,
        "needs_attention": mode == CARETAKER or score_misleads or any(map(is_pressing, red_flags)),
        "red_flags": [flag["flag"] for flag in red_flags],
        "open_flags": open_flags,
        "mode": mode,
        "open_failure_modes": sorted(still_open, key=h.program.rank.__getitem__),
        "last_engaged": iso_date(h.day_of(h.engagements[-1])) if h.engagements else None,
        "days": len(closed),
        "episodes": sum(each.day in days for each in setbacks),
        "health": None if score_misleads else score,
        "latest_mood": latest.mood,
        "latest_mood_on": latest.on,
        "fell_from": latest.fell_from,
        "low_mood": latest.is_worrying,
        "mean_mood": round(fmean(known), 3) if known else None,
        "latest_moods": [mood and round(mood, 1) for mood in moods],
        "unscored_moods": sum(h.day_of(at) in days for at in h.unscored),
        "warning": h.warning,
        "signals_too_late": h.too_late,
    }


def urgency(person: dict[str, Any], red_flags: list[Line], stored: list[Line]) -> tuple[float, ...]:
    """Open flags, a low mood, recent red flags, caretaker, older ones, and then health or mood."""
    recent, older = (
        min((RANK[f["flag"]] for f in red_flags if is_pressing(f) is wanted), default=len(RANK))
        for wanted in (True, False)
    )
    score = 1 if person["health"] is None else person["health"]
    return (
        attention.most_urgent_open(stored),
        person["latest_mood"] if person["low_mood"] else 11,
        recent,
        person["mode"] != CARETAKER,
        older,
        min(score, (person["mean_mood"] or 10) / 10),
    )
