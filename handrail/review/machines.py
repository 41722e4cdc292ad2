"""Every machine that runs, and where a stored subject stands in each."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from handrail.fsm.errors import InputError, brief, nearest
from handrail.handlers.failure_modes.priority import BY_PRIORITY
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.table import Definition
from handrail.handlers.profile.profile import Profile
from handrail.persistence.store import Transaction
from handrail.runtime import outbox
from handrail.runtime.ledger import Ledger, unknown_subject
from handrail.runtime.programs import Programs

MACHINES: Mapping[str, Definition[Any]] = {
    MODE.name: MODE,
    IDENTITY.name: IDENTITY,
    **{mode.name: mode.machine for mode in BY_PRIORITY},
}


def machine_named(name: str) -> Definition[Any]:
    if name not in MACHINES:
        raise InputError(f"there is no machine named {brief(name)}; {nearest(name, MACHINES)}")
    return MACHINES[name]


class Standing(NamedTuple):
    """A subject's state and moves, each by machine, and the profile in force."""

    profile: Profile
    current: Mapping[str, str]
    traffic: Mapping[str, Counter[tuple[str, str, str]]]  # by (source, target, trigger)


def standing_of(tx: Transaction, programs: Programs, subject: str, now: float) -> Standing:
    """As it is once the timers due by `now` have fired. Nothing is stored."""
    ledger = Ledger(tx, programs)
    if (found := ledger.subject(subject)) is None:
        raise unknown_subject(subject)
    effects = outbox.history(tx, found.state.origin, kinds=["transition"])
    effects += ledger.catch_up(subject, now)
    traffic: dict[str, Counter[tuple[str, str, str]]] = {name: Counter() for name in MACHINES}
    for effect in effects:
        if effect.kind == "transition" and effect.machine in traffic:
            traffic[effect.machine][effect.source, effect.target, effect.trigger] += 1
    state = found.state
    current = {name: machine.initial for name, machine in MACHINES.items()}
    current |= {name: episode.phase for name, episode in state.episodes.items()}
    current |= {MODE.name: state.mode, IDENTITY.name: state.identity_status}
    return Standing(ledger.profile, current, traffic)
