"""The profiles that a database keeps, by digest."""

import json

from handrail.fsm.errors import StoreError
from handrail.handlers.profile.profile import Profile, default_profile, stored_profile
from handrail.persistence import timers
from handrail.persistence.profiles import in_force, profile_json, put_in_force, save_profile
from handrail.persistence.store import Transaction


class Profiles:
    """A cache over the `profiles` table. A digest always names the same profile."""

    def __init__(self) -> None:
        self._known: dict[str, Profile] = {}

    def get(self, tx: Transaction, digest: str) -> Profile:
        if digest not in self._known:
            stored = profile_json(tx, digest)
            try:
                self._known[digest] = stored_profile(json.loads(stored or ""))
            except (IndexError, ValueError, TypeError):
                raise StoreError(
                    f"the database is damaged: profile {digest} is unreadable"
                ) from None
        return self._known[digest]

    def current(self, tx: Transaction) -> Profile:
        digest, _ = in_force(tx)
        return default_profile() if digest is None else self.get(tx, digest)

    def adopt(self, tx: Transaction, profile: Profile | None, now: float) -> None:
        """Puts a profile in force. With none, keeps the stored one, or stores the default."""
        if not would_change(tx, profile):
            return
        tx.lock_all()
        if not would_change(tx, profile):  # another worker was first
            return
        profile = profile or default_profile()
        save_profile(tx, profile.digest, profile.as_json)
        # Each subject takes the change as a step of its own; making its timer due brings that on.
        timers.make_all_due(tx, now)
        timers.unpark_all(tx)
        put_in_force(tx, profile.digest, now)
        self._known[profile.digest] = profile


def would_change(tx: Transaction, profile: Profile | None) -> bool:
    digest, _ = in_force(tx)
    return digest is None or (profile is not None and profile.digest != digest)
