"""Machines as typed Python. A TOML file loads into the same model; see docs/engine/machines.md."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from handrail.fsm.api import (
    ALWAYS,
    DONE,
    Edge,
    Entered,
    Machine,
    State,
    Timer,
    Turn,
    Work,
    activate,
    emit,
    guard,
    raise_,
    say,
    send,
    snapshot,
)
from handrail.fsm.errors import MachineError
from handrail.fsm.setup import Setup
from handrail.fsm.signals import Signal
from handrail.kinds import kind_of

if TYPE_CHECKING:
    from handrail.handlers.model.limits import Coach
    from handrail.handlers.model.occasions import BRIEFING, DAY_CLOSED
else:

    def __getattr__(name: str) -> Any:
        """The coach's names are imported on first use, so that an `Engine` runs without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(
            f"handrail.handlers.model.{'limits' if name == 'Coach' else 'occasions'}:{name}"
        )


__all__ = [
    "ALWAYS",
    "BRIEFING",
    "DAY_CLOSED",
    "DONE",
    "Coach",
    "Edge",
    "Entered",
    "Machine",
    "Signal",
    "State",
    "Timer",
    "Turn",
    "Work",
    "activate",
    "emit",
    "guard",
    "load",
    "raise_",
    "say",
    "send",
    "snapshot",
]


def load(path: str | os.PathLike[str], *beside: Machine[Any]) -> Machine[Any]:
    """The machine in a TOML file, checked. `beside` are any others that it names."""
    try:
        program = Setup.of(None, [*beside, path]).program()
    except MachineError:
        program = None
    # It may join the coach. If there is none, the same mistakes are raised again.
    program = program or kind_of().setup.of(None, [*beside, path]).program()
    machine: Machine[Any] = list(program.own.values())[-1]
    return machine
