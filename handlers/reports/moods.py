"""When a mood is worth someone's attention. The report and the desk both go by this."""

from collections.abc import Sequence

from handrail.fsm.calendar import DAY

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


def is_low_or_falling(mood: float, before: float | None) -> bool:
    return mood <= LOW_MOOD or (before or mood) - mood >= STEEP_FALL
