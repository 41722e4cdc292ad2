"""What a reader says about one entry."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class TextVerdict:
    """What was noticed in an entry. False means "not noticed", never "safe"."""

    risk: bool = False
    """It speaks of the writer's own suicide or self-harm, or of preparing for it."""
    doubt: bool = False
    """It calls this undertaking or this self fake, foolish, pretended or better stopped."""
    all_or_nothing: bool = False
    """It treats a setback as the loss of everything: "wasted", "back to zero"."""
    distress: bool = False
    """It sounds hopeless or close to risk, or speaks of another's or a long-past risk."""


TextReader = Callable[[str], TextVerdict]
"""May block, and may be called from several threads at once."""
