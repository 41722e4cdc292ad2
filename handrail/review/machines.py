"""Where a stored subject stands in each machine."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from handrail.handlers.model.program import CoachProgram
from handrail.persistence.store import Transaction
from handrail.runtime import outbox
from handrail.runtime.ledger import Ledger, unknown_subject
from handrail.runtime.programs import Programs


class Standing(NamedTuple):
    """A subject's state and moves, each by machine, and the program in force."""

    program: CoachProgram
    current: Mapping[str, str]
    traffic: Mapping[str, Counter[tuple[str, str, str]]]  # by (source, target, trigger)


def standing_of(tx: Transaction, programs: Programs, subject: str, now: float) -> Standing:
    """As it is once the timers due by `now` have fired. Nothing is stored."""
    ledger = Ledger(tx, programs)
    if (found := ledger.subject(subject)) is None:
        raise unknown_subject(subject)
    effects = outbox.history(tx, found.state.origin, kinds=["transition"])
    effects += ledger.catch_up(subject, now)
    traffic: dict[str, Counter[tuple[str, str, str]]] = {
        name: Counter() for name in ledger.program.machines
    }
    for effect in effects:
        if effect.kind == "transition" and effect.machine in traffic:
            traffic[effect.machine][effect.source, effect.target, effect.trigger] += 1
    program = ledger.program
    current = {name: m.leaves[0] for name, m in program.machines.items() if name not in program.own}
    current |= {name: instance.state for name, instance in found.state.machines.items()}
    return Standing(program, current, traffic)
