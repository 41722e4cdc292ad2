"""What is kept of a subject's identity readings. It is stored by position, in a `Person`."""

from msgspec import Struct


class Identity(Struct, array_like=True, gc=False):
    coherence: float | None = None
    purpose: list[float] | None = None
    anchor: list[float] | None = None
    read_at: float = float("-inf")
    last_event_at: float | None = None
