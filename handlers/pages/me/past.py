"""A person's past days, read from the journal, each on the date that it had when they lived it."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime
from statistics import fmean
from typing import NamedTuple

from handrail.fsm import calendar
from handrail.fsm.calendar import DAY, HOUR
from handrail.handlers.pages.searching import folded
from handrail.handlers.profile.profile import Profile
from handrail.handlers.storage import own_history
from handrail.handlers.storage.own_history import Logged, logged
from handrail.handlers.storage.texts import load_texts
from handrail.persistence.store import Transaction

_ENTRIES = ("check_in", "journal")
_SETTLING = ("task_completed", "task_skipped")


class Entry(NamedTuple):
    """A mood or some writing."""

    key: str  # which the entry that replaces it has too
    date: date
    time: str
    words: str
    signal: Logged

    @property
    def mood(self) -> float | None:
        return self.signal.fields.get("mood")

    @property
    def activities(self) -> list[str]:
        return [*self.signal.fields.get("activities", ())]

    @property
    def says_something(self) -> bool:
        return bool(self.words or self.activities)


@dataclass
class LivedDay:
    date: date
    protected: bool = False
    entries: list[Entry] = field(default_factory=list)
    ticks: list[Logged] = field(default_factory=list)  # and skips

    @property
    def mood(self) -> float | None:
        moods = [entry.mood for entry in self.entries if entry.mood is not None]
        return fmean(moods) if moods else None

    @property
    def tasks(self) -> list[str]:
        done = (tick.fields["task"] for tick in self.ticks if tick.type == "task_completed")
        return list(dict.fromkeys(done))


class Past:
    def __init__(self, tx: Transaction, subject: str, profile: Profile) -> None:
        self._tx, self._subject = tx, subject
        self._began, arrived = own_history.first_logged(tx, subject)
        zone, start = profile.defaults.timezone, profile.defaults.day_start
        self._since, self._clocks = [0.0], [(zone, calendar.minutes(start))]
        self._reached, has_chosen = [0], False  # a clock that is set back opens no day again
        for each in logged(tx, subject, ("settings",)):
            zone, start = each.fields.get("timezone", zone), each.fields.get("day_start", start)
            self._reached.append(self.date_of(each.at).toordinal())
            self._since.append(each.at)
            self._clocks.append((zone, calendar.minutes(start)))
            # A zone that is first given on the first day is not travel, and holds for imports too.
            if "timezone" in each.fields and not has_chosen and each.received_at < arrived + DAY:
                self._clocks = [self._clocks[-1]] * len(self._clocks)
                self._reached = [0] * len(self._clocks)
            has_chosen |= "timezone" in each.fields

    def _clock_at(self, at: float) -> tuple[str, int]:
        return self._clocks[bisect_right(self._since, at) - 1]

    def date_of(self, at: float) -> date:
        reached = self._reached[bisect_right(self._since, at) - 1]
        return date.fromordinal(max(reached, calendar.day_of(at, *self._clock_at(at))))

    @property
    def began(self) -> date:
        return self.date_of(self._began)

    def middle_of(self, day: date) -> datetime:
        middles = [
            calendar.instant_in_day(day.toordinal(), start, zone, start) + 12 * HOUR
            for zone, start in self._clocks
        ]
        return calendar.utc(next((at for at in middles if self.date_of(at) == day), middles[-1]))

    def _entries(self, signals: list[Logged]) -> list[Entry]:
        texts = load_texts(self._tx, self._subject, [s.text_id for s in signals if s.text_id])
        entries, earlier = [], Counter[int]()
        for each in signals:
            second, zone = int(each.at), self._clock_at(each.at)[0]
            time = calendar.clock_time(calendar.minute_of(each.at, zone))
            key, words = f"{second}-{earlier[second]}", texts.get(each.text_id or 0, "")
            entries.append(Entry(key, self.date_of(each.at), time, words, each))
            earlier[second] += 1
        return [each for each in entries if each.words or each.signal.type == "check_in"]

    def days(self, first: date, last: date) -> list[LivedDay]:
        dates = map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))
        days, tx, subject = {each: LivedDay(each) for each in dates}, self._tx, self._subject
        start, end = (calendar.wall_instant(each.toordinal(), 0, "UTC") for each in (first, last))
        for entry in self._entries(logged(tx, subject, _ENTRIES, start - 2 * DAY, end + 3 * DAY)):
            if entry.date in days:
                days[entry.date].entries.append(entry)
        for tick in logged(tx, subject, _SETTLING, start - 2 * DAY, end + 20 * DAY):
            if (day := self._day_of(tick)) in days:
                days[day].ticks.append(tick)
        for iso in own_history.protected_dates(tx, subject, first.isoformat(), last.isoformat()):
            days[date.fromisoformat(iso)].protected = True
        return list(days.values())

    def _day_of(self, tick: Logged) -> date:
        """A dose counts for its own day, whenever it was ticked."""
        if dose := tick.fields.get("dose"):
            wall = calendar.instant_of(datetime.fromisoformat(dose), "UTC")
            return date.fromordinal(calendar.day_of(wall, "UTC", self._clock_at(tick.at)[1]))
        return self.date_of(tick.at)

    def search(self, words: str) -> list[Entry]:
        """Those that have every word, newest first."""
        entries = self._entries(logged(self._tx, self._subject, _ENTRIES))
        wanted = folded(words).split()
        texts = ((each, folded(" ".join([each.words, *each.activities]))) for each in entries[::-1])
        return [each for each, text in texts if wanted and all(word in text for word in wanted)]

    def habits(self, day: date) -> tuple[dict[str, str], set[str]]:
        """The title of every habit that they have had, and those that they had begun by a day."""
        sets = logged(self._tx, self._subject, ("habit_set",))
        texts = load_texts(self._tx, self._subject, [s.text_id for s in sets if s.text_id])
        titles = {s.fields["habit"]: texts[s.text_id] for s in sets if s.text_id in texts}
        return titles, {s.fields["habit"] for s in sets if self.date_of(s.at) <= day}
