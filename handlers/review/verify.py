"""Checks the tables and the gate that run against what they promise, for any program."""

from collections.abc import Callable

from handrail.checks.verifying.checks import Check, Refuted
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.review.rules import HELP_COMES_ALONE, rule_in_words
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
from handrail.handlers.review.verifying.promises import CUT_AT

CHECKS: dict[str, Callable[[CoachProgram, Check], None]] = {
    "reachable": table_checks.reachable,
    "leavable": table_checks.leavable,
    "edges": table_checks.edges,
    "enabled": table_checks.turned_off,
    "modes": table_checks.mode_priority,
    "episodes": table_checks.episode_priority,
    "identity": table_checks.identity_bands,
    "messages": gate_checks.messages,
    **{f"G{number}": gate_checks.rule for number in range(1, 13)},
    "G10": gate_checks.exemptions,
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
    "coach": restraint.only_restricts,
}
# Those of the gate's rules are the rules' own words.
CLAIMS = {
    "reachable": "Every built-in state can be reached from the initial one.",
    "leavable": "Every built-in state can be left, and leads back to the first.",
    "edges": "Any mode or status can follow any other, and a long rest ends any episode.",
    "enabled": "A machine that is turned off hears nothing, and any other does.",
    "modes": "From any mode, one move leads to the mode of highest priority.",
    "episodes": "Open episodes are ranked in the stated order.",
    "identity": "A reading leads to the status of its band, and no band is empty.",
    "messages": "Every message has wording, and all wording belongs to a message.",
    "wiring": "Sampled on real states, the whole gate is the sum of its rules.",
    "offers": "The tasks on offer keep to G2 to G6, G11, G12, the cap and a pause.",
    "reminders": "A habit's reminder passes quiet hours and is outside the budget. Whatever holds "
    "the habit back holds it back.",
    "essential": "An essential habit is offered and reminded in every mode, episode and risk, and "
    "in dormancy. Only archiving stops it, or a pause that does not keep it.",
    "risk": "Nothing tagged pressure or reward goes out unless risk is clear.",
    "acute": "Every alarm makes risk acute and gets help, whatever else holds. No task or keepsake "
    "follows.",
    "alone": HELP_COMES_ALONE,
    "help": f"A notification's first help line fits in its first {CUT_AT} characters.",
    "trials": "No trial withholds a safety message or another exempt one, nor anything in "
    "caretaker, at risk or without consent.",
    "languages": f"In each language too, the first help line fits in {CUT_AT} characters.",
    "coach": "Your machines only restrict. They stop no safety message, and their own get past no "
    "consent, pause or quiet hours.",
}


def checked(name: str, program: CoachProgram) -> Check:
    """A check stops at its first counterexample."""
    check = Check(name, CLAIMS.get(name) or rule_in_words(name, program.profile))
    try:
        CHECKS[name](program, check)
    except Refuted as found:
        check.counterexample = str(found)
    return check


def built_in_checks(program: CoachProgram) -> list[Check]:
    return [checked(name, program) for name in CHECKS if name != "coach" or program.own]
