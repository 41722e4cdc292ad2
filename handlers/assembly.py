"""Builds the program: the built-in machines, the users' machines, and a profile over both."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from handrail.fsm import step, values
from handrail.fsm.errors import InputError, MachineError, Mistakes
from handrail.fsm.files import Definition, read_toml
from handrail.fsm.machine import Machine
from handrail.fsm.outline import outline_of, stand_in
from handrail.handlers import joining, own_machines
from handrail.handlers.care import replies, safety
from handrail.handlers.daily import briefing, reminders
from handrail.handlers.failure_modes.episodes import CLOSED, FailureMode
from handrail.handlers.identity import agents
from handrail.handlers.keepsakes import capsules, consent, kit
from handrail.handlers.machines import deletion_hold, flag
from handrail.handlers.machines.mode import MODE
from handrail.handlers.machines.ramp import RAMP
from handrail.handlers.machines.rest import REST
from handrail.handlers.machines.risk import RISK
from handrail.handlers.model import occasions
from handrail.handlers.model.effects import Status
from handrail.handlers.model.program import CoachProgram, Ear
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile import profile as profiles
from handrail.handlers.profile.profile import NO_CHANGES, Changes, ProfileSource
from handrail.handlers.speaking.lines import Line
from handrail.handlers.speaking.speaker import POINTER
from handrail.handlers.status import status_of
from handrail.handlers.vocabulary import FAILURE_MODES, MODES

MOST_MACHINES = 50
CORE: tuple[Machine[Any], ...] = (
    MODE,
    *agents.MACHINES,
    RISK,
    flag.FLAG,
    REST,
    RAMP,
    deletion_hold.DELETION_HOLD,
)

MachineSource = Machine[Any] | Mapping[str, Any] | str | os.PathLike[str]
Given = Machine[Any] | Definition


def failure_modes() -> list[FailureMode]:
    """Highest priority first."""
    package = "handrail.handlers.failure_modes"
    return [import_module(f"{package}.{name}").FAILURE_MODE for name in FAILURE_MODES]


@dataclass(frozen=True)
class Setup:
    """What a host asks for. Whatever it leaves out stays as the database has it."""

    changes: Changes | None = None
    machines: tuple[Given, ...] = ()

    @classmethod
    def of(
        cls,
        profile: "ProfileSource | CoachProgram | Setup | None" = None,
        machines: MachineSource | Iterable[MachineSource] | None = None,
    ) -> "Setup":
        """Reads the files. Their contents are checked when the program is built."""
        if isinstance(profile, Setup):
            return profile
        if isinstance(machines, Machine | Mapping | str | os.PathLike):
            machines = [machines]
        given = tuple(map(_read, machines or ()))
        if isinstance(profile, CoachProgram):
            return cls(Changes("profile", profile.changes), _replaced(_sources(profile), given))
        return cls(None if profile is None else profiles.read_changes(profile), given)

    @property
    def python(self) -> dict[str, Machine[Any]]:
        return {each.name: each for each in self.machines if isinstance(each, Machine)}

    @cached_property
    def _alone(self) -> CoachProgram:
        return _build(self.changes or NO_CHANGES, self.machines)

    def program(self, stored: CoachProgram | None = None) -> CoachProgram:
        """A machine takes the place of a stored one with its name, and joins the others."""
        stored = stored or default_program()
        if self.changes is None and not self.machines:
            return stored
        if not stored.own and not stored.changes:
            return self._alone
        changes = self.changes or Changes("the stored profile", stored.changes)
        return _build(changes, _replaced(_sources(stored), self.machines))


def load_program(
    profile: ProfileSource | CoachProgram | None = None,
    machines: MachineSource | Iterable[MachineSource] | None = None,
) -> CoachProgram:
    return Setup.of(profile, machines).program()


@cache
def default_program() -> CoachProgram:
    return _build(NO_CHANGES, ())


def stored_program(body: str, python: Mapping[str, Machine[Any]] | None = None) -> CoachProgram:
    """A database never causes code to be imported: its Python machines come from `python`."""
    stored = json.loads(body)
    if "machines" not in stored:
        stored = {"profile": profiles.changes_in_format_1(stored), "machines": []}
    given: list[Given] = []
    for each in stored["machines"]:
        if "table" in each:
            given.append(Definition("a stored machine", each["table"]))
        else:
            given.append(_with_code(each["outline"], python or {}))
    if not given and not stored["profile"]:
        return default_program()
    return _build(Changes("the stored profile", stored["profile"]), given)


def _with_code(outline: Mapping[str, Any], python: Mapping[str, Machine[Any]]) -> Machine[Any]:
    """The stored params and wording are those of that moment, whatever the code now has."""
    shape, code = stand_in(outline, occasions.PUBLIC), python.get(outline["name"])
    if code is None or code.version != shape.version or shape.paths.keys() - code.paths.keys():
        return shape
    machine = copy(code)
    machine.routes, machine.outline = {}, outline
    machine.params = code.params | {
        name: value
        for name, stored in shape.params.items()
        if name in code.params and (value := values.like(code.params[name], stored)) is not None
    }
    return machine


def _read(source: MachineSource) -> Given:
    if isinstance(source, Machine):
        table = source.definition
        return source if table is None else Definition(source.name, table)
    if isinstance(source, Mapping):
        return Definition("machine", source)
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise MachineError([f"machines: expected a Machine, a mapping or a path, not {kind}"])
    try:
        return Definition(str(source), read_toml(Path(source)))
    except InputError as error:
        raise MachineError([str(error)]) from None


def _sources(program: CoachProgram) -> list[Given]:
    return [_read(machine) for machine in program.own.values()]


def _name(given: Given) -> object:
    return given.name if isinstance(given, Machine) else given.table.get("name")


def _replaced(stored: Sequence[Given], given: Sequence[Given]) -> tuple[Given, ...]:
    """The stored order is kept, since machines hear of a signal in that order."""
    merged, names = list(stored), [_name(each) for each in stored]
    for each in given:
        if _name(each) is not None and _name(each) in names:
            position = names.index(_name(each))
            merged[position], names[position] = each, None
        else:
            merged.append(each)
    return tuple(merged)


def _load_files(
    files: Sequence[Definition], python: Sequence[Machine[Any]], found: Mistakes
) -> list[Machine[Any]]:
    from handrail.fsm import loader  # late, so that a program with no files starts sooner

    status = values.types_of_model(Status, without=["subject"])
    status["mode"] = values.Type("label", labels=MODES)
    host = loader.Host(SIGNAL_TYPES, occasions.PUBLIC, status, "coach", "ramps")
    return loader.load(files, python, host, found)


def _load(given: Sequence[Given], found: Mistakes) -> list[Machine[Any]]:
    if len(given) > MOST_MACHINES:
        raise MachineError([f"machines: a program may have {MOST_MACHINES} at most"])
    python = [each for each in given if isinstance(each, Machine)]
    files = [each for each in given if isinstance(each, Definition)]
    loaded = _load_files(files, python, found) if files else []
    names = [_name(each) for each in given]
    return sorted([*python, *loaded], key=lambda m: names.index(m.name) if m.name in names else 0)


def _build(changes: Changes, given: Sequence[Given]) -> CoachProgram:
    found, built_in = Mistakes(), [*failure_modes(), *CORE]
    users = _load(given, found)
    own = {machine.name: machine for machine in users}
    joining.check(own, changes, found)
    tables = {machine.name: joining.tables_of(machine, found) for machine in (*built_in, *users)}
    rank = joining.ranking(own, found)
    if found.found:  # the rest is checked against the shipped profile, so that it is listed too
        changes = NO_CHANGES
    others = Changes(changes.origin, {k: v for k, v in changes.table.items() if k not in own})
    wrong: list[str] = []
    params = {name: joining.params_of(machine, changes, wrong) for name, machine in own.items()}
    if found.found or not (own or others.table):
        profile = profiles.default_profile()
    else:
        profile = profiles.resolve(others, joining.profile_base(own), own, wrong)
    program = CoachProgram(
        [*built_in, *users],
        signals=SIGNAL_TYPES,
        messages=profiles.shipped()["messages"],
        protocols=profiles.shipped()["ramps"],
        params={
            **dict.fromkeys((each.name for each in (*built_in, *flag.BY_REASON.values())), profile),
            **params,
        },
        mistakes=found,
    )
    program.profile, program.changes = profile, to_jsonable_python(changes.table)
    program.own, program.rank, program.tables = own, rank, tables
    program.stored_machines = {name: _stored(machine) for name, machine in own.items()}
    program.absent = frozenset(name for name, machine in own.items() if machine.is_stand_in)
    program.turned_off = frozenset(
        [name for name in FAILURE_MODES if not getattr(profile, name).enabled]
        + [name for name in own if not changes.table.get(name, {}).get(joining.ENABLED, True)]
    )
    program.lines = {line.key: line for line in _lines(program)}
    program.status_of = status_of
    _wire(program)
    return program


def _stored(machine: Machine[Any]) -> Mapping[str, Any]:
    if machine.definition is not None:
        return {"table": to_jsonable_python(machine.definition)}
    return {"outline": machine.outline or outline_of(machine)}


def _lines(program: CoachProgram) -> Iterable[Line]:
    """A briefing's sections come in this order, with the day's plan last."""
    yield from (replies.WELCOME, *safety.LINES)
    for name in program.rank:
        machine = program.machines[name]
        if isinstance(machine, FailureMode):
            yield from machine.lines
        else:
            owner = name if machine.outranks or joining.has_episodes(machine) else None
            yield from (own_machines.line_of(machine, key, owner) for key in machine.messages)
    yield from (*deletion_hold.LINES, *replies.LINES, *capsules.LINES, *kit.LINES, consent.LINE)
    yield from (Line("cap.reached", lasts_hours=0), Line(POINTER, lasts_hours=0), *briefing.LINES)
    yield from reminders.LINES


def _hear_failure_mode(machine: FailureMode, turn: Turn, trigger: str, detail: Any) -> bool:
    """A signal for a day that has closed opens no episode. During a pause an open episode still
    takes note of the person's signals, so that it can end when they resume, but it neither moves
    nor speaks."""
    person, said = turn.person, len(turn.to_say)
    paused = person.resting
    if paused and (person.dormant or not turn.replying):
        return False
    may_open = not turn.late or machine.opens_late
    may_move = not paused and (may_open or machine.name in person.episodes)
    taken = step.run(machine, turn, trigger, detail, may_move)
    if paused:
        del turn.to_say[said:]
    return taken


def _wire(program: CoachProgram) -> None:
    """Lists, for each trigger, the machines that are to be told of it."""
    direct: dict[str, Ear] = {
        name: partial(own_machines.hear if name in program.own else step.run, machine)
        for name, machine in program.machines.items()
    }
    direct |= {each.name: partial(step.run, each) for each in flag.BY_REASON.values()}
    careful = direct | {each.name: partial(_hear_failure_mode, each) for each in failure_modes()}

    @lru_cache(maxsize=512)
    def ears_while(late_or_resting: bool, *episodes: str) -> dict[str, list[Ear]]:
        def hears(machine: Machine[Any], key: str) -> bool:
            if machine.name in program.turned_off or machine is flag.FLAG:
                return False
            if isinstance(machine, FailureMode) and machine.name not in episodes:
                return key in step.routes_of(machine, CLOSED)
            # Intake itself tells the core machines of a signal, at their place in its order.
            return machine not in CORE or key not in program.signals

        ear = careful if late_or_resting else direct
        return {
            key: [ear[machine.name] for machine in machines if hears(machine, key)]
            for key, machines in program.listeners.items()
        }

    program.ear, program.ears_while = careful, ears_while
    program.ears = ears_while(True, *FAILURE_MODES)
