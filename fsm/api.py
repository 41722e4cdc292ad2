"""The engine's public names, which `handrail.machines` exports. All machines use them."""

from handrail.fsm.actions import Action, Guard, activate, emit, guard, say, snapshot
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.triggers import Entered, Occasion, Timer
from handrail.fsm.turn import Turn

__all__ = [
    "Action",
    "Edge",
    "Entered",
    "Guard",
    "Machine",
    "Occasion",
    "State",
    "Timer",
    "Turn",
    "activate",
    "emit",
    "guard",
    "say",
    "snapshot",
]
