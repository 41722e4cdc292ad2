"""What the coach's steps write besides: words, its own tables, and the monthly analysis."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.json import encode

from handrail.fsm.effects import BaseEffect
from handrail.handlers.live.monthly import analyse_month
from handrail.handlers.model.effects import Message
from handrail.handlers.storage.forgetting import forget_triggers
from handrail.handlers.storage.records import remove_feedback, save_coach_states
from handrail.handlers.storage.texts import add_texts, load_texts
from handrail.persistence.erasure import request_scrub
from handrail.persistence.records import write_records
from handrail.persistence.store import Row, Transaction
from handrail.runtime.writes import Writes

# A message's text and buttons are made of its sections again. Reports read these alone.
_BESIDE_SECTIONS = ("channel", "keys", "tasks", "items", "expires_at")


class CoachWrites(Writes):
    read_back = ("journal", "evidence", "decisions")

    def _clear(self) -> None:
        super()._clear()
        self.coach_states: dict[str, Row] = {}
        self._texts: dict[tuple[str, int], str] = {}
        self._dropped: dict[str, set[int]] = {}
        self._closed_months: list[tuple[str, str, str, str, float, Mapping[str, int]]] = []

    def add_text(self, subject: str, text_id: int, words: str) -> None:
        self._texts[subject, text_id] = words

    def texts(self, subject: str, ids: Sequence[int]) -> dict[int, str]:
        wanted = set(ids) - self._dropped.get(subject, set())
        texts = {
            each: self._texts[subject, each] for each in wanted if (subject, each) in self._texts
        }
        return texts | load_texts(self._tx, subject, wanted - texts.keys())

    def add_turn(self, turn: Any) -> None:
        super().add_turn(turn)
        person = turn.person
        if turn.dropped_texts:
            self._dropped.setdefault(person.subject, set()).update(turn.dropped_texts)
        for month in turn.closed_months if self._keeps else ():
            row, zone = f"{person.origin}-{month}", person.preferences.timezone
            self._closed_months.append(
                (person.subject, row, month, zone, turn.now, turn.program.rank)
            )

    def row_of(self, effect: BaseEffect) -> Row:
        if not isinstance(effect, Message):
            row = super().row_of(effect)
            # An agent's readings are long, and much alike.
            return (*row[:5], "", (row[2], row[5].encode(), b"")) if row[2] == "identity" else row
        fields = {name: getattr(effect, name) for name in _BESIDE_SECTIONS}
        bulk = " ".join(effect.keys), encode(fields), encode(effect.sections)
        columns = (effect.id, effect.subject, effect.kind, effect.at.timestamp(), self._live)
        return (*columns, "", bulk)

    def _write(self, tx: Transaction) -> None:
        super()._write(tx)
        if self.coach_states:
            save_coach_states(tx, [*self.coach_states.values()])
        if self._texts:
            add_texts(tx, self._texts)
        for (table, subject, row), columns in self.records.items():
            if columns is None and table == "capsules":
                remove_feedback(tx, subject, row)
        for subject, row, month, zone, now, rank in self._closed_months:
            # This reads a month of records, which `decide` may not.
            result = analyse_month(tx, subject, month, zone, rank)
            columns = {"month": month, "analysed_at": now, "result": result}
            write_records(tx, {("monthly_analyses", subject, row): columns})
        for subject in {subject for table, subject, _ in self.records if table == "retractions"}:
            if forget_triggers(tx, subject):
                request_scrub(tx, thorough=True)
                self.needs_scrub = True
        for subject, ids in self._dropped.items():
            tx.shred("texts", subject, sorted(ids))
            request_scrub(tx, thorough=False)
            self.needs_scrub = True
