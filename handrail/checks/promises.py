"""Whether a user's machine has kept its promises, after a step."""

from collections.abc import Iterator
from typing import Any

from handrail.fsm.actions import Guard
from handrail.fsm.errors import MachineFailedError
from handrail.fsm.machine import Machine
from handrail.fsm.turn import Turn


def broken_promises(
    machine: Machine[Any], turn: Turn[Any]
) -> Iterator[tuple[Guard[Any], str | None]]:
    """Each with the cause, if it could not be worked out. The turn becomes this machine's."""
    instance = turn.subject.machines.get(machine.name)
    if instance is None or not machine.promises:
        return
    turn.machine, turn.instance = machine, instance
    machine.data_of(instance)
    for promise in machine.promises:
        try:
            if promise.holds(turn):
                yield promise, None
        except MachineFailedError as failure:
            yield promise, failure.cause
        except Exception as error:  # a promise may be any Python function
            yield promise, f"it raises {type(error).__name__}"
