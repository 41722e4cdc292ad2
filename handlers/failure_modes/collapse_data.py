"""What the `depression_collapse` machine keeps."""

from msgspec import Struct, field

from handrail.handlers.model.turn import Turn

NAME = "depression_collapse"


class Sent(Struct):
    key: str
    at: float


class Response(Struct):
    key: str
    minutes: float


class Current(Struct, omit_defaults=True):
    """About the episode that is open."""

    presumed: bool = False  # it opened on days with no check-in
    episodes_before: list[str] = field(default_factory=list)
    low_at: float = 0.0  # the latest low check-in
    good: list[float] = field(default_factory=list)  # the first and last good one since then
    awaited: Sent | None = None
    ignored: dict[str, int] = field(default_factory=dict)
    first_response: Response | None = None
    keepsake: str | None = None  # the latest that was handed back
    thanked_on: int = 0
    concerned_on: int = 0


class Collapse(Struct, omit_defaults=True):
    current: Current = field(default_factory=Current)
    collapses: list[tuple[int, int, int]] = field(default_factory=list)  # opened on, days, level


def kept(turn: Turn) -> Collapse:
    return turn.data_of(NAME, Collapse)
