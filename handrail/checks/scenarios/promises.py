"""Checks the users' machines after every step of a story: their promises, and their timers."""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import Any

from handrail.checks.promises import broken_promises, data_of
from handrail.checks.scenarios.verdicts import in_words
from handrail.fsm.calendar import utc
from handrail.fsm.errors import MachineFailedError
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.protocol import Runnable
from handrail.fsm.turn import Turn
from handrail.persistence.journal import read_entries
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import subject_names, subject_pages
from handrail.runtime.archive import Archive
from handrail.runtime.journal import ENVELOPE


class PromiseWatch:
    """Decides the journal again, because one wait in a story may hold many steps of timers."""

    def __init__(self, program: Runnable, archive: Archive) -> None:
        self._program, self._archive = program, archive
        self._read: dict[str, tuple[Any, int]] = {}  # each state, after so many entries
        self._breaches: dict[object, tuple[float, list[str]]] = {}  # the first of each promise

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
        breaches = sorted(self._breaches.values(), key=itemgetter(0))
        return [line for _, lines in breaches for line in lines]

    def _check(self, turn: Turn[Any], step: Any, timezone: str) -> None:
        subject, program = turn.subject.subject, self._program
        for machine in (m for name, m in program.own.items() if name not in program.turned_off):
            for promise, error in broken_promises(machine, turn):
                seen = (not error and promise.values_in(turn)) or data_of(machine, turn.data)
                verdict = f"could not be checked: {error}" if error else "was broken"
                when = in_words({"at": utc(turn.now), "subject": subject}, timezone)
                lines = [
                    f"{machine.name}'s promise, never `{promise.describe(turn.params)}`, {verdict}",
                    f"  after {_step_in_words(step, turn, timezone)} ({when})",
                    f"  with {in_words({'state': turn.state, **seen}, timezone)}",
                ]
                self._breaches.setdefault((subject, id(promise)), (turn.now, lines))


def _one_by_one(step: Any, state: Any, program: Runnable) -> Iterator[Any]:
    """Timers that fired on time are a step for each instant. The caller decides each in turn."""
    if not isinstance(step, Elapsed):
        yield step
        return
    while (due := program.next_due(state)) is not None and due <= step.now:
        yield step._replace(now=due)


def _step_in_words(step: Any, turn: Turn[Any], timezone: str) -> str:
    if isinstance(step, Received):
        given = step.signal.model_dump(exclude_defaults=True, exclude=set(ENVELOPE))
        given.pop(step.signal.text_field or "", None)
        return f"send {step.signal.type} {in_words(given, timezone)}".strip()
    moves = [e for e in turn.effects if e.kind == "transition" and e.machine == turn.machine.name]
    return "a timer" + "".join(f", from {move.source} to {move.target}" for move in moves)


def stuck_timer(tx: Transaction, program: Runnable, now: float) -> MachineFailedError | None:
    """A timer that fails is set aside, and no caller hears of it. Firing it again says why."""
    for row in (row for page in subject_pages(tx) for row in page if row.parked):
        try:
            program.decide(program.decode(row.state), Elapsed(now, punctual=True))
        except MachineFailedError as failure:
            return failure
    return None
