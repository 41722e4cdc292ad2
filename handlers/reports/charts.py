"""The geometry of the dashboard's charts, as SVG path data.

A chart is one unit wide for each day and is stretched to fit. Its labels are HTML, so that they
keep their size on a phone.
"""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

from handrail.handlers.profile.words import date_in
from handrail.handlers.reports.wording import title
from handrail.handlers.vocabulary import MODES

HEIGHT = 100
SMOOTHED_DAYS = 7
MOST_TICKS = 6
THINNEST = 8  # so that one subject among many still shows


class Lane(NamedTuple):
    name: str
    label: str
    path: str


class TimelineChart(NamedTuple):
    days: int
    dots: str
    line: str
    ticks: list[tuple[float, str]]  # (per cent from the left, label)
    modes: list[Lane]
    episodes: list[Lane]
    peak: int  # the most episodes of one kind on a day, which fills a lane
    flags: list[float]


def _mood_height(mood: float) -> str:
    return f"{(10 - mood) / 9 * HEIGHT:.1f}"


def dots(moods: Sequence[float | None]) -> str:
    return "".join(f"M{x}.5 {_mood_height(m)}h0" for x, m in enumerate(moods) if m is not None)


def line(moods: Sequence[float | None]) -> str:
    """Breaks wherever a mood is missing: nothing is drawn that was not measured."""
    runs = groupby(enumerate(moods), key=lambda point: point[1] is not None)
    return "".join(
        "M" + " ".join(f"{x}.5 {_mood_height(m)}" for x, m in points if m is not None) + "h0"
        for known, points in runs
        if known
    )


def _smoothed(moods: Sequence[float | None]) -> list[float | None]:
    reach, means = SMOOTHED_DAYS // 2, []
    for x in range(len(moods)):
        before, after = moods[max(0, x - reach) : x + 1], moods[x : x + reach + 1]
        near = [mood for mood in (*before, *after[1:]) if mood is not None]
        means.append(sum(near) / len(near) if any(before) and any(after) else None)
    return means


def _bars(shares: Sequence[float]) -> str:
    path, x = "", 0
    for height, run in groupby(share and max(THINNEST, round(share * HEIGHT)) for share in shares):
        width = len(list(run))
        if height:
            path += f"M{x} {HEIGHT}v-{height}h{width}v{height}z"
        x += width
    return path


def _ticks(days: range, language: str) -> list[tuple[float, str]]:
    dates = [date.fromordinal(day) for day in days]
    if len(days) <= 10:
        marks = [(x, "d MMM") for x in range(len(dates))]
    elif len(days) <= 80:
        marks = [(x, "d MMM") for x, d in enumerate(dates) if d.weekday() == 0]
    elif len(days) <= 900:
        marks = [(x, "LLL" if d.month > 1 else "y") for x, d in enumerate(dates) if d.day == 1]
    else:
        marks = [(x, "y") for x, d in enumerate(dates) if (d.month, d.day) == (1, 1)]
    marks = marks[:: -len(marks) // MOST_TICKS or -1][::-1]  # counted back from the latest
    return [(round(100 * x / len(days), 2), date_in(dates[x], form, language)) for x, form in marks]


def timeline(
    rows: Sequence[dict[str, Any]],
    flagged: Sequence[str],
    failure_modes: Sequence[str],
    language: str,
) -> TimelineChart:
    by_day = {date.fromisoformat(row["date"]).toordinal(): row for row in rows}
    days = range(min(by_day), max(by_day) + 1)
    empty: dict[str, Any] = {"mood": None, "subjects": 0, "modes": {}, "episodes": {}}
    filled = [by_day.get(day, empty) for day in days]
    moods = [row["mood"] for row in filled]
    peak = max((count for row in rows for count in row["episodes"].values()), default=1)
    modes = [
        Lane(mode, mode, _bars([r["modes"].get(mode, 0) / (r["subjects"] or 1) for r in filled]))
        for mode in MODES
    ]
    episodes = [
        Lane(name, title(name), _bars([row["episodes"].get(name, 0) / peak for row in filled]))
        for name in failure_modes
    ]
    marked = {min(date.fromisoformat(text).toordinal(), days[-1]) for text in flagged}
    return TimelineChart(
        len(days),
        dots(moods),
        line(_smoothed(moods)),
        _ticks(days, language),
        modes,
        [lane for lane in episodes if lane.path],
        peak,
        [
            round(100 * (day - days.start + 0.5) / len(days), 2)
            for day in sorted(marked)
            if day in days
        ],
    )
