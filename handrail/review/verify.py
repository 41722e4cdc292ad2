"""Checks the tables and the gate that run against what they promise, for any profile."""

from collections.abc import Callable
from functools import partial

from handrail.handlers.assembly import load_program
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.profile import ProfileSource
from handrail.review.verifying import gate_checks, promises, state_checks, table_checks
from handrail.review.verifying.checks import Check, Verification

__all__ = ["Verification", "verify"]

CHECKS: dict[str, Callable[[CoachProgram], Check]] = {
    "reachable": table_checks.reachable,
    "leavable": table_checks.leavable,
    "edges": table_checks.edges,
    "enabled": table_checks.turned_off,
    "modes": table_checks.mode_priority,
    "episodes": table_checks.episode_priority,
    "identity": table_checks.identity_bands,
    "messages": gate_checks.messages,
    **{name: partial(gate_checks.rule, name) for name in promises.FORBIDS if name != "G11"},
    "G10": gate_checks.exemptions,
    "G11": partial(gate_checks.rule, "G11"),
    "wiring": state_checks.whole_gate,
    "offers": state_checks.task_offers,
}


def verify(profile: ProfileSource | None = None) -> Verification:
    """Runs every check. One that fails carries its first counterexample."""
    program = load_program(profile)
    return Verification(profile=program.digest, checks=[run(program) for run in CHECKS.values()])
