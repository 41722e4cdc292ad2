"""Takes a subject back to before the clock leapt ahead. See docs/service/clocks.md."""

import json
from itertools import islice
from math import inf
from typing import NamedTuple

from handrail.fsm.errors import InputError
from handrail.fsm.protocol import HARMLESS_STEP_BACK
from handrail.handlers.decide import carry_on, new_state
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.storage import rewinding
from handrail.handlers.storage.flags import every_flag
from handrail.persistence.journal import ROW_VERSION, Entry, add_entries, read_entries
from handrail.persistence.records import RecordChanges
from handrail.persistence.store import Transaction
from handrail.runtime import journal
from handrail.runtime.programs import Programs


class Leap(NamedTuple):
    steps_before: int
    left_at: float | None  # None: the subject's first step is ahead too
    landed_at: float


class Rewound(NamedTuple):
    """A subject as it was before a leap. Nothing is stored until `store` is called."""

    state: Person
    entry: Entry  # the step that says so in the journal
    records: RecordChanges
    after: float  # what is dated later than this goes

    def store(self, tx: Transaction, now: float) -> None:
        name = self.state.subject
        rewinding.cut_journal(tx, name, self.entry.revision - 1)
        add_entries(tx, [self.entry])
        rewinding.cut_effects(tx, name, self.state.origin, self.after, now)
        rewinding.replace_records(tx, name, self.records, self.after)


def leap_of(tx: Transaction, subject: str, now: float) -> Leap:
    """For a subject that is ahead of now."""
    return Leap(*rewinding.steps_around(tx, subject, now + HARMLESS_STEP_BACK))


def leap_of_timers(tx: Transaction, state: Person, now: float) -> Leap | None:
    """The leap that put a subject ahead, if it is safe to undo without asking anybody."""
    leap = leap_of(tx, state.subject, now)
    if leap.left_at is None or rewinding.has_signals_after(tx, state.subject, leap.steps_before):
        return None
    # A subject that is further ahead than it leapt has lived those days: the clock is behind.
    return leap if state.clock - now <= leap.landed_at - leap.left_at + HARMLESS_STEP_BACK else None


def rewound(
    tx: Transaction, programs: Programs, ahead: Person, leap: Leap, first: float
) -> Rewound:
    """Decides the steps before the leap again. With none, the subject begins at `first`."""
    name, after = ahead.subject, -inf if leap.left_at is None else leap.left_at
    digests = [e.profile for e in islice(read_entries(tx, name), max(1, leap.steps_before))]
    for program in (programs.get(tx, digest) for digest in set(digests)):
        if missing := program.absent - program.turned_off:
            names = ", ".join(sorted(missing))
            raise InputError(f"its history needs Python machines that were not given: {names}")
    program = programs.get(tx, digests[-1])
    state = new_state(name, first, program.profile)
    records: RecordChanges = {}
    for turn in islice(journal.rebuild(tx, programs, name), leap.steps_before):
        state = turn.person
        _add_records(records, turn)
    flags = {
        row["reason"]: row["id"]
        for row in every_flag(tx, name)
        if row["opened_at"] <= after < (row["closed_at"] or inf)
    }
    kept = {
        (table, name, row): columns
        for (table, _, row), columns in records.items()
        if table not in rewinding.CUT_BACK and columns is not None
    }
    for flag in flags.values():
        if "raised_at" in (raised := records.get(("flags", name, flag)) or {}):
            kept["flags", name, flag] = {key: raised[key] for key in ("raised_at", "times")}
    carry_on(state, program, ahead.origin, ahead.ids, flags)
    body = json.dumps({"origin": ahead.origin, "ids": ahead.ids, "flags": flags})
    revision = leap.steps_before + 1
    entry = Entry(
        name, revision, ROW_VERSION, digests[-1], journal.REWOUND, state.clock, None, body
    )
    return Rewound(state, entry, {**kept}, max(after, 0.0))


def _add_records(records: RecordChanges, turn: Turn) -> None:
    name = turn.person.subject
    for (table, row), columns in turn.records.items():
        known = records.get((table, name, row))
        records[table, name, row] = {**(known or {}), **columns} if columns is not None else None
        if columns is None and table == "capsules":
            _remove(records, "capsule_feedback", capsule_id=row)
    for found in turn.judgement.evidence:
        # An earlier release may have numbered the row differently, and it must stay deleted.
        if turn.records.get(("evidence", found.id), True) is None:
            _remove(records, "evidence", evidence_id=found.evidence_id, signal=found.signal)


def _remove(records: RecordChanges, table: str, **matching: object) -> None:
    for key, columns in records.items():
        if key[0] == table and columns and matching.items() <= columns.items():
            records[key] = None
