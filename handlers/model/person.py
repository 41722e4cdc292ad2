"""Everything that the coach knows about one subject. It is bounded, and holds no entry or note.

A `Person` is stored by name, and its parts by position. Add a field only with a default, and at
the end of a part. Anything else needs a new `STATE_VERSION`, and a conversion in `stored.py`.
"""

import zlib
from typing import Any

import msgspec
from msgspec import Struct, field

from handrail.fsm.subject import Subject
from handrail.handlers.model.habit_state import Habit, Terms
from handrail.handlers.model.identity_state import Identity
from handrail.handlers.model.trial_state import TrialState
from handrail.handlers.vocabulary import AWAKE, CLEAR, DIRECTOR, DORMANT, PAUSED, IdentityStatus

STATE_VERSION = 2
_HEALTHY = IdentityStatus.HEALTHY.value


class Stored(Struct, array_like=True, gc=False):
    """Nothing in the state refers back to its holder, so the collector can skip it."""


class Preferences(Stored):
    timezone: str = "UTC"
    day_start: int = 0
    briefing_at: int = 0
    quiet_hours: tuple[int, int] | None = None
    private_hours: tuple[int, int] | None = None
    firm: bool = False
    reward_gating: bool = False
    cooling_off: bool = True
    read_journal: bool = True
    watched: dict[str, int] = {}  # domain -> the day on which watching began
    old_self_terms: tuple[str, ...] = ()
    rest_days: tuple[int, ...] = ()
    # When the person last chose each thing. Neither a profile nor an older signal overrides it.
    chosen_at: dict[str, float] = {}
    country: str = ""
    research_since: int = 0  # the day on which they joined the trials; 0 if they are in none
    weekend_days: tuple[int, ...] = (5, 6)
    work_hours: tuple[int, int] | None = None  # None: the profile's morning and daytime
    week_starts: int = 0
    suggestions: bool = False
    language: str = "en"
    name: str = ""

    def accepts(self, choice: str, at: float) -> bool:
        """Whether a choice made at this time is the latest, which it then becomes."""
        if at < self.chosen_at.get(choice, at):
            return False
        self.chosen_at[choice] = at
        return True


class Day(Stored):
    day: int = 0
    started_at: float = 0.0
    tasks: dict[str, str] = {}  # task -> domain
    check_ins: int = 0
    mood_sum: int | float = 0  # `int` keeps an untouched sum at one byte
    moods: int = 0
    energy_sum: int | float = 0
    energies: int = 0
    odometer: str | None = None
    odometer_at: int | float = 0
    building: int | float = 0
    practice: int | float = 0
    had_session: bool = False
    old_self: int = 0
    active_hours: int = 0  # a bit for each hour with a signal
    excused_domains: tuple[str, ...] = ()
    showed_up: bool = False  # opened the app or wrote while in caretaker
    excused: bool = False
    sheltered: bool = False  # spent partly in caretaker or work_stress
    paused: bool = False  # wholly or partly
    cut_short: bool = False  # by a change of clock; or lived offline, and taken for dormancy
    unseen: bool = False  # before the first signal arrived, so its silence means nothing
    away: bool = False  # paused or dormant from start to end
    ends_run: bool = False
    binged: bool = False
    proud: bool = False  # had a high identity score
    skipped: tuple[str, ...] = ()
    amounts: dict[str, float] = {}  # by task
    free: bool = False  # the person has habits, and none was owed
    held_back: tuple[str, ...] = ()  # habits that were due, and that the coach did not offer
    protected: bool = False  # once closed: leaving it empty could break no streak
    visited: bool = False  # opened the app or wrote
    # Its moods in order, as seconds into the day: above zero if good enough to end a collapse.
    marks: list[int] = []
    sheltered_by: tuple[float, ...] = ()  # see `Episode.rests_on`

    @property
    def mood(self) -> float | None:
        return self.mood_sum / self.moods if self.moods else None

    @property
    def kept(self) -> bool:
        """Whether the day is part of a streak."""
        return bool(self.tasks) or self.showed_up


