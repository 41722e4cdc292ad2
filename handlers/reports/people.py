"""A line on each person, and the order in which they need someone."""

from math import inf
from statistics import fmean

from handrail.fsm.calendar import DAY, iso_date
from handrail.handlers.care.safety import DISTRESS
from handrail.handlers.live.monthly import PREVENTIVE
from handrail.handlers.reports import attention
from handrail.handlers.reports.attention import Line, is_pressing
from handrail.handlers.reports.cases import MONTH
from handrail.handlers.reports.flags import FLAGS
from handrail.handlers.reports.history import History
from handrail.handlers.reports.need import FRESH_DAYS, WEEK, Need, fell_from, flag_rank, is_fresh
from handrail.handlers.reports.totals import health, troubled_days
from handrail.handlers.reports.wording import why_no_score
from handrail.handlers.vocabulary import CARETAKER

RANK = {name: place for place, name in enumerate(FLAGS)}


def line_on(
    h: History, days: range, red_flags: list[Line], stored: list[Line]
) -> tuple[Need, Line]:
    need, troubled = _need_of(h, red_flags, stored), troubled_days(h)
    mood_at, mood = h.moods[-1] if h.moods else (0, None)
    closed = [day for day in h.present if day.day in days]
    moods = [h.mood_on(day) for day in range(h.last_day - MONTH + 1, h.last_day + 1)]
    known = list(filter(None, moods))
    setbacks = [each for each in h.episodes if each.mode != PREVENTIVE]
    still_open = (each.mode for each in setbacks if each.resolved_at is None)
    open_flags = [each["reason"] for each in attention.in_order(stored) if each["open"]]
    line = {
        "subject": h.subject,
        "needs_attention": need.is_pressing,
        "red_flags": [flag["flag"] for flag in red_flags],
        "open_flags": open_flags,
        "mode": h.mode,
        "open_failure_modes": sorted(still_open, key=h.program.rank.__getitem__),
        "last_engaged": iso_date(h.day_of(h.engagements[-1])) if h.engagements else None,
        "days": len(closed),
        "episodes": sum(each.day in days for each in setbacks),
        "health": health(sum(day.day not in troubled for day in closed), len(closed)),
        "latest_mood": mood,
        "latest_mood_on": mood and iso_date(h.day_of(mood_at)),
        "fell_from": need.fell_from,
        "low_mood": need.is_low,
        "distressed": need.is_distressed,
        "mean_mood": round(fmean(known), 3) if known else None,
        "latest_moods": [each and round(each, 1) for each in moods],
        "unscored_moods": sum(h.day_of(at) in days for at in h.unscored),
        "warning": h.warning,
        "signals_too_late": h.too_late,
    }
    return need, line | {"health": None} if why_no_score(line) else line


def _need_of(h: History, red_flags: list[Line], stored: list[Line]) -> Need:
    mood_at, mood = h.moods[-1] if h.moods else (0, None)
    week = map(h.mood_on, range((day := h.day_of(mood_at)) - WEEK, day))
    raised_at = {row["id"]: row["raised_at"] for row in h.flags}
    recent, older = (
        min((RANK[f["flag"]] for f in red_flags if is_pressing(f) is wanted), default=inf)
        for wanted in (True, False)
    )
    flags = [
        flag_rank(each["urgency"], bool(each["taken_by"]), raised_at.get(each["flag"], 0))
        for each in stored
        if each["open"]
    ]
    return Need(
        h.subject,
        flags,
        mood if is_fresh(mood_at, h.end) else None,
        mood and fell_from(h.moods, list(filter(None, week))),
        is_acute=h.is_acute,
        is_distressed=bool(h.said(DISTRESS, since=h.end - FRESH_DAYS * DAY)),
        is_sheltered=h.mode == CARETAKER and not h.is_resting,
        recent_red_flag=recent,
        older_red_flag=older,
    )
