"""The engine's public names, which `handrail.machines` exports. All machines use them."""

from handrail.fsm.actions import Action, Guard, activate, emit, guard, raise_, say, send, snapshot
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.parts import Work
from handrail.fsm.triggers import ALWAYS, DONE, Entered, Occasion, Timer
from handrail.fsm.turn import Turn

__all__ = [
    "ALWAYS",
    "DONE",
    "Action",
    "Edge",
    "Entered",
    "Guard",
    "Machine",
    "Occasion",
    "State",
    "Timer",
    "Turn",
    "Work",
    "activate",
    "emit",
    "guard",
    "raise_",
    "say",
    "send",
    "snapshot",
]
