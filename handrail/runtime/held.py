"""A subject while a ledger has it, and between one transaction and the next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic

from handrail.fsm.errors import UnknownSubjectError, brief
from handrail.fsm.protocol import S
from handrail.persistence.profiles import in_force
from handrail.persistence.store import Row, Transaction
from handrail.persistence.subjects import SubjectRow

MOST_KEPT = 2048  # about 25 MB of the largest states


@dataclass(slots=True)
class Held(Generic[S]):
    state: S
    stored: bytes  # the state after its last good step
    revision: int
    profile: str
    # As the tables have them, so that only what changes is written.
    timer: tuple[float | None, str | None] = (None, None)  # (due, parked)
    places: Sequence[Row] = ()
    own_row: Row = ()  # in a table of the program's

    parked: str | None = None
    failure: Exception | None = None  # why its timers could not fire just now
    era: int = 0  # see `Recent`


def unknown_subject(name: str) -> UnknownSubjectError:
    return UnknownSubjectError(f"no subject named {brief(name)} is stored")


class Recent:
    """The subjects of the latest commits, which saves decoding them, and often fetching them.

    The store stays the truth. A subject is reused if nothing but ledgers with this memory has
    written since it was kept, which `tx.write_mark` tells, or else if its row is still alike.
    """

    def __init__(self) -> None:
        self._kept: dict[str, Held] = {}  # the longest unused first
        self._era = 0  # rises whenever someone else may have written
        self.mark: object = None  # as the last ledger left it

    def check(self, tx: Transaction, mark: object) -> tuple[str | None, float]:
        """At the start of a transaction. Gives the profile in force, and since when."""
        if mark is None or mark != self.mark:
            self._era += 1
            self._in_force = in_force(tx)
        return self._in_force

    def has_all(self, names: Iterable[Any]) -> bool:
        """Whether they could be taken with no look at the store, if nobody else has written."""
        found, era = map(self._kept.get, names), self._era
        return self.mark is not None and all(held and held.era == era for held in found)

    def take_current(self, name: str) -> Held | None:
        """The caller owns the result, and may change it."""
        held = self._kept.get(name)
        return self._kept.pop(name, None) if held and held.era == self._era else None

    def take(self, row: SubjectRow) -> Held | None:
        held = self._kept.pop(row.subject, None)
        if held is None or held.revision != row.revision or held.stored != row.state:
            return None
        held.profile, held.timer = row.profile, (row.due_at, row.parked)
        return held

    def give_back(self, subjects: dict[str, Held]) -> None:
        kept, era = self._kept, self._era
        for name, held in subjects.items():
            kept[name], held.era, held.parked, held.failure = held, era, None, None
        for name in list(islice(kept, len(kept) - MOST_KEPT)) if len(kept) > MOST_KEPT else ():
            kept.pop(name, None)

    def forget(self, subject: str) -> None:
        self._kept.pop(subject, None)
