"""Joins a file's habits to those of the same name that a person has already."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

from handrail.fsm.calendar import day_of, instant_of
from handrail.handlers.model.habit_signals import HabitSet
from handrail.handlers.model.person import Person
from handrail.reading.cells import name_key
from handrail.reading.history import UNMARKED, Arrival

TERMS = ("habit_set", "habit_archived")
Slot = tuple[str, str, str | None]


class Stored(NamedTuple):
    id: str  # empty if it has none
    type: str
    at: float
    written_at: str
    body: str
    words: str | None  # None if it had some and they were deleted
    retracted: bool

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self.body)
        return fields

    @property
    def slot(self) -> Slot:
        return self.type, self.written_at, self.fields.get("domain")


class Travels:
    """The zones in which a person has lived. Before the first, the present one holds."""

    def __init__(self, stored: Sequence[Stored], state: Person) -> None:
        settings = (old for old in stored if old.type == "settings")
        moves = [(old.at, old.fields["timezone"]) for old in settings if "timezone" in old.fields]
        self._moves = [(-inf, state.preferences.timezone), *sorted(moves)]
        self._day_start = state.preferences.day_start

    def day_at(self, at: float) -> int:
        _, zone = self._moves[bisect_right(self._moves, at, key=lambda move: move[0]) - 1]
        return day_of(at, zone, self._day_start)

    def as_lived(self, row: Arrival) -> Arrival:
        """A diary's times are on the clock of the place where each was written."""
        if (wall := row.signal.at) and not wall.tzinfo:
            for (began, zone), (ended, _) in pairwise(self._moves[1:]):
                if began <= (at := instant_of(wall, zone)) < ended:
                    return row._replace(at=at, received_at=at)
        return row


class SameHabits:
    def __init__(self, stored: Sequence[Stored], state: Person, now: float) -> None:
        self.travels = Travels(stored, state)
        self._state, self._today = state, self.travels.day_at(now)
        self._by_id = {old.id: old for old in stored}
        self._sets: dict[str, list[Stored]] = defaultdict(list)  # those that are not Loop's
        self.their_own: set[str] = set()  # set before Loop had any say in them
        self._ticks = set()
        titles: dict[str, str] = {}
        for old in (each for each in stored if not each.retracted):
            if old.type == "habit_set":
                name = old.fields["habit"]
                if not old.id.startswith("loop-"):
                    self._sets[name].append(old)
                    self.their_own |= {name} - titles.keys()
                titles[name] = old.words or titles.get(name, name)
            elif old.type == "task_completed" and not old.id.startswith(("loop-", UNMARKED)):
                self._ticks.add((old.fields["task"], self.travels.day_at(old.at)))
        active_last = sorted(titles, key=state.active_habits.__contains__)
        self._by_title = {name_key(titles[name]): name for name in active_last}
        self._known = titles.keys()

    def ids_for(self, arrivals: Sequence[Arrival]) -> dict[str, str]:
        """By the file's own id for a habit. One that was joined before may have a new title."""
        ids: dict[str, str] = {}
        for signal in (each.signal for each in arrivals):
            if isinstance(signal, HabitSet) and signal.habit not in self._known:
                same = self._by_title.get(name_key(signal.title or signal.habit))
                if same and signal.habit not in ids and same not in ids.values():
                    ids[signal.habit] = same
            elif signal.type == "task_completed" and (old := self._by_id.get(signal.id or "-")):
                ids[vars(signal)["task"]] = old.fields.get("task", vars(signal)["task"])
        return ids

    def renamed(self, arrival: Arrival, ids: Mapping[str, str]) -> Arrival:
        given = vars(arrival.signal)
        changes = {n: ids[given[n]] for n in ("habit", "task", "domain") if given.get(n) in ids}
        return arrival._replace(signal=arrival.signal.model_copy(update=changes))

    def has_only_a_name(self, name: str) -> bool:
        """So no schedule of theirs would be lost to Loop's."""
        sets = self._sets[name]
        return name in self._state.active_habits and all(len(old.fields) == 1 for old in sets)

    def set_at(self, name: str) -> float:
        return min((old.at for old in self._sets[name]), default=inf)

    def has_logged(self, mark: Arrival) -> bool:
        """Here too. Nor can a mark say which of today's doses it is for."""
        task, day = vars(mark.signal).get("task", ""), self.travels.day_at(mark.at)
        terms = self._state.habit(task)
        return (task, day) in self._ticks or bool(terms and terms.has_doses and day >= self._today)
