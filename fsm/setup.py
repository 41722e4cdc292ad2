"""From what a host gives and what a database holds, to the program that is to run."""

import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from pydantic_core import to_jsonable_python

from handrail.fsm import values
from handrail.fsm.errors import InputError, MachineError, Mistakes, ProfileError, nearest
from handrail.fsm.files import Definition, Lineage, read_toml
from handrail.fsm.identity import inherited_names
from handrail.fsm.machine import Machine
from handrail.fsm.outline import shape_of, stand_in
from handrail.fsm.own import OwnProgram
from handrail.fsm.program import Host, Params
from handrail.fsm.protocol import Runnable
from handrail.fsm.stored import StoredMachine
from handrail.fsm.triggers import Occasion

MOST_MACHINES = 50
ENABLED = "enabled"
CHARTS = (".scxml", ".xml")  # any other file is TOML

MachineSource = Machine[Any] | Mapping[str, Any] | str | os.PathLike[str]
ChangesSource = Mapping[str, Any] | str | os.PathLike[str]
Given = Machine[Any] | Definition


class Changes(NamedTuple):
    """What a host lays over the params, or over a profile. Only this is stored."""

    origin: str
    table: Mapping[str, Any]


NO_CHANGES = Changes("profile", {})


def overlaid(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = overlaid(base[key], value) if both_tables else value
    return merged


def read_changes(source: ChangesSource) -> Changes:
    if isinstance(source, Mapping):
        return Changes("profile", source)
    try:
        return Changes(str(source), read_toml(Path(source)))
    except InputError as error:
        raise ProfileError(str(error)) from None


@dataclass(frozen=True)
class Setup:
    """What a host asks for. Whatever it leaves out stays as the database has it.

    This one is for users' machines alone. Another program overrides `build`.
    """

    changes: Changes | None = None
    machines: tuple[Given, ...] = ()
    code: tuple[Machine[Any], ...] = ()  # only for the stored machines that are written in Python
    # The programs that were built for it: stored ones by digest, and those to take their place.
    restored: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    _over: dict[Runnable, Any] = field(default_factory=dict, compare=False, repr=False, init=False)

    host: ClassVar[Host] = Host({}, {}, {})

    @classmethod
    def of(
        cls,
        changes: "ChangesSource | Runnable | Setup | None" = None,
        machines: MachineSource | Iterable[MachineSource] | None = None,
    ) -> Self:
        """Reads the files. Their contents are checked when the program is built."""
        if isinstance(changes, Setup):
            return changes if isinstance(changes, cls) else cls(changes.changes, changes.machines)
        if isinstance(machines, Machine | Mapping | str | os.PathLike):
            machines = [machines]
        given = tuple(map(_read, machines or ()))
        if isinstance(changes, Runnable):
            return cls(Changes("profile", changes.changes), _replaced(changes, given))
        return cls(None if changes is None else read_changes(changes), given)

    @property
    def python(self) -> dict[str, Machine[Any]]:
        given = (*self.code, *self.machines)
        return {each.name: each for each in given if isinstance(each, Machine)}

    def for_reading(self) -> Self:
        """It leaves a database's program as it is."""
        return replace(self, changes=None, machines=(), code=tuple(self.python.values()))

    @cached_property
    def _alone(self) -> Any:
        return self.build(self.changes or NO_CHANGES, self.machines)

    def program(self, stored: Runnable | None = None) -> Any:
        """A machine takes the place of a stored one with its name, and joins the others."""
        if stored is None or not (stored.own or stored.changes):
            return self._alone
        if stored not in self._over:
            self._over[stored] = stored if self._is_in(stored) else self._built_over(stored)
        return self._over[stored]

    def _is_in(self, stored: Runnable) -> bool:
        """Whether all that it asks for is there, and in the same order."""
        names = [str(name_of(each)) for each in self.machines]
        if len({*names} & (stored.own.keys() - stored.absent)) < len(names):
            return False
        asked = [
            shape_of(m) if isinstance(m, Machine) else {"table": m.table} for m in self.machines
        ]
        kept = [shape_of(stored.own[name]) for name in names]
        changes = stored.changes if self.changes is None else self.changes.table
        try:
            return json.dumps([changes, asked]) == json.dumps([stored.changes, kept])
        except (TypeError, ValueError, RecursionError):
            return False  # building it says what is wrong

    def _built_over(self, stored: Runnable) -> Any:
        changes = self.changes or Changes("the stored profile", stored.changes)
        given = _replaced(stored, self.machines)
        program = self.build(changes, given)
        heirs = [_inheriting(stored.own.get(name), each) for name, each in program.own.items()]
        if [each.lineage for each in heirs] == [each.lineage for each in program.own.values()]:
            return program
        return self.build(changes, heirs)

    @classmethod
    def without(cls, program: Runnable, names: Collection[str]) -> Any:
        """The same program with these machines turned off. Only those that run are built again."""
        if not {*names} - program.turned_off:
            return program
        given = map(_read, program.own.values())
        checked = [m._replace(is_stored=True) if isinstance(m, Definition) else m for m in given]
        return cls.build(Changes("the stored profile", turning_off(program, names)), checked)

    @classmethod
    def restore(cls, body: str, python: Mapping[str, Machine[Any]] | None = None) -> Any:
        """A database never causes code to be imported: its Python machines come from `python`."""
        stored = json.loads(body)
        given: list[Given] = []
        for each in stored["machines"]:
            lineage = Lineage(each.get("timers", {}), is_format_2="timers" not in each)
            if "table" in each:
                given.append(Definition("a stored machine", each["table"], lineage, True))
            else:
                shape = stand_in(each["outline"], cls.host.occasions)
                given.append(_with_lineage(_with_code(shape, python or {}), lineage))
        return cls.build(Changes("the stored profile", stored["profile"]), given)

    @classmethod
    def build(cls, changes: Changes, given: Sequence[Given]) -> Any:
        found, wrong = Mistakes(), list[str]()
        # Every database of format 2 was a coach's, so its machines have yet to be checked alone.
        given = [_with_lineage(m, m.lineage) if m.lineage.is_format_2 else m for m in given]
        machines = load(given, cls.host, found)
        own = {machine.name: machine for machine in machines}
        for machine in (each for each in machines if not each.is_checked):
            if part := joining_part(machine):
                cause = "joins the coach, and there is none here; remove it, or use a Controller"
                raise MachineError([f"{machine.place(part)}: {cause}"])
        params = {name: params_of(each, changes, wrong, found) for name, each in own.items()}
        program = OwnProgram(machines, params=params, mistakes=found)
        for name in changes.table.keys() - own.keys():
            wrong.append(f"{str(name)[:60]}: unknown machine; {nearest(name, own)}")
        if wrong:
            raise ProfileError(f"params: {'; '.join(wrong)}")
        program.own, program.changes = own, to_jsonable_python(changes.table)
        program.turned_off = turned_off(own, changes)
        return program


def joining_part(machine: Machine[Any]) -> str | None:
    parts: dict[str, object]
    parts = {"messages": machine.messages, "ramps": machine.protocols, "outranks": machine.outranks}
    parts |= {f"states.{n}.coach": s.restricts is not None for n, s in machine.states.items()}
    parts |= {f"on.{on.name}": True for on in machine.triggers if isinstance(on, Occasion)}
    return next((name for name, used in parts.items() if used), None)


def load(given: Sequence[Given], host: Host, found: Mistakes) -> list[Machine[Any]]:
    if len(given) > MOST_MACHINES:
        raise MachineError([f"machines: a program may have {MOST_MACHINES} at most"])
    machines = [each for each in given if isinstance(each, Machine)]
    for machine in machines:
        for name in values.untyped_fields(machine.data) if machine.data else ():
            cause = "could come back from storage as another type; say what it holds"
            found.add(machine.place("data", name), f"{cause}, as in list[int] or dict[str, str]")
    files = [each for each in given if isinstance(each, Definition)]

    def built(definitions: list[Definition], mistakes: Mistakes) -> list[Machine[Any]]:
        from handrail.fsm import loader  # late, so that a program that builds none starts sooner

        return loader.load(definitions, machines, host, mistakes)

    if all(each.is_stored for each in files):
        machines += [StoredMachine(each, host.occasions, built) for each in files]
    else:
        machines += built(files, found)
    names = [name_of(each) for each in given]
    return sorted(machines, key=lambda each: names.index(each.name) if each.name in names else 0)


def params_of(machine: Machine[Any], changes: Changes, wrong: list[str], found: Mistakes) -> Params:
    """Its params, with what the changes' table of the same name says in their place."""
    params, given = dict(machine.params), changes.table.get(machine.name, {})
    if ENABLED in params:
        found.add(machine.place("params", ENABLED), "a profile turns a machine off with this")
    if not isinstance(given, Mapping):
        wrong.append(f"{machine.name}: must be a table of its params")
        given = {}
    for key, value in given.items():
        place = f"{machine.name}.{str(key)[:60]}"
        if key != ENABLED and key not in params:
            wrong.append(f"{place}: unknown name; {nearest(key, [*params, ENABLED])}")
        elif (fitting := values.like(params.get(key, True), value)) is None:
            wrong.append(f"{place}: must be of the same type as {params.get(key, True)!r}")
        elif key != ENABLED:
            params[key] = fitting
    return Params(**params)


def turned_off(own: Iterable[str], changes: Changes) -> frozenset[str]:
    return frozenset(name for name in own if not changes.table.get(name, {}).get(ENABLED, True))


def turning_off(program: Runnable, names: Iterable[str]) -> dict[str, Any]:
    """Its changes, and those that turn these machines off."""
    off = {name: {**program.changes.get(name, {}), ENABLED: False} for name in sorted(names)}
    return {**program.changes, **off}


def _with_code(shape: Machine[Any], python: Mapping[str, Machine[Any]]) -> Machine[Any]:
    """The stored params and wording are those of that moment, whatever the code now has."""
    code = python.get(shape.name)
    if code is None or code.version != shape.version or shape.paths.keys() - code.paths.keys():
        return shape
    machine = copy(code)
    machine.outline = shape.outline
    machine.params = code.params | {
        name: value
        for name, stored in shape.params.items()
        if name in code.params and (value := values.like(code.params[name], stored)) is not None
    }
    return machine


def _read(source: MachineSource) -> Given:
    if isinstance(source, Machine):
        table = source.definition
        return source if table is None else Definition(source.name, table, source.lineage)
    if isinstance(source, Mapping):
        return Definition("machine", source)
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise MachineError([f"machines: expected a Machine, a mapping or a path, not {kind}"])
    try:
        if Path(source).suffix.lower() in CHARTS:
            from handrail.fsm.scxml import read_scxml

            return read_scxml(Path(source))
        return Definition(str(source), read_toml(Path(source)))
    except InputError as error:
        raise MachineError([str(error)]) from None


def _inheriting(old: Machine[Any] | None, new: Machine[Any]) -> Given:
    if old is None or json.dumps(shape_of(old)) == json.dumps(shape_of(new)):
        return _with_lineage(_read(new), (old or new).lineage)
    timers = {} if new.definition is None else inherited_names(old, new)
    return _with_lineage(_read(new), Lineage(timers))


def _with_lineage(given: Given, lineage: Lineage) -> Given:
    if isinstance(given, Definition):
        return Definition(given.origin, given.table, lineage)
    machine = copy(given)
    machine.lineage = lineage
    return machine


def name_of(given: Given) -> object:
    return given.name if isinstance(given, Machine) else given.table.get("name")


def _replaced(stored: Runnable, given: Sequence[Given]) -> tuple[Given, ...]:
    """The stored order is kept, since machines hear of a signal in that order."""
    merged = [_read(machine) for machine in stored.own.values()]
    names: list[object] = [*stored.own]
    for each in given:
        if name_of(each) is not None and name_of(each) in names:
            position = names.index(name_of(each))
            merged[position], names[position] = each, None
        else:
            merged.append(each)
    return tuple(merged)
