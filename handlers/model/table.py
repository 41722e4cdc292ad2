"""A state machine as a frozen table, checked when it is defined and run by `transitions`.

Something that happens (a signal, a timer, a day closing) is an *occasion*. On an occasion, a
machine first takes every edge of its current state that has no target, which reacts without
moving. It then follows edges that have one, the first whose guard holds each time, until none
holds or it is back in its initial state.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from transitions import Machine

from handrail.handlers.profile.profile import Profile


class Move(NamedTuple):
    machine: str
    source: str
    target: str
    trigger: str


class GuardReading(NamedTuple):
    """One evaluation of a guard, kept only when someone asks for an explanation."""

    move: Move
    guard: str
    held: bool
    saw: Mapping[str, object]


class Context(Protocol):
    """What guards and callbacks are given."""

    profile: Profile
    move: Move
    trace: list[GuardReading] | None


C = TypeVar("C", bound=Context)


@dataclass(frozen=True)
class Guard(Generic[C]):
    holds: Callable[[C], bool]
    words: str
    sees: Callable[[C], Mapping[str, object]]

    def describe(self, profile: Profile) -> str:
        """The condition in plain words, with the profile's numbers."""
        return self.words.format(p=profile)


def guard(
    words: str, sees: Callable[[C], Mapping[str, object]]
) -> Callable[[Callable[[C], bool]], Guard[C]]:
    """Declares a guard. `words` may name profile values as `{p.section.name}`."""
    return lambda holds: Guard(holds, words, sees)


@dataclass(frozen=True)
class Edge(Generic[C]):
    trigger: str
    sources: tuple[str, ...]
    target: str | None
    on: tuple[str, ...]
    guard: Guard[C] | None = None
    do: tuple[Callable[[C], None], ...] = ()

    @property
    def callback_names(self) -> tuple[str, ...]:
        return tuple(callback.__name__ for callback in self.do)


class _Scratch:
    """The model that `transitions` moves. One is made for each move, so threads share nothing."""

    def __init__(self, definition: "Definition[Any]", context: Context, state: str) -> None:
        self._definition = definition
        self._context = context
        self._state = state

    @property
    def state(self) -> str:
        return self._state

    @state.setter
    def state(self, target: str) -> None:
        self._state = target
        self._definition.write(self._context, target)


class Definition(Generic[C]):
    """A machine's table. The first state is the initial one."""

    def __init__(
        self,
        name: str,
        states: Sequence[str],
        edges: Sequence[Edge[C]],
        *,
        write: Callable[[C, str], None],
    ) -> None:
        self.name = name
        self.states = tuple(states)
        self.initial = self.states[0]
        self.edges = tuple(edges)
        self.write = write
        self._check()
        # state -> occasion -> (edges that react, edges that move)
        self.routes: dict[str, dict[str, tuple[list[Edge[C]], list[Edge[C]]]]] = {
            state: {} for state in self.states
        }
        for edge in self.edges:
            for source, occasion in product(edge.sources, edge.on):
                route = self.routes[source].setdefault(occasion, ([], []))
                route[edge.target is not None].append(edge)

    def _check(self) -> None:
        declared: set[tuple[str, str]] = set()
        for edge in self.edges:
            where = f"{self.name}.{edge.trigger}"
            for state in (*edge.sources, edge.target or self.initial):
                if state not in self.states:
                    raise ValueError(f"{where} names the undeclared state {state!r}")
            if not edge.sources or not edge.on:
                raise ValueError(f"{where} needs a source and an occasion")
            if edge.target in edge.sources:
                raise ValueError(f"{where} loops; an edge that stays put has no target")
            for source in edge.sources:
                if (source, edge.trigger) in declared:
                    raise ValueError(f"{where} is declared twice from {source!r}")
                declared.add((source, edge.trigger))

    @cached_property
    def _machine(self) -> Machine:
        machine = Machine(
            model=None, states=list(self.states), initial=self.initial, auto_transitions=False
        )
        for edge in self.edges:
            conditions = edge.guard.holds if edge.guard else None
            machine.add_transition(
                edge.trigger, list(edge.sources), edge.target, conditions, after=list(edge.do)
            )
        return machine

    def run(self, context: C, state: str, occasion: str, *, may_move: bool = True) -> str:
        """Lets the machine answer an occasion, and returns the state that it ends in."""
        route = self.routes[state].get(occasion)
        if route is None:
            return state
        for edge in route[0]:
            self._try(context, state, edge)
        if not may_move:
            return state
        for _ in self.states:
            for edge in route[1]:
                if self._try(context, state, edge):
                    state = edge.target or state
                    break
            else:
                return state
            route = self.routes[state].get(occasion)
            if route is None or state == self.initial:
                return state
        raise RuntimeError(f"the {self.name} machine does not settle on {occasion!r}")

    def _try(self, context: C, source: str, edge: Edge[C]) -> bool:
        guard = edge.guard
        if guard is not None:
            # Asked here first because nearly every guard fails, and a refusal from
            # `transitions` costs as much as a move.
            held = guard.holds(context)
            if context.trace is not None:
                move = Move(self.name, source, edge.target or source, edge.trigger)
                words = guard.describe(context.profile)
                context.trace.append(GuardReading(move, words, held, guard.sees(context)))
            if not held:
                return False
        context.move = Move(self.name, source, edge.target or source, edge.trigger)
        event = self._machine.events[edge.trigger]
        return event.trigger(_Scratch(self, context, source), context)
