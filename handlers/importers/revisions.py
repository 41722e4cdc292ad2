"""What a Daylio or Loop export changes in what earlier exports stored.

These apps export everything each time and give their rows no ids. A row is therefore known by its
slot, which is its time as written and its habit, and a stored row that the export lacks was edited
or removed there.
"""

import json
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from heapq import merge
from itertools import count
from typing import Any, NamedTuple

from handrail.fsm.calendar import DAY, day_of, utc
from handrail.fsm.signals import Signal
from handrail.handlers.importers.daylio import plain
from handrail.handlers.importers.history import History
from handrail.handlers.model.habit_signals import HabitArchived, HabitSet, Retracted
from handrail.handlers.model.person import Person
from handrail.handlers.vocabulary import TAKEN_BACK
from handrail.reading.history import UNMARKED, Arrival
from handrail.reading.report import Coverage, FileReport, rows

_ENVELOPE = {"type", "subject", "at", "id", "received_at", "note", "title"}
_TERMS = ("habit_set", "habit_archived")
_Slot = tuple[str, str, str | None]


class Stored(NamedTuple):
    """A signal that an import stored."""

    id: str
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
    def slot(self) -> _Slot:
        return self.type, self.written_at, self.fields.get("domain")


def _fields(signal: Signal) -> dict[str, Any]:
    return signal.model_dump(exclude_none=True, exclude=_ENVELOPE)


def _slot(signal: Signal) -> _Slot:
    return signal.type, signal.at.isoformat() if signal.at else "", getattr(signal, "domain", None)


def _says_the_same(old: Stored, signal: Signal, coverage: Coverage) -> bool:
    """What either side could not know is no difference."""
    before, now = old.fields, _fields(signal)
    if old.id.startswith(UNMARKED):
        now.pop("amount", None)
    if "mood" not in now:  # --mood was not given this time
        before.pop("mood", None)
    words = old.words or ""
    unknown = old.words is None or not coverage.has_notes
    return before == now and (unknown or (signal.own_words or "") in (words, plain(words)))


