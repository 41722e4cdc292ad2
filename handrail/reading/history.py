"""Puts what was read in order of arrival, gives it ids, and hands it out one signal at a time."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from heapq import merge
from itertools import groupby, pairwise
from math import inf
from typing import NamedTuple

from handrail.fsm.calendar import HOUR
from handrail.fsm.errors import SignalError
from handrail.fsm.protocol import MOST_AHEAD
from handrail.fsm.signals import Signal, parse
from handrail.reading.clocks import Instants
from handrail.reading.ledger import (
    HAS_ID,
    NO_ROW,
    SAME_ROW,
    SETTINGS,
    TIMELESS,
    WALL_AT,
    Ledger,
    encode,
)
from handrail.reading.options import Choices
from handrail.reading.overlaps import superseded
from handrail.reading.report import FileReport

EXPORTS = ("daylio", "loop")  # a row's id starts with one of these, so a later export can find it
UNMARKED = "row-"
DERIVED = re.compile(r"((?:row|daylio|loop)-[0-9a-f]{24})-\d+")
_RUN = 50_000
_KEEP_THEIR_ORDER = ("jsonl", "transcript")
_NOON = 12 * HOUR


class Arrival(NamedTuple):
    """Times are UTC epoch seconds. `origin` names the file and line, for an error message."""

    received_at: float
    at: float
    signal: Signal
    origin: str
    is_stored: bool = False  # an earlier import has dealt with it, perhaps under another id


class History:
    """The signals of some files, all valid. It can be iterated any number of times."""

    def __init__(
        self,
        ledger: Ledger,
        reports: list[FileReport],
        choices: Choices,
        known_zones: Mapping[str, str],
    ) -> None:
        self.reports = reports
        self._ledger = ledger
        self._signals, self._now = choices.signals, choices.now
        self._occurrence: dict[int, int] = {}
        order, repeats = self._settle(known_zones, choices.first_zone)
        ledger.refuse_bad_rows()
        self._count_repeats(repeats)
        self._order = array("I", self._arranged(order))
        names = list(ledger.subject_numbers)
        self.subjects = [names[n] for n in dict.fromkeys(ledger.subject[e] for e in self._order)]

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Arrival]:
        return self._arrivals(self._order)

    def _arranged(self, order: Sequence[int]) -> Iterable[int]:
        """A program may move signals, or add some."""
        return order

    def _arrivals(self, entries: Iterable[int]) -> Iterator[Arrival]:
        ledger, instants = self._ledger, self._instants
        moment, alike = -inf, Counter[str]()
        for entry in entries:
            fields = ledger.fields(entry)
            if instants.arrival[entry] != moment:
                moment, alike = instants.arrival[entry], Counter()
            if "id" not in fields:  # rows that differ only in their words are numbered too
                stem = self._stem(entry, self._unworded(entry, fields))
                alike[stem] = max(alike[stem] + 1, self._occurrence.get(entry, 1))
                fields["id"] = f"{stem}-{alike[stem] if self._occurrence.get(entry) != 0 else 0}"
            origin = ledger.origin(ledger.place(entry))
            signal = parse(fields, self._signals)
            yield Arrival(instants.arrival[entry], instants.at[entry], signal, origin)

    def _unworded(self, entry: int, fields: Mapping[str, object]) -> bytes:
        """An id is never deleted, so it must not confirm a guess at words that are."""
        model = self._signals[str(fields["type"])]
        words = fields.keys() & {model.text_field, *model.private_fields, *model.own_labels}
        if not words:
            return self._ledger.content(entry)
        return encode({name: value for name, value in fields.items() if name not in words})

    def _digest(self, entry: int, content: bytes) -> str:
        """From the time as written, so that it holds even if the subject has since changed zone."""
        anchor = self._instants.anchor[entry]
        if anchor >= 0 and (anchor != entry or b'"at":' not in content):
            content += b"%.6f" % self._ledger.written_arrival[anchor]
        return blake2b(content, digest_size=12).hexdigest()

    def _stem(self, entry: int, content: bytes) -> str:
        source = self._ledger.report(entry).format
        is_marked = source in EXPORTS and not self._ledger.flags[entry] & SETTINGS
        start = f"{source}-" if is_marked else UNMARKED
        return f"{start}{self._digest(entry, content)}"

    def _settle(self, known: Mapping[str, str], first_zone: str) -> tuple[Sequence[int], set[int]]:
        """The entries to use, in order, and those that only repeat another."""
        ledger = self._ledger
        entries: Sequence[int] = range(len(ledger))
        if replaced := superseded(ledger, self.reports):
            entries = array("I", (entry for entry in entries if entry not in replaced))
        # Leaving out a bad row can take a zone or a time from others, so they are placed again.
        while True:
            self._instants = instants = Instants(ledger, entries, known, first_zone)
            early = SignalError("received_at", "is earlier than at")
            faults = {e: early for e in entries if instants.arrival[e] < instants.at[e]}
            faults |= self._in_the_future(entries)
            order = self._sorted(entries)
            repeats = set() if faults else self._find_repeats(order, faults)
            if not faults:
                return array("I", (entry for entry in order if entry not in repeats)), repeats
            bad = {
                ledger.place(e): faults[e] for e in sorted(faults) if not ledger.flags[e] & NO_ROW
            }
            for place, fault in bad.items():
                ledger.blame(place, fault)
            entries = array("I", (entry for entry in entries if entry not in faults))

    def _in_the_future(self, entries: Sequence[int]) -> dict[int, SignalError]:
        ledger, instants, now, faults = self._ledger, self._instants, self._now, {}
        if now is None:
            return {}
        for entry in (e for e in entries if instants.arrival[e] > now):
            flags, at = ledger.flags[entry], instants.at[entry]
            is_noon = flags & WALL_AT and ledger.written_at[entry] % (2 * _NOON) == _NOON
            is_date = is_noon and ledger.report(entry).format not in _KEEP_THEIR_ORDER
            if is_date and at == instants.arrival[entry] and at - _NOON <= now:
                instants.at[entry] = instants.arrival[entry] = now  # today, read in the morning
            elif instants.arrival[entry] > now + MOST_AHEAD and not flags & TIMELESS:
                is_near = flags & WALL_AT and at - now < 2 * _NOON
                cause = "is in the future" + ("; is --timezone right?" if is_near else "")
                faults[entry] = SignalError("at" if at > now else "received_at", cause)
        return faults

    def _sorted(self, entries: Sequence[int]) -> Sequence[int]:
        ledger, instants = self._ledger, self._instants

        def tie_break(entry: int) -> tuple[float, int, bytes]:
            """JSON keeps its order. Spreadsheets get sorted, so theirs means nothing."""
            if ledger.report(entry).format in _KEEP_THEIR_ORDER:
                return -inf, 0, b""
            content, rank = ledger.content(entry), 0
            if ledger.flags[entry] & NO_ROW:  # a habit is set before its marks, and archived after
                rank = 1 if ledger.fields(entry)["type"] == "habit_archived" else -1
            return instants.at[entry], rank, content

        arrival = instants.arrival.__getitem__
        order = array("I")
        for _, group in groupby(_lean_sorted(entries, arrival), arrival):
            tied = list(group)
            order.extend(sorted(tied, key=tie_break) if len(tied) > 1 else tied)
        return order

    def _find_repeats(self, order: Sequence[int], faults: dict[int, SignalError]) -> set[int]:
        """Numbers identical rows within a file, and finds the ids that come up twice."""
        ledger = self._ledger
        # Nearly all marks are unique, which keeps the tables below small.
        shared = {a for a, b in pairwise(_lean_sorted(ledger.marks)) if a == b}
        occurrences: Counter[tuple[int, str]] = Counter()
        first_with: dict[tuple[int, str], int] = {}
        repeats = set()
        for entry in (e for e in order if ledger.marks[e] in shared):
            if ledger.flags[entry] & HAS_ID:
                key = ledger.fields(entry)["id"]
            else:
                row = id(ledger.report(entry)), self._digest(entry, ledger.content(entry))
                occurrences[row] += 1
                self._occurrence[entry] = occurrences[row]
                key = f"{self._stem(entry, ledger.content(entry))}-{occurrences[row]}"
            first = first_with.setdefault((ledger.subject[entry], key), entry)
            if first == entry:
                continue
            if self._is_same(first, entry):
                repeats.add(entry)
            else:
                cause = f"was used for other content at {ledger.origin(ledger.place(first))}"
                if ledger.report(entry).format == "table":
                    cause += "; if the column names people, add --column subject=id"
                faults[entry] = SignalError("id", cause)
        return repeats

    def _is_same(self, first: int, second: int) -> bool:
        one, other = (
            parse({**self._ledger.fields(entry), "id": None}, self._signals)
            for entry in (first, second)
        )
        return one.model_dump() == other.model_dump()

    def _count_repeats(self, repeats: set[int]) -> None:
        """A row that gave several signals is skipped only if none of them is new."""
        flags = self._ledger.flags
        for entry in repeats:
            if not flags[entry] & (SAME_ROW | NO_ROW):
                end = entry + 1
                while end < len(flags) and flags[end] & SAME_ROW:
                    end += 1
                if repeats.issuperset(range(entry, end)):
                    self._ledger.report(entry).skipped["repeated"] += 1


def _lean_sorted(
    numbers: Sequence[int], key: Callable[[int], float] | None = None
) -> Iterable[int]:
    """Sorts in runs, because a list of a million numbers and their keys takes 70 MB."""
    starts = range(0, len(numbers), _RUN)
    return merge(*(array("q", sorted(numbers[n : n + _RUN], key=key)) for n in starts), key=key)
