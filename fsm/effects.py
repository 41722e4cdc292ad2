"""The effects that any machine can cause."""

from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def unchecked(cls, fields: dict[str, Any]) -> Self:
        """From every field, in order, each of exactly its type. Far quicker than validating."""
        model, assign = object.__new__(cls), object.__setattr__
        assign(model, "__dict__", fields)
        assign(model, "__pydantic_fields_set__", cls._field_names())
        assign(model, "__pydantic_extra__", None)
        assign(model, "__pydantic_private__", None)
        return model

    @classmethod
    @cache
    def _field_names(cls) -> set[str]:
        cls.model_rebuild()
        return set(cls.model_fields)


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

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Any: ...


class Protocol(BaseEffect):
    kind: Literal["protocol"] = "protocol"
    protocol: str
    phase: Literal["activated", "advanced", "completed", "cancelled"]
    day: int


class Answer(BaseEffect):
    """What became of a signal that asked for something, or that no machine had an edge for."""

    kind: Literal["answer"] = "answer"
    allowed: bool
    reason: str
    code: str


class Job(BaseEffect):
    """A state's work is to be run. The effect's id is the job's, and its times are in seconds."""

    kind: Literal["job"] = "job"
    work: str
    machine: str
    state: str
    arguments: dict[str, Any]
    retries: int
    backoff: float
    timeout: float | None


class JobCancelled(BaseEffect):
    """Its state was left before it ended."""

    kind: Literal["job_cancelled"] = "job_cancelled"
    job: str


class Send(BaseEffect):
    """A signal of the type `signal` is to be sent to the subject `to`."""

    kind: Literal["send"] = "send"
    to: str
    signal: str
    fields: dict[str, Any]


EngineEffect = Transition | Snapshot | Event | Answer | Job | JobCancelled | Send
