"""Who needs someone, and who first. The desk and the report both go by this."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from handrail.fsm.calendar import DAY
from handrail.handlers.storage.flags import URGENCIES

FRESH_DAYS = 3
LOW_MOOD = 4
STEEP_FALL = 3
WEEK = 7


def fell_from(moods: Sequence[tuple[float, float]], week: Sequence[float]) -> float | None:
    """What the last of these (time, mood) check-ins fell from, if it fell by 1 or more.

    `week` has the mean of each day in the week before. It counts, as the last 24 hours do, so that
    a second low check-in does not hide a fall.
    """
    latest_at, latest = moods[-1]
    lately = [mood for at, mood in moods if at >= latest_at - DAY]
    previous = [mood for at, mood in moods[-2:] if at >= latest_at - (WEEK + 1) * DAY]
    before = round(max(sum(week) / len(week) if week else 0, *lately, *previous), 1)
    return before if before - latest >= 1 else None


def is_fresh(at: float, now: float) -> bool:
    return now - at <= FRESH_DAYS * DAY


def flag_rank(urgency: str, is_taken: bool, raised_at: float) -> tuple[float, ...]:
    """Somebody who has just asked for help comes first, whatever their mood was."""
    return URGENCIES.index(urgency), is_taken, -raised_at if urgency == "now" else 0


class Need(NamedTuple):
    subject: str
    flags: Sequence[tuple[float, ...]]  # the rank of each
    mood: float | None  # the latest, if it is fresh
    fell_from: float | None
    is_acute: bool
    is_distressed: bool
    is_sheltered: bool  # in caretaker: a collapse may be silent, or have a better hour
    is_faulty: bool = False  # a damaged record, or an agent in trouble
    # The places of the worst red flags, which only a whole history shows.
    recent_red_flag: float = inf
    older_red_flag: float = inf

    @property
    def is_low(self) -> bool:
        mood = self.mood or inf
        return mood <= LOW_MOOD or (self.fell_from or 0) - mood >= STEEP_FALL

    @property
    def _reasons(self) -> tuple[bool, ...]:
        """The weightiest first."""
        red_flagged = self.recent_red_flag < inf
        return (
            self.is_acute,
            self.is_distressed,
            self.is_low,
            red_flagged,
            self.is_sheltered,
            self.is_faulty,
        )

    @property
    def is_pressing(self) -> bool:
        return bool(self.flags) or any(self._reasons)

    @property
    def rank(self) -> tuple[Any, ...]:
        flag = min(self.flags, default=(inf,))
        reason = (*self._reasons, True).index(True)
        mood = self.mood or inf, -(self.fell_from or 0)
        red_flags = self.recent_red_flag, self.older_red_flag
        return flag, reason, mood if self.is_low else (inf,), red_flags, mood, self.subject
