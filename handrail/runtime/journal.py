"""The journal: a row for each step, from which everything else can be rebuilt."""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from handrail.fsm.inputs import Elapsed
from handrail.fsm.signals import Signal
from handrail.fsm.turn import Turn
from handrail.persistence.checkpoints import Checkpoint, start_for
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.store import Transaction
from handrail.runtime.programs import Programs

# Steps that are not signals. No signal's type starts with an underscore.
ON_TIME, LATE, REPROFILED = "_timers", "_late_timers", "_profile"
ENVELOPE = frozenset({"type", "subject", "at", "id", "received_at"})

encode_json = msgspec.json.Encoder(enc_hook=lambda part: part.model_dump(exclude_none=True)).encode


def body_of(signal: Signal, leaving_out: Collection[str] = ENVELOPE) -> str:
    nulls, fields = type(signal).stored_if_none, vars(signal).items()
    kept = {k: v for k, v in fields if k not in leaving_out and (v is not None or k in nulls)}
    return encode_json(kept).decode()


def fingerprint(signal: Signal) -> str:
    """The `at` that was sent, after a space. No hash: it would confirm a guess at deleted words."""
    return f" {signal.at.isoformat() if signal.at else ''}"


def has_time_of(entry: Entry, signal: Signal, at: float | None) -> bool:
    """An export spells `at` out, to the microsecond, and a clock may be finer."""
    as_stored = signal.at is not None and at is not None and abs(at - (entry.at or 0)) < 1e-6
    return as_stored or fingerprint(signal)[1:] == (entry.fingerprint or "").partition(" ")[2]


def rebuild(
    tx: Transaction,
    programs: Programs,
    subject: str,
    *,
    until: float | None = None,
    traced: bool = False,
) -> Iterator[Turn[Any]]:
    """Decides a subject's journal again, up to a moment. Every turn shares the one state.

    It starts from a checkpoint if there is one that serves, and then gives an empty turn for that.
    """
    start = start_for(tx, subject, until)
    return rebuild_from(tx, programs, subject, start, until=until, traced=traced)


def rebuild_from(
    tx: Transaction,
    programs: Programs,
    subject: str,
    start: Checkpoint | None,
    *,
    until: float | None = None,
    traced: bool = False,
) -> Iterator[Turn[Any]]:
    state = None
    for entry in read_entries(tx, subject, start.revision - 1 if start else 0):
        program = programs.get(tx, entry.profile)
        if start and state is None:
            state = program.decode(start.state)
            step = Elapsed(state.clock, True, through=state.clock)
            yield program.decide(state, step._replace(most=0), None)
            continue
        state = state or program.new_state(subject, entry.received_at)
        if until is not None and entry.received_at > until and entry.type not in (ON_TIME, LATE):
            return
        step = programs.kind.archive.step_of(tx, entry, program, state)
        ends = until is not None and step.now > until and step.through >= until
        if until is not None and step.now > until:
            step = step._replace(now=until)
        yield program.decide(state, step, [] if traced else None)
        if ends:
            return
