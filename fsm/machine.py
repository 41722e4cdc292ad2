"""A machine as a table of states and edges, checked when it is defined. `step.py` runs it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, is_dataclass
from functools import cached_property
from typing import Any, Generic, Self

import msgspec
from msgspec import Struct

from handrail.fsm import soundness, values
from handrail.fsm.actions import Action, Guard, guard_of
from handrail.fsm.errors import Mistakes
from handrail.fsm.files import Lineage
from handrail.fsm.parts import Edge, Names, State, T, Work, several
from handrail.fsm.signals import Signal
from handrail.fsm.subject import Instance
from handrail.fsm.triggers import ALWAYS, DONE, Entered, Heard, Inner, Timer, Trigger
from handrail.fsm.values import FieldSpec, Type

__all__ = ["Edge", "Machine", "State"]

MOST_LEVELS = 8

DataMigration = Callable[..., Mapping[str, Any]]


class Machine(Generic[T]):
    """On a trigger, a machine takes the first edge whose guard holds, innermost state first.

    Args:
        subjects: Patterns such as "order-*". It starts only for a subject that matches one.
        data: Each instance's own values: a dataclass whose fields have defaults, or a mapping.
        params: Constants, which a host may override: a mapping, or an instance of a dataclass.
        signals: New signals: subclasses of `Signal`, or a mapping as in a file.
        messages, protocols, outranks: What it brings to the program, which checks them.
        promises: Conditions that must be false after every step.
        migrate: For each older version, what its states have become.
        migrate_data: For each, a function from its data to the next version's, as dictionaries.
        timers: Those of no state, which run once an action has started them.
        settles: On a trigger it takes every edge with no `to` whose guard holds. It then follows
            edges that have one, until none holds or it is back in its initial state.
        silent: Its moves give no `transition` effect.
        scxml: Its names are ids of SCXML, which may hold dots and hyphens.
        mistakes: Gathers what is wrong. Without it, a mistake raises `MachineError`.
    """

    def __init__(
        self,
        name: str,
        states: Sequence[State[Any] | str],
        edges: Sequence[Edge[Any]],
        *,
        initial: Names = None,
        subjects: Names = None,
        version: int = 1,
        data: type | Mapping[str, Any] | None = None,
        params: Any = None,
        signals: Mapping[str, Mapping[str, FieldSpec]] | Sequence[type[Signal]] = (),
        messages: Mapping[str, Any] | None = None,
        protocols: Mapping[str, Any] | None = None,
        outranks: str | None = None,
        promises: Sequence[Guard[T] | Callable[[T], bool]] = (),
        migrate: Mapping[int, Mapping[str, str]] | None = None,
        migrate_data: Mapping[int, DataMigration] | None = None,
        timers: Sequence[Timer] = (),
        settles: bool = False,
        silent: bool = False,
        scxml: bool = False,
        mistakes: Mistakes | None = None,
    ) -> None:
        found = mistakes or Mistakes()
        self.name, self.version, self.scxml = name, version, scxml
        self.check_name = values.check_id if scxml else values.check_name
        self.root = State[T]("", states=states, initial=initial, timers=timers)
        self.top, self.initial = self.root.states, self.root.initial or ""
        self.subjects: tuple[str, ...] | None = None if subjects is None else several(subjects)
        self.messages, self.protocols = dict(messages or {}), dict(protocols or {})
        self.outranks, self.settles, self.silent = outranks, settles, silent
        self.promises = tuple(map(guard_of, promises))
        self.migrate = {old: dict(renamed) for old, renamed in (migrate or {}).items()}
        self.migrate_data = dict(migrate_data or {})
        self.watched: Mapping[str, str] = {}  # the machines that its expressions read, and where
        self.definition: Mapping[str, Any] | None = None  # the table, if it came from a file
        self.outline: Mapping[str, Any] | None = None  # as a database has it; see `outline.py`
        self.lineage = Lineage()
        self.is_stand_in = False  # it has no code
        self.is_checked = False  # against the rest of its program, before a database kept it
        self.routes: dict[str, Any] = {}  # filled by `step.py`, as states are reached
        self.runner: Any = None  # its `transitions.Machine`, made when it first runs
        self.starting: Sequence[State[T]] = ()
        # Each state, with all the states that hold it, outermost first.
        self.paths: dict[str, tuple[State[T], ...]] = {}
        self._add_states(self.top, (), found)
        self.states = {name: path[-1] for name, path in self.paths.items()}
        self.order = {name: number for number, name in enumerate(self.paths)}
        self.state_labels = tuple(self.states)  # what other machines' expressions may see
        self.restricts = any(each.restricts is not None for each in self.states.values())
        self.minds_silence = any(t.silence for each in self.states.values() for t in each.timers)
        params = asdict(params) if is_dataclass(params) and not isinstance(params, type) else params
        self.params = values.check_values(params or {}, self.place("params"), found)
        self.data = self._data_class(data, found)
        self.signal_classes: dict[str, type[Signal]] = {}
        self.signals = self._signal_fields(signals, found)
        works = ((f"{self.place_of(n)}.run", s.run) for n, s in self.states.items() if s.run)
        self.endings = self._endings(works, found)  # the signals in which its states' work ends
        self.edges = tuple(map(self._bound, sorted(edges, key=lambda edge: edge.anywhere)))
        self._ends = {n for n, each in self.states.items() if each.final and not self.edges_from(n)}
        self.has_always = any(ALWAYS in edge.on for edge in self.edges)
        self.is_plain = not (
            self.has_always or self.endings or any(each.parallel for each in self.states.values())
        )
        soundness.check(self, found)
        if mistakes is None:
            found.refuse()

    def keyed(self, key: str) -> Self:
        """The same table under the name "machine/key", for a subject that needs several of it."""
        twin = copy(self)
        twin.name = f"{self.name}/{key}"
        return twin

    def __repr__(self) -> str:
        return f"<Machine {self.name}>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy may be altered, so it keeps nothing that was worked out."""
        kept = {name: part for name, part in vars(self).items() if name != "heard"}
        return kept | {"routes": {}, "runner": None, "starting": ()}

    @cached_property
    def heard(self) -> frozenset[str]:
        """The keys of the triggers from outside that it has an edge on, or that it declares."""
        outer = (on for on in self.triggers if not isinstance(on, Inner | Timer))
        watched = (f"{name}." for name in self.watched if self.has_always)
        return frozenset((*(on.key for on in outer), *watched, *self.signals, *self.endings))

    @property
    def triggers(self) -> list[Trigger]:
        """What its edges wait for, each once."""
        return [*dict.fromkeys(on for edge in self.edges for on in edge.on)]

    @property
    def nesting(self) -> Mapping[str, Sequence[str]]:
        """The names in `paths`, for each state that can be active."""
        return {n: [s.name for s in path] for n, path in self.paths.items() if not path[-1].history}

    @property
    def leaves(self) -> tuple[str, ...]:
        """The states that hold no others, the one that it starts in first."""
        innermost = [n for n, each in self.states.items() if not (each.states or each.history)]
        start = self.innermost(self.initial)
        return tuple(sorted(innermost, key=lambda name: name != start))

    def innermost(self, state: str) -> str:
        """Where entering a state first ends: in one that holds no others, or in a parallel one."""
        *above, found = self.paths[state]
        if found.history and not found.to:
            found = above[-1]
            if state in found.initials:
                return self.innermost(found.children[0].name)
        inner = found.to or found.initials
        return self.innermost(inner[0]) if inner else found.name

    def innermost_of(self, names: Collection[str]) -> list[str]:
        return [name for name in names if not self.states[name].states]

    def can_coexist(self, one: str, other: str) -> bool:
        """One holds the other, or they are in different regions."""
        shared = [state for state in self.paths[one] if state in self.paths[other]]
        return bool(shared) and (shared[-1].parallel or shared[-1].name in (one, other))

    def holder_of(self, names: Collection[str]) -> str:
        """The innermost state that holds all the innermost of these."""
        first, *others = (self.paths[name] for name in self.innermost_of(names))
        return [state for state in first if all(state in path for path in others)][-1].name

    def active(self, instance: Instance) -> list[str]:
        """All of an instance's active states, in the file's order."""
        return [*(state.name for state in self.paths.get(instance.state, ())), *instance.regions]

    def states_of(self, instance: Instance) -> list[str]:
        """Those of them that hold no others."""
        if not instance.regions:
            return [instance.state]
        return [n for n in instance.regions if n not in self.states or not self.states[n].states]

    def has_finished(self, instance: Instance) -> bool:
        """It is in final states only, and nothing leads on from them.

        A state that the machine lacks, and that `migrate` leads nowhere from, was a final one.
        """
        for name in self.states_of(instance):
            now = self.successor_of(name, instance.version) if self.migrate else name
            if now in self.states and (now != name or name not in self._ends):
                return False
        return not instance.jobs

    def successor_of(self, state: str, version: int) -> str | None:
        """What a state of an older version has become. None if it is gone."""
        for each in sorted(self.migrate):
            if each >= version:
                state = self.migrate[each].get(state, state)
        return state if state in self.paths else None

    def is_for(self, subject: str) -> bool:
        patterns = (re.escape(each).replace(r"\*", ".*") for each in self.subjects or ())
        return self.subjects is None or any(re.fullmatch(p, subject, re.DOTALL) for p in patterns)

    def edges_along(self, state: str) -> list[tuple[str, Edge[T]]]:
        """The edges of a state and of those that hold it, as they are asked, with their sources."""
        path = [each.name for each in reversed(self.paths.get(state, ()))]
        return [(name, edge) for name in path for edge in self.edges if name in edge.sources]

    def edges_from(self, state: str) -> list[Edge[T]]:
        return [edge for _, edge in self.edges_along(state)]

    def timers_in(self, state: str) -> list[Timer]:
        """The timers of a state and of those that hold it, likewise."""
        path = (self.root, *self.paths.get(state, ()))
        return [timer for each in reversed(path) for timer in each.timers]

    def timers_of(self, instance: Instance) -> list[Timer]:
        inner = (self.states[name] for name in instance.regions if name in self.states)
        return [timer for state in inner for timer in state.timers] + self.timers_in(instance.state)

    def data_of(self, instance: Instance) -> Any:
        """An instance's data, as this machine's type. What it lacks takes its initial value."""
        if self.data is not None and type(instance.data) is not self.data:
            stored = instance.data and msgspec.to_builtins(instance.data)
            instance.data = msgspec.convert(stored, self.data) if stored else self.data()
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
            yield from ((self.place_of(edge), each) for each in (edge.set, *edge.do) if each)

    def raised(self) -> set[str]:
        """What it may tell itself within a step."""
        actions = (each for _, each in self.actions() if isinstance(each, Action))
        done = {DONE.key_in(name) for name, state in self.states.items() if state.states}
        raised = {action.target for action in actions if action.kind == "raise"}
        return raised | done if self.scxml else raised

    def _add_states(
        self, states: Iterable[State[T]], above: tuple[State[T], ...], found: Mistakes
    ) -> None:
        for state in states:
            place = self.place(*(f"states.{each.name}" for each in (*above, state)))
            self.check_name(state.name, place, found)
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
        if data is None:
            return None
        try:
            if not (isinstance(data, type) and (is_dataclass(data) or issubclass(data, Struct))):
                raise TypeError("it must be a dataclass or a mapping of initial values")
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
            return values.signal_fields(signals, self.place("signals"), found, self.check_name)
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

    def _endings(
        self, works: Iterable[tuple[str, Work]], found: Mistakes
    ) -> dict[str, dict[str, Type]]:
        endings: dict[str, dict[str, Type]] = {}
        for place, work in works:
            if "job" in work.returns:
                found.add(f"{place}.returns.job", "this field holds the job's id; choose another")
            for name, specs in work.endings.items():
                fields = values.signal_fields({"returns": specs}, place, found)["returns"]
                if endings.setdefault(name, fields) != fields:
                    cause = f"another state has {work.name} return other fields"
                    found.add(f"{place}.returns", cause)
        return endings

    def _bound(self, edge: Edge[T]) -> Edge[T]:
        """Only the machine knows where anywhere is, and which dotted names are signals."""
        on = tuple(
            Heard(each.key)
            if isinstance(each, Entered) and (self.scxml or each.key in self.endings)
            else each
            for each in edge.on
        )
        if edge.anywhere or on != edge.on:
            edge = copy(edge)
            edge.on = on
        if edge.anywhere:
            edge.sources = tuple(state.name for state in self.top if not state.final)
        return edge
