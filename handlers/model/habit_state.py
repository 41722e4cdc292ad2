"""What a state holds of a person's habits. Their titles are in the table of texts."""

from msgspec import Struct, field

EVERY_DAY = 0b1111111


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

    @property
    def weekly(self) -> bool:
        return self.summed_weekly or self.per_week > 0

    @property
    def needs_an_amount(self) -> bool:
        """A plain "done" would say nothing about it."""
        return self.summed_weekly or self.at_most is not None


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
    snoozed_until: float = 0.0

    @property
    def now(self) -> Terms:
        return self.terms[-1]

    def on(self, day: int) -> Terms | None:
        """None before it was set, and while it was archived."""
        for terms in reversed(self.terms):
            if terms.from_day <= day:
                return None if terms.archived else terms
        return None
