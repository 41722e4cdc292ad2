"""A subject as its users see it."""

from datetime import datetime
from typing import Any, Generic, NamedTuple

import msgspec
from typing_extensions import TypeVar

from handrail.fsm.calendar import utc
from handrail.fsm.effects import Frozen
from handrail.fsm.machine import Machine
from handrail.fsm.subject import Instance


class MachineStatus(Frozen):
    """Where a subject stands in a user's machine. It can also be read like a dictionary."""

    state: str  # the innermost that holds all of `states`
    states: list[str]  # the active innermost ones, in the file's order
    since: datetime
    data: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def machine_status(machine: Machine[Any], instance: Instance) -> MachineStatus:
    data = msgspec.to_builtins(instance.data or {})
    return MachineStatus.unchecked(
        {
            "state": instance.state,
            "states": machine.states_of(instance),
            "since": utc(instance.since),
            "data": data,
        }
    )


class EngineStatus(Frozen):
    subject: str
    machines: dict[str, MachineStatus]
    next_timer: datetime | None


StatusT = TypeVar("StatusT", covariant=True, default=Any)
EffectT = TypeVar("EffectT", default=Any)


class Step(NamedTuple, Generic[StatusT, EffectT]):
    """What one signal did."""

    effects: list[EffectT]
    status: StatusT
