"""The subjects of one transaction, and the one way in which a step is taken.

Live use, imports, replay and simulation all come through here. A signal goes from `send` to
`receive`, where the program decides, and `flush` writes what came of it.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from math import inf
from typing import Any, ClassVar

from msgspec import Struct

from handrail.fsm.calendar import instant_of
from handrail.fsm.errors import (
    InputError,
    MachineFailedError,
    MachineMissingError,
    SignalError,
    StoreError,
    brief,
)
from handrail.fsm.inputs import Elapsed, Received, Reprofiled
from handrail.fsm.protocol import Runnable
from handrail.fsm.signals import Signal
from handrail.fsm.status import Step
from handrail.fsm.turn import Turn
from handrail.log import logger
from handrail.persistence import instances, timers
from handrail.persistence.checkpoints import STEPS_BETWEEN
from handrail.persistence.journal import ROW_VERSION, Entry, find_entry
from handrail.persistence.profiles import in_force
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import SubjectRow, load_subjects
from handrail.runtime import journal
from handrail.runtime.held import Held, Recent
from handrail.runtime.programs import Programs
from handrail.runtime.writes import Writes

_make = tuple.__new__  # a named tuple, without its constructor's frame


class AgainError(Exception):
    """The work could not be done in this transaction, and nothing is wrong."""


class BehindError(AgainError):
    """Its subject has more timers to catch up on than one transaction takes."""


class Work(Struct):
    subject: str | None
    do: Callable[["Ledger", float], Any]


class Ledger:
    """With a read-only transaction, everything is decided and nothing is kept.

    Args:
        live: False for an import, whose effects are history.
        keeps: False for a run in memory, which writes only what a later step may read.
        most_moments: How many of a subject's due timers fire, at most. The rest wait their turn.
    """

    writes_class: ClassVar[type[Writes]] = Writes

    def __init__(
        self,
        tx: Transaction,
        programs: Programs,
        *,
        live: bool = True,
        keeps: bool = True,
        recent: Recent | None = None,
        most_moments: float = inf,
    ) -> None:
        self.tx, self.programs, self.archive = tx, programs, programs.kind.archive
        self._live, self._keeps, self._recent, self._most = live, keeps, recent, most_moments
        self._mark = tx.write_mark() if recent else None
        digest, self._profile_since = recent.check(tx, self._mark) if recent else in_force(tx)
        assert digest is not None, "a program is adopted before any step"
        self.digest = digest
        self.program: Runnable = programs.get(tx, digest)
        programs.latest = self.program
        self._rows: dict[str, SubjectRow | None] = {}
        self._subjects: dict[str, Held] = {}
        self._changed: dict[str, Held] = {}
        self.behind: set[str] = set()  # those whose timers were cut short
        self.writes = self.writes_class(tx, live=live, keeps=keeps)

    def load(self, names: Collection[str]) -> None:
        """Locks and fetches subjects. Doing all of a batch at once avoids deadlock."""
        current = self._recent.current if self._recent and self._is_untouched() else {}
        subjects, wanted = self._subjects, dict[str, None]()
        for name in names:
            if held := current.pop(name, None):
                subjects.setdefault(name, held)
            elif not (name in subjects or name in self._rows):
                wanted[name] = None
        if wanted:
            if self.tx.writable:
                self.tx.lock_subjects(wanted)
            self._rows |= wanted | {row.subject: row for row in load_subjects(self.tx, [*wanted])}

    def _is_untouched(self) -> bool:
        """Whether nothing has been written since the ledger was opened."""
        return self._mark is not None and self.tx.write_mark() == self._mark

    def subject(self, name: str) -> Held | None:
        if held := self._subjects.get(name):
            if held.state is None:
                held.state = self.program.decode(held.stored)
            return held
        if name not in self._rows:
            self.load([name])
            return self.subject(name)
        if (row := self._rows[name]) is None:
            return None
        if not (held := self._recent.take(row) if self._recent else None):
            state, timer = self.program.decode(row.state), (row.due_at, row.parked)
            places, _ = instances.shown(state, self.program.own)
            held = Held(state, row.state, row.revision, row.profile, timer, places)
        self._subjects[name] = held
        return self.subject(name)

    def newcomer(self, name: str, now: float) -> Held:
        """It is stored with its first step, or not at all."""
        state = self.program.new_state(name, now)
        return Held(state, self.program.encode(state), 0, self.digest)

    def attempt(self, works: Iterable[Work], now: float) -> list[Any]:
        """Each work's result, or the error that failed it alone. Any other fails them all."""
        outcomes, changed = list[Any](), self._changed
        for work in works:
            try:
                if work.subject is not None:
                    self.subject(work.subject)
            except StoreError as damage:
                outcomes.append(damage)
                continue
            try:
                outcomes.append(work.do(self, now))
            except (InputError, AgainError) as refusal:
                outcomes.append(refusal)
            while changed:  # at once, while their states are still in the processor's cache
                name, held = changed.popitem()
                self._save(name, held)
                held.shed()
        return outcomes

    def send(self, signal: Signal, now: float, prepared: Any = None) -> Step:
        """A live signal. `prepared` is what the program found out before the transaction."""
        program, name = self.program, signal.subject
        if type(signal) is not program.signals.get(signal.type):
            signal = program.parse(signal)  # the program has changed since it was checked
        held = self.subject(name) or self.newcomer(name, now)
        if name in self.behind:
            raise BehindError  # or it could overtake an earlier signal
        if signal.id is not None and (entry := self.repeat_of(signal, held)):
            return self._first_result(entry, held, now)
        at = self._admit(held, signal, now)
        if held.revision and self.is_behind(held, now):
            self.catch_up_fully(name, now)
            missing = isinstance(held.failure, MachineMissingError) and held.failure
            if missing and not self._cannot_wait(held, Received(now, at, signal, prepared)):
                raise missing  # or the signal would overtake a timer
        return self._answer(held, signal, now, at, prepared)

    def _admit(self, held: Held, signal: Signal, now: float) -> float:
        program, state = self.program, held.state
        program.admit(state, signal, at := program.time_of(state, signal, now))
        return at

    def _cannot_wait(self, held: Held, step: Received) -> bool:
        return False

    def _answer(self, held: Held, signal: Signal, now: float, at: float, prepared: Any) -> Step:
        clock = held.state.clock
        return self.receive(held, signal, clock if clock > now else now, at, prepared, answers=True)

    def prepare(self, signal: Signal, held: Held) -> Any:
        """For a signal from a file, which may wait for the program within the transaction."""
        return None

    def receive(
        self,
        held: Held,
        signal: Signal,
        now: float,
        at: float,
        prepared: Any = None,
        *,
        answers: bool = False,
    ) -> Step:
        """Decides a signal that has been admitted, for a subject that has caught up.

        The step has a status only if it `answers` someone.
        """
        state, program, digest = held.state, self.program, self.digest
        ids_before, signal_id, sent_at, result = state.ids, signal.id, None, None
        effects, columns = self._decide_signal(held, signal, now, at, prepared)
        held.profile, status = digest, program.status(state, now) if answers else None
        if signal_id is not None:
            sent_at = journal.fingerprint(signal)
            if answers:
                result = self.archive.result_column(ids_before, state.ids, status, program)
        about = (state.subject, held.revision, ROW_VERSION, digest, signal.type, now, at)
        self.writes.add_entry(entry := _make(Entry, about + columns + (signal_id, sent_at, result)))
        is_ending = signal.type.endswith((".done", ".failed")) and self._keeps
        if is_ending and not state.machine_awaiting(vars(signal).get("job")):
            self.writes.endings.append(entry)
        return _make(Step, (effects, status))

    def _decide_signal(
        self, held: Held, signal: Signal, now: float, at: float, prepared: Any
    ) -> tuple[list[Any], tuple[str, str | None, int | None]]:
        """Its effects, and the journal's `body`, `judgement` and `text_id`."""
        turn = self._decide(held, _make(Received, (now, at, signal, None)), self.program)
        return turn.effects, (journal.body_of(signal), None, None)

    def repeat_of(self, signal: Signal, held: Held, at: float | None = None) -> Entry | None:
        """The step that this signal's id has had. One with other content is refused."""
        if signal.id is None or not held.state.signals:
            return None
        entry = self.writes.by_signal_id.get((signal.subject, signal.id))
        if not (entry := entry or find_entry(self.tx, signal.subject, signal.id)):
            return None
        if at is None and signal.at is not None:
            at = instant_of(signal.at, self.program.zone_of(held.state))
        if not (journal.has_time_of(entry, signal, at) and self.has_content_of(entry, signal)):
            raise SignalError("id", f"{brief(signal.id)} was already used for a different signal")
        return entry

    def has_content_of(self, entry: Entry, signal: Signal) -> bool:
        return (entry.type, entry.body) == (signal.type, journal.body_of(signal))

    def _first_result(self, entry: Entry, held: Held, now: float) -> Step:
        if entry.result is None:  # it came from a file, where nobody waited for a result
            return Step([], self.program.status(held.state, now))
        then = self.programs.get(self.tx, entry.profile)
        after, through, status = self.archive.parse_result(entry.result, then)
        self.writes.flush()
        return Step(self.archive.between(self.tx, held.state.origin, after, through), status)

    def is_behind(self, held: Held, now: float) -> bool:
        due = self.program.next_due(held.state)
        if due is not None and due <= now:
            return True
        return held.profile != self.digest and self._follows_change(held)

    def _follows_change(self, held: Held) -> bool:
        """A subject whose machines have all finished is left as it is."""
        then = self.programs.get(self.tx, held.profile)
        return self.program.follows_changes(held.state) or then.follows_changes(held.state)

    def catch_up(self, name: str, now: float, *, punctual: bool = False) -> list[Any]:
        """Fires what is due, and takes up a change of program. A timer that raises is parked."""
        effects: list[Any] = []
        try:
            held = self.subject(name)
        except StoreError as damage:
            if self.tx.writable:
                timers.park(self.tx, name, str(damage))
            return effects
        if held is None and self.tx.writable:
            timers.drop_timer(self.tx, name)  # it was erased meanwhile
        if held is None or name in self.behind:
            return effects
        self._before_timers(held, now)
        self._changed[name] = held
        try:
            if held.profile != self.digest and self._follows_change(held):
                changed_at = min(now, self._profile_since)
                with suppress(MachineFailedError):  # the new definition may be what mends it
                    effects += self._fire(held, changed_at, punctual)
                if name in self.behind:
                    return effects
                effects += self.step(held, Reprofiled(changed_at), journal.REPROFILED).effects
            effects += self._fire(held, now, punctual)
            held.parked = held.failure = None
        except Exception as error:
            if isinstance(error, StoreError) or not self._keeps:
                raise
            held.parked, held.failure = type(error).__name__, error
            about = {"machine": error.field} if isinstance(error, MachineFailedError) else {}
            logger().error("timer_parked", subject_id=held.state.origin, error=held.parked, **about)
        return effects

    def catch_up_fully(self, name: str, now: float) -> None:
        """For work that needs it. The runtime gives such work further turns until it has."""
        self.catch_up(name, now)
        if name in self.behind:
            raise BehindError

    def _before_timers(self, held: Held, now: float) -> None:
        return

    def _fire(self, held: Held, now: float, punctual: bool) -> list[Any]:
        due, now = self.program.next_due(held.state), max(now, held.state.clock)
        if due is None or due > now:
            return []
        kind = journal.ON_TIME if punctual else journal.LATE
        return self.step(held, Elapsed(now, punctual, self._most), kind).effects

    def step(self, held: Held, step: Any, kind: str, body: str | None = None) -> Turn[Any]:
        """Decides and journals a step that is not a signal."""
        digest = self.digest if isinstance(step, Reprofiled) else held.profile
        turn = self._decide(held, step, self.programs.get(self.tx, digest))
        held.profile, name = digest, held.state.subject
        if isinstance(step, Elapsed) and held.state.clock < step.now:
            self.behind.add(name)
            body = repr(held.state.clock)
        if self._keeps:
            self.writes.add_entry(
                Entry(name, held.revision, ROW_VERSION, digest, kind, step.now, None, body)
            )
        return turn

    def _decide(self, held: Held, step: Any, program: Runnable) -> Turn[Any]:
        try:
            turn = program.decide(held.state, step)
            if self._keeps:
                held.stored = program.encode(held.state)
        except BaseException:
            if self._keeps:
                held.state = program.decode(held.stored)
            raise
        held.revision += 1
        name = held.state.subject
        self._subjects[name] = self._changed[name] = held
        if self._keeps and not held.revision % STEPS_BETWEEN:
            checkpoint = (name, held.revision, held.state.clock, False, held.stored)
            self.writes.checkpoints.append(checkpoint)
        self.writes.add_turn(turn)
        return turn

    def finished(self, effects: list[Any]) -> list[Any]:
        """The effects of timers, as a caller is to see them."""
        return effects

    def flush(self) -> None:
        """Writes everything that has been decided."""
        if self._keeps and self.tx.writable:
            for name, held in self._changed.items():
                self._save(name, held)
        self._changed.clear()
        self.writes.flush()

    def _save(self, name: str, held: Held) -> None:
        state, own, writes, data = held.state, self.program.own, self.writes, None
        if (timer := (self.program.next_due(state), held.parked)) != held.timer:
            held.timer = timer
            writes.timers[name] = (name, *timer)
        if own:
            places, data = instances.shown(state, own)
            if places != held.places:
                writes.change_places(held.places, places)
                held.places = places
        stored = bytearray(held.stored)  # which SQLite's driver binds without seeking an adapter
        writes.subjects[name] = (name, state.origin, held.revision, held.profile, stored, data)

    def finish(self) -> None:
        """Flushes, and lets go of the subjects. A long import does this often, to stay small."""
        only_steps = self._is_untouched()
        self.flush()
        if self._keeps:
            if self._recent:
                self._recent.give_back(self._subjects)
                self._recent.mark = self.tx.write_mark() if only_steps else None
            self._rows.clear()
            self._subjects.clear()