class Revision:
    """A history with its stored rows marked, and with the corrections that it calls for."""

    def __init__(self, history: History, stored: Sequence[Stored], state: Person, reach: int):
        """`reach` is the number of days for which a late signal counts."""
        self.warnings: list[str] = []
        self._history, self._state, self._reach = history, state, reach
        self._ids = {each.id for each in stored}
        self._stored = [each for each in stored if TAKEN_BACK + each.id not in self._ids]
        self._left_out: set[str | None] = set()
        self._settled: set[str | None] = set()
        self._added: list[Arrival] = []
        for report in history.reports:
            if report.coverage:
                self._compare(report, report.coverage)
        self._added.sort(key=_arrival_time)

    def __len__(self) -> int:
        return len(self._history) - len(self._left_out) + len(self._added)

    def __iter__(self) -> Iterator[Arrival]:
        # A retraction follows its replacement, so that no day is empty in between.
        kept = (each for each in self._history if each.signal.id not in self._left_out)
        marked = (each._replace(is_stored=each.signal.id in self._settled) for each in kept)
        return merge(marked, self._added, key=_arrival_time)

    def _compare(self, report: FileReport, coverage: Coverage) -> None:
        arrivals = list(self._history.of_export(report))
        marks = [each for each in arrivals if each.signal.type not in _TERMS]
        slots = {_slot(each.signal) for each in marks}
        own = [old for old in self._stored if _is_from(old, report.format, coverage, slots)]
        dates = [old.written_at[:10] for old in own]
        is_same_source = any(old.slot in slots for old in own) or bool(own and coverage.habits)
        is_earlier = is_same_source and coverage.last < max(dates)
        new, gone = self._differences(marks, own, coverage)
        if is_earlier:
            first = min(dates)
            stale = [each for each in new if _slot(each.signal)[1] >= first]
            self._settled.update(each.signal.id for each in stale)
            new, gone = [each for each in new if _slot(each.signal)[1] < first], []
            if stale:
                self._warn(
                    report,
                    "it ends before an export that is already stored, so its "
                    f"{rows(len(stale), 'difference')} from that one changed nothing",
                )
        # A row that could not be read is not one that was removed.
        only_replaced = report.skipped["bad"] or not is_same_source
        gone = [
            old
            for old in gone
            if coverage.first <= old.written_at[:10] <= coverage.last
            and (old.slot in slots or not only_replaced)
        ]
        self._apply(report, new, gone)
        terms = [each for each in arrivals if each.signal.type in _TERMS]
        self._compare_habits(terms, coverage, is_earlier)
        if is_same_source and not is_earlier and coverage.lists_every_habit:
            self._archive_the_missing(report, coverage)

    def _differences(
        self, marks: Sequence[Arrival], own: Sequence[Stored], coverage: Coverage
    ) -> tuple[list[Arrival], list[Stored]]:
        """The rows that are not stored, and the stored ones that are not rows."""
        unchanged = {old.id for old in own} & {each.signal.id for each in marks}
        self._settled |= unchanged
        unmatched: dict[_Slot, list[Stored]] = defaultdict(list)
        # One whose words are deleted could match any row, so it gets the last choice.
        for old in sorted(own, key=lambda old: old.words is None):
            if old.id not in unchanged:
                unmatched[old.slot].append(old)
        new = []
        for arrival in (each for each in marks if each.signal.id not in unchanged):
            signal, waiting = arrival.signal, unmatched[_slot(arrival.signal)]
            if same := next((o for o in waiting if _says_the_same(o, signal, coverage)), None):
                waiting.remove(same)
                self._settled.add(signal.id)
            else:
                new.append(arrival)
        return new, [old for each in unmatched.values() for old in each if not old.retracted]

    def _apply(self, report: FileReport, new: Sequence[Arrival], gone: Sequence[Stored]) -> None:
        for arrival in new:
            if arrival.signal.id in self._ids:  # it was taken back, and is there again
                self._left_out.add(arrival.signal.id)
                self._add(arrival.signal, arrival.at, arrival.origin)
        for old in gone:
            self._stored.remove(old)
            fields = {"subject": self._state.subject, "id": TAKEN_BACK + old.id, "signal": old.id}
            self._add(Retracted.model_validate(fields), old.at, str(report.path))
        if gone:
            cause = "edited or removed since an earlier export, and taken back"
            self._warn(report, f"{cause}: {rows(len(gone), 'signal')}")
        changes = {old.slot: old.at for old in gone} | {_slot(a.signal): a.at for a in new}
        if old_ones := sorted(slot[1][:10] for slot, at in changes.items() if self._is_too_old(at)):
            self._warn(
                report,
                f"too old to count: {rows(len(old_ones), 'change')}, the latest on {old_ones[-1]}. "
                f"One from over {self._reach} days back is stored, but moves no streak or level",
            )

    def _compare_habits(self, terms: Sequence[Arrival], coverage: Coverage, earlier: bool) -> None:
        """A habit is set again only if Loop's own terms changed, so a person's changes stay."""
        clock = self._state.clock
        archived = {_fields(a.signal)["habit"] for a in terms if a.signal.type == "habit_archived"}
        imported = self._imported_habits()
        for arrival in terms:
            signal, fields = arrival.signal, _fields(arrival.signal)
            name = fields["habit"]
            if (last := imported.get(name)) is None:
                if name in self._state.habits and not coverage.has_terms:
                    self._settled.add(signal.id)
                elif self._is_too_old(arrival.at):
                    self._move(arrival, clock - (self._reach - 1) * DAY)
                continue
            if last.type == "habit_archived":
                is_news = name not in archived
            else:
                is_news = not isinstance(signal, HabitSet) or fields != last.fields
            if is_news and coverage.has_terms and not earlier:
                self._move(arrival, max(clock, arrival.at))
            else:
                self._settled.add(signal.id)

    def _imported_habits(self) -> dict[str, Stored]:
        """The latest that Loop said of each."""
        told = (old for old in self._stored if old.type in _TERMS)
        return {old.fields["habit"]: old for old in told if not old.id.startswith(UNMARKED)}

    def _archive_the_missing(self, report: FileReport, coverage: Coverage) -> None:
        state = self._state
        missing = (self._imported_habits().keys() & state.active_habits.keys()) - coverage.habits
        for name in sorted(missing):
            fields = {"subject": state.subject, "habit": name, "id": "loop-removed"}
            self._add(HabitArchived.model_validate(fields), state.clock, str(report.path))
        if missing:
            self._warn(report, f"no longer in Loop, and archived: {rows(len(missing), 'habit')}")

    def _is_too_old(self, at: float) -> bool:
        state = self._state
        zone, start = state.preferences.timezone, state.preferences.day_start
        return day_of(at, zone, start) < day_of(state.clock, zone, start) - self._reach

    def _move(self, arrival: Arrival, to: float) -> None:
        self._left_out.add(arrival.signal.id)
        self._add(arrival.signal.model_copy(update={"at": utc(to)}), to, arrival.origin)

    def _add(self, signal: Signal, at: float, origin: str) -> None:
        names = (f"{signal.id}.{n}" if n > 1 else f"{signal.id}" for n in count(1))
        free = next(name for name in names if name not in self._ids)
        self._ids.add(free)
        self._added.append(Arrival(at, at, signal.model_copy(update={"id": free}), origin))

    def _warn(self, report: FileReport, warning: str) -> None:
        self.warnings.append(f"{report.path.name}: {warning}")


def _is_from(old: Stored, source: str, coverage: Coverage, slots: Container[_Slot]) -> bool:
    """The first release did not mark a row's source. Its Loop rows are told by their shape, and
    its Daylio rows only by a row of the export that has their time."""
    if old.type in _TERMS or not old.id.startswith((f"{source}-", UNMARKED)):
        return False
    is_marked = not old.id.startswith(UNMARKED)
    if source == "daylio":
        return is_marked or (old.slot in slots and old.fields.keys() <= {"mood"})
    _, written_at, habit = old.slot
    is_mark = old.type in ("task_completed", "day_excused") and written_at.endswith("T12:00:00")
    shaped = is_mark and old.fields.keys() <= {"task", "domain"}
    return habit in coverage.habits and (is_marked or shaped)


def _arrival_time(arrival: Arrival) -> float:
    return arrival.received_at
