"""Every signal that was read, kept compactly, and the account of the rows that were not.

A million typed signals would take a gigabyte, so each is kept as JSON in one buffer, with the
little that ordering needs in arrays beside it. An entry is an index into these.
"""

from array import array
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from handrail.fsm.errors import InputError, SignalError
from handrail.fsm.fields import FIRST_YEAR, LAST_YEAR
from handrail.fsm.signals import Signal
from handrail.reading.options import Choices
from handrail.reading.report import FileReport

# An entry's flags. They are plain numbers because enum.Flag is slow.
TIMELESS, WALL_AT, WALL_ARRIVAL, HAS_ID, FROM_PERSON, SETTINGS, SAME_ROW, NO_ROW = (
    1 << bit for bit in range(8)
)
EPOCH = datetime(1970, 1, 1)
BAD_ROWS_SHOWN = 10
_PROGRESS_EVERY = 2000
encode = msgspec.json.Encoder(order="sorted").encode


class Place(NamedTuple):
    """Where a row is. `file` is from `Ledger.begin`; `item` counts the values of a JSON array."""

    file: int
    line: int
    item: int = 0


class Ledger:
    def __init__(self, choices: Choices, progress: Callable[[int], None] | None) -> None:
        self.files: list[tuple[str, FileReport]] = []
        self.subject_numbers: dict[str, int] = {}
        self.zone_changes: dict[int, str] = {}
        self.subject = array("I")
        self.file = array("I")
        self.flags = bytearray()
        # Seconds since 1970, in UTC or, under a WALL flag, on the subject's own clock.
        self.written_at = array("d")
        self.written_arrival = array("d")
        # Entries whose marks differ cannot have the same id.
        self.marks = array("q")
        self.rows_read = 0
        self._line = array("I")
        self._item = array("I")
        self._buffer = bytearray()
        self._ends = array("Q", [0])
        self._bad: list[str] = []
        self._skip_bad = choices.skip_bad
        self._has_settings = "settings" in choices.built_in
        self._progress = progress

    def __len__(self) -> int:
        return len(self.flags)

    def begin(self, name: str, report: FileReport) -> int:
        self.files.append((name, report))
        return len(self.files) - 1

    def use(self, place: Place, *signals: Signal) -> None:
        """Counts a row and keeps the signals that it gave."""
        self._count(place)
        for position, signal in enumerate(signals):
            self.add(place, signal, SAME_ROW if position else 0)

    def skip(self, place: Place, reason: str) -> None:
        self._count(place).skipped[reason] += 1

    def reject(self, place: Place, fault: SignalError) -> None:
        self._count(place)
        self.blame(place, fault)

    def blame(self, place: Place, fault: SignalError) -> None:
        """Records that a row which is already counted is bad."""
        report = self.files[place.file][1]
        report.skipped["bad"] += 1
        message = f"{self.origin(place)}: {fault}"
        if not self._skip_bad:
            self._bad.append(message)
            if len(self._bad) > BAD_ROWS_SHOWN:
                self.refuse_bad_rows()
        elif report.skipped["bad"] <= BAD_ROWS_SHOWN:
            report.warnings.append(f"skipped {message}")

    def refuse_bad_rows(self) -> None:
        if self._bad:
            more = ["...and more."] if len(self._bad) > BAD_ROWS_SHOWN else []
            advice = "Nothing was stored. Mend the file, or add --skip-bad to leave bad rows out."
            raise InputError("\n".join([*self._bad[:BAD_ROWS_SHOWN], *more, advice]))

    def add(self, place: Place, signal: Signal, flags: int = 0) -> int:
        fields = _fields(signal)
        content = encode(fields)
        at, arrival = signal.at or signal.received_at, signal.received_at or signal.at
        if at is None or arrival is None:
            flags |= TIMELESS
        else:
            flags |= WALL_AT * (at.tzinfo is None) | WALL_ARRIVAL * (arrival.tzinfo is None)
        flags |= HAS_ID * (signal.id is not None) | FROM_PERSON * signal.from_person
        if signal.type == "settings" and self._has_settings:
            flags |= SETTINGS
            if "timezone" in fields:
                self.zone_changes[len(self)] = fields["timezone"]
        numbers = self.subject_numbers
        self.subject.append(numbers.setdefault(signal.subject, len(numbers)))
        self.written_at.append(seconds := _seconds(at))
        self.written_arrival.append(seconds if arrival is at else _seconds(arrival))
        self.marks.append(hash(content if signal.id is None else (signal.subject, signal.id)))
        self.file.append(place.file)
        self._line.append(place.line)
        self._item.append(place.item)
        self._buffer += content
        self._ends.append(len(self._buffer))
        self.flags.append(flags)
        return len(self) - 1

    def content(self, entry: int) -> bytes:
        return bytes(self._buffer[self._ends[entry] : self._ends[entry + 1]])

    def fields(self, entry: int) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(self.content(entry))
        return fields

    def place(self, entry: int) -> Place:
        return Place(self.file[entry], self._line[entry], self._item[entry])

    def report(self, entry: int) -> FileReport:
        return self.files[self.file[entry]][1]

    def origin(self, place: Place) -> str:
        item = f", item {place.item}" if place.item else ""
        return f"{self.files[place.file][0]}, line {place.line}{item}"

    def _count(self, place: Place) -> FileReport:
        report = self.files[place.file][1]
        report.read += 1
        self.rows_read += 1
        if self._progress and self.rows_read % _PROGRESS_EVERY == 0:
            self._progress(self.rows_read)
        return report


def _seconds(moment: datetime | None) -> float:
    if moment is None:
        return 0.0
    return moment.timestamp() if moment.tzinfo else (moment - EPOCH).total_seconds()


def _fields(signal: Signal) -> dict[str, Any]:
    """One spelling for a signal. Ids are derived from it, so it must never change."""
    fields = signal.model_dump(exclude_defaults=True)
    fields["type"] = signal.type
    fields.pop("received_at", None)
    for name in ("at", "until"):
        if isinstance(moment := fields.get(name), datetime):
            # A signal with an id of its own may be stored already, and is compared as sent.
            if moment.tzinfo and signal.id is None:
                in_utc = moment.astimezone(UTC)
                moment = in_utc if FIRST_YEAR <= in_utc.year <= LAST_YEAR else moment
            fields[name] = moment.isoformat()
    return fields
