"""What a subject's stored history says about how it got where it is."""

from collections import defaultdict, deque
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from handrail.fsm.effects import Transition
from handrail.fsm.setup import ENABLED, Changes
from handrail.fsm.turn import GuardReading, Move
from handrail.handlers.assembly import Setup
from handrail.handlers.model.effects import IdentityResult
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.persistence.journal import first_step_at
from handrail.persistence.outbox import bodies_during, body_after, last_transition, newest_effects
from handrail.persistence.records import snapshot_after
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects
from handrail.runtime import journal
from handrail.runtime.programs import Programs

SIGHTINGS_KEPT = 200  # of each machine
LATEST_MOVES_READ = 1000  # of all machines together


class Sighting(NamedTuple):
    """A move, as it was decided again."""

    move: Transition
    reading: GuardReading | None  # None for an edge with no guard
    program: CoachProgram


Sightings = Mapping[str, deque[Sighting]]  # by machine, oldest first


class Replayed(NamedTuple):
    state: Person
    program: CoachProgram
    saw: Sightings
    left_out: frozenset[str]  # Python machines whose code this process lacks


def move_of(effect: Transition) -> Move:
    return Move(effect.machine, effect.source, effect.target, effect.trigger)


class _Runnable(Programs):
    """The stored programs, with each machine turned off that has no code here."""

    def __init__(self, stored: Programs) -> None:
        super().__init__(stored.kind)
        self._stored = stored
        self._runnable: dict[str, CoachProgram] = {}
        self.left_out: frozenset[str] = frozenset()

    def get(self, tx: Transaction, digest: str) -> CoachProgram:
        program = self.latest = self._stored.get(tx, digest)
        if program.absent and digest not in self._runnable:
            self.left_out |= program.absent - program.turned_off
            off = {name: {ENABLED: False} for name in program.absent}
            changes = Changes("the stored profile", {**program.changes, **off})
            self._runnable[digest] = Setup(changes).program(program)
        return self._runnable.get(digest, program)


def replay(tx: Transaction, programs: Programs, subject: str, until: float) -> Replayed | None:
    """Decides the journal again, up to a moment. None if the subject was unknown then."""
    saw: Sightings = defaultdict(lambda: deque(maxlen=SIGHTINGS_KEPT))
    runnable, replayed = _Runnable(programs), None
    for turn in journal.rebuild(tx, runnable, subject, until=until, traced=True):
        held = [reading for reading in turn.trace or () if reading.held]
        for effect in turn.effects:
            if isinstance(effect, Transition):
                move = move_of(effect)
                if reading := next((each for each in held if each.move == move), None):
                    held.remove(reading)
                saw[effect.machine].append(Sighting(effect, reading, turn.program))
        replayed = Replayed(turn.person, runnable.latest or turn.program, saw, runnable.left_out)
    return replayed


class Past:
    """A subject's stored effects up to a moment, read backwards and no further than needed."""

    def __init__(self, tx: Transaction, state: Person, until: float) -> None:
        self._tx, self._subject, self._until = tx, state.subject, until
        self._origin = state.origin

    def first_seen(self) -> float:
        return first_step_at(self._tx, self._subject)

    def steps(self) -> int:
        return load_subjects(self._tx, [self._subject])[0].revision

    def bodies_since(self, start: float, kind: str) -> list[str]:
        return bodies_during(self._tx, self._origin, kind, start, self._until)

    def moves_since(self, start: float, machine: str) -> list[Transition]:
        bodies = (body for body in self.bodies_since(start, "transition") if machine in body)
        return [m for m in map(Transition.model_validate_json, bodies) if m.machine == machine]

    @cached_property
    def _latest_moves(self) -> list[Transition]:
        rows = newest_effects(
            self._tx, self._origin, kinds=["transition"], since=None, limit=LATEST_MOVES_READ
        )
        return [Transition.model_validate_json(body) for body, _ in reversed(rows)]

    def last_moves(self, machine: str, count: int) -> list[Transition]:
        """Oldest first. Only the last one, if other moves have long since buried them."""
        moves = self._latest_moves
        found = [m for m in moves if m.machine == machine and m.at.timestamp() <= self._until]
        if found or len(moves) < LATEST_MOVES_READ:
            return found[-count:]
        body = last_transition(self._tx, self._origin, machine, self._until)
        move = None if body is None else Transition.model_validate_json(body)
        return [move] if move and move.machine == machine else []

    def last_move(self, machine: str) -> Transition | None:
        return next(iter(self.last_moves(machine, 1)), None)

    def circumstances_at(self, move: Transition) -> dict[str, Any] | None:
        """What a guard of the mode machine saw, from the snapshot that follows its move."""
        kept = snapshot_after(self._tx, self._subject, "mode", move.id)
        if kept is None:
            return None
        return {
            "open_failure_modes": kept["open_failure_modes"],
            "ramp": kept["protocol"],
            "weekend_window": kept["weekend"],
        }

    def reading_at(self, move: Transition) -> dict[str, Any] | None:
        """What a guard of the identity machine saw, from the result that follows its move."""
        body = body_after(self._tx, self._origin, "identity", move.id)
        if body is None:
            return None
        detection = IdentityResult.model_validate_json(body).detection
        return {"coherence": detection.identity_coherence, "status": move.source}
