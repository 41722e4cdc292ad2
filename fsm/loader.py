"""Builds machines from the tables of their TOML files.

This checks a table's shape and its expressions. `Machine` and `Program` check what its names refer
to, as they do for a machine written in Python.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from handrail.fsm import values
from handrail.fsm.errors import Mistakes
from handrail.fsm.files import Definition
from handrail.fsm.machine import MOST_LEVELS, Edge, Machine, State
from handrail.fsm.scope import (
    RESERVED,
    Scope,
    SignalFields,
    machine_scope,
    merged_signals,
    with_any_signal,
    with_signal,
)
from handrail.fsm.signals import Signal
from handrail.fsm.tables import Reader, Table, excess_of, within
from handrail.fsm.triggers import Occasion, Timer, Trigger, trigger_of
from handrail.fsm.values import Type
from handrail.fsm.written import read_actions, read_guard, read_set

_MACHINE_KEYS = (
    *("name", "version", "initial", "outranks", "params", "data", "signals", "states"),
    *("messages", "promises", "migrate"),
)
_STATE_KEYS = ("on", "after", "enter", "exit", "final", "initial", "states")
_EDGE_KEYS = ("if", "to", "set", "do")
_TIMER_KEYS = ("wait", "silence")
_VERSION = re.compile(r"0|[1-9][0-9]{0,6}")


class Host(NamedTuple):
    """What the program that will run the machines offers them."""

    signals: Mapping[str, type[Signal]]  # all that no machine declares
    occasions: Mapping[str, Occasion]
    status: Mapping[str, Type]
    restrictions_key: str  # a state's table under this key becomes its `restricts`, unread
    protocols_key: str  # likewise the machine's `protocols`


def load(
    definitions: Sequence[Definition],
    others: Sequence[Machine[Any]],
    host: Host,
    mistakes: Mistakes,
) -> list[Machine[Any]]:
    """If it adds to `mistakes`, the machines are fit only for a `Program` to find more of them."""
    drafts = []
    for definition in definitions:
        if not isinstance(definition.table, Mapping):
            mistakes.add(definition.origin, "must be a table")
        elif excess := excess_of(definition.table):
            mistakes.add(definition.origin, excess)
        else:
            drafts.append(_Draft(definition, host, Reader(mistakes)))
    built_in = {name: values.visible_fields(model) for name, model in host.signals.items()}
    declared: list[SignalFields] = [built_in, *(machine.signals for machine in others)]
    signals = merged_signals(declared + [draft.fields for draft in drafts])
    return [draft.build(signals) for draft in drafts]


class _Draft:
    """One definition. Its signals are read first, because the others' expressions may see them."""

    def __init__(self, definition: Definition, host: Host, reader: Reader) -> None:
        self.host, self.reader = host, reader
        name = definition.table.get("name")
        self.name = str.__str__(name) if name and values.is_name(name) else definition.origin
        self.root = f"{self.name}:"
        self.table: Table = reader.plain(definition.table, self.root)
        reader.table(self.table, self.root, (*_MACHINE_KEYS, host.protocols_key))
        for key in ("name", "initial", "states"):
            reader.require(self.table, key, self.root)
        values.check_name(self.table.get("name"), within(self.root, "name"), reader)
        reader.refused.add(within(self.root, "name"))  # `Machine` would judge the origin
        self.data, self.params = self.part("data"), self.part("params")
        self.check_variables()
        self.signals: dict[str, Table] = {}
        self.fields: dict[str, dict[str, Type | None] | None] = {}
        self.read_signals()
        self.edges: list[Edge[Any]] = []
        self.innermost: list[str] = []
        self.parents: list[str] = []
        self.heard = dict.fromkeys(self.signals)
        self.placed: dict[str, str] = {}  # the place of each state that `Machine` will accept
        self.survey(self.table, self.root, 1)

    def part(self, key: str) -> Table:
        return self.reader.part(self.table, key, self.root)

    def check_variables(self) -> None:
        for part, declared in (("params", self.params), ("data", self.data)):
            for name in declared:
                place = within(within(self.root, part), name)
                if name in RESERVED:
                    self.reader.add(place, f"{name!r} is a reserved word; choose another name")
                elif part == "data" and name in self.params:
                    self.reader.add(place, "a param has this name; choose another")

    def read_signals(self) -> None:
        place = within(self.root, "signals")
        for name, fields in self.part("signals").items():
            if name in self.host.occasions:
                cause = f"{name!r} is an occasion, which no signal may be named after"
                self.reader.add(within(place, name), cause)
                continue
            self.signals[name] = self.reader.table(fields, within(place, name))
            sound = values.signal_fields({name: self.signals[name]}, place, self.reader).get(name)
            if sound is None or not isinstance(fields, dict):
                self.fields[name] = None
            else:
                self.fields[name] = {key: sound.get(key) for key in fields}

    def survey(self, holder: Table, place: str, level: int, accepted: bool = True) -> None:
        """Finds the states and the signals heard, which expressions need to know in advance."""
        for name, state in self.reader.part(holder, "states", place).items():
            where = within(within(place, "states"), name)
            table = self.reader.table(state, where, (*_STATE_KEYS, self.host.restrictions_key))
            fits = accepted and name not in self.placed and level <= MOST_LEVELS
            if fits:
                self.placed[name] = where
            (self.parents if table.get("states") else self.innermost).append(name)
            self.heard.update(dict.fromkeys(self.reader.part(table, "on", where)))
            self.survey(table, where, level + 1, fits)

    def build(self, signals: SignalFields) -> Machine[Any]:
        reader, table, host = self.reader, self.table, self.host
        self.known_signals = signals
        self.scope = machine_scope(
            self.data, self.params, self.innermost, self.parents, host.status
        )
        heard = [name for name in self.heard if "." not in name and name not in host.occasions]
        self.wide_scope = with_any_signal(self.scope, {name: signals.get(name) for name in heard})
        states = self.states(table, self.root)
        promised = reader.part(table, "promises", self.root, ("never",))
        never = reader.each(promised, "never", within(self.root, "promises"))
        promises = [read_guard(text, self.wide_scope, place, reader) for text, place in never]
        machine: Machine[Any] = Machine(
            self.name,
            states,
            self.edges,
            initial=self.state_named(table, "initial", self.root),
            version=table.get("version", 1),
            data=self.data or None,
            params=self.params,
            signals=self.signals,
            messages=self.part("messages"),
            protocols=self.part(host.protocols_key),
            outranks=reader.text(table, "outranks", self.root, "a machine's name"),
            promises=[promise for promise in promises if promise],
            migrate=self.migrations(),
            mistakes=reader,
        )
        machine.definition = table
        return machine

    def state_named(self, table: Table, key: str, place: str) -> str | None:
        name = self.reader.text(table, key, place, "a state's name")
        refused = name not in self.placed and (name in self.innermost or name in self.parents)
        return None if refused else name

    def states(self, holder: Table, place: str) -> list[State[Any]]:
        return [
            self.state(
                name,
                table if isinstance(table, dict) else {},
                within(within(place, "states"), name),
            )
            for name, table in self.reader.part(holder, "states", place).items()
        ]

    def state(self, name: str, table: Table, place: str) -> State[Any]:
        reader, restrictions = self.reader, self.host.restrictions_key
        if not isinstance(final := table.get("final", False), bool):
            reader.add(within(place, "final"), "must be true or false")
        enter = read_actions(table, "enter", self.wide_scope, place, reader)
        edges = self.edges_on(name, reader.part(table, "on", place), within(place, "on"))
        timers, timed_edges = self.timers(name, table, place)
        if self.placed.get(name) == place:
            self.edges += (*edges, *timed_edges)
        leave = read_actions(table, "exit", self.wide_scope, place, reader)
        if children := self.states(table, place):
            reader.require(table, "initial", place)
        children_unread = within(place, "states") in reader.refused
        return State(
            name,
            enter=enter,
            exit=leave,
            timers=timers,
            states=children,
            initial=None if children_unread else self.state_named(table, "initial", place),
            final=final is True,
            restricts=reader.part(table, restrictions, place) if restrictions in table else None,
        )

    def edges_on(self, state: str, on: Table, place: str) -> list[Edge[Any]]:
        edges = []
        for name, listed in on.items():
            trigger: Trigger = self.host.occasions.get(name) or trigger_of(name)
            is_signal = name not in self.host.occasions and "." not in name
            unknown = is_signal and name not in self.known_signals
            if unknown and (entered := _state_left_unquoted(listed)):
                cause = f'to wait for another machine, use quotes: on."{name}.{entered}"'
                self.reader.add(within(place, name), cause)
                continue
            if listed == []:
                self.reader.add(within(place, name), "needs at least one edge")
            scope = (
                with_signal(self.scope, self.known_signals.get(name)) if is_signal else self.scope
            )
            # `Program` would report an unknown signal at each of its edges, and one is enough.
            stand_in = Occasion(name, "")
            if name in self.signals and not values.is_name(name):
                trigger = stand_in
            for item, where in self.reader.each(on, name, place):
                table = self.reader.table(item, where, _EDGE_KEYS)
                edges.append(self.edge(state, trigger, table, scope, where))
                trigger = stand_in if unknown else trigger
        return edges

    def timers(self, state: str, table: Table, place: str) -> tuple[list[Timer], list[Edge[Any]]]:
        timers, edges, counts = [], [], Counter[str]()
        known = (*_TIMER_KEYS, *_EDGE_KEYS)
        for item, where in self.reader.each(table, "after", place):
            edge = self.reader.table(item, where, known)
            kinds = [kind for kind in _TIMER_KEYS if kind in edge]
            if len(kinds) > 1 or (not kinds and all(key in known for key in edge)):
                self.reader.add(where, "needs exactly one of wait and silence")
            kind = kinds[0] if kinds else "wait"
            length = self.reader.text(edge, kind, where, 'a duration like "10m" or a param\'s name')
            if length in self.params and values.type_of_value(self.params[length]) is None:
                length = None
            counts[kind] += 1
            wait, silence = (length, None) if kind == "wait" else (None, length)
            timers.append(Timer(f"{state}.{kind}.{counts[kind]}", wait=wait, silence=silence))
            edges.append(self.edge(state, timers[-1], edge, self.scope, where, kind))
        return timers, edges

    def edge(
        self,
        state: str,
        on: Trigger,
        table: Table,
        scope: Scope,
        place: str,
        name: str | None = None,
    ) -> Edge[Any]:
        reader = self.reader
        when = (
            read_guard(table["if"], scope, within(place, "if"), reader) if "if" in table else None
        )
        to = self.state_named(table, "to", place)
        changes = reader.part(table, "set", place)
        assign = read_set(changes, self.data, scope, within(place, "set"), reader)
        do = read_actions(table, "do", scope, place, reader)
        return Edge(state, on, to, when, do, name, set=assign, place=place)

    def migrations(self) -> dict[int, dict[str, str]]:
        migrate = {}
        for version, moves in self.part("migrate").items():
            place = within(within(self.root, "migrate"), version)
            if not _VERSION.fullmatch(version):
                self.reader.add(place, "must be named after a version's number, as in migrate.1")
                continue
            table = self.reader.table(moves, place)
            targets = {old: self.reader.text(table, old, place, "a state's name") for old in table}
            migrate[int(version)] = {old: new for old, new in targets.items() if new}
        return migrate


def _state_left_unquoted(listed: object) -> str | None:
    """TOML reads `on.identity.Critical = {...}` as one edge that has the key `Critical`."""
    if isinstance(listed, dict) and not any(key in _EDGE_KEYS for key in listed):
        return next((key for key, edges in listed.items() if isinstance(edges, dict | list)), None)
    return None
