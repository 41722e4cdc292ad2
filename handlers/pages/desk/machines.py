"""A subject's machines, each with the state that it is in."""

from typing import NamedTuple

from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.reports import wording
from handrail.handlers.review.explanation import Explanation

_ALWAYS_OF_INTEREST = ("mode", "risk")


class MachineSeen(NamedTuple):
    name: str
    title: str
    states: list[tuple[str, bool]]  # each in words, and whether it is the present one
    since: float | None
    reason: str
    is_own: bool
    is_idle: bool  # a built-in one that is where it starts

    @property
    def now(self) -> str:
        return next((state for state, is_present in self.states if is_present), "")


def machines_of(person: Person, program: CoachProgram, why: Explanation) -> list[MachineSeen]:
    reasons = {each.machine: each.reason for each in (*why.machines, *why.background)}
    found = []
    for name, machine in program.machines.items():
        instance, is_own = person.machines.get(name), name in program.own
        # Flags are shown in full elsewhere. A built-in machine is stored only once it is needed.
        applies = name in reasons or (person.coached and not is_own and "agent_" not in name)
        if name.startswith("flag") or not (instance or applies):
            continue
        present = instance.state if instance else machine.leaves[0]
        states = dict.fromkeys((*machine.leaves, present))
        is_idle = person.coached and not is_own and present == machine.leaves[0]
        found.append(
            MachineSeen(
                name,
                wording.machine_title(name, program),
                [(state if is_own else wording.plain(state), state == present) for state in states],
                instance.since if instance else None,
                reasons.get(name, ""),
                is_own,
                is_idle and name not in _ALWAYS_OF_INTEREST,
            )
        )
    return sorted(found, key=lambda each: (each.name not in _ALWAYS_OF_INTEREST, not each.is_own))
