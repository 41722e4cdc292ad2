"""The programs that a database keeps, by digest. They are the rows of its `profiles` table."""

from collections.abc import Mapping
from typing import Any

from handrail.fsm.errors import StoreError
from handrail.fsm.machine import Machine
from handrail.handlers.assembly import default_program, stored_program
from handrail.handlers.model.program import CoachProgram
from handrail.persistence.profiles import in_force, profile_json
from handrail.persistence.store import Transaction


class Programs:
    """A cache. `python` holds the Python machines that this process was given."""

    def __init__(self, python: Mapping[str, Machine[Any]] | None = None) -> None:
        self._python = python
        self._known: dict[str, CoachProgram] = {}
        self.latest: CoachProgram | None = None  # in force when last looked at

    def get(self, tx: Transaction, digest: str) -> CoachProgram:
        if digest not in self._known:
            stored = profile_json(tx, digest)
            try:
                self._known[digest] = stored_program(stored or "", self._python)
            except (LookupError, ValueError, TypeError, AttributeError):
                raise StoreError(
                    f"the database is damaged: profile {digest} is unreadable"
                ) from None
        return self._known[digest]

    def current(self, tx: Transaction) -> CoachProgram:
        digest, _ = in_force(tx)
        self.latest = default_program() if digest is None else self.get(tx, digest)
        return self.latest

    def remember(self, digest: str, program: CoachProgram) -> None:
        self._known[digest] = program
