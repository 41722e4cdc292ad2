"""A subject as its users see it."""

from datetime import datetime
from typing import Any, Generic, NamedTuple

from typing_extensions import TypeVar

from handrail.fsm.effects import Frozen


class MachineStatus(Frozen):
    """Where a subject stands in a user's machine. It can also be read like a dictionary."""

    state: str  # the innermost that holds all of `states`
    states: list[str]  # the active innermost ones, in the file's order
    since: datetime
    data: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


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
