"""A subject while a ledger has it, and between one transaction and the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic

from handrail.fsm.errors import UnknownSubjectError, brief
from handrail.fsm.protocol import S
from handrail.persistence.profiles import in_force
from handrail.persistence.store import Row, Transaction
from handrail.persistence.subjects import SubjectRow

MOST_KEPT = 8192  # about 30 MB of the coach's states
# A larger state is kept as bytes. Its objects would be scattered through memory, and reaching them
# all again takes longer than decoding it afresh.
LARGE_BYTES = 1024


@dataclass(slots=True)
class Held(Generic[S]):
    state: S  # a large one has none between its turns
    stored: bytes  # the state after its last good step
    revision: int
    profile: str
    # As the tables have them, so that only what changes is written.
    timer: tuple[float | None, str | None] = (None, None)  # (due, parked)
    places: Sequence[Row] = ()
    own_row: Row = ()  # in a table of the program's

    parked: str | None = None
    failure: Exception | None = None  # why its timers could not fire just now

    def shed(self) -> None:
        if len(self.stored) > LARGE_BYTES:
            self.state = None  # type: ignore[assignment]


def unknown_subject(name: str) -> UnknownSubjectError:
    return UnknownSubjectError(f"no subject named {brief(name)} is stored")


class Recent:
    """The subjects of the latest commits, which saves fetching or decoding them.

    The store stays the truth. A subject is reused if nothing but ledgers with this memory has
    written since it was kept, which `tx.write_mark` tells, or else if its row is still alike.
    """

    def __init__(self) -> None:
        # In each, the longest unused comes first. Whoever takes a subject out owns it.
        self.current: dict[str, Held] = {}
        self._doubted: dict[str, Held] = {}  # someone else may have written them
        self.mark: object = None  # as the last ledger left it

    def check(self, tx: Transaction, mark: object) -> tuple[str | None, float]:
        """At the start of a transaction. Gives the profile in force, and since when."""
        if mark is None or mark != self.mark:
            for name in list(self.current):
                if held := self.current.pop(name, None):
                    self._doubted[name] = held
            self._in_force = in_force(tx)
        return self._in_force

    def take(self, row: SubjectRow) -> Held | None:
        held = self.current.pop(row.subject, None) or self._doubted.pop(row.subject, None)
        if held is None or held.revision != row.revision or held.stored != row.state:
            return None
        held.profile, held.timer = row.profile, (row.due_at, row.parked)
        return held

    def give_back(self, subjects: dict[str, Held]) -> None:
        for held in subjects.values():
            held.parked = held.failure = None
            held.shed()
        self.current |= subjects
        while (spare := len(self.current) + len(self._doubted) - MOST_KEPT) > 0:
            kept = self._doubted or self.current
            for name in list(islice(kept, spare)):
                kept.pop(name, None)

    def forget(self, subject: str) -> None:
        self.current.pop(subject, None)
        self._doubted.pop(subject, None)
