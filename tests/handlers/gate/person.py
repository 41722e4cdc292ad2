"""What the person has told the controller, and the calendar that follows from it."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tests.handlers.gate.lives import RISK, WEEKDAYS

NOT_THE_PERSON = ("tick", "pulse", "identity_reading", "goal_set", "agent_step", "run_ended",
                  "flag_taken", "flag_noted", "flag_closed")  # fmt: skip
# These count however old they are.
WITHDRAWALS = (("tone", "gentle"), ("reward_gating", False), ("read_journal", False))
DAY = timedelta(days=1)


class Told(NamedTuple):
    signal: dict
    at: datetime
    day: date | None  # after travel, only a signal from the present day is sure to belong to it


def _within(clock, hours):
    start, end = hours or ("", "")
    return start <= clock < end if start <= end else clock >= start or clock < end


class Person:
    def __init__(self):
        self.settings = {
            "timezone": "UTC",
            "day_start": "00:00",
            "quiet_hours": ["22:00", "08:00"],
            "briefing_at": "08:00",
            "rest_days": [],
            "weekend_days": ["saturday", "sunday"],
            "work_hours": ["05:00", "17:00"],
            "week_starts": "monday",
            "tone": "gentle",
            "reward_gating": False,
            "read_journal": True,
        }
        self.company = self.paused = self.weekend = False
        self.now = self.day = self.heard_on = self.pause_ends = self._weekend_of = None
        self.day_seen_since = self.alarm_at = None
        self.said_all_right = False
        self._said_at = {}
        self._standing = {}  # by type, and then by id: all that was told and not taken back

    def risk(self):
        if self.alarm_at is None or self.now - self.alarm_at >= timedelta(days=14):
            return "clear"
        eased = self.said_all_right or self.now - self.alarm_at >= timedelta(hours=48)
        return "watchful" if eased else "acute"

    def wrote(self, words, signal):
        return words in signal.values() and self.settings["read_journal"]

    def raises_the_alarm(self, signal):
        asks = signal["type"] == "help_requested" or signal.get("context") == "crisis"
        return asks or self.wrote(RISK, signal)

    def wall(self, moment=None):
        return (moment or self.now).astimezone(ZoneInfo(self.settings["timezone"]))

    def move_to(self, now):
        if self.paused and self.pause_ends and self.pause_ends <= now:
            self.move_to_the_end_of_the_pause()
        self.now, wall = now, self.wall(now)
        early = wall.time() < time.fromisoformat(self.settings["day_start"])
        day = wall.date() - timedelta(days=early)
        if self.day is None or day > self.day:
            self.day_seen_since = now
        self.day = max(day, self.day or day)  # travel never repeats a day
        eve = self.day
        while self.is_one_of("weekend_days", eve):
            eve -= DAY
        is_eve = self.is_one_of("weekend_days", eve + DAY)
        begun = self.day > eve or (is_eve and wall >= datetime.combine(eve, time(18), wall.tzinfo))
        self.weekend = begun or (is_eve and self._weekend_of == eve)  # nor does it close a weekend
        if begun and not self.paused:
            self._weekend_of = eve

    def is_one_of(self, setting, day):
        return WEEKDAYS[day.weekday()] in self.settings[setting]

    def told(self, *kinds):
        return [each for kind in kinds for each in self._standing.get(kind, {}).values()]

    def take_back(self, signal_id):
        for signals in self._standing.values():
            signals.pop(signal_id, None)

    def is_excused(self, day, *, perhaps=False):
        for signal, at, own_day in self.told("day_excused"):
            if "from" in signal:
                covered = signal["from"] <= str(day) <= signal["until"]
            else:
                covered = own_day == day or (perhaps and not own_day and self.now - at < 2 * DAY)
            if covered and "domain" not in signal:
                return True
        return False

    def is_day_off(self, *, perhaps=False):
        return self.is_one_of("rest_days", self.day) or self.is_excused(self.day, perhaps=perhaps)

    def may_be_dormant(self):
        """A day that a pause ended in, or that travel cut short, may bring it a day sooner."""
        return (self.day - self.heard_on).days >= 7

    def is_dormant(self, in_collapse):
        """Silence is expected on days excused ahead, and for a week if no habit is owed."""
        silent = [self.heard_on + n * DAY for n in range(1, (self.day - self.heard_on).days)]
        patience = (30 if in_collapse else 7) + 7 * bool(self.told("habit_set"))
        return sum(not self.is_excused(day) for day in silent) >= patience

    def move_to_the_end_of_the_pause(self):
        self.paused = False
        self.move_to(self.pause_ends)
        self.heard_on = self.day

    def _is_latest_word_on(self, matter, signal):
        """A late signal does not undo what the person has said since."""
        at = datetime.fromisoformat(signal["at"])
        self._said_at[matter] = max(at, self._said_at.get(matter, at))
        return self._said_at[matter] == at

    def tell(self, signal):
        kind = signal["type"]
        at = datetime.fromisoformat(signal["at"])
        if kind == "settings":
            counts = signal.items() if self.now - at < 15 * DAY else WITHDRAWALS
            given = (name for name, value in signal.items() if (name, value) in counts)
            newest = (name for name in given if self._is_latest_word_on(name, signal))
            self.settings.update({name: signal[name] for name in newest})
        elif kind == "company" and self._is_latest_word_on("company", signal):
            self.company = signal["present"]
        elif kind == "pause" and self._is_latest_word_on("rest", signal):
            self.paused = True
            self.pause_ends = signal.get("until") and datetime.fromisoformat(signal["until"])
        elif kind == "resume" and self._is_latest_word_on("rest", signal):
            self.paused = False
        elif kind == "all_right":
            self.said_all_right = True
        elif self.raises_the_alarm(signal):
            self.alarm_at, self.said_all_right = self.now, False
        self.move_to(self.now)
        day = self.day if at >= self.day_seen_since else None
        self._standing.setdefault(kind, {})[signal["id"]] = Told(signal, at, day)
        if kind not in NOT_THE_PERSON:
            self.heard_on = self.day

    def is_quiet(self, moment):
        return _within(f"{self.wall(moment):%H:%M}", self.settings["quiet_hours"])

    def is_at_work(self):
        return _within(f"{self.wall():%H:%M}", self.settings["work_hours"])
