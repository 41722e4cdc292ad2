"""A user's machine after a step: its data, and whether it has kept its promises."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from handrail.fsm.actions import Guard
from handrail.fsm.errors import MachineFailedError
from handrail.fsm.machine import Machine
from handrail.fsm.turn import Turn


def data_of(machine: Machine[Any], stored: object) -> dict[str, Any]:
    """Decimals and times keep their types, so that they compare as such. None is the initial."""
    if machine.data and type(stored) is not machine.data:
        stored = msgspec.convert(stored, machine.data) if stored else machine.data()
    plain: dict[str, Any] = msgspec.to_builtins(
        stored or {}, builtin_types=(Decimal, datetime), str_keys=True, order="deterministic"
    )
    return plain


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
