"""Builds the program: the built-in machines, the users' machines, and a profile over both."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any

from pydantic_core import to_jsonable_python

from handrail.fsm import setup, step, values
from handrail.fsm.errors import Mistakes
from handrail.fsm.machine import Machine
from handrail.fsm.program import Host
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import NO_CHANGES, Changes, Given, MachineSource
from handrail.fsm.stored import OnDemand
from handrail.handlers import joining, own_machines
from handrail.handlers.care import replies, safety
from handrail.handlers.daily import briefing, reminders
from handrail.handlers.decide import RunnableCoach
from handrail.handlers.failure_modes.episodes import CLOSED, FailureMode
from handrail.handlers.identity import agents
from handrail.handlers.keepsakes import capsules, consent, kit
from handrail.handlers.machines import deletion_hold, flag
from handrail.handlers.machines.dose import DOSE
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
from handrail.handlers.profile.profile import ProfileSource
from handrail.handlers.speaking.lines import Line
from handrail.handlers.speaking.speaker import POINTER
from handrail.handlers.vocabulary import FAILURE_MODES, MODES

CORE: tuple[Machine[Any], ...] = (
    MODE,
    *agents.MACHINES,
    RISK,
    flag.FLAG,
    REST,
    RAMP,
    DOSE,
    deletion_hold.DELETION_HOLD,
)
_MODE = {"mode": values.Type("label", labels=MODES)}


def failure_modes() -> list[FailureMode]:
    """Highest priority first."""
    package = "handrail.handlers.failure_modes"
    return [import_module(f"{package}.{name}").FAILURE_MODE for name in FAILURE_MODES]


class Setup(setup.Setup):
    """The same for the coach, whose changes are to a profile."""

    host = Host(SIGNAL_TYPES, occasions.PUBLIC, values.types_of_model(Status, ["subject"]) | _MODE)

    def program(self, stored: Runnable | None = None) -> CoachProgram:
        program: CoachProgram = super().program(stored)
        found = Mistakes()
        for given in self.machines:
            joining.check_declarations(program.own[str(setup.name_of(given))], found)
        found.refuse()
        return program

    @classmethod
    def build(cls, changes: Changes, given: Sequence[Given]) -> CoachProgram:
        return default_program() if changes is NO_CHANGES and not given else _build(changes, given)

    @classmethod
    def restore(cls, body: str, python: Mapping[str, Machine[Any]] | None = None) -> CoachProgram:
        is_default = json.loads(body) == {"profile": {}, "machines": []}
        return default_program() if is_default else super().restore(body, python)


def load_program(
    profile: ProfileSource | CoachProgram | None = None,
    machines: MachineSource | Iterable[MachineSource] | None = None,
) -> CoachProgram:
    return Setup.of(profile, machines).program()


@cache
def default_program() -> CoachProgram:
    return _build(NO_CHANGES, ())


def _build(changes: Changes, given: Sequence[Given]) -> CoachProgram:
    found, built_in = Mistakes(), [*failure_modes(), *CORE]
    users = setup.load(given, Setup.host, found)
    own = {machine.name: machine for machine in users}
    joining.check(own, changes, found)
    tables = OnDemand(lambda name: joining.tables_of(own[name], found))
    tables |= {m.name: joining.tables_of(m, found) for m in (*built_in, *users) if not m.is_checked}
    rank = joining.ranking(own, found)
    if found.found:  # the rest is checked against the shipped profile, so that it is listed too
        changes = NO_CHANGES
    others = Changes(changes.origin, {k: v for k, v in changes.table.items() if k not in own})
    wrong: list[str] = []
    params = {name: setup.params_of(each, changes, wrong, found) for name, each in own.items()}
    if found.found or not (own or others.table):
        profile = profiles.default_profile()
    else:
        profile = profiles.resolve(others, joining.profile_base(own), own, wrong)
    program = RunnableCoach(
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
    program.turned_off = setup.turned_off(own, changes).union(
        name for name in FAILURE_MODES if not getattr(profile, name).enabled
    )
    program.lines = {line.key: line for line in _lines(program)}
    _wire(program)
    return program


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