class ClosedDays:
    """Over half of a state's bytes, which most steps never look at. They stay packed until then."""

    __slots__ = ("_days", "_packed", "_plain")

    def __init__(self, packed: bytes = b"") -> None:
        self._packed, self._plain = packed, b""
        self._days: list[Day] | None = None if packed else []

    def unpacked(self) -> list[Day]:
        if self._days is None:
            self._plain = zlib.decompress(self._packed)
            self._days = _decode_days(self._plain)
        return self._days

    def packed(self) -> bytes:
        if self._days is not None:
            # Days repeat one another, and a smaller state is fewer pages to write at each step.
            if (plain := _encode_days(self._days)) != self._plain:
                self._packed = zlib.compress(plain, 1)
            self._days, self._plain = None, b""
        return self._packed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClosedDays) and self.unpacked() == other.unpacked()


class Tally(Stored):
    """What a sequence of closed days adds up to."""

    streak: int = 0
    frozen: bool = False
    breaks: int = 0
    past_streaks: tuple[tuple[int, int], ...] = ()  # (day of the break, length), latest last
    days_practised: int = 0
    run: int = 0  # survival days in a row
    run_mood_sum: float = 0.0
    run_moods: int = 0
    steady_days: int = 0  # days with a task since the last survival day
    baseline_days: int = 0
    baseline_sum: float = 0.0
    baseline_squares: float = 0.0
    mood_average: float = 0.0
    below_baseline: bool = False
    baseline_shifts: int = 0
    baseline_waiting: tuple[float, ...] = ()  # the latest moods, which are too recent to join it
    baseline_last: float | None = None
    baseline_steps: int = 0  # from one of its days to the next,
    baseline_step_squares: float = 0.0  # which show how alike neighbouring days are
    # The level of collapse that the days call for, which late signals and corrections go by.
    level: int = 0
    good_since: float = 0.0  # the first of the latest row of good moods in that collapse
    low_on: int = 0  # the latest survival day


class KitItem(Stored):
    id: str
    type: str
    text: int | None = None  # the id of its words in the table of texts
    streak: int = 0  # in place of words, for a milestone that the Handler made
    curated_by: str = "handler"
    times_shown: int = 0
    last_shown_at: int = 0
    rating: int = 0
    added_on: int = 0


class Today(Stored):
    """What only matters until the day closes."""

    ends_at: float = 0.0
    heard: bool = False
    briefed: bool = False
    notifications: int = 0
    messages: int = 0
    exec_function: str | None = None
    exec_function_at: float = 0.0
    inferred_building: float = 0.0
    candidates: list[tuple[str, KitItem]] = []  # (row, item): wait for the day to turn out good
    comforted: bool = False  # a low check-in has had its kind reply
    welcomed: bool = False  # the person came back today, after days away


class Episode(Stored):
    """What is kept of every open episode, whichever machine it belongs to."""

    name: str = ""  # the machine's
    id: str = ""
    opened_at: float = 0.0
    opened_day: int = 0
    level: int = 1
    signals: dict[str, Any] = {}  # the signs that were seen, as its row in the table has them
    intervention: str = ""
    told: list[str] = []  # keys of the messages that went out, latest last
    engaged_at: float | None = None  # the person's first signal since it opened
    engaged_after: str | None = None  # the key of the last message before that
    yielded: bool = False  # outranks nothing any more
    rests_on: float = 0.0  # the time of the one signal that it depends on, if there is one
    rests_on_type: str = ""  # that signal's, since several may share an instant


class TimeOff(Stored):
    """Excused days, which may lie ahead."""

    first: int
    last: int
    domain: str | None
    set_at: float


class PlanDay(Stored):
    cap: int
    tasks: tuple[str, ...] = ()
    extra: int = 0
    intensity: int = 5
    note: str = ""


class Plan(Stored):
    id: str | None
    days: tuple[PlanDay, ...]
    manual: bool = False


class Ramp(Stored):
    name: str
    id: str
    days: tuple[PlanDay, ...]
    break_day: int | None = None  # the missed day that it answers
    day: int = 1
    days_closed: int = 0
    days_done: int = 0


