"""Saves decoding the state of a subject that was just stored."""

from collections import OrderedDict

from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state

MOST_KEPT = 2048  # about 25 MB


class States:
    """The store stays the truth: a state is reused only if its bytes are the ones just read."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[bytes, Person]] = OrderedDict()

    def take(self, subject: str, stored: bytes) -> Person:
        """The caller owns the result, and may change it."""
        kept = self._kept.pop(subject, None)
        return kept[1] if kept and kept[0] == stored else decode_state(stored)

    def give_back(self, stored: bytes, state: Person) -> None:
        self._kept[state.subject] = (stored, state)
        if len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)

    def forget(self, subject: str) -> None:
        self._kept.pop(subject, None)
