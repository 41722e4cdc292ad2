"""The types of the effects that a step returns and a consumer receives."""

from handrail.fsm.effects import Event, Job, JobCancelled, Protocol, Send, Snapshot, Transition
from handrail.handlers.model.effects import (
    Answer,
    Effect,
    EpisodeChange,
    IdentityResult,
    Message,
    Suggestion,
    Withheld,
)
from handrail.handlers.model.trial_state import Decision

__all__ = [
    "Answer",
    "Decision",
    "Effect",
    "EpisodeChange",
    "Event",
    "IdentityResult",
    "Job",
    "JobCancelled",
    "Message",
    "Protocol",
    "Send",
    "Snapshot",
    "Suggestion",
    "Transition",
    "Withheld",
]
