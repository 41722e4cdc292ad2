"""The effects that any machine can cause."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

_FIELD_NAMES: dict[type, set[str]] = {}
_new = object.__new__
_set_dict, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in (
        "__dict__",
        "__pydantic_fields_set__",
        "__pydantic_extra__",
        "__pydantic_private__",
    )
)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def unchecked(cls, fields: dict[str, Any]) -> Self:
        """From every field, in order, each of exactly its type. Far quicker than validating."""
        model = _new(cls)
        _set_dict(model, fields)
        _set_given(model, _FIELD_NAMES.get(cls) or cls._field_names())
        _set_extra(model, None)
        _set_private(model, None)
        return model

    @classmethod
    def _field_names(cls) -> set[str]:
        cls.model_rebuild()
        return _FIELD_NAMES.setdefault(cls, set(cls.model_fields))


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
    # Where its arguments hold a "decimal" or a "time" as text: that, then the keys.
    types: list[list[str | int]] = Field([], exclude_if=lambda types: not types)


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
