"""Who needs someone, and who first. The desk and the report both go by this."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from handrail.handlers.reports.moods import is_low_or_falling
from handrail.handlers.storage.flags import URGENCIES


class FlagRank(NamedTuple):
    urgency: str
    is_taken: bool
    raised_at: float

    @property
    def rank(self) -> tuple[int, bool, float]:
        """Somebody who has just asked for help comes first, whatever their mood was."""
        newest = -self.raised_at if self.urgency == "now" else 0
        return URGENCIES.index(self.urgency), self.is_taken, newest


class Need(NamedTuple):
    subject: str
    flags: Sequence[FlagRank]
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
        return self.mood is not None and is_low_or_falling(self.mood, self.fell_from)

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
        flag = min((each.rank for each in self.flags), default=(inf,))
        reason = (*self._reasons, True).index(True)
        mood = self.mood or inf, -(self.fell_from or 0)
        red_flags = self.recent_red_flag, self.older_red_flag
        return flag, reason, mood if self.is_low else (inf,), red_flags, mood, self.subject
