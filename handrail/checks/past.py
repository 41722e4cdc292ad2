"""What a subject's stored history says about how it got where it is."""

from collections import defaultdict, deque
from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

from handrail.checks.edges import move_of
from handrail.fsm.effects import Transition
from handrail.fsm.protocol import Runnable
from handrail.fsm.subject import Subject
from handrail.fsm.turn import GuardReading
from handrail.persistence.checkpoints import start_for
from handrail.persistence.journal import first_step_at
from handrail.persistence.outbox import effects_numbered, number_at
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects
from handrail.runtime import journal
from handrail.runtime.programs import Programs

SIGHTINGS_KEPT = 200  # of each machine
STEP_COSTS = 5  # as much as so many effects
EFFECTS_SEARCHED = 2000  # before a machine's last move, for its earlier ones


class Sighting(NamedTuple):
    """A move, as it was decided again."""

    move: Transition
    program: Runnable
    reading: GuardReading | None


Sightings = Mapping[str, deque[Sighting]]  # by machine, oldest first


class DecidedAgain(NamedTuple):
    state: Any
    program: Any
    saw: Sightings
    left_out: frozenset[str]  # Python machines whose code this process lacks


class _WithoutAbsent(Programs):
    """The stored programs, with each machine turned off that has no code here."""

    def __init__(self, stored: Programs) -> None:
        super().__init__(stored.kind)
        self._stored = stored
        self._runnable: dict[str, Runnable] = {}
        self.left_out: frozenset[str] = frozenset()

    def get(self, tx: Transaction, digest: str) -> Runnable:
        program = self.latest = self._stored.get(tx, digest)
        if program.absent and digest not in self._runnable:
            self.left_out |= program.absent - program.turned_off
            self._runnable[digest] = self.kind.setup.without(program, program.absent)
        return self._runnable.get(digest, program)


def replay(tx: Transaction, programs: Programs, subject: str, until: float) -> DecidedAgain | None:
    """Decides the journal again, up to a moment. None if the subject was unknown then."""
    saw: Sightings = defaultdict(lambda: deque(maxlen=SIGHTINGS_KEPT))
    runnable, replayed = _WithoutAbsent(programs), None
    for turn in journal.rebuild(tx, runnable, subject, until=until, traced=True):
        for key in [k for k in turn.subject.timers if k.partition(":")[0] in runnable.left_out]:
            del turn.subject.timers[key]  # a checkpoint has them
        held = [reading for reading in turn.trace or () if reading.held]
        for effect in turn.effects:
            if isinstance(effect, Transition):
                move = move_of(effect)
                if reading := next((each for each in held if each.move == move), None):
                    held.remove(reading)
                saw[effect.machine].append(Sighting(effect, turn.program, reading))
        replayed = DecidedAgain(
            turn.subject, runnable.latest or turn.program, saw, runnable.left_out
        )
    return replayed


class Past:
    """A subject's stored effects up to a moment. A long history costs no more than a short."""

    def __init__(self, tx: Transaction, present: Subject, until: float) -> None:
        self.tx, self._present, self._until = tx, present, until

    def first_seen(self) -> float:
        return first_step_at(self.tx, self._present.subject)

    def to_replay(self, program: Runnable) -> int:
        """How many steps or effects there have been since the checkpoint where a replay starts."""
        present = self._present
        start = start_for(self.tx, present.subject, self._until)
        steps, ids = load_subjects(self.tx, [present.subject])[0].revision, present.ids
        if start:
            steps, ids = steps - start.revision, ids - program.decode(start.state).ids
        return max(steps * STEP_COSTS, ids)

    def _number_at(self, moment: float) -> int:
        present = self._present
        return number_at(self.tx, f"{present.origin}-", present.ids, min(moment, self._until))

    def _bodies(self, after: int, through: int, kind: str) -> list[str]:
        rows = effects_numbered(self.tx, self._present.origin, max(0, after), through, kind)
        return [body for body, _ in rows]

    def bodies_since(self, start: float, kind: str) -> list[str]:
        return self._bodies(self._number_at(start - 1e-6), self._number_at(inf), kind)

    def body_after(self, move: Transition, kind: str) -> str | None:
        """The next effect of a kind, which the same step gave."""
        number = int(move.id.rpartition("-")[2][:8], 16)
        return next(iter(self._bodies(number, number + EFFECTS_SEARCHED, kind)), None)

    def moves_since(self, start: float, machine: str) -> list[Transition]:
        return _moves(self.bodies_since(start, "transition"), machine)

    def last_moves(
        self, machine: str, count: int, state: Subject | None = None
    ) -> list[Transition]:
        """Oldest first. The `state` of the moment says when the last was; else all is searched."""
        instance = state.machines.get(machine) if state else None
        moved_at = instance and max([instance.since, *instance.regions.values()])
        # What an earlier release stored may have no true `since`.
        end = self._number_at(moved_at + 1e-6 if moved_at else inf)
        for through in range(end, 0, -EFFECTS_SEARCHED):
            bodies = self._bodies(through - EFFECTS_SEARCHED, through, "transition")
            if (found := _moves(bodies, machine, count)) or moved_at or (state and not instance):
                return found
        return []

    def last_move(self, machine: str, state: Subject | None = None) -> Transition | None:
        return next(iter(self.last_moves(machine, 1, state)), None)


def _moves(bodies: list[str], machine: str, most: int = 0) -> list[Transition]:
    wanted = [body for body in bodies if f'"machine":"{machine}"' in body]
    return [*map(Transition.model_validate_json, wanted[-most:])]
