"""Checks the tables and the gate that run against what they promise, for any program."""

from collections.abc import Callable
from functools import partial

from handrail.checks.verifying.checks import Check
from handrail.handlers.model.program import CoachProgram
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
    "help": language_checks.help_comes_early,
    "trials": trial_checks.trials,
    "languages": language_checks.languages,
}


def built_in_checks(program: CoachProgram) -> list[Check]:
    checks = [check(program) for check in CHECKS.values()]
    return [*checks, restraint.only_restricts(program)] if program.own else checks
