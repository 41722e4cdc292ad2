"""Reads back what steps have stored: their signals, their answers and their effects."""

import json
from collections.abc import Collection
from functools import cached_property
from math import inf
from typing import Annotated, Any, NamedTuple, get_args

import msgspec
from pydantic import BaseModel, Field, TypeAdapter

from handrail.fsm.calendar import iso_time, utc
from handrail.fsm.effects import EngineEffect
from handrail.fsm.inputs import Elapsed, Received, Reprofiled
from handrail.fsm.status import EngineStatus
from handrail.persistence import outbox
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.store import Transaction
from handrail.runtime.journal import ON_TIME, REPROFILED
from handrail.runtime.programs import Programs


class Page(NamedTuple):
    entries: list[tuple[int, Any]]  # effects, with their positions
    through: int  # read on from here; it has passed whatever was left out


class Archive:
    """Of machines alone. A program with signals or effects of its own has a subclass."""

    effect_type: Any = EngineEffect
    # The kinds of effect that may cease to be deliverable while they wait.
    perishable: Collection[str] = ()

    def as_sent(self, entry: Entry) -> dict[str, Any]:
        return {"type": entry.type, "subject": entry.subject, **json.loads(entry.body or "{}")}

    def step_of(self, tx: Transaction, entry: Entry, program: Any, state: Any) -> Any:
        """The input that is to be decided again for this state."""
        if entry.type == REPROFILED:
            return Reprofiled(entry.received_at)
        if entry.at is None:
            through = float(entry.body or inf)
            return Elapsed(entry.received_at, entry.type == ON_TIME, through=through)
        return Received(entry.received_at, entry.at, program.parse(self.as_sent(entry)))

    def export(self, tx: Transaction, subject: str) -> list[dict[str, Any]]:
        """A subject's signals in order of arrival, as JSON objects that `replay` reads."""
        entries = (entry for entry in read_entries(tx, subject) if entry.at is not None)
        return [self.as_sent(entry) | envelope_of(entry) for entry in entries]

    def result_column(self, first_id: int, last_id: int, status: Any, program: Any) -> bytes:
        """Fields go by position, so a status may only grow at its end, and with defaults."""
        return msgspec.msgpack.encode((first_id, last_id, *vars(status).values()), enc_hook=vars)

    def parse_result(self, stored: bytes, program: Any) -> tuple[int, int, Any]:
        first_id, last_id, fields = result_fields(stored, EngineStatus)
        return first_id, last_id, EngineStatus(**fields)

    @cached_property
    def effect_kinds(self) -> tuple[str, ...]:
        return tuple(model.model_fields["kind"].default for model in get_args(self.effect_type))

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        for model in get_args(self.effect_type):
            model.model_rebuild()  # or pydantic 2.12 cannot serialise what the adapter has made
        by_kind: Any = Annotated[self.effect_type, Field(discriminator="kind")]
        return TypeAdapter(by_kind)

    def effect(self, body: str, packed: str | None = None) -> Any:
        """As it is stored. Takes what the functions of `persistence/outbox.py` give."""
        found = self._adapter.validate_json(body)
        # A validated model has a set of its own, for the collector to visit in a long history.
        return found if found.model_extra else found.unchecked(vars(found))

    def _shown(self, tx: Transaction, effect: Any) -> Any:
        return effect

    def _is_in_order(self, tx: Transaction, origin: str) -> bool:
        return True

    def has_expired(self, effect: Any, now: float) -> bool:
        return False

    def deliverable(self, tx: Transaction, programs: Programs, now: float, effect: Any) -> Any:
        """The effect as it may be delivered now, or None."""
        return effect

    def between(self, tx: Transaction, origin: str, after: int, through: int) -> list[Any]:
        """A subject's effects with ids in this span."""
        rows = outbox.effects_numbered(tx, origin, after, through)
        return [self._shown(tx, self.effect(*row)) for row in rows]

    def history(
        self,
        tx: Transaction,
        origin: str,
        *,
        kinds: Collection[str] | None = None,
        since: float | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[Any]:
        """A subject's effects, oldest first; the latest `limit`, or the first `after` an id."""
        in_order = since is None or self._is_in_order(tx, origin)
        rows = outbox.newest_effects(
            tx, origin, kinds=kinds, since=since, limit=limit, after=after, in_order=in_order
        )
        return [self._shown(tx, self.effect(*row)) for row in reversed(rows)]


def envelope_of(entry: Entry) -> dict[str, Any]:
    assert entry.at is not None
    fields = {"at": iso_time(utc(min(entry.at, entry.received_at)))}
    if entry.received_at > entry.at:
        fields["received_at"] = iso_time(utc(entry.received_at))
    if entry.signal_id is not None:
        fields["id"] = entry.signal_id
    return fields


def result_fields(stored: bytes, model: type[BaseModel]) -> tuple[int, int, dict[str, Any]]:
    first_id, last_id, *values = msgspec.msgpack.decode(stored)
    fields = dict(zip(model.model_fields, values, strict=False))
    for machine in fields.get("machines", {}).values():
        machine.setdefault("states", [machine["state"]])
    return first_id, last_id, fields


def read_page(
    tx: Transaction,
    programs: Programs,
    now: float,
    after: int,
    limit: int = 200,
    subject: str | None = None,
) -> Page:
    """What may be delivered now, from after a position. Imported history is left out."""
    archive, through = programs.kind.archive, outbox.last_position(tx)
    rows = outbox.live_effects(tx, after, through, limit, subject)
    entries = [
        (position, effect)
        for position, stored in rows.items()
        if (effect := archive.deliverable(tx, programs, now, archive.effect(*stored)))
    ]
    return Page(entries, max(rows) if rows and len(rows) == limit else max(after, through))
