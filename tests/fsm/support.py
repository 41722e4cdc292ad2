"""A small host for machines that come from files, with no coach in it."""

import tomllib
from types import SimpleNamespace
from typing import ClassVar, Literal

import pytest

from handrail.fsm import step
from handrail.fsm.errors import MachineError, Mistakes
from handrail.fsm.loader import Definition, load
from handrail.fsm.program import Host, Program
from handrail.fsm.signals import Signal
from handrail.fsm.subject import Subject
from handrail.fsm.triggers import Occasion, Timer
from handrail.fsm.turn import Turn
from handrail.fsm.values import Type

APPROVAL = """
name = "approval"
version = 1
initial = "working"

[params]
limit = 50.0
patience = "2h"

[data]
spent = 0.0

[signals]
tool_called = { cost = "number" }
approved = { by = "label" }

[states.working]
on.tool_called = [
  { if = "spent + signal.cost > limit", to = "waiting" },
  { set = { spent = "spent + signal.cost" } },
]
after = { silence = "10m", to = "halted" }

[states.waiting]
enter = { emit = "ask_human", with = { spent = "spent" } }
on.approved = { to = "working", set = { spent = "0" } }
after = { wait = "patience", to = "halted" }

[states.halted]
final = true
enter = [{ emit = "stop_agent" }, { snapshot = "halted" }]

[promises]
never = ["spent > limit"]
"""

FLARE = """
name = "flare"
version = 2
initial = "calm"
outranks = "approval"
data = { flares = 0, worst = 0.0, where = "", seen = [], warned = false }
params = { watched = ["back", "knee"], steps = [1, 2.5] }
signals = { check_in = { pain = "number?" }, hurt = { part = ["back", "knee", "head"] } }
messages."flare.gentle".text = ["Rest is the plan."]
ramps.recovery = [{ cap = 2 }]
migrate.1 = { sore = "sharp" }
promises.never = "state == 'calm' and signal.pain >= 7"

[states.calm]
on.check_in = { if = "signal.pain >= 7", to = "flare", set = { flares = "flares + 1" } }
on.hurt = { if = "signal.part in watched", set = { where = "signal.part", seen = "watched" } }
on."approval.halted" = { if = "status.mode != 'caretaker'", set = { warned = true } }

[states.flare]
initial = "sharp"
coach = { mode = "caretaker" }
enter = [{ say = "flare.gentle" }, { emit = "flared", with = { pain = "signal.pain" } }]
exit = { activate = "recovery" }
on.check_in = [
  { if = "signal.pain <= 3", to = "calm" },
  { set = { worst = "max(worst, signal.pain ** 2 / flares)" } },
]
states.sharp.on.day_closed = { to = "dull" }
states.dull.after = [{ wait = "1d" }, { silence = "2d" }, { wait = "3d", to = "calm" }]
"""


class CheckIn(Signal):
    text_field: ClassVar[str | None] = "note"

    type: Literal["check_in"] = "check_in"
    mood: float | None = None
    note: str | None = None


HOST = Host(
    signals={"check_in": CheckIn},
    occasions={"day_closed": Occasion("day_closed", "the close of a day")},
    status={
        "mode": Type("label", labels=("director", "caretaker")),
        "streak": Type("integer", optional=True),
        "troubles": Type("list", labels=("stress", "illness")),
    },
)


class HostTurn(Turn):
    status = SimpleNamespace(mode="director", streak=None, troubles=["stress"])


def program_of(*sources, others=()):
    """Each source is TOML or a table."""
    tables = [tomllib.loads(each) if isinstance(each, str) else each for each in sources]
    definitions = [Definition(f"file{n}.toml", table) for n, table in enumerate(tables, 1)]
    mistakes = Mistakes()
    machines = load(definitions, others, HOST, mistakes)
    return Program([*others, *machines], signals=HOST.signals, mistakes=mistakes)


def mistakes_in(*sources):
    with pytest.raises(MachineError) as refused:
        program_of(*sources)
    return refused.value.mistakes


def timer_keys(machine):
    return [on.key for edge in machine.edges for on in edge.on if isinstance(on, Timer)]


class Run:
    """One subject of a program."""

    def __init__(self, program):
        self.program, self.subject = program, Subject("me", "origin", 0.0)

    def send(self, kind, **fields):
        return self.put(kind, self.program.parse({"type": kind, **fields}))

    def put(self, key, signal=None):
        turn = HostTurn(self.subject, self.program, 0.0)
        turn.signal, turn.trace = signal, []

        def tell(key):
            timed = [m for m in self.program.machines.values() if key in timer_keys(m)]
            for machine in self.program.listeners.get(key, timed):
                step.run(machine, turn, key)

        tell(key)
        step.spread_entries(turn, tell)
        return turn

    def __getitem__(self, machine):
        return self.subject.machines[machine]
