"""The programs that a database keeps, by digest. They are the rows of its `profiles` table."""

from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from handrail.fsm.errors import StoreError
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup
from handrail.persistence.profiles import in_force, profile_json
from handrail.persistence.store import Transaction

if TYPE_CHECKING:
    from handrail.runtime.kind import Kind

P = TypeVar("P", bound=Runnable, default=Any)


class Programs(Generic[P]):
    """A cache. `setup` holds the Python machines that this process was given."""

    def __init__(self, kind: "Kind", setup: Setup | None = None) -> None:
        setup = setup or kind.setup()
        self.kind, self._python = kind, setup.python
        self._known: dict[str, P] = setup.restored
        self.latest: P | None = None  # in force when last looked at

    def get(self, tx: Transaction, digest: str) -> P:
        if digest not in self._known:
            stored = profile_json(tx, digest)
            try:
                self._known[digest] = self.kind.setup.restore(stored or "", self._python)
            except (LookupError, ValueError, TypeError, AttributeError):
                raise StoreError(
                    f"the database is damaged: profile {digest} is unreadable"
                ) from None
        return self._known[digest]

    def current(self, tx: Transaction) -> P:
        digest, _ = in_force(tx)
        program: P = self.kind.setup().program() if digest is None else self.get(tx, digest)
        self.latest = program
        return program

    def remember(self, digest: str, program: P) -> None:
        self._known[digest] = program
