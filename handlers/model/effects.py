"""What comes out of a step: effects, and the subject's status."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, create_model
from pydantic.json_schema import SkipJsonSchema

from handrail.fsm import effects as engine
from handrail.fsm import status
from handrail.fsm.effects import (
    BaseEffect,
    Event,
    Frozen,
    Job,
    JobCancelled,
    Protocol,
    Send,
    Snapshot,
    Transition,
)
from handrail.fsm.status import MachineStatus
from handrail.handlers.model.crisis import CrisisProtocolResult
from handrail.handlers.model.pulse import SuggestedAction
from handrail.handlers.model.trial_state import Decision
from handrail.handlers.vocabulary import Channel, IdentityStatus, Tag


class MessageAction(Frozen):
    """A button: its words, and the signal to send when it is pressed."""

    model_config = ConfigDict(defer_build=False)  # or pydantic 2.12 cannot serialise a parsed one

    label: str
    signal: dict[str, Any]


class Section(NamedTuple):
    """One part of a message as it is stored: with references in place of the person's words."""

    key: str
    owner: str | None
    tags: tuple[Tag, ...]
    wording: str
    tasks: tuple[str, ...]
    items: tuple[str, ...]
    quotes: tuple[tuple[int, int], ...]  # (text id, most characters to show; 0 for all)
    actions: tuple[tuple[str, dict[str, Any]], ...] = ()  # (label, signal)
    masked: str | None = None  # the operator's wording; "" if the same, None from before format 3


class EpisodeChange(BaseEffect):
    kind: Literal["episode"] = "episode"
    failure_mode: str
    phase: Literal["opened", "escalated", "resolved", "resumed"]
    level: int
    resolution: str | None = None


class Message(BaseEffect):
    kind: Literal["message"] = "message"
    channel: Channel
    keys: list[str]
    tags: list[Tag]
    text: str
    tasks: list[str]
    items: list[str]
    expires_at: datetime
    actions: list[MessageAction] = Field(default_factory=list)
    sections: SkipJsonSchema[Any] = Field(default=(), exclude=True, repr=False)

    def __eq__(self, other: object) -> bool:
        # The sections are bookkeeping, which a message read back from JSON does not have.
        return isinstance(other, Message) and self.model_dump() == other.model_dump()


class Withheld(BaseEffect):
    kind: Literal["withheld"] = "withheld"
    keys: list[str]
    rule: str


class Answer(engine.Answer):
    code: Literal[
        "ok",
        "cap_reached",
        "gated",
        "cooling_off",
        "nothing_held",
        "too_late",
        "no_edge",
        "not_found",
        "cannot_retract",
        "kit_full",
    ]


class IdentityResult(CrisisProtocolResult, BaseEffect):
    kind: Literal["identity"] = "identity"


class Suggestion(BaseEffect):
    kind: Literal["suggestion"] = "suggestion"
    action: SuggestedAction = SuggestedAction.CONTINUE
    description: str
    tools: list[str]


Effect = (
    Transition | Snapshot | Event | Protocol | EpisodeChange | Message | Withheld | Answer
    | IdentityResult | Suggestion | Decision | Job | JobCancelled | Send
)  # fmt: skip


def id_number(effect_id: str) -> int:
    """Where an id comes among those of its subject."""
    return int(effect_id.rpartition("-")[2][:8], 16)


class Status(Frozen):
    subject: str
    mode: str
    identity_status: IdentityStatus
    coherence: float | None
    failure_mode: str | None
    open_failure_modes: list[str]
    depression_level: int
    survival_days: int
    streak_days: int
    streak_frozen: bool
    streak_break_count: int
    tasks_today: int
    task_cap: int | None
    offered_tasks: list[str]
    protocol: str | None
    protocol_day: int | None
    weekend: bool
    paused: bool
    dormant: bool
    practice_owed_minutes: float
    abstinence_days: int
    help_resources: list[str]
    next_timer: datetime | None
    timezone: str
    coached: bool = True
    machines: dict[str, MachineStatus] = Field(default_factory=dict)
    risk: Literal["clear", "acute", "watchful"] = "clear"
    looping: bool = False


_OF_ANY_SUBJECT = ("subject", "coached", "machines", "next_timer")
_LEFT_OUT: dict[str, Any] = {
    name: (field.annotation, Field(exclude=True, repr=False))
    for name, field in Status.model_fields.items()
    if name not in _OF_ANY_SUBJECT
}
# Of a subject that has had no signal of the coach's. Its JSON has no mode, streak or help line.
BareStatus = create_model("BareStatus", __base__=Status, __module__=__name__, **_LEFT_OUT)

Step = status.Step[Status, Effect]