class Capsule(Stored):
    id: str
    type: str
    text: int
    source: str | None = None  # the evidence that it was composed from; None if the person's own
    delivered: int = 0
    help_sum: int | float = 0
    help_count: int = 0


class Keepsakes(Stored):
    """The crisis kit, the capsules, and a summary of all evidence."""

    kit: list[KitItem] = []
    capsules: list[Capsule] = []
    last_capsule: str | None = None
    awaiting_mood: tuple[str, str, float, float | None] | None = None  # row, capsule, at, before
    counts: dict[str, int] = {}
    invested: float = 0.0
    milestones: list[KitItem] = []
    highlights: dict[str, KitItem] = {}
    longest_marked_streak: int = 0
    kit_offered_at: float | None = None
    unasked: list[KitItem] = []  # entries that an earlier release kept without asking
    asked_at: tuple[float, ...] = ()  # the latest questions about keeping an entry
    troubled: tuple[int, ...] = ()  # the latest texts that must never be handed back
    withdrawn_at_id: int = 0  # messages up to this id may show something that was taken out
    # By item, the latest few choices not to keep one, and deletions. "" stands for every item.
    let_go_at: dict[str, float] = {}
    deleted_at: dict[str, float] = {}


class Hold(Stored):
    """A deletion that is cooling off."""

    ids: tuple[str, ...] | None  # None: all evidence up to the signal numbered `through`
    through: int
    due_at: float
    ripe: bool = False
    asked_at: float | None = None  # a request that came late covers nothing that was added since


class Pending(Stored):
    """A stopped message. Only its key is kept: it is composed anew when it is tried again."""

    waits_for: str
    until: float


class Aftermath(Stored):
    """The latest end of a session or release."""

    id: str
    at: float
    mood_before: float | None
    measured: bool = False


