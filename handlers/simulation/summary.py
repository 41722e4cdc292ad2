"""What a run of effects adds up to: time in each mode, episodes and message load."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from handrail.fsm.calendar import DAY
from handrail.handlers.joining import has_episodes
from handrail.handlers.model.effects import Effect
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.vocabulary import DIRECTOR, EVENTS, FAILURE_MODES, MODES, IdentityStatus

RESTING = "paused or dormant"
_STATES = {"mode": MODES, "identity": tuple(status.value for status in IdentityStatus)}
_THE_COACHS_EVENTS = frozenset(EVENTS) - {"machine_failed"}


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
    # Time at rest is in no mode. If there is any, it is under RESTING.
    days_in_mode: dict[str, float] = field(default_factory=lambda: dict.fromkeys(MODES, 0.0))
    days_in_status: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(_STATES["identity"], 0.0)
    )
    episodes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FAILURE_MODES, 0))
    notifications: int = 0
    replies: int = 0
    withheld: int = 0
    # Of the users' machines: by machine and innermost state, and by the event's name.
    days_in_state: dict[str, dict[str, float]] = field(default_factory=dict)
    events: dict[str, int] = field(default_factory=dict)

    def __add__(self, other: "Summary") -> "Summary":
        def plus(ours: Any, theirs: Any) -> Any:
            if not isinstance(ours, dict):
                return ours + theirs
            both = {name: plus(each, theirs[name]) for name, each in ours.items() if name in theirs}
            return ours | theirs | both

        return Summary(*(plus(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, with days to four places."""

        def rounded(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: rounded(each) for name, each in value.items()}
            return round(value, 4)

        totals = asdict(self)
        if not self.days_in_state:
            del totals["days_in_state"], totals["events"]
        return {name: rounded(value) for name, value in totals.items()}


class Tally:
    """Follows one subject's effects."""

    def __init__(self, began: float, program: CoachProgram) -> None:
        self._began, self._program = began, program
        self._own = program.own
        self._entered = {
            "mode": [(began, DIRECTOR)],
            "identity": [(began, IdentityStatus.HEALTHY.value)],
            **{name: [] for name in program.own},
        }
        self._rests: list[float] = []  # when each began and ended, in turn
        self._events: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()
        self.episodes: list[tuple[float, str]] = []  # (when it opened, failure mode)

    def add(self, effects: Iterable[Effect], after: Person | None) -> None:
        """A user's machine is followed in the state `after` a step: its start gives no effect."""
        if after and after.resting != len(self._rests) % 2:
            self._rests.append(after.clock)
        for name in self._own:
            if after and (found := after.machines.get(name)):
                stays = self._entered[name]
                if not stays or stays[-1][1] != found.state:
                    stays.append((after.clock, found.state))
        for effect in effects:
            if effect.kind == "message":
                self._counts[effect.channel] += 1
            elif effect.kind == "transition":
                if effect.machine in _STATES:
                    self._entered[effect.machine].append((effect.at.timestamp(), effect.target))
            elif effect.kind == "event" and effect.event not in _THE_COACHS_EVENTS:
                self._events[effect.event] += 1
            elif effect.kind == "withheld":
                self._counts["withheld"] += 1
            elif effect.kind == "episode" and effect.phase == "opened":
                self.episodes.append((effect.at.timestamp(), effect.failure_mode))

    def _with_rests(self) -> list[tuple[float, str]]:
        """A subject keeps its mode during a rest, but that is not time spent in it."""
        moves = self._entered["mode"]
        times = [at for at, _ in moves]
        return [
            (at, RESTING if bisect(self._rests, at) % 2 else moves[bisect(times, at) - 1][1])
            for at in sorted({*times, *self._rests})
        ]

    def spans(self, machine: str, ended: float) -> list[Span]:
        entered = self._with_rests() if machine == "mode" else self._entered[machine]
        ends = [*(at for at, _ in entered[1:]), ended] if entered else []
        spans: list[Span] = []
        for (start, state), end in zip(entered, ends, strict=True):
            if spans and spans[-1].state == state:  # it was left and entered again in one instant
                start = spans.pop().start
            if end > start:
                spans.append(Span(start, end, state))
        return spans

    def summary(self, ended: float) -> Summary:
        def days_in(machine: str) -> dict[str, float]:
            seconds = dict.fromkeys(_STATES.get(machine) or self._own[machine].leaves, 0.0)
            for start, end, state in self.spans(machine, ended):
                seconds[state] = seconds.get(state, 0.0) + end - start
            return {state: spent / DAY for state, spent in seconds.items()}

        opened = Counter(name for _, name in self.episodes)
        own = self._own
        failure_modes = [n for n in self._program.rank if n not in own or has_episodes(own[n])]
        return Summary(
            subjects=1,
            days=(ended - self._began) / DAY,
            days_in_mode=days_in("mode"),
            days_in_status=days_in("identity"),
            episodes={name: opened[name] for name in failure_modes},
            notifications=self._counts["notification"],
            replies=self._counts["reply"],
            withheld=self._counts["withheld"],
            days_in_state={name: days_in(name) for name in own},
            events=dict(self._events),
        )
