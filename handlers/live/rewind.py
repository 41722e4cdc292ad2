"""Takes a subject back to before the clock leapt ahead. See docs/service/clocks.md."""

import json
from collections.abc import Collection
from itertools import islice
from math import inf
from typing import Any, NamedTuple

import msgspec

from handrail.fsm.errors import InputError
from handrail.fsm.protocol import HARMLESS_STEP_BACK
from handrail.handlers.decide import carry_on
from handrail.handlers.joining import has_episodes
from handrail.handlers.live.archive import ARCHIVE, REWOUND
from handrail.handlers.model.effects import Effect
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.storage import rewinding
from handrail.handlers.storage.flags import every_flag
from handrail.handlers.vocabulary import EVENTS
from handrail.persistence.checkpoints import Checkpoint, start_for
from handrail.persistence.journal import ROW_VERSION, Entry, add_entries, read_entries
from handrail.persistence.records import RecordChanges
from handrail.persistence.store import Transaction
from handrail.runtime import journal
from handrail.runtime.programs import Programs
from handrail.runtime.writes import Writes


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
    spared: Collection[str]  # but for the effects and snapshots with these ids

    def store(self, tx: Transaction) -> None:
        name = self.state.subject
        rewinding.cut_journal(tx, name, self.entry.revision - 1)
        add_entries(tx, [self.entry])
        rewinding.cut_effects(tx, name, self.state.origin, self.after, self.spared)
        rewinding.replace_records(tx, name, self.records, self.after, self.spared)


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
    tx: Transaction,
    programs: Programs,
    ahead: Person,
    leap: Leap,
    first: float,
    *,
    sparing: bool = False,
) -> Rewound:
    """Decides the steps before the leap again. With none, the subject begins at `first`.

    With `sparing`, users' machines stay where they are, and what they did stays in the history.
    """
    name, after = ahead.subject, -inf if leap.left_at is None else leap.left_at
    digests = [e.profile for e in islice(read_entries(tx, name), max(1, leap.steps_before))]
    for program in (programs.get(tx, digest) for digest in set(digests)):
        if missing := program.absent - program.turned_off:
            names = ", ".join(sorted(missing))
            raise InputError(f"its history needs Python machines that were not given: {names}")
    program = programs.get(tx, digests[-1])
    state: Any = program.new_state(name, first)
    start = start_for(tx, name, None)
    if start and start.revision > leap.steps_before:
        start = None  # the leap came before the upgrade
    writes = Writes(tx, live=False)  # which only gathers the records, and is never flushed
    records = writes.records = _left_by_upgrade(tx, programs, name, start) if start else {}
    turns = journal.rebuild_from(tx, programs, name, start)
    for turn in islice(turns, leap.steps_before - (start.revision - 1 if start else 0)):
        state, turn.effects = turn.subject, []
        writes.add_turn(turn)
        _follow_removals(records, turn)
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
    carried: dict[str, Any] = {"origin": ahead.origin, "ids": ahead.ids, "flags": flags}
    spared: set[str] = set()
    if sparing and program.own:
        carried["own"] = _own_machines(ahead, program)
        later = ARCHIVE.history(tx, ahead.origin, since=after)
        spared = {each.id for each in later if _is_a_users(each, program)}
    body = json.dumps(carried)
    carry_on(state, program, **json.loads(body))
    revision = leap.steps_before + 1
    entry = Entry(name, revision, ROW_VERSION, digests[-1], REWOUND, state.clock, None, body)
    return Rewound(state, entry, {**kept}, max(after, 0.0), spared)


def _own_machines(ahead: Person, program: CoachProgram) -> dict[str, Any]:
    """Each instance with its timers. One that restricts the coach goes back with the coach."""
    return {
        name: (
            msgspec.to_builtins(ahead.machines[name]),
            {key: due for key, due in ahead.timers.items() if key.startswith(f"{name}:")},
        )
        for name, machine in program.own.items()
        if name in ahead.machines and not has_episodes(machine)
    }


def _is_a_users(effect: Effect, program: CoachProgram) -> bool:
    if effect.kind == "event":
        return effect.event not in EVENTS
    return effect.kind in ("job_cancelled", "send") or getattr(effect, "machine", "") in program.own


def _left_by_upgrade(
    tx: Transaction, programs: Programs, name: str, start: Checkpoint
) -> RecordChanges:
    """The stored rows, without whatever has been written to them since an upgrade."""
    records: RecordChanges = {**rewinding.stored_records(tx, name)}
    for turn in journal.rebuild_from(tx, programs, name, start):
        for (table, row), columns in turn.records.items():
            for column in columns or ():
                (records.get((table, name, row)) or {}).pop(column, None)
    return {key: columns for key, columns in records.items() if columns}


def _follow_removals(records: RecordChanges, turn: Any) -> None:
    for (table, row), columns in turn.records.items():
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
