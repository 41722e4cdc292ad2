"""Checks the tables and the gate that run against what they promise, for any profile."""

from handrail.fsm.profile import Profile, ProfileSource
from handrail.review import gate_checks, state_checks, table_checks
from handrail.review.checks import Verification

__all__ = ["Verification", "verify"]


def verify(profile: ProfileSource | None = None) -> Verification:
    """Runs every check. One that fails carries its first counterexample."""
    loaded = Profile.load(profile)
    return Verification(
        profile=loaded.digest,
        checks=[
            *table_checks.shape(),
            table_checks.edges(),
            table_checks.mode_priority(loaded),
            table_checks.episode_priority(loaded),
            table_checks.identity_bands(loaded),
            gate_checks.messages(loaded),
            *gate_checks.rules(loaded),
            state_checks.whole_gate(loaded),
            state_checks.task_offers(loaded),
        ],
    )
