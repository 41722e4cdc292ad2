"""What a state and an effect hold of a trial."""

from typing import Literal

from msgspec import Struct, field

from handrail.fsm.effects import BaseEffect


class Window(Struct, array_like=True, gc=False):
    """The time after a decision. It is kept for as long as a late signal can fall within it."""

    row: str
    opened_at: float
    ends_at: float
    measure: str
    sent: bool
    total: int | float = 0
    count: int = 0
    closed: bool = False

    @property
    def outcome(self) -> float | None:
        if self.measure == "mood":
            return self.total / self.count if self.count else None
        return float(self.count > 0)


class TrialState(Struct, array_like=True, gc=False):
    decisions: int = 0
    windows: list[Window] = field(default_factory=list)


class Decision(BaseEffect):
    """A moment at which a trial's message was due. Chance had a say only if it is `available`."""

    kind: Literal["decision"] = "decision"
    trial: str
    available: bool
    probability: float
    treated: bool
    variant: int | None  # the wording that went out, from 0; None if nothing did
    recent_mood: float | None
    recent_tasks: int
    recent_sends: int  # of the trial's own message
    notifications_today: int
    weekend: bool
    days_enrolled: int
