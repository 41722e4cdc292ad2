"""A month as a calendar and a mood line, with what the person wrote in it."""

from calendar import monthrange
from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

from fastapi import APIRouter, Response

from handrail.fsm.calendar import WEEKDAYS
from handrail.handlers.live.own_life import LivedDay, lived_days
from handrail.handlers.pages.me.visit import ThisVisit, home
from handrail.service.pages import Form, see_other

router = APIRouter(prefix="/me/history")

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

    runs = (run for has_mood, run in groupby(days, lambda day: bool(day.moods)) if has_mood)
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
async def get_history(visit: ThisVisit, month: str = "") -> Response:
    if (today := await visit.today()) is None:
        return home()
    first = _month(month, today.date)
    last = first.replace(day=monthrange(first.year, first.month)[1])
    days, began = await visit.worker.runtime.read(
        lambda tx: lived_days(tx, visit.subject, first, last)
    )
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
        earlier=first - timedelta(1) if began < first else None,
        later=last + timedelta(1) if last < today.date else None,
    )


@router.post("")
async def post_deletion(visit: ThisVisit, form: Form) -> Response:
    """An entry's words are deleted however old it is."""
    await visit.send("retracted", signal=form.get("signal", ""))
    return see_other(
        f"/me/history?month={_month(form.get('month', ''), date.max):%Y-%m}&said=deleted"
    )
