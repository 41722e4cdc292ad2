"""What a transaction's steps add, gathered so that each table is written once."""

from collections.abc import Mapping, Sequence

from handrail.handlers.daily.offers import task_cap
from handrail.handlers.live.monthly import analyse_month
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import WORK_STRESS
from handrail.persistence import timers
from handrail.persistence.erasure import request_scrub
from handrail.persistence.journal import Entry, add_entries
from handrail.persistence.outbox import add_effects
from handrail.persistence.records import RecordChanges, write_records
from handrail.persistence.store import Row, Transaction
from handrail.persistence.subjects import save_subjects
from handrail.persistence.texts import add_texts, load_texts
from handrail.runtime import outbox


class Writes:
    def __init__(self, tx: Transaction, live: bool) -> None:
        self._tx = tx
        self._live = live
        self.has_effects = False
        self.needs_scrub = False
        self._clear()

    def _clear(self) -> None:
        self.by_signal_id: dict[tuple[str, str], Entry] = {}
        self._entries: list[Entry] = []
        self._effects: list[Row] = []
        self._records: RecordChanges = {}
        self._texts: dict[tuple[str, int], str] = {}
        self._dropped_texts: list[tuple[str, Sequence[int]]] = []
        self._subjects: list[Row] = []
        self._timers: dict[str, Row] = {}
        self._closed_months: list[tuple[str, str, str, str, float, Mapping[str, int]]] = []

    def add_entry(self, entry: Entry) -> None:
        self._entries.append(entry)
        if entry.signal_id is not None:
            self.by_signal_id[entry.subject, entry.signal_id] = entry

    def add_text(self, subject: str, text_id: int, words: str) -> None:
        self._texts[subject, text_id] = words

    def texts(self, subject: str, ids: Sequence[int]) -> dict[int, str]:
        texts = load_texts(self._tx, subject, ids)
        texts.update((i, self._texts[subject, i]) for i in ids if (subject, i) in self._texts)
        return texts

    def add_turn(self, turn: Turn) -> None:
        subject = turn.person.subject
        for effect in turn.effects:
            self._effects.append(outbox.row_of(effect, self._live))
        for (table, row), columns in turn.records.items():
            known = self._records.get((table, subject, row))
            if known is None or columns is None:
                self._records[table, subject, row] = columns
            else:
                known.update(columns)
        if turn.dropped_texts:
            self._dropped_texts.append((subject, turn.dropped_texts))
        for month in turn.closed_months:
            row, zone = f"{turn.person.origin}-{month}", turn.person.preferences.timezone
            self._closed_months.append((subject, row, month, zone, turn.now, turn.program.rank))

    def set_timer(self, subject: str, due_at: float | None, parked: str | None) -> None:
        self._timers[subject] = (subject, due_at, parked)

    def drop_timer(self, subject: str) -> None:
        if self._tx.writable:
            timers.drop_timer(self._tx, subject)

    def park(self, subject: str, error: str) -> None:
        if self._tx.writable:
            timers.park(self._tx, subject, error)

    def set_subject(
        self, state: Person, stored: bytes, revision: int, digest: str, program: CoachProgram
    ) -> None:
        failure_modes = program.open_failure_modes(state)
        self._subjects.append(
            (
                state.subject,
                state.origin,
                revision,
                digest,
                state.mode,
                state.identity_status,
                failure_modes[0] if failure_modes else None,
                state.streak,
                state.tally.breaks,
                state.survival_days,
                task_cap(state, program),
                float(state.day.building),
                float(state.day.practice),
                bool(state.weekend),
                state.mode == WORK_STRESS,
                state.ramp.id if state.ramp else None,
                state.mood_after_release,
                state.keepsakes.kit_offered_at,
                stored,
            )
        )

    def flush(self) -> None:
        tx = self._tx
        if not tx.writable:
            return
        add_entries(tx, self._entries)
        save_subjects(tx, self._subjects)
        if self._timers:
            timers.save_timers(tx, [*self._timers.values()])
        if self._texts:
            add_texts(tx, self._texts)
        if self._records:
            write_records(tx, self._records)
        if self._closed_months:
            self._analyse_months()
        # The rest takes the store's one row, which every writer needs, so it comes last.
        for subject, ids in self._dropped_texts:
            tx.destroy_texts(subject, ids)
            request_scrub(tx, thorough=False)
            self.needs_scrub = True
        if self._effects:
            add_effects(tx, self._effects)
            self.has_effects = True
        self._clear()

    def _analyse_months(self) -> None:
        """This reads a month of records, which `decide` may not, so it is done here."""
        analyses: RecordChanges = {
            ("monthly_analyses", subject, row): {
                "month": month,
                "analysed_at": now,
                "result": analyse_month(self._tx, subject, month, zone, rank),
            }
            for subject, row, month, zone, now, rank in self._closed_months
        }
        write_records(self._tx, analyses)
