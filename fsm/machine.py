"""A machine as a table of states and edges, checked when it is defined. `step.py` runs it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Generic, Self, TypeVar

import msgspec

from handrail.fsm import values
from handrail.fsm.actions import Guard, guard_of, why_unfit
from handrail.fsm.errors import Mistakes
from handrail.fsm.signals import Signal
from handrail.fsm.subject import Instance
from handrail.fsm.triggers import Timer, Trigger, TriggerLike, trigger_of
from handrail.fsm.values import FieldSpec, Type

T = TypeVar("T")  # the turn that guards and actions are given
X = TypeVar("X")

MOST_STATES = 200
MOST_EDGES = 1000
MOST_LEVELS = 8

Actions = Callable[[T], object] | Sequence[Callable[[T], object]]


def _several(one_or_more: X | Sequence[X]) -> tuple[X, ...]:
    if isinstance(one_or_more, list | tuple):
        return tuple(one_or_more)
    return (one_or_more,)  # type: ignore[return-value]


class State(Generic[T]):
    """A state. One with `states` of its own is entered at `initial`, or else at their first.

    `restricts` says what holds while it is active. The engine only carries it for the program.
    """

    def __init__(
        self,
        name: str,
        *,
        enter: Actions[T] = (),
        exit: Actions[T] = (),
        timers: Timer | Sequence[Timer] = (),
        states: Sequence["State[T] | str"] = (),
        initial: str | None = None,
        final: bool = False,
        restricts: object = None,
    ) -> None:
        self.name = name
        self.enter: tuple[Callable[[T], object], ...] = _several(enter)
        self.exit: tuple[Callable[[T], object], ...] = _several(exit)
        self.timers: tuple[Timer, ...] = _several(timers)
        self.states: tuple[State[T], ...] = _states(states)
        self.initial = initial or (self.states[0].name if self.states else None)
        self.final = final
        self.restricts = restricts


def _states(states: Sequence[State[T] | str]) -> tuple[State[T], ...]:
    return tuple(State(each) if isinstance(each, str) else each for each in states)


class Edge(Generic[T]):
    """From a state, or from any of several, on a trigger. With no `to`, it stays put.

    `set` runs between the old state's exit and the move, and `do` after the move. `name` is the
    `trigger` of its `transition` effect; by default that is the name of what it was taken on.
    """

    def __init__(
        self,
        source: str | Sequence[str],
        on: TriggerLike | Sequence[TriggerLike],
        to: str | None = None,
        when: Guard[T] | Callable[[T], bool] | None = None,
        do: Actions[T] = (),
        name: str | None = None,
        *,
        set: Callable[[T], object] | None = None,
        place: str = "",
    ) -> None:
        self.sources: tuple[str, ...] = _several(source)
        triggers: tuple[Any, ...] = _several(on)
        self.on: tuple[Trigger, ...] = tuple(map(trigger_of, triggers))
        self.to = to
        self.guard: Guard[T] | None = None if when is None else guard_of(when)
        self.do: tuple[Callable[[T], object], ...] = _several(do)
        self.name = name
        self.set = set
        self.place = place  # in its file


class Machine(Generic[T]):
    """On a trigger, a machine takes the first edge whose guard holds, innermost state first.

    Args:
        data: Each instance's own values: a dataclass whose fields have defaults, or a mapping.
        params: Constants, which a profile may override.
        signals: New signals: subclasses of `Signal`, or a mapping as in a file.
        messages, protocols, outranks: What it brings to the program, which checks them.
        promises: Conditions that must be false after every step.
        migrate: For each older version, what its states have become.
        settles: On a trigger it takes every edge with no `to` whose guard holds. It then follows
            edges that have one, until none holds or it is back in its initial state.
        silent: Its moves give no `transition` effect.
        mistakes: Gathers what is wrong. Without it, a mistake raises `MachineError`.
    """

    def __init__(
        self,
        name: str,
        states: Sequence[State[T] | str],
        edges: Sequence[Edge[T]],
        *,
        initial: str | None = None,
        version: int = 1,
        data: type | Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        signals: Mapping[str, Mapping[str, FieldSpec]] | Sequence[type[Signal]] = (),
        messages: Mapping[str, Any] | None = None,
        protocols: Mapping[str, Any] | None = None,
        outranks: str | None = None,
        promises: Sequence[Guard[T] | Callable[[T], bool]] = (),
        migrate: Mapping[int, Mapping[str, str]] | None = None,
        settles: bool = False,
        silent: bool = False,
        mistakes: Mistakes | None = None,
    ) -> None:
        found = mistakes or Mistakes()
        self.name, self.version, self.edges = name, version, tuple(edges)
        self.top = _states(states)
        self.initial = initial or (self.top[0].name if self.top else "")
        self.messages, self.protocols = dict(messages or {}), dict(protocols or {})
        self.outranks, self.settles, self.silent = outranks, settles, silent
        self.promises = tuple(map(guard_of, promises))
        self.migrate = {old: dict(renamed) for old, renamed in (migrate or {}).items()}
        self.definition: Mapping[str, Any] | None = None  # the table, if it came from a file
        self.outline: Mapping[str, Any] | None = None  # as a database has it; see `outline.py`
        self.is_stand_in = False  # it has no code
        self.routes: dict[str, Any] = {}  # filled by `step.py`, as states are reached
        # Each state, with all the states that hold it, outermost first.
        self.paths: dict[str, tuple[State[T], ...]] = {}
        self._add_states(self.top, (), found)
        self.params = values.check_values(params or {}, self.place("params"), found)
        self.data = self._data_class(data, found)
        self.signal_classes: dict[str, type[Signal]] = {}
        self.signals = self._signal_fields(signals, found)
        self._check(found)
        if mistakes is None:
            found.refuse()

    def keyed(self, key: str) -> Self:
        """The same table under the name "machine/key", for a subject that needs several of it."""
        twin = copy(self)
        twin.name, twin.routes = f"{self.name}/{key}", {}
        return twin

    def __repr__(self) -> str:
        return f"<Machine {self.name}>"

    @property
    def states(self) -> dict[str, State[T]]:
        return {name: path[-1] for name, path in self.paths.items()}

    @property
    def leaves(self) -> tuple[str, ...]:
        """The states that hold no others, the one that it starts in first."""
        innermost = [name for name, path in self.paths.items() if not path[-1].states]
        return tuple(dict.fromkeys((self.innermost(self.initial), *innermost)))

    def innermost(self, state: str) -> str:
        """Where entering a state ends."""
        while child := self.paths[state][-1].initial:
            state = child
        return state

    def edges_from(self, state: str) -> list[Edge[T]]:
        """The edges of a state and of those that hold it, in the order in which they are asked."""
        path = reversed(self.paths.get(state, ()))
        return [edge for each in path for edge in self.edges if each.name in edge.sources]

    def timers_in(self, state: str) -> list[Timer]:
        """Likewise its timers."""
        return [timer for each in reversed(self.paths.get(state, ())) for timer in each.timers]

    def data_of(self, instance: Instance) -> Any:
        """An instance's data, as this machine's type. What it lacks takes its initial value."""
        if self.data is not None and type(instance.data) is not self.data:
            instance.data = msgspec.convert(msgspec.to_builtins(instance.data or {}), self.data)
        return instance.data

    def place(self, *parts: str) -> str:
        return f"{self.name}: {'.'.join(parts)}"

    def place_of(self, part: Edge[T] | str) -> str:
        """Where an edge or a state is, for an error."""
        if isinstance(part, str):
            return self.place(*(f"states.{each.name}" for each in self.paths[part]))
        return part.place or self.place(f"edges[{self.edges.index(part) + 1}]")

    def actions(self) -> Iterator[tuple[str, Callable[[T], object]]]:
        """Every action, with its place."""
        for name, state in self.states.items():
            yield from ((self.place_of(name), each) for each in (*state.enter, *state.exit))
        for edge in self.edges:
            yield from ((self.place_of(edge), each) for each in edge.do)

    def _add_states(
        self, states: Iterable[State[T]], above: tuple[State[T], ...], found: Mistakes
    ) -> None:
        for state in states:
            place = self.place(*(f"states.{each.name}" for each in (*above, state)))
            values.check_name(state.name, place, found)
            if state.name in self.paths:
                found.add(place, "another state has this name; names are unique in a machine")
            elif len(above) >= MOST_LEVELS:
                found.add(place, f"states may be nested {MOST_LEVELS} deep at most")
            else:
                self.paths[state.name] = (*above, state)
                self._add_states(state.states, (*above, state), found)

    def _data_class(self, data: type | Mapping[str, Any] | None, found: Mistakes) -> type | None:
        place = self.place("data")
        if isinstance(data, Mapping):
            return values.struct_of("Data", values.check_values(data, place, found))
        try:
            if data is not None and not values.is_data_class(data):
                raise TypeError("it must be a dataclass or a mapping of initial values")
            if data is not None:
                msgspec.convert(msgspec.to_builtins(data()), data)
        except (TypeError, msgspec.ValidationError) as error:
            found.add(place, f"every field needs a default that can be stored: {error}")
        return data

    def _signal_fields(
        self,
        signals: Mapping[str, Mapping[str, FieldSpec]] | Sequence[type[Signal]],
        found: Mistakes,
    ) -> dict[str, dict[str, Type]]:
        if isinstance(signals, Mapping):
            return values.signal_fields(signals, self.place("signals"), found)
        declared = {}
        for model in signals:
            name = model.model_fields["type"].default
            place = self.place("signals", model.__name__, "type")
            if model.model_fields["type"].is_required():
                found.add(place, 'needs a default, as in type: Literal["paid"] = "paid"')
            elif values.check_name(name, place, found):
                self.signal_classes[name] = model
                declared[name] = values.class_fields(model, self.place("signals", name), found)
        return declared

    def _check(self, found: Mistakes) -> None:
        values.check_name(self.name, self.place("name"), found)
        if type(self.version) is not int or not 1 <= self.version <= 1_000_000:
            found.add(self.place("version"), "must be a whole number from 1 to 1,000,000")
        elif late := [old for old in self.migrate if not 1 <= old < self.version]:
            cause = f"only a version before this one ({self.version}) can be migrated from"
            found.add(self.place(f"migrate.{late[0]}"), cause)
        if len(self.paths) > MOST_STATES or len(self.edges) > MOST_EDGES:
            found.add(self.name, f"may have {MOST_STATES} states and {MOST_EDGES:,} edges at most")
            found.refuse()
        if not self.top:
            found.add(self.place("states"), "a machine needs at least one state")
        elif self.initial not in self.paths:
            found.unknown(self.place("initial"), "state", self.initial, self.paths)
        timers: set[str] = set()
        for name, state in self.states.items():
            self._check_state(state, self.place_of(name), timers, found)
        for edge in self.edges:
            self._check_edge(edge, found)
        for place, function in self._functions():
            if unfit := why_unfit(function):
                found.add(place, unfit)
        for old, renamed in self.migrate.items():
            later = [state for n, moves in self.migrate.items() if n > old for state in moves]
            for source, target in renamed.items():
                if target not in (*self.paths, *later):
                    place = self.place(f"migrate.{old}", source)
                    found.unknown(place, "state", target, self.paths)

    def _functions(self) -> Iterator[tuple[str, object]]:
        yield from self.actions()
        yield from ((self.place("promises"), each) for each in self.promises)
        for edge in self.edges:
            yield from ((self.place_of(edge), each) for each in (edge.guard, edge.set) if each)

    def _check_state(self, state: State[T], place: str, timers: set[str], found: Mistakes) -> None:
        children = [child.name for child in state.states]
        if state.initial is not None and state.initial not in children:
            found.unknown(f"{place}.initial", "child state", state.initial, children)
        if state.final and children:
            found.add(place, "a final state holds no other states")
        for timer in state.timers:
            if timer.name in timers:
                found.add(place, f"another timer is named {timer.name!r}")
            if timer.wait is not None and timer.silence is not None:
                found.add(place, "a timer has either wait or silence, not both")
            timers.add(timer.name)

    def _check_edge(self, edge: Edge[T], found: Mistakes) -> None:
        place = self.place_of(edge)
        if not edge.sources or not edge.on:
            found.add(place, "an edge needs a state to leave from, and a trigger")
        if edge.to is not None and edge.to not in self.paths:
            found.unknown(f"{place}.to", "state", edge.to, self.paths)
        for source in edge.sources:
            if source not in self.paths:
                found.unknown(place, "state", source, self.paths)
                continue
            if self.paths[source][-1].final:
                found.add(place, f"{source} is final, so it has no edges")
            for timer in (on for on in edge.on if isinstance(on, Timer)):
                if timer not in self.timers_in(source):
                    found.add(place, f"the timer {timer.name!r} does not run in {source}")
