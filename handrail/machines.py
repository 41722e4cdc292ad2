"""Machines as typed Python. A TOML file loads into the same model; see docs/engine/machines.md."""

import os
from typing import Any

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
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import load_program
from handrail.handlers.model.limits import Coach
from handrail.handlers.model.occasions import BRIEFING, DAY_CLOSED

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
    return list(load_program(machines=[*beside, path]).own.values())[-1]
