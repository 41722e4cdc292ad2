"""A subject while a ledger has it, and between one transaction and the next."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from handrail.fsm.errors import UnknownSubjectError, brief
from handrail.fsm.protocol import S
from handrail.persistence.store import Row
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


def unknown_subject(name: str) -> UnknownSubjectError:
    return UnknownSubjectError(f"no subject named {brief(name)} is stored")


class Recent:
    """Saves decoding. The store stays the truth: a subject is reused only if its row is alike."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Held] = OrderedDict()

    def take(self, row: SubjectRow) -> Held | None:
        """The caller owns the result, and may change it."""
        held = self._kept.pop(row.subject, None)
        if held is None or held.revision != row.revision or held.stored != row.state:
            return None
        held.profile, held.timer = row.profile, (row.due_at, row.parked)
        held.parked = held.failure = None
        return held

    def give_back(self, subjects: dict[str, Held]) -> None:
        kept = self._kept
        kept.update(subjects)
        while len(kept) > MOST_KEPT:
            kept.popitem(last=False)

    def forget(self, subject: str) -> None:
        self._kept.pop(subject, None)
