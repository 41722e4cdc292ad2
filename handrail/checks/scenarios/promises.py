"""Checks the users' machines after every step of a story: their promises, and their timers."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from handrail.checks.promises import broken_promises
from handrail.checks.scenarios.verdicts import in_words
from handrail.fsm.calendar import utc
from handrail.fsm.errors import MachineFailedError
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.protocol import Runnable
from handrail.fsm.status import machine_status
from handrail.fsm.turn import Turn
from handrail.persistence.journal import read_entries
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import subject_names, subject_pages
from handrail.runtime.archive import Archive

_ENVELOPE = {"type", "subject", "at", "id", "received_at"}


class Breach(NamedTuple):
    machine: str
    promise: str
    subject: str
    at: datetime
    step: str
    values: dict[str, object]
    error: str | None  # why it could not be worked out


class Promises:
    """Decides the journal again, because one wait in a story may hold many steps of timers."""

    def __init__(self, program: Runnable, archive: Archive) -> None:
        self._program, self._archive = program, archive
        self._read: dict[str, tuple[Any, int]] = {}  # each state, after so many entries
        self._breaches: dict[tuple[str, str, int], Breach] = {}  # the first of each promise

    def broken(self, tx: Transaction, timezone: str) -> list[str]:
        for subject in subject_names(tx):
            state, done = self._read.get(subject, (None, 0))
            for entry in islice(read_entries(tx, subject), done, None):
                state = state or self._program.new_state(subject, entry.received_at)
                step = self._archive.step_of(tx, entry, self._program, state)
                for each in _one_by_one(step, state, self._program):
                    self._check(self._program.decide(state, each), each, timezone)
                done += 1
            self._read[subject] = state, done
        breaches = sorted(self._breaches.values(), key=lambda breach: breach.at)
        return [line for breach in breaches for line in _told(breach, timezone)]

    def _check(self, turn: Turn[Any], step: Any, timezone: str) -> None:
        subject, program = turn.subject.subject, self._program
        for name, machine in program.own.items():
            for promise, error in (
                () if name in program.turned_off else broken_promises(machine, turn)
            ):
                seen = {} if error else promise.values_in(turn)
                values = {
                    "state": turn.state,
                    **(seen or machine_status(machine, turn.instance).data),
                }
                words, what = promise.describe(turn.params), _step_in_words(step, turn, timezone)
                breach = Breach(name, words, subject, utc(turn.now), what, values, error)
                self._breaches.setdefault((subject, name, id(promise)), breach)


def _one_by_one(step: Any, state: Any, program: Runnable) -> Iterator[Any]:
    """Timers that fired on time are a step for each instant. The caller decides each in turn."""
    if not isinstance(step, Elapsed):
        yield step
        return
    while (due := program.next_due(state)) is not None and due <= step.now:
        yield step._replace(now=due)


def _step_in_words(step: Any, turn: Turn[Any], timezone: str) -> str:
    if isinstance(step, Received):
        given = step.signal.model_dump(exclude_defaults=True, exclude=_ENVELOPE)
        given.pop(step.signal.text_field or "", None)
        return f"send {step.signal.type} {in_words(given, timezone)}".strip()
    moves = [e for e in turn.effects if e.kind == "transition" and e.machine == turn.machine.name]
    return "a timer" + "".join(f", from {move.source} to {move.target}" for move in moves)


def _told(breach: Breach, timezone: str) -> list[str]:
    verdict = f"could not be checked: {breach.error}" if breach.error else "was broken"
    when = in_words({"at": breach.at, "subject": breach.subject}, timezone)
    return [
        f"{breach.machine}'s promise, never `{breach.promise}`, {verdict}",
        f"  after {breach.step} ({when})",
        f"  with {in_words(breach.values, timezone)}",
    ]


def stuck_timer(tx: Transaction, program: Runnable, now: float) -> MachineFailedError | None:
    """A timer that fails is set aside, and no caller hears of it. Firing it again says why."""
    for row in (row for page in subject_pages(tx) for row in page if row.parked):
        try:
            program.decide(program.decode(row.state), Elapsed(now, punctual=True))
        except MachineFailedError as failure:
            return failure
    return None
