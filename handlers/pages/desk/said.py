"""A message as the operator may read it, with a stand-in for each thing of the person's."""

import re
from string import Formatter

from markupsafe import Markup, escape

from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.speaking.masking import MARK
from handrail.handlers.storage.own_history import logged
from handrail.persistence.store import Transaction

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


def _left_out(name: str | None) -> Markup:
    stand_in = _STAND_INS.get(name, "a habit" if str(name).isdigit() else name)
    return Markup('<span class="left-out">[{}]</span>').format(stand_in)


def habit_ids(tx: Transaction, person: Person) -> dict[str, str]:
    """By their titles' marks. A title is the person's own words, and so is an id from Loop."""
    sets = logged(tx, person.subject, ("habit_set",))
    from_loop = {each.fields["habit"] for each in sets if each.name.startswith("loop-")}
    return {str(h.now.title): name for name, h in person.habits.items() if name not in from_loop}


def as_said(masked: str, habits: dict[str, str]) -> Markup:
    def shown(mark: re.Match[str]) -> Markup:
        return escape(habits[mark[1]]) if mark[1] in habits else _left_out(mark[1])

    return Markup(MARK.sub(shown, escape(masked)))


def in_outline(key: str, program: CoachProgram) -> Markup:
    """The first wording of a message, with nothing put into it."""
    if (wording := program.profile.messages.get(key)) is None:
        return _left_out(key)
    pieces = Formatter().parse((wording.gentle or wording.text)[0])
    return Markup().join(text + _left_out(name) if name else text for text, name, _, _ in pieces)
