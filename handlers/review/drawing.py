"""What the coach adds to a diagram."""

from typing import Any

from handrail.checks import drawing
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram


def resting_in(program: CoachProgram, person: Person) -> dict[str, list[str]]:
    """The coach stores nothing for a built-in machine that has never been needed."""
    built_in = program.machines.keys() - program.own.keys() if person.coached else ()
    return {name: [program.machines[name].leaves[0]] for name in built_in}


def settings_of(program: CoachProgram) -> dict[str, Any]:
    return program.profile.model_dump(mode="json") | drawing.settings_of(program)
