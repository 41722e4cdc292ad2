"""What a Daylio or Loop export changes in what earlier exports stored.

These apps export everything each time and give their rows no ids. A row is therefore known by its
slot, which is its time as written and its habit, and a stored row that the export lacks was edited
or removed there.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import count
from typing import Any

from handrail.fsm.calendar import utc
from handrail.fsm.plurals import counted
from handrail.fsm.signals import Signal
from handrail.handlers.importers.daylio import plain
from handrail.handlers.importers.history import History
from handrail.handlers.importers.same_habits import TERMS, SameHabits, Slot, Stored
from handrail.handlers.model.habit_signals import HabitArchived, HabitSet, Retracted
from handrail.handlers.model.person import Person
from handrail.handlers.vocabulary import TAKEN_BACK
from handrail.reading.history import UNMARKED, Arrival
from handrail.reading.report import Coverage, FileReport

_ENVELOPE = {"type", "subject", "at", "id", "received_at", "note", "title"}


def _fields(signal: Signal) -> dict[str, Any]:
    return signal.model_dump(mode="json", exclude_none=True, exclude=_ENVELOPE)


def _slot(signal: Signal) -> Slot:
    return signal.type, signal.at.isoformat() if signal.at else "", getattr(signal, "domain", None)


def _says_the_same(old: Stored, signal: Signal, coverage: Coverage) -> bool:
    """What either side could not know is no difference."""
    before, now, words = old.fields, _fields(signal), old.words or ""
    unknown = {"amount"} if old.id.startswith(UNMARKED) else set()
    unknown |= {"mood", "activities"} - now.keys()  # no --mood this time, or no such column
    unknown |= {"activities"} if old.retracted or old.words is None else set()
    if any(before.get(name) != now.get(name) for name in (before.keys() | now.keys()) - unknown):
        return False
    same_words = (signal.own_words or "") in (words, plain(words))
    return same_words or old.words is None or not coverage.has_notes


class Revision:
    """A history with its stored rows marked, and with the corrections that it calls for."""

    def __init__(self, history: History, stored: Sequence[Stored], state: Person, now: float):
        self.warnings: list[str] = []
        known = {each.id for each in stored}
        self._state, self._ids = state, {*known}
        self._stored = [each for each in stored if TAKEN_BACK + each.id not in self._ids]
        self._same = SameHabits(self._stored, state, now)
        self._arrivals = [*history.apart_from_exports()]
        for report in history.reports:
            if report.coverage:
                self._compare(report, [*history.of_export(report)], report.coverage)
        self._arrivals.sort(key=_order)
        new = (a for a in self._arrivals if not (a.is_stored or a.signal.id in known))
        if past := sum(a.received_at < state.clock for a in new):
            self.warnings.append(
                f"merged into the past: {counted(past, 'signal')}. "
                "What follows from those may not be told here, but is in `handrail report`"
            )

    def __len__(self) -> int:
        return len(self._arrivals)

    def __iter__(self) -> Iterator[Arrival]:
        return iter(self._arrivals)

    def _compare(self, report: FileReport, arrivals: list[Arrival], coverage: Coverage) -> None:
        names = self._same.ids_for(arrivals)
        arrivals = [self._same.travels.as_lived(self._same.renamed(a, names)) for a in arrivals]
        coverage = coverage._replace(habits=frozenset(names.get(n, n) for n in coverage.habits))
        marks = [each for each in arrivals if each.signal.type not in TERMS]
        slots = {_slot(each.signal) for each in marks}
        own = [old for old in self._stored if _is_from(old, report.format, coverage, slots)]
        dates = [old.written_at[:10] for old in own]
        is_same_source = any(old.slot in slots for old in own) or bool(own and coverage.habits)
        is_earlier = is_same_source and coverage.last < max(dates)
        new, gone = self._differences(marks, own, coverage)
        if is_earlier:
            first = min(dates)
            stale = [each for each in new if _slot(each.signal)[1] >= first]
            new, gone = [each for each in new if _slot(each.signal)[1] < first], []
            self._settle(*stale)
            if stale:
                self._warn(
                    report,
                    "it ends before an export that is already stored, so its "
                    f"{counted(len(stale), 'difference')} from that one changed nothing",
                )
        # A row that could not be read is not one that was removed.
        only_replaced = report.skipped["bad"] or not is_same_source
        gone = [
            old
            for old in gone
            if coverage.first <= old.written_at[:10] <= coverage.last
            and (old.slot in slots or not only_replaced)
        ]
        taken = {old.slot for old in own}
        for arrival in new:
            if _slot(arrival.signal) in taken:  # with a plain id, it could pass for a deleted row
                self._ids.add(arrival.signal.id or "")
            self._add(arrival.signal, arrival.at, arrival.origin)
        for old in gone:
            fields = {"subject": self._state.subject, "id": TAKEN_BACK + old.id, "signal": old.id}
            self._add(Retracted.model_validate(fields), old.at, str(report.path))
        if gone:
            cause = "edited or removed since an earlier export, and taken back"
            self._warn(report, f"{cause}: {counted(len(gone), 'signal')}")
        terms = [each for each in arrivals if each.signal.type in TERMS]
        self._compare_habits(terms, coverage.has_terms and not is_earlier)
        if is_same_source and not is_earlier and coverage.lists_every_habit:
            self._archive_the_missing(report, coverage)

    def _differences(
        self, marks: Sequence[Arrival], own: Sequence[Stored], coverage: Coverage
    ) -> tuple[list[Arrival], list[Stored]]:
        """The rows that are not stored, and the stored ones that are not rows."""
        unmatched: dict[Slot, list[Stored]] = defaultdict(list)
        # One whose words are deleted could match any row, so it gets the last choice.
        for old in sorted(own, key=lambda old: old.words is None):
            unmatched[old.slot].append(old)
        new = []
        for arrival in marks:
            signal, waiting = arrival.signal, unmatched[_slot(arrival.signal)]
            if same := next((o for o in waiting if _says_the_same(o, signal, coverage)), None):
                waiting.remove(same)
            if same or self._same.has_logged(arrival):
                self._settle(arrival)
            else:
                new.append(arrival)
        for arrival in [*new]:  # an entry that the person took back here, edited there
            waiting = unmatched[_slot(arrival.signal)]
            if gone := next((o for o in waiting if o.retracted and o.type == "check_in"), None):
                waiting.remove(gone)
                new.remove(arrival)
                self._settle(arrival)
        return new, [old for each in unmatched.values() for old in each if not old.retracted]

    def _compare_habits(self, terms: Sequence[Arrival], is_current: bool) -> None:
        """A habit is set again only if Loop's own terms changed, so a person's changes stay."""
        archived = {_fields(a.signal)["habit"] for a in terms if a.signal.type == "habit_archived"}
        imported, same = self._imported_habits(), self._same
        for arrival in terms:
            signal, fields = arrival.signal, _fields(arrival.signal)
            name, is_set = fields["habit"], isinstance(signal, HabitSet)
            last, is_joined = imported.get(name), name in same.their_own
            if is_joined:
                is_open = is_set and name not in archived and same.has_only_a_name(name)
                is_news = is_open and fields != (last.fields if last else {"habit": name})
            elif last and last.type == "habit_archived":
                is_news = name not in archived
            else:
                is_news = bool(last and (not is_set or fields != last.fields))
            if last is None and arrival.at < same.set_at(name):
                self._add(signal, arrival.at, arrival.origin)
            elif not (is_news and is_current):
                self._settle(arrival)
            if is_news and is_current:
                at = max(self._state.clock, arrival.at)
                changes = {"at": utc(at), **({"title": None} if is_joined else {})}
                self._add(signal.model_copy(update=changes), at, arrival.origin)

    def _imported_habits(self) -> dict[str, Stored]:
        """The latest that Loop said of each."""
        told = (old for old in self._stored if old.type in TERMS and old.id.startswith("loop-"))
        return {old.fields["habit"]: old for old in told}

    def _archive_the_missing(self, report: FileReport, coverage: Coverage) -> None:
        state = self._state
        missing = self._imported_habits().keys() & state.active_habits.keys()
        missing -= coverage.habits | self._same.their_own
        for name in sorted(missing):
            fields = {"subject": state.subject, "habit": name, "id": "loop-removed"}
            self._add(HabitArchived.model_validate(fields), state.clock, str(report.path))
        if missing:
            self._warn(report, f"no longer in Loop, and archived: {counted(len(missing), 'habit')}")

    def _settle(self, *arrivals: Arrival) -> None:
        self._arrivals += [each._replace(is_stored=True) for each in arrivals]

    def _add(self, signal: Signal, at: float, origin: str) -> None:
        names = (f"{signal.id}.{n}" if n > 1 else f"{signal.id}" for n in count(1))
        free = next(name for name in names if name not in self._ids)
        self._ids.add(free)
        self._arrivals.append(Arrival(at, at, signal.model_copy(update={"id": free}), origin))

    def _warn(self, report: FileReport, warning: str) -> None:
        self.warnings.append(f"{report.path.name}: {warning}")


def _is_from(old: Stored, source: str, coverage: Coverage, slots: Container[Slot]) -> bool:
    """The first release did not mark a row's source. Its Loop rows are told by their shape, and
    its Daylio rows only by a row of the export that has their time."""
    if old.type in TERMS or not old.id.startswith((f"{source}-", UNMARKED)):
        return False
    is_marked = not old.id.startswith(UNMARKED)
    if source == "daylio":
        return is_marked or (old.slot in slots and old.fields.keys() <= {"mood"})
    _, written_at, habit = old.slot
    is_mark = old.type in ("task_completed", "day_excused") and written_at.endswith("T12:00:00")
    shaped = is_mark and old.fields.keys() <= {"task", "domain"}
    return habit in coverage.habits and (is_marked or shaped)


def _order(arrival: Arrival) -> tuple[float, int]:
    """Loop's habit is set before its marks, and a retraction follows its replacement."""
    kind, name = arrival.signal.type, arrival.signal.id or ""
    is_from_loop = name.startswith("loop-")
    return arrival.received_at, (is_from_loop and kind != "habit_set") + 2 * name.startswith(
        TAKEN_BACK
    )
