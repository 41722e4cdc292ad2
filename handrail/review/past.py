"""What a subject's stored history says about how it got where it is."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from handrail.fsm.effects import Transition
from handrail.handlers.model.effects import Effect, IdentityResult, parse_effect
from handrail.handlers.model.person import Person
from handrail.handlers.model.table import Move
from handrail.handlers.profile.profile import Profile
from handrail.persistence.queries import id_range
from handrail.persistence.store import Transaction
from handrail.runtime import journal
from handrail.runtime.profiles import Profiles

Sightings = dict[tuple[Move, datetime], Mapping[str, object]]


class Replayed(NamedTuple):
    state: Person
    profile: Profile
    saw: Sightings  # what the guard of each move saw


def move_of(effect: Transition) -> Move:
    return Move(effect.machine, effect.source, effect.target, effect.trigger)


def replay(tx: Transaction, profiles: Profiles, subject: str, until: float) -> Replayed | None:
    """Decides the journal again, up to a moment. None if the subject was unknown then."""
    saw: Sightings = {}
    turn = None
    for turn in journal.rebuild(tx, profiles, subject, until=until, traced=True):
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
        self._first_id, self._last_id = id_range(state.origin)

    def first_seen(self) -> float:
        sql = "SELECT received_at FROM journal WHERE subject = ? ORDER BY revision LIMIT 1"
        return float(self._tx.execute(sql, (self._subject,))[0][0])

    def since(self, start: float, kind: str) -> list[Effect]:
        # Time has no index, but ids rise with it.
        earlier = self._tx.execute(
            "SELECT id FROM outbox WHERE id > ? AND id < ? AND at < ? ORDER BY id DESC LIMIT 1",
            (self._first_id, self._last_id, start),
        )
        rows = self._tx.execute(
            "SELECT body FROM outbox WHERE id > ? AND id < ? AND kind = ? AND at <= ? ORDER BY id",
            (earlier[0][0] if earlier else self._first_id, self._last_id, kind, self._until),
        )
        return [parse_effect(body) for (body,) in rows]

    def last_move(self, machine: str) -> Transition | None:
        rows = self._tx.execute(
            "SELECT body FROM outbox WHERE id > ? AND id < ? AND kind = 'transition' "
            "AND at <= ? AND body LIKE ? ORDER BY id DESC LIMIT 1",
            (self._first_id, self._last_id, self._until, f'%"machine":"{machine}"%'),
        )
        return Transition.model_validate_json(rows[0][0]) if rows else None

    def circumstances_at(self, move: Transition) -> dict[str, Any] | None:
        """What a guard of the mode machine saw, from the snapshot that follows its move."""
        rows = self._tx.execute(
            "SELECT state FROM snapshots WHERE subject = ? AND id > ? AND machine = 'mode' "
            "ORDER BY id LIMIT 1",
            (self._subject, move.id),
        )
        if not rows:
            return None
        kept = json.loads(rows[0][0]) if isinstance(rows[0][0], str) else rows[0][0]
        return {
            "open_failure_modes": kept["open_failure_modes"],
            "ramp": kept["protocol"],
            "weekend_window": kept["weekend"],
        }

    def reading_at(self, move: Transition) -> dict[str, Any] | None:
        """What a guard of the identity machine saw, from the result that follows its move."""
        rows = self._tx.execute(
            "SELECT body FROM outbox WHERE id > ? AND id < ? AND kind = 'identity' "
            "ORDER BY id LIMIT 1",
            (move.id, self._last_id),
        )
        if not rows:
            return None
        detection = IdentityResult.model_validate_json(rows[0][0]).detection
        return {"coherence": detection.identity_coherence, "status": move.source}
