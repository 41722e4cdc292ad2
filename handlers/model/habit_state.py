"""What a state holds of a person's habits. Their titles are in the table of texts."""

from bisect import bisect_left
from datetime import datetime
from operator import attrgetter

from msgspec import Struct, field

from handrail.fsm import calendar
from handrail.handlers.vocabulary import DUE, PUT_OFF, REMINDED

EVERY_DAY = 0b1111111
MINUTES_A_DAY = 24 * 60
_WALL = attrgetter("wall")


def wall_of(name: str) -> int:
    moment = datetime.fromisoformat(name)
    return moment.toordinal() * MINUTES_A_DAY + moment.hour * 60 + moment.minute


def first_minute(day: int, day_start: int) -> int:
    """Where a person's day begins, counted as `Dose.wall` is."""
    return (day - (day_start >= calendar.EVE)) * MINUTES_A_DAY + day_start


class Terms(Struct, array_like=True, gc=False):
    """A habit as the person set it, from one day on."""

    from_day: int
    set_at: float
    archived: bool = False
    title: int | None = None  # the id of its words
    weekdays: int = EVERY_DAY  # a bit for each, Monday lowest
    per_week: int = 0
    at_least: float | None = None
    at_most: float | None = None
    summed_weekly: bool = False
    unit: str = ""
    remind_at: tuple[int, ...] = ()
    essential: bool = False
    domain: str = ""
    minutes: float | None = None
    intensity: int = 1
    private: bool = False
    inherits: int = 0  # a bit for each field, by position, that was left as the terms before had it

    @property
    def weekly(self) -> bool:
        return self.summed_weekly or self.per_week > 0

    @property
    def needs_an_amount(self) -> bool:
        """A plain "done" would say nothing about it."""
        return self.summed_weekly or self.at_most is not None

    @property
    def has_doses(self) -> bool:
        return self.essential and bool(self.remind_at) and not self.archived

    @property
    def share(self) -> float | None:
        """How much of the day's amount one dose is."""
        has_one = self.at_least and self.remind_at and not self.summed_weekly
        return (self.at_least or 0) / len(self.remind_at) if has_one else None


class Dose(Struct, array_like=True, omit_defaults=True, gc=False):
    """An instance of the `habit_dose` machine."""

    wall: int  # its local date and time, in minutes, so that it follows the person's clock
    since: float  # a time that had passed by then is not reminded
    state: str = DUE
    reminded_at: float = 0.0
    ticks: tuple[tuple[float, float | None], ...] = ()  # what settled it, and repeats: (at, amount)
    until: float = 0.0  # the time of its reminder, if that is not its own
    wait: float = 0.0  # by how much it was put off, until that reminder comes
    was: tuple[int, ...] = ()  # its earlier times, which buttons may still name

    @property
    def time(self) -> str:
        return calendar.clock_time(self.wall % MINUTES_A_DAY)

    @property
    def name(self) -> str:
        return f"{calendar.iso_date(self.wall // MINUTES_A_DAY)}T{self.time}"

    @property
    def is_open(self) -> bool:
        return self.state in (DUE, REMINDED, PUT_OFF)


class Record(Struct, array_like=True, gc=False):
    """What a habit's closed days add up to."""

    through: int = 0
    streak: int = 0
    in_weeks: bool = False
    targets: int = 0  # a bit for each of the latest days on which one fell due, `through` lowest
    met: int = 0
    week: int = 0  # its first day
    times: int = 0  # done in that week
    total: float = 0.0
    spared: bool = False  # the week had a protected day


class Habit(Struct, array_like=True, gc=False):
    terms: list[Terms]  # oldest first, back to the ones that a late signal can still reach
    base: Record = field(default_factory=Record)  # like the person's own `base` and `tally`
    record: Record = field(default_factory=Record)
    snoozed_until: float = 0.0  # of a habit with no doses
    doses: list[Dose] = []  # in order: yesterday's to tomorrow's, and older ones that were settled

    @property
    def now(self) -> Terms:
        return self.terms[-1]

    def doses_on(self, day: int, day_start: int) -> list[Dose]:
        first = first_minute(day, day_start)
        start = bisect_left(self.doses, first, key=_WALL)
        return self.doses[start : bisect_left(self.doses, first + MINUTES_A_DAY, start, key=_WALL)]

    def dose_named(self, name: str) -> Dose | None:
        wall = wall_of(name)
        found = [dose for dose in self.doses if wall == dose.wall or wall in dose.was]
        return min(found, key=lambda dose: dose.wall != wall, default=None)

    def on(self, day: int) -> Terms | None:
        """None before it was set, and while it was archived."""
        for terms in reversed(self.terms):
            if terms.from_day <= day:
                return None if terms.archived else terms
        return None
