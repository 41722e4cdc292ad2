"""Checks the tables and the gate that run against what they promise, for any program."""

from collections.abc import Callable, Iterable
from functools import partial

from handrail.checks.verifying.checks import Check, Verification
from handrail.checks.verifying.own_checks import check_machines
from handrail.fsm.setup import MachineSource
from handrail.handlers.assembly import load_program
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.profile import ProfileSource
from handrail.handlers.review.verifying import (
    care_checks,
    gate_checks,
    habit_checks,
    language_checks,
    restraint,
    section_checks,
    state_checks,
    table_checks,
    trial_checks,
)

__all__ = ["Verification", "verify", "verify_program"]

CHECKS: dict[str, Callable[[CoachProgram], Check]] = {
    "reachable": table_checks.reachable,
    "leavable": table_checks.leavable,
    "edges": table_checks.edges,
    "enabled": table_checks.turned_off,
    "modes": table_checks.mode_priority,
    "episodes": table_checks.episode_priority,
    "identity": table_checks.identity_bands,
    "messages": gate_checks.messages,
    **{f"G{number}": partial(gate_checks.rule, f"G{number}") for number in range(1, 10)},
    "G10": gate_checks.exemptions,
    "G11": partial(gate_checks.rule, "G11"),
    "G12": partial(gate_checks.rule, "G12"),
    "G13": section_checks.sections,
    "wiring": state_checks.whole_gate,
    "offers": state_checks.task_offers,
    "reminders": habit_checks.ordinary,
    "essential": habit_checks.essential,
    "risk": care_checks.no_pressure,
    "acute": care_checks.acute,
    "alone": section_checks.help_comes_alone,
    "help": care_checks.help_comes_early,
    "trials": trial_checks.trials,
    "languages": language_checks.languages,
}


def verify(
    profile: ProfileSource | None = None, machines: Iterable[MachineSource] | None = None
) -> Verification:
    return verify_program(load_program(profile, machines))


def verify_program(program: CoachProgram) -> Verification:
    """Runs every check. One that fails carries a counterexample."""
    checks = [check(program) for check in CHECKS.values()]
    if not program.own:
        return Verification(profile=program.digest, checks=checks)
    of_machines, searches = check_machines(program)
    checks += [restraint.only_restricts(program), *of_machines]
    return Verification(profile=program.digest, checks=checks, searches=searches)
