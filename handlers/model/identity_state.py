"""What is kept of a subject's identity readings. It is stored by position, in a `Person`."""

from msgspec import Struct

# An agent's steps, each with the share of its words that the run had used before.
LoweredBy = tuple[tuple[int, float], ...]


class Identity(Struct, array_like=True, gc=False):
    coherence: float | None = None
    purpose: list[float] | None = None
    anchor: list[float] | None = None
    read_at: float = float("-inf")
    last_event_at: float | None = None
    lowered_by: LoweredBy = ()  # the latest coherence
    unreported_from: str | None = None  # the status before an entry into Critical that had no event

    @property
    def cause(self) -> str | None:
        """Which steps lowered the coherence, and why."""
        listed = ", ".join(f"step {number} ({share:.0%})" for number, share in self.lowered_by)
        return f"few words shared with the goal and the run's past in {listed}" if listed else None