class Person(Subject, kw_only=True):
    version: int = 0  # until the coach has a part in it; see `bare`
    preferences: Preferences = field(default_factory=Preferences)
    identity: Identity = field(default_factory=Identity)

    # The calendar. Until coaching begins, `day.day` is 0.
    day: Day = field(default_factory=Day)
    today: Today = field(default_factory=Today)
    closed: ClosedDays = field(default_factory=ClosedDays)
    base: Tally = field(default_factory=Tally)  # through the day before those
    base_through: int = 0
    tally: Tally = field(default_factory=Tally)  # through yesterday
    weekend: int = 0  # the first day of the open weekend window
    silent_days: int = 0
    resting_since: float = 0.0
    keeps_essential: bool = False  # through the pause that they are in
    older_days_without: dict[str, int] = {}  # by watched domain, through the day before `days`

    habits: dict[str, Habit] = {}
    time_off: list[TimeOff] = []

    episodes: dict[str, Episode] = {}
    last_opened: dict[str, int] = {}  # failure mode -> day
    ramp: Ramp | None = None
    plans: dict[str, Plan] = {}
    pending: dict[str, Pending] = {}
    last_said: dict[str, float] = {}  # for the messages that must stay rare
    last_message: str | None = None
    variants: dict[str, int] = {}  # the one that each message used last
    paused_at_id: int = 0  # messages up to these ids were overtaken
    corrected_at_id: int = 0

    long_low_on: int = 0  # the latest day on which that flag was raised
    safety_plan: KitItem | None = None
    flags: dict[str, str] = {}  # the open ones: reason -> id

    trials: dict[str, TrialState] = {}
    keepsakes: Keepsakes = field(default_factory=Keepsakes)
    holds: list[Hold] = []

    dial: int = 3
    earlier_dials: list[tuple[float, int]] = []  # (when it was left, level)
    company: bool = False
    moods: list[tuple[float, float]] = []  # the latest (at, mood), oldest first
    last_heard_at: float = 0.0
    last_seen_at: float = 0.0  # the same, but only a visit counts, and the end of a pause does not
    last_task_at: float = 0.0  # other than a check-in
    last_practised: dict[str, int] = {}  # catalogue domain -> day
    skips: dict[str, int] = {}  # watched domain -> skips in a row
    last_offer: tuple[float, tuple[str, ...]] | None = None
    last_trigger: tuple[float, str] | None = None
    last_building: str | None = None  # its row in activity_classification
    stretch: tuple[str, float, float] | None = None  # row, start, end of inferred building
    peak: tuple[float, int] | None = None  # (at, highest intensity) of the running session
    aftermath: Aftermath | None = None
    abstaining_since: int | None = None
    last_abstinence: int = 0
    released_on: int = 0
    mood_after_release: float | None = None
    all_or_nothing_on: int = 0  # the latest day with such words
    baseline_shifts_told: int = 0
    doubted: tuple[float, int] = (0.0, 0)  # the latest entry with doubt: (at, its signal's number)
    support_at: float = 0.0  # the latest `support_contacted`
    safe_at_id: int = 0  # help that was offered up to this id has been answered
    troubled_at: float = 0.0  # an `all_right` that is dated before this does not answer it
    earlier_company: list[tuple[float, bool]] = []  # like `earlier_dials`
    dial_explained_at: float = 0.0  # the latest change that came with a reason

    @property
    def days(self) -> list[Day]:
        """The closed days that a late signal can still reach, oldest first."""
        return self.closed.unpacked()

    @property
    def bare(self) -> bool:
        """It has had only signals of users' machines, and is stored with nothing of the coach's."""
        return not self.version

    @property
    def coached(self) -> bool:
        return self.day.day != 0

    @property
    def active_habits(self) -> dict[str, Terms]:
        return {name: now for name, h in self.habits.items() if not (now := h.now).archived}

    def habit(self, task: str) -> Terms | None:
        found = self.habits.get(task)
        return None if found is None or (now := found.now).archived else now

    @property
    def has_essential_reminders(self) -> bool:
        return any(habit.now.has_doses for habit in self.habits.values())

    @property
    def wants_no_reminders(self) -> bool:
        return self.paused and not self.keeps_essential

    @property
    def uses_catalogue(self) -> bool:
        return not self.habits or self.preferences.suggestions or not self.active_habits

    @property
    def habits_kept_up(self) -> frozenset[str]:
        """Those done on the latest very low day or since. A collapse does not take them away."""
        recovering = self.ramp and self.ramp.name == "depression_recovery"
        if not (self.habits and (self.depression_level or recovering)):
            return frozenset()
        since = self.tally.low_on or self.day.day - 1
        days = [day for day in (*self.days, self.day) if day.day >= since]
        return frozenset(task for day in days for task in day.tasks if task in self.habits)

    def extras(self, day: Day) -> dict[str, str]:
        """The day's tasks that count towards the cap or a binge, as a habit never does."""
        if not self.habits:
            return day.tasks
        return {task: domain for task, domain in day.tasks.items() if task not in self.habits}

    def state_in(self, machine: str) -> str | None:
        """None until that machine has started."""
        found = self.machines.get(machine)
        return found.state if found else None

    @property
    def mode(self) -> str:
        found = self.machines.get("mode")
        return found.state if found else DIRECTOR

    @property
    def identity_status(self) -> str:
        found = self.machines.get("identity")
        return found.state if found else _HEALTHY

    @property
    def risk(self) -> str:
        found = self.machines.get("risk")
        return found.state if found else CLEAR

    @property
    def resting(self) -> bool:
        found = self.machines.get("rest")
        return found is not None and found.state != AWAKE

    @property
    def paused(self) -> bool:
        found = self.machines.get("rest")
        return found is not None and found.state == PAUSED

    @property
    def dormant(self) -> bool:
        found = self.machines.get("rest")
        return found is not None and found.state == DORMANT

    @property
    def streak(self) -> int:
        return self.tally.streak + self.day.kept

    @property
    def survival_days(self) -> int:
        return 0 if self.day.ends_run else self.tally.run

    @property
    def depression_level(self) -> int:
        episode = self.episodes.get("depression_collapse")
        return episode.level if episode else 0

    @property
    def last_mood(self) -> float | None:
        return self.moods[-1][1] if self.moods else None


_encode_days = msgspec.msgpack.Encoder().encode
_decode_days = msgspec.msgpack.Decoder(list[Day]).decode
