"""What a subject's stored history says about how it got where it is."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from handrail.fsm.effects import Transition
from handrail.fsm.turn import Move
from handrail.handlers.model.effects import Effect, IdentityResult, parse_effect
from handrail.handlers.model.person import Person
from handrail.handlers.profile.profile import Profile
from handrail.persistence.journal import first_step_at
from handrail.persistence.outbox import bodies_during, body_after, last_transition
from handrail.persistence.records import snapshot_after
from handrail.persistence.store import Transaction
from handrail.runtime import journal
from handrail.runtime.programs import Programs

Sightings = dict[tuple[Move, datetime], Mapping[str, object]]


class Replayed(NamedTuple):
    state: Person
    profile: Profile
    saw: Sightings  # what the guard of each move saw


def move_of(effect: Transition) -> Move:
    return Move(effect.machine, effect.source, effect.target, effect.trigger)


def replay(tx: Transaction, programs: Programs, subject: str, until: float) -> Replayed | None:
    """Decides the journal again, up to a moment. None if the subject was unknown then."""
    saw: Sightings = {}
    turn = None
    for turn in journal.rebuild(tx, programs, subject, until=until, traced=True):
        held = [reading for reading in turn.trace or () if reading.held]
        for effect in turn.effects:
            if isinstance(effect, Transition):
                move = move_of(effect)
                if reading := next((each for each in held if each.move == move), None):
                    held.remove(reading)
                    saw[move, effect.at] = reading.saw
    return None if turn is None else Replayed(turn.person, turn.profile, saw)


class Past:
    """A subject's stored effects up to a moment, read backwards and no further than needed."""

    def __init__(self, tx: Transaction, state: Person, until: float) -> None:
        self._tx, self._subject, self._until = tx, state.subject, until
        self._origin = state.origin

    def first_seen(self) -> float:
        return first_step_at(self._tx, self._subject)

    def since(self, start: float, kind: str) -> list[Effect]:
        bodies = bodies_during(self._tx, self._origin, kind, start, self._until)
        return [parse_effect(body) for body in bodies]

    def last_move(self, machine: str) -> Transition | None:
        body = last_transition(self._tx, self._origin, machine, self._until)
        return None if body is None else Transition.model_validate_json(body)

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
