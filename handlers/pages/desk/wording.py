"""Names and times, as the desk words them."""

from datetime import datetime

from handrail.fsm.calendar import within
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.reports.wording import DESCRIBED
from handrail.handlers.review.rules import why_stopped

MODES = {
    "director": "Ordinary coaching.",
    "caretaker": "The coach asks for almost nothing, and puts on no pressure.",
    "work_stress": "The coach keeps out of the working day.",
    "weekend": "The coach is light and discreet.",
    "recovery_ramp": "The coach is building back up, a day at a time.",
}


def why_withheld(rule: str, at: datetime, person: Person, program: CoachProgram) -> str:
    if rule == "G9" and within(at.hour * 60 + at.minute, person.preferences.quiet_hours):
        return "It was during their quiet hours."
    return why_stopped(rule, program.profile, person.coached)


def plain(name: str) -> str:
    return name.replace("_", " ").capitalize()


def machine_title(name: str, program: CoachProgram) -> str:
    if name in DESCRIBED:
        return DESCRIBED[name][0]
    return name if name in program.own else plain(name)


def move(machine: str, source: str, target: str, program: CoachProgram) -> str:
    title = machine_title(machine, program)
    if machine in DESCRIBED and "closed" in (source, target):
        return f"{title} {'began' if source == 'closed' else 'ended'}."
    if machine not in program.own:
        source, target = plain(source).lower(), plain(target).lower()
    return f"{title} went from {source} to {target}."
