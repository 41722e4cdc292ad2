"""What a machine is made of: states, edges, and the work that a state runs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from handrail.fsm.actions import Guard, guard_of
from handrail.fsm.triggers import Timer, Trigger, TriggerLike, trigger_of
from handrail.fsm.values import FieldSpec

T = TypeVar("T", default=Any)  # the turn that guards and actions are given
X = TypeVar("X")

ANYWHERE = "*"

Actions = Callable[[T], object] | Sequence[Callable[[T], object]]
Names = str | Sequence[str] | None


def several(one_or_more: X | Sequence[X] | None) -> tuple[X, ...]:
    if isinstance(one_or_more, list | tuple):
        return tuple(one_or_more)
    return () if one_or_more is None else (one_or_more,)  # type: ignore[return-value]


@dataclass(frozen=True)
class Work:
    """A function of the host's, which runs while a state is active.

    Each of the `arguments` is a value, or a function of the turn. It ends in the signal
    "NAME.done", with the fields that it `returns`, or in "NAME.failed", with `error`.
    """

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    returns: Mapping[str, FieldSpec] = field(default_factory=dict)
    retries: int = 0
    backoff: str | timedelta = "10s"
    timeout: str | timedelta | None = None

    @property
    def done(self) -> str:
        return f"{self.name}.done"

    @property
    def failed(self) -> str:
        return f"{self.name}.failed"

    @property
    def endings(self) -> dict[str, dict[str, FieldSpec]]:
        """The two signals, with their fields."""
        job: dict[str, FieldSpec] = {"job": "label"}
        return {self.done: {**self.returns, **job}, self.failed: {**job, "error": "label"}}


class State(Generic[T]):
    """A state. One with `states` of its own is entered at `initial`, or else at their first.

    Args:
        parallel: All of its states are active at once.
        history: It is never active. It stands for what was last active in its parent, or else for
            `to`, and only then do its `enter` actions run.
        restricts: What holds while it is active. The engine only carries it for the program.
    """

    def __init__(
        self,
        name: str,
        *,
        enter: Actions[T] = (),
        exit: Actions[T] = (),
        timers: Timer | Sequence[Timer] = (),
        states: Sequence["State[T] | str"] = (),
        initial: Names = None,
        final: bool = False,
        parallel: bool = False,
        history: Literal["shallow", "deep"] | None = None,
        to: Names = None,
        run: Work | None = None,
        restricts: object = None,
    ) -> None:
        self.name = name
        self.enter: tuple[Callable[[T], object], ...] = several(enter)
        self.exit: tuple[Callable[[T], object], ...] = several(exit)
        self.timers: tuple[Timer, ...] = several(timers)
        self.history: str | None = history
        self.states: tuple[State[T], ...] = tuple(
            State[T](each) if isinstance(each, str) else each for each in states
        )
        self.children = tuple(each for each in self.states if not each.history)
        first = [] if parallel else [child.name for child in self.children[:1]]
        self.initials: tuple[str, ...] = several(initial or first)
        self.initial = self.initials[0] if self.initials else None
        self.to: tuple[str, ...] = several(to)
        self.final, self.parallel = final, parallel
        self.run, self.restricts = run, restricts

    def is_done(self, active: Collection[str]) -> bool:
        if self.parallel:
            return all(region.final or region.is_done(active) for region in self.children)
        return any(child.final and child.name in active for child in self.children)


class Edge(Generic[T]):
    """From a state, from any of several, or from `"*"`, on a trigger. With no `to`, it stays put.

    `set` runs between the old state's exit and the move, and `do` after the move. `name` is the
    `trigger` of its `transition` effect; by default that is the name of what it was taken on.
    With `reenter`, its source is left even on the way to a state inside it.
    """

    def __init__(
        self,
        source: str | Sequence[str],
        on: TriggerLike | Sequence[TriggerLike],
        to: Names = None,
        when: Guard[T] | Callable[[T], bool] | None = None,
        do: Actions[T] = (),
        name: str | None = None,
        *,
        set: Callable[[T], object] | None = None,
        reenter: bool = False,
        place: str = "",
    ) -> None:
        self.sources: tuple[str, ...] = several(source)
        self.anywhere = source == ANYWHERE
        triggers: tuple[Any, ...] = several(on)
        self.on: tuple[Trigger, ...] = tuple(map(trigger_of, triggers))
        self.targets: tuple[str, ...] = several(to)
        self.guard: Guard[T] | None = None if when is None else guard_of(when)
        self.do: tuple[Callable[[T], object], ...] = several(do)
        self.name, self.set, self.reenter = name, set, reenter
        self.place = place  # in its file

    @property
    def to(self) -> str | None:
        """The first of its targets. There are several only to enter several regions."""
        return self.targets[0] if self.targets else None
