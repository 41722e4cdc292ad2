"""Builds machines from the tables of their files.

`schema.py` checks a table's shape, and this its expressions. `Machine` and `Program` check what
its names refer to, as they do for a machine written in Python.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from handrail.fsm import schema, values
from handrail.fsm.data_migration import WrittenMigration
from handrail.fsm.errors import Mistakes
from handrail.fsm.files import Definition
from handrail.fsm.machine import MOST_LEVELS, Machine
from handrail.fsm.parts import ANYWHERE, Edge, State, Work
from handrail.fsm.program import Host
from handrail.fsm.scope import (
    RESERVED,
    Scope,
    SignalFields,
    machine_scope,
    merged_signals,
    with_any_signal,
    with_signal,
)
from handrail.fsm.soundness import MOST_STATES, TOO_LARGE
from handrail.fsm.tables import Layout, Reader, excess_of, within
from handrail.fsm.triggers import ALWAYS, DONE, Occasion, Timer, Trigger, literally, trigger_of
from handrail.fsm.written import Computed, Writing

_VERSION = re.compile(r"0|[1-9][0-9]{0,6}")
_MEANT_AS_DURATION = re.compile(r"[0-9.]+ ?[A-Za-z]+")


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
    declared: list[SignalFields] = [built_in, *(m.signals | m.endings for m in others)]
    signals = merged_signals(declared + [draft.fields for draft in drafts])
    states = {machine.name: machine.state_labels for machine in others}
    states |= {draft.name: tuple(draft.layout.resting) for draft in drafts}
    return [draft.build(signals, states) for draft in drafts]


class _Draft:
    """One definition. Its signals are read first, because the others' expressions may see them."""

    def __init__(self, definition: Definition, host: Host, reader: Reader) -> None:
        self.host, self.reader, self.lineage = host, reader, definition.lineage
        name = definition.table.get("name")
        self.check_name = values.check_id if definition.table.get("scxml") else values.check_name
        is_named = self.check_name(name, "", Mistakes())
        self.name = str.__str__(str(name)) if is_named else definition.origin
        self.table = reader.plain(definition.table, f"{self.name}:")
        self.file = file = schema.read(self.table, reader)
        self.check_name(name, file.at("name"), reader)
        reader.refused.add(file.at("name"))  # `Machine` would judge the origin
        self.writing = Writing(reader, file.data)
        self.edges: list[Edge[Any]] = []
        self.placed: dict[str, schema.State] = {}  # each state that `Machine` will accept
        self.place_states(file, 1)
        self.layout = Layout(self.table)  # from which `schema.read` has taken what is mistaken
        if len(self.layout.states) > MOST_STATES:
            reader.add(self.name, TOO_LARGE)
            reader.refuse()
        self.names = {path[-1]: None for path in self.layout.paths}
        self.check_variables()
        self.fields = self.read_signals()

    def place_states(self, holder: schema.Holder, level: int) -> None:
        for name, state in holder.states.items() if level <= MOST_LEVELS else ():
            if self.placed.setdefault(name, state) is state:
                self.place_states(state, level + 1)

    def check_variables(self) -> None:
        for part, declared in (("params", self.file.params), ("data", self.file.data)):
            for name in declared:
                place = within(self.file.at(part), name)
                if name in RESERVED:
                    self.reader.add(place, f"{name!r} is a reserved word; choose another name")
                elif part == "data" and name in self.file.params:
                    self.reader.add(place, "a param has this name; choose another")

    def read_signals(self) -> SignalFields:
        """`Machine` says what is wrong with a field. Here such a one suits every use."""
        declared: dict[str, Any] = self.file.signals
        for name in declared.keys() & self.host.occasions.keys():
            cause = f"{name!r} is an occasion, which no signal may be named after"
            self.reader.add(within(self.file.at("signals"), name), cause)
            del declared[name]
        for work in self.layout.works:
            declared = declared | work.endings
        return {
            name: {key: values.type_of_spec(spec, "", Mistakes()) for key, spec in fields.items()}
            for name, fields in declared.items()
        }

    def build(self, signals: SignalFields, machines: Mapping[str, Sequence[str]]) -> Machine[Any]:
        file, host, writing = self.file, self.host, self.writing
        self.known_signals = signals
        resting = tuple(self.layout.resting)
        parents = [name for name in self.names if name not in resting]
        scope = machine_scope(file.data, file.params, resting, parents, host.status)
        self.scope = scope._replace(machines=machines)
        heard = [*self.fields, *self.layout.awaited]
        self.wide_scope = with_any_signal(
            self.scope, {name: signals.get(name) for name in heard if self.is_signal(name)}
        )
        states = [self.state(name, state) for name, state in file.states.items()]
        edges = [*self.edges, *self.edges_on(ANYWHERE, file), *writing.delays.values()]
        machine: Machine[Any] = Machine(
            self.name,
            states,
            edges,
            initial=self.named(file.initial),
            subjects=file.subjects,
            version=file.version,
            data=file.data or None,
            params=file.params,
            signals=file.signals,
            messages=file.messages,
            protocols=file.ramps,
            outranks=file.outranks,
            promises=list(self.promises()),
            migrate=self.by_version("migrate", file.migrate),
            migrate_data={
                version: WrittenMigration(version, file, self.scope, self.reader)
                for version in self.by_version("migrate_data", file.migrate_data)
            },
            timers=[*writing.delays],
            scxml=file.scxml,
            mistakes=self.reader,
        )
        machine.definition, machine.watched = self.table, writing.watched
        machine.lineage, machine.state_labels = self.lineage, resting
        return machine

    def is_signal(self, name: str) -> bool:
        return name not in self.host.occasions and ("." not in name or name in self.known_signals)

    def named(self, states: Sequence[str]) -> list[str]:
        """Without those that were refused, of which no more is to be said."""
        return [n for n in states if n in self.placed or n not in self.names]

    def promises(self) -> Iterator[Any]:
        if promises := self.file.promises:
            listed = isinstance(self.table["promises"].get("never"), list)
            for number, text in enumerate(promises.never, 1):
                place = promises.at("never") + f"[{number}]" * listed
                yield self.writing.guard(text, self.wide_scope, place)

    def by_version(self, key: str, parts: Mapping[str, Any]) -> dict[int, Any]:
        for version in (each for each in parts if not _VERSION.fullmatch(each)):
            cause = f"must be named after a version's number, as in {key}.1"
            self.reader.add(within(self.file.at(key), version), cause)
        return {int(each): part for each, part in parts.items() if _VERSION.fullmatch(each)}

    def state(self, name: str, part: schema.State) -> State[Any]:
        wide, writing, counts = self.wide_scope, self.writing, Counter[str]()
        enter = writing.actions(part.enter, wide)
        edges = self.edges_on(name, part)
        edges += [self.edge(name, ALWAYS, each, wide) for each in part.always]
        edges += [self.edge(name, DONE, each, wide) for each in part.done]
        timers = []
        for timed in part.after:
            kind = "at" if timed.at_ else "silence" if timed.silence else "wait"
            counts[kind] += 1
            timers.append(self.timer(timed.name or f"{name}.{kind}.{counts[kind]}", kind, timed))
            edges.append(self.edge(name, timers[-1], timed, self.scope, timed.name or kind))
        if self.placed.get(name) is part:
            self.edges += edges
        if part.states and not part.parallel and not part.initial:
            self.reader.add(part.at("initial"), "is required")
        return State(
            name,
            enter=enter,
            exit=writing.actions(part.exit, wide),
            timers=timers,
            states=[self.state(*each) for each in part.states.items()],
            initial=() if part.at("states") in self.reader.refused else self.named(part.initial),
            final=part.final,
            parallel=part.parallel,
            history=part.history,
            to=self.named(part.to),
            run=self.work(part.run) if part.run else None,
            restricts=part.coach,
        )

    def work(self, run: schema.Run) -> Work | None:
        if run.work is None:
            self.reader.lacks(run.at(), "needs `work`, the name of the function")
            return None
        limits = run.model_dump(include={"retries", "backoff", "timeout"})
        arguments = self.writing.fields(run, self.wide_scope)
        return Work(run.work, arguments, returns=run.returns, **limits)

    def timer(self, name: str, kind: str, part: schema.Timed) -> Timer:
        texts = [text for text in (part.at_, part.silence, part.wait) if text]
        if len(texts) != 1:
            self.reader.lacks(part.at(), "needs exactly one of wait, silence and at")
        if part.name:
            values.check_name(part.name, part.at("name"), self.reader)
        text, label, params = texts[0] if texts else "1s", None, self.file.params
        when: Any = text
        is_fixed = isinstance(params.get(text), str) or _MEANT_AS_DURATION.fullmatch(text)
        if kind == "at":
            found = self.writing.expression(text, self.wide_scope, part.at(kind), "time")
            when, label = Computed(found), literally(f"the time {found.text}")
        elif not is_fixed:
            found = self.writing.expression(text, self.wide_scope, part.at(kind), "number", "label")
            unit = " seconds" * (found.term.kind != "label")
            when, label = Computed(found, True), literally(f"a {kind} of {found.text}{unit}")
        known_as = self.lineage.timers.get(name, name)
        return Timer(known_as, resumes=part.resumes, label=label, **{kind: when})

    def edges_on(self, source: str, holder: schema.Holder) -> list[Edge[Any]]:
        edges = []
        for name, parts in holder.on.items():
            trigger: Trigger = self.host.occasions.get(name) or trigger_of(name)
            scope, stand_in = self.scope, Occasion(name, "")
            if self.is_signal(name):
                scope = with_signal(scope, self.known_signals.get(name))
            if name in self.file.signals and not self.check_name(name, "", Mistakes()):
                trigger = stand_in
            if within(self.file.at("signals"), name) in self.reader.refused:
                trigger = stand_in
            if parts[0].at() in self.reader.refused:
                continue
            edges += [self.edge(source, trigger, part, scope) for part in parts]
        return edges

    def edge(
        self, source: str, on: Trigger, part: schema.Edge, scope: Scope, name: str | None = None
    ) -> Edge[Any]:
        when = self.writing.guard(part.if_, scope, part.at("if")) if part.if_ else None
        assign = self.writing.setting(part.set, scope, part.at("set"))
        do, to = self.writing.actions(part.do, scope), self.named(part.to)
        return Edge(
            source, on, to, when, do, name, set=assign, reenter=part.reenter, place=part.at()
        )
