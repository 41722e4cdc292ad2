"""What a transaction's steps add, gathered so that each table is written once."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.json import encode

from handrail.fsm.effects import BaseEffect
from handrail.fsm.turn import Turn
from handrail.persistence import deliveries, instances, timers
from handrail.persistence.checkpoints import add_checkpoints
from handrail.persistence.journal import Entry, add_entries
from handrail.persistence.outbox import add_effects
from handrail.persistence.records import RecordChanges, write_records
from handrail.persistence.store import Row, Transaction
from handrail.persistence.subjects import save_subjects

IN_COLUMNS = {"kind", "id", "subject", "at"}


class Writes:
    """Effects that are not `live` are history, which no consumer is given."""

    # The tables that a later step may read, which are all that a run in memory writes.
    read_back: Collection[str] = ()

    def __init__(self, tx: Transaction, *, live: bool, keeps: bool = True) -> None:
        self._tx, self._live, self._keeps = tx, live, keeps
        self.has_effects = self.has_errands = self.needs_scrub = False
        self.seen_by: str | None = None  # a worker that has looked at all of its effects
        self._clear()

    def _clear(self) -> None:
        self.by_signal_id: dict[tuple[str, str], Entry] = {}
        self.entries: list[Entry] = []
        self.effects: list[Row] = []
        self.records: RecordChanges = {}
        self.subjects: dict[str, Row] = {}
        self.timers: dict[str, Row] = {}
        self.places: dict[Row, Row] = {}  # by key
        self.places_left: list[Row] = []
        self.checkpoints: list[Row] = []
        self.errands: list[tuple[int, Any]] = []  # jobs and sends, with their places in `effects`
        self.endings: list[Entry] = []
        self.jobs_done: dict[str, deliveries.Key] = {}  # by id, those that a worker here ended

    def add_entry(self, entry: Entry) -> None:
        self.entries.append(entry)
        if entry.signal_id is not None:
            self.by_signal_id[entry.subject, entry.signal_id] = entry

    def add_turn(self, turn: Turn[Any]) -> None:
        if not (turn.effects or turn.records):
            return
        if self._keeps:
            for effect in turn.effects:
                if effect.kind in deliveries.ERRANDS and self._live:
                    self.errands.append((len(self.effects), effect))
                self.effects.append(self.row_of(effect))
        for (table, row), columns in turn.records.items():
            if self._keeps or table in self.read_back:
                key = (table, turn.subject.subject, row)
                if (known := self.records.get(key)) is None or columns is None:
                    self.records[key] = columns
                else:
                    known.update(columns)

    def change_places(self, before: Sequence[Row], after: Sequence[Row]) -> None:
        for row in after:
            if row not in before:
                self.places[row[:3]] = row
        for row in before:
            if row[2] and not any(row[:3] == each[:3] for each in after):  # a region was left
                self.places_left.append(row[:3])
                self.places.pop(row[:3], None)

    def row_of(self, effect: BaseEffect) -> Row:
        """An effect's columns, apart from its position."""
        fields = vars(effect)
        if names := self._tx.schema.listed.get(kind := fields["kind"]):
            body = encode([*map(fields.__getitem__, names)])
        else:
            body = effect.__pydantic_serializer__.to_json(effect, exclude=IN_COLUMNS)
        at = fields["at"].timestamp()
        return fields["id"], fields["subject"], kind, at, self._live, body.decode(), None

    def flush(self) -> None:
        if self._tx.writable:
            self._write(self._tx)
            # This takes the store's one row, which every writer needs, so it comes last.
            if self.effects:
                add_effects(self._tx, self.effects)
                self.has_effects, self.seen_by = True, None
            if self.errands:
                deliveries.add_errands(self._tx, self.errands, len(self.effects))
                self.has_errands = True
            self._clear()

    def _write(self, tx: Transaction) -> None:
        if self._keeps or "journal" in self.read_back:
            add_entries(tx, self.entries)
        save_subjects(tx, [*self.subjects.values()])
        if self.timers:
            timers.save_timers(tx, [*self.timers.values()])
        if self.places_left:
            instances.remove_places(tx, self.places_left)
        if self.places:
            instances.save_places(tx, [*self.places.values()])
        if self.checkpoints:
            add_checkpoints(tx, self.checkpoints)
        if self.jobs_done or self.endings:
            deliveries.remove_jobs(tx, self.jobs_done, self.endings)
        if self.records:
            write_records(tx, self.records)
