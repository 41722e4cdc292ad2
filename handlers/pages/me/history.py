"""A month as a calendar and a mood line, with what the person wrote in it."""

from calendar import monthrange
from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

from fastapi import Response

from handrail.fsm.calendar import WEEKDAYS
from handrail.handlers.pages.me.past import LivedDay, Past
from handrail.handlers.pages.me.visit import ThisDay, ThisVisit, screens, typed
from handrail.service.pages import Form

router = screens("/history")

MOST_FOUND = 100
# The plot's edges, in the units of the picture in history.html.
LEFT, RIGHT, TOP, BOTTOM = 26, 336, 14, 104


class Plot(NamedTuple):
    lines: list[list[tuple[float, float]]]  # a day with no mood leaves a gap
    rests: list[tuple[float, float]]  # left edge and width
    ticks: list[tuple[float, int]]


def _plot(days: list[LivedDay]) -> Plot:
    step = (RIGHT - LEFT) / len(days)

    def x(day: LivedDay) -> float:
        return round(LEFT + (day.date.day - 0.5) * step, 1)

    def y(mood: float) -> float:
        return round(BOTTOM - (mood - 1) / 9 * (BOTTOM - TOP), 1)

    runs = (run for has_mood, run in groupby(days, lambda day: day.mood is not None) if has_mood)
    rests = [list(run) for rests, run in groupby(days, lambda day: day.protected) if rests]
    return Plot(
        [[(x(day), y(day.mood or 1)) for day in run] for run in runs],
        [(round(x(run[0]) - step / 2, 1), round(len(run) * step, 1)) for run in rests],
        [(x(day), day.date.day) for day in days[::7]],
    )


def _month(given: str, today: date) -> date:
    try:
        wanted = date.fromisoformat(f"{given}-01")
    except ValueError:
        wanted = today
    return max(min(wanted, today), date(1971, 1, 1)).replace(day=1)


@router.get("")
async def get_history(visit: ThisVisit, today: ThisDay, month: str = "") -> Response:
    first = _month(month, today.date)
    last = first.replace(day=monthrange(first.year, first.month)[1])
    days, began = await visit.past(lambda past: (past.days(first, last), min(first, past.began)))
    months = range(today.date.year * 12 + today.date.month, began.year * 12 + began.month - 1, -1)
    recent, time_off = {d.date: d.protected for d in today.days}, (await visit.own(today)).time_off
    for day in days:
        planned = any(off.first <= day.date <= off.last for off in time_off)
        day.protected = planned or recent.get(day.date, day.protected)
    starts = WEEKDAYS.index(today.settings["week_starts"])
    return visit.show(
        "history",
        today=today,
        days=days,
        plot=_plot(days),
        columns=[*WEEKDAYS[starts:], *WEEKDAYS[:starts]],
        cells=[*[None] * ((first.weekday() - starts) % 7), *days],
        months=[date((n - 1) // 12, (n - 1) % 12 + 1, 1) for n in months],
        earlier=first - timedelta(1) if began < first else None,
        later=last + timedelta(1) if last < today.date else None,
    )


@router.post("/search")
async def post_search(visit: ThisVisit, _: ThisDay, form: Form) -> Response:
    """By post, so that the words stay out of a proxy's log and the browser's history."""
    words = typed(form.get("words"))[:200]
    found = await visit.worker.read_at_length(
        lambda tx: Past(tx, visit.subject, visit.profile).search(words)
    )
    return visit.show("found", words=words, found=found[:MOST_FOUND], total=len(found))
