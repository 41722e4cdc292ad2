"""Takes out of a history what still rests on signals that the person took back.

The coach corrects only recent days and open episodes. The report must leave out the rest too.
"""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from handrail.handlers.reports.facts import INSTANT, PastEpisode

if TYPE_CHECKING:
    from handrail.handlers.reports.history import History

# The calendar opens these, even if a signal arrives at that very moment.
_OF_DAYS = ("depression_collapse", "streak_catastrophize", "weekend_regression")


def take_back(h: "History", retracted: Sequence[tuple[float, float]]) -> None:
    """`retracted` has each signal's own time, and when it arrived."""
    for day in {h.day_of(at) for at, _ in retracted}:
        _count_again(h, day)
    standing = sorted(at for times in h.times.values() for at in times)
    alone = [pair for pair in retracted if not _is_among(pair[0], standing)]
    moments = sorted(moment for pair in alone for moment in pair)
    kept = []
    for episode in h.episodes:
        is_from_signal = episode.mode not in _OF_DAYS and episode.mode not in h.program.own
        if is_from_signal and _is_among(episode.at, moments):
            h.unfounded.append(episode)
        elif episode.engaged_at and _is_among(episode.engaged_at, moments):
            kept.append(_engaged_later(h, episode))
        else:
            kept.append(episode)
    h.episodes = kept


def _is_among(moment: float, times: Sequence[float]) -> bool:
    return bisect_left(times, moment - INSTANT) < bisect_left(times, moment + INSTANT)


def _count_again(h: "History", number: int) -> None:
    if (day := h.by_day.get(number)) is None:
        return
    start, stop, check_ins = h.start_of(number), h.start_of(number + 1), h.times["check_in"]
    moods = [m for _, m in h.moods[bisect_left(h.moods, (start,)) : bisect_left(h.moods, (stop,))]]
    day.mood = fmean(moods) if moods else None
    day.check_ins = bisect_left(check_ins, stop) - bisect_left(check_ins, start)
    day.tasks = min(day.tasks, len(h.done_on(range(number, number + 1))))


def _engaged_later(h: "History", episode: PastEpisode) -> PastEpisode:
    later = (at for at in h.engagements if episode.at < at <= (episode.resolved_at or h.end))
    if (engaged_at := next(later, None)) is not None:
        return episode._replace(engaged_at=engaged_at)
    return episode._replace(engaged_at=None, score=episode.score and max(1, episode.score - 1))
