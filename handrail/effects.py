"""The types of the effects that a step returns and a consumer receives."""

from handrail.fsm.effects import Event, Protocol, Snapshot, Transition
from handrail.handlers.model.effects import (
    Answer,
    Effect,
    EpisodeChange,
    IdentityResult,
    Message,
    Suggestion,
    Withheld,
)

__all__ = [
    "Answer",
    "Effect",
    "EpisodeChange",
    "Event",
    "IdentityResult",
    "Message",
    "Protocol",
    "Snapshot",
    "Suggestion",
    "Transition",
    "Withheld",
]
