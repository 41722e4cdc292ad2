"""Whether a store takes writes."""

from handrail.fsm.errors import StoreError
from handrail.persistence.store import Store, Transaction

# More than a step writes. A full disk may still have room for a page or two.
_TRIAL_BYTES = 256_000


def _write_and_remove(tx: Transaction) -> None:
    tx.insert("profiles", ("digest", "body"), [("trial", "x" * _TRIAL_BYTES)], update=True)
    tx.execute("DELETE FROM profiles WHERE digest = 'trial'")


async def can_write(store: Store) -> bool:
    """Once a write has failed, this makes a trial write each time, until one is committed."""
    if store.writes_failing:
        try:
            await store.write(_write_and_remove)
        except StoreError:
            return False
        store.writes_failing = False
    return True
