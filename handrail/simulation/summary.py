"""What a run of effects adds up to: time in each mode, episodes and message load."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from handrail.fsm.calendar import DAY
from handrail.handlers.model.effects import Effect
from handrail.handlers.vocabulary import DIRECTOR, FAILURE_MODES, MODES, IdentityStatus

_STATES = {"mode": MODES, "identity": tuple(status.value for status in IdentityStatus)}


class Span(NamedTuple):
    """A stretch of time in one state, in UTC epoch seconds."""

    start: float
    end: float
    state: str


@dataclass(frozen=True)
class Summary:
    """Totals for one subject or many. Summaries add up with `+`."""

    subjects: int = 0
    days: float = 0.0  # of all subjects together
    days_in_mode: dict[str, float] = field(default_factory=lambda: dict.fromkeys(MODES, 0.0))
    days_in_status: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(_STATES["identity"], 0.0)
    )
    episodes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FAILURE_MODES, 0))
    notifications: int = 0
    replies: int = 0
    withheld: int = 0

    def __add__(self, other: "Summary") -> "Summary":
        def plus(ours: Any, theirs: Any) -> Any:
            if isinstance(ours, dict):
                return {name: ours[name] + theirs[name] for name in ours}
            return ours + theirs

        return Summary(*(plus(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, with days to four places."""

        def rounded(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: rounded(each) for name, each in value.items()}
            return round(value, 4)

        return {name: rounded(value) for name, value in asdict(self).items()}


class Tally:
    """Follows one subject's effects."""

    def __init__(self, began: float) -> None:
        self._began = began
        self._entered = {
            "mode": [(began, DIRECTOR)],
            "identity": [(began, IdentityStatus.HEALTHY.value)],
        }
        self._counts: Counter[str] = Counter()
        self.episodes: list[tuple[float, str]] = []  # (when it opened, failure mode)

    def add(self, effects: Iterable[Effect]) -> None:
        for effect in effects:
            if effect.kind == "message":
                self._counts[effect.channel] += 1
            elif effect.kind == "transition":
                if entered := self._entered.get(effect.machine):
                    entered.append((effect.at.timestamp(), effect.target))
            elif effect.kind == "withheld":
                self._counts["withheld"] += 1
            elif effect.kind == "episode" and effect.phase == "opened":
                self.episodes.append((effect.at.timestamp(), effect.failure_mode))

    def spans(self, machine: str, ended: float) -> list[Span]:
        entered = self._entered[machine]
        ends = [*(at for at, _ in entered[1:]), ended]
        spans: list[Span] = []
        for (start, state), end in zip(entered, ends, strict=True):
            if spans and spans[-1].state == state:  # it was left and entered again in one instant
                start = spans.pop().start
            if end > start:
                spans.append(Span(start, end, state))
        return spans

    def summary(self, ended: float) -> Summary:
        def days_in(machine: str) -> dict[str, float]:
            seconds = dict.fromkeys(_STATES[machine], 0.0)
            for start, end, state in self.spans(machine, ended):
                seconds[state] += end - start
            return {state: spent / DAY for state, spent in seconds.items()}

        opened = Counter(name for _, name in self.episodes)
        return Summary(
            subjects=1,
            days=(ended - self._began) / DAY,
            days_in_mode=days_in("mode"),
            days_in_status=days_in("identity"),
            episodes={name: opened[name] for name in FAILURE_MODES},
            notifications=self._counts["notification"],
            replies=self._counts["reply"],
            withheld=self._counts["withheld"],
        )
