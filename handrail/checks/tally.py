"""What one subject's run adds up to: time in each state of the users' machines, and events."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from handrail.fsm.calendar import DAY
from handrail.fsm.protocol import Runnable

Figures = dict[str, dict[str, Any]]  # groups of them, by title


class Span(NamedTuple):
    """A stretch of time in one state, in UTC epoch seconds."""

    start: float
    end: float
    state: str


def plus(ours: Any, theirs: Any) -> Any:
    if not isinstance(ours, dict):
        return ours + theirs
    return ours | theirs | {k: plus(each, theirs[k]) for k, each in ours.items() if k in theirs}


@dataclass(frozen=True)
class Totals:
    """For one subject or many. They add up with `+`."""

    subjects: int = 0
    days: float = 0.0  # of all subjects together
    days_in_state: dict[str, dict[str, float]] = field(default_factory=dict)  # by machine
    events: dict[str, int] = field(default_factory=dict)

    def __add__(self, other: Self) -> Self:
        return type(self)(**plus(vars(self), vars(other)))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, with days to four places."""

        def rounded(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: rounded(each) for name, each in value.items()}
            return round(value, 4)

        totals = asdict(self)
        own = {name: totals.pop(name) for name in ("days_in_state", "events")}
        totals |= own if self.days_in_state else {}
        return {name: rounded(value) for name, value in totals.items()}


class Tally:
    """Follows one subject's effects. A program with more to count has a subclass."""

    totals: type[Any] = Totals
    main: str | None = None  # the built-in machine that says most about a subject
    built_in_events: frozenset[str] = frozenset()
    only_if_apart: tuple[str, ...] = ()  # titles of figures that say little otherwise

    def __init__(self, began: float, program: Runnable) -> None:
        self._began, self._own = began, program.own
        self._entered: dict[str, list[tuple[float, str]]] = {name: [] for name in program.own}
        self._events: Counter[str] = Counter()

    def add(self, effects: Iterable[Any], after: Any) -> None:
        """A user's machine is followed in the state `after` a step: its start gives no effect."""
        for name, machine in self._own.items():
            if after and (found := after.machines.get(name)):
                stays, state = self._entered[name], "+".join(machine.states_of(found))
                if not stays or stays[-1][1] != state:
                    stays.append((after.clock, state))
        for effect in effects:
            if effect.kind == "event" and effect.event not in self.built_in_events:
                self._events[effect.event] += 1

    def _stays(self, machine: str) -> list[tuple[float, str]]:
        return self._entered[machine]

    def spans(self, machine: str, ended: float) -> list[Span]:
        entered = self._stays(machine)
        ends = [*(at for at, _ in entered[1:]), ended] if entered else []
        spans: list[Span] = []
        for (start, state), end in zip(entered, ends, strict=True):
            if spans and spans[-1].state == state:  # it was left and entered again in one instant
                start = spans.pop().start
            if end > start:
                spans.append(Span(start, end, state))
        return spans

    def _days_in(self, machine: str, states: Iterable[str], ended: float) -> dict[str, float]:
        seconds = dict.fromkeys(states, 0.0)
        for start, end, active in self.spans(machine, ended):
            for state in active.split("+"):
                seconds[state] = seconds.get(state, 0.0) + end - start
        return {state: spent / DAY for state, spent in seconds.items()}

    def summary(self, ended: float) -> Totals:
        days = {name: self._days_in(name, each.leaves, ended) for name, each in self._own.items()}
        return Totals(1, (ended - self._began) / DAY, days, dict(self._events))

    def figures(self, totals: Any, status: Any) -> Figures:
        """What a comparison shows of this subject's totals."""
        times = {f"Time in each state of {name}": d for name, d in totals.days_in_state.items()}
        return times | {"Events": totals.events}

    def ending(self, status: Any) -> dict[str, Any]:
        """What a comparison shows of its last status."""
        return dict(status.model_dump(mode="json"))
