"""The types of the effects that a step returns and a consumer receives."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from handrail.fsm.effects import (
    Answer,
    Event,
    Job,
    JobCancelled,
    Protocol,
    Send,
    Snapshot,
    Transition,
)

if TYPE_CHECKING:
    from handrail.handlers.model.effects import (
        Effect,
        EpisodeChange,
        IdentityResult,
        Message,
        Suggestion,
        Withheld,
    )
    from handrail.handlers.model.trial_state import Decision
else:

    def __getattr__(name: str) -> Any:
        """The coach's are imported on first use, so that an `Engine` runs without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(f"handrail.handlers.model.effects:{name}")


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
