"""A message as the operator may read it, with a stand-in for each thing of the person's."""

from string import Formatter
from typing import NamedTuple

from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.speaking.masking import MARK, hidden

_STAND_INS = {
    None: "their own words",
    "words": "their own words",
    "items": "things they kept",
    "evidence": "what they have done",
    "resources": "help lines",
    "habits": "their essential habits",
    "note": "a line about easing back in",
    "domain": "a watched area",
}


class Part(NamedTuple):
    text: str
    is_hidden: bool = False  # the text then says what stood here


def parts_of(masked: str, person: Person) -> list[Part]:
    """A habit is named by its id, since its title is the person's own words."""
    habits = {str(habit.now.title): name for name, habit in person.habits.items()}
    parts = []
    for place, piece in enumerate(MARK.split(masked)):
        if place % 2 == 0 or piece in habits:
            parts.append(Part(habits[piece] if place % 2 else piece))
        else:
            parts.append(
                Part(_STAND_INS.get(piece, "a habit" if str(piece).isdigit() else piece), True)
            )
    return parts


def in_outline(key: str, program: CoachProgram) -> str:
    """The first wording of a message, with nothing put into it."""
    if (wording := program.profile.messages.get(key)) is None:
        return hidden(key)
    pieces = Formatter().parse((wording.gentle or wording.text)[0])
    return "".join(literal + (hidden(name) if name else "") for literal, name, _, _ in pieces)
