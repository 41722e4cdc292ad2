"""Machines as typed Python. A TOML file loads into the same model; see docs/engine/machines.md."""

import os
from typing import Any

from handrail.fsm.api import (
    Edge,
    Entered,
    Machine,
    State,
    Timer,
    Turn,
    activate,
    emit,
    guard,
    say,
    snapshot,
)
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import load_program
from handrail.handlers.model.limits import Coach
from handrail.handlers.model.occasions import BRIEFING, DAY_CLOSED

__all__ = [
    "BRIEFING",
    "DAY_CLOSED",
    "Coach",
    "Edge",
    "Entered",
    "Machine",
    "Signal",
    "State",
    "Timer",
    "Turn",
    "activate",
    "emit",
    "guard",
    "load",
    "say",
    "snapshot",
]


def load(path: str | os.PathLike[str], *beside: Machine[Any]) -> Machine[Any]:
    """The machine in a TOML file, checked. `beside` are any others that it names."""
    return list(load_program(machines=[*beside, path]).own.values())[-1]
