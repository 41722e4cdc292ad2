"""Checks the tables and the gate that run against what they promise, for any profile."""

from collections.abc import Callable
from functools import partial

from handrail.handlers.profile.profile import Profile, ProfileSource
from handrail.review import gate_checks, promises, state_checks, table_checks
from handrail.review.checks import Check, Verification

__all__ = ["Verification", "verify"]

CHECKS: dict[str, Callable[[Profile], Check]] = {
    "reachable": table_checks.reachable,
    "leavable": table_checks.leavable,
    "edges": table_checks.edges,
    "modes": table_checks.mode_priority,
    "episodes": table_checks.episode_priority,
    "identity": table_checks.identity_bands,
    "messages": gate_checks.messages,
    **{name: partial(gate_checks.rule, name) for name in promises.FORBIDS},
    "G10": gate_checks.exemptions,
    "wiring": state_checks.whole_gate,
    "offers": state_checks.task_offers,
}


def verify(profile: ProfileSource | None = None) -> Verification:
    """Runs every check. One that fails carries its first counterexample."""
    loaded = Profile.load(profile)
    return Verification(profile=loaded.digest, checks=[check(loaded) for check in CHECKS.values()])
