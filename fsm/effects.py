"""The effects that any machine can cause."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class BaseEffect(Frozen):
    kind: str
    id: str
    subject: str
    at: datetime


class Transition(BaseEffect):
    kind: Literal["transition"] = "transition"
    machine: str
    source: str
    target: str
    trigger: str


class Snapshot(BaseEffect):
    kind: Literal["snapshot"] = "snapshot"
    machine: str
    context: str


class Event(BaseEffect):
    """Each event has further fields of its own."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["event"] = "event"
    event: str


class Protocol(BaseEffect):
    kind: Literal["protocol"] = "protocol"
    protocol: str
    phase: Literal["activated", "advanced", "completed", "cancelled"]
    day: int
