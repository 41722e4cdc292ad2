"""`explain` for users' machines, and for the built-in ones that store no moves."""

import re
import tomllib
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from handrail import Controller, VirtualClock
from handrail.machines import Coach, Edge, Machine, State, Timer, guard
from handrail.runtime import journal
from tests.cli.in_process import handrail
from tests.handlers.review.test_explain import march, standing

APPROVAL = """
name = "approval"
initial = "alive"
params = { limit = 50.0, patience = "2h" }
data = { spent = 0.0 }
signals = { tool_called = { cost = "number" }, approved = {} }
messages.nudge.text = ["Still waiting."]
states.halted.final = true

[states.alive]
initial = "working"
after = { wait = "30d", to = "halted" }

[states.alive.states.working]
on.tool_called = [
  { if = "spent + signal.cost > limit", to = "waiting" },
  { set = { spent = "spent + signal.cost" } },
]

[states.alive.states.waiting]
on.approved = { to = "working", set = { spent = "0" } }
after = [{ wait = "patience", to = "halted" }, { wait = "30m", do = { say = "nudge" } }]
"""
FLARE = """
name = "pain_flare"
initial = "calm"
signals.check_in = { pain = "number?" }
ramps.flare_recovery = [{ cap = 2, tasks = ["mood_log"] }]
states.calm.on.check_in = { if = "signal.pain >= 7", to = "flare" }
messages.ask = { text = ["How does it feel?"], tags = ["feelings"] }

[states.flare]
enter.say = "ask"
coach = { mode = "caretaker", forbid = ["feelings"], intensity = 1 }
on.check_in = { if = "signal.pain <= 3", to = "calm", do = { activate = "flare_recovery" } }
"""
COACHING = re.compile(r"coach|\bmode|director|streak|weekend|depress|episode|dormant", re.I)


@dataclass
class Knocks:
    heard: list[int] = field(default_factory=list)


@guard("it is loud", lambda turn: {"loudness": turn.signal.loudness, "heard": turn.data.heard})
def is_loud(turn):
    return turn.signal is None or turn.signal.loudness > 5


SHUTS = Timer("shuts", wait="1h")
DOOR = Machine(
    "door",
    ["shut", State("open", timers=SHUTS, restricts=Coach(mode="caretaker"))],
    [
        Edge("shut", "knock", "open", is_loud, lambda turn: turn.data.heard.append(1)),
        Edge("open", SHUTS, "shut", is_loud),
    ],
    data=Knocks,
    signals={"knock": {"loudness": "number"}},
)


@pytest.fixture
def clock():
    return VirtualClock(march(3, 9))


def opened(db, clock, *definitions, **more):
    machines = [tomllib.loads(each) if isinstance(each, str) else each for each in definitions]
    return Controller(db, clock=clock, machines=machines, **more)


def shown(db, at, *more):
    done = handrail("explain", "--db", db, "--at", at.isoformat(), *more)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


async def spend(coach, *costs):
    for cost in costs:
        await coach.send({"type": "tool_called", "cost": cost})


async def test_where_a_machine_stands_and_what_could_move_it(database, clock):
    async with opened(database, clock, APPROVAL) as coach:
        await spend(coach, 20)
        over, add, _ = (await coach.explain()).guards
        await coach.advance(march(3, 10))
        await spend(coach, 40)
        found = await coach.explain()
        await coach.advance(march(3, 11))
        later = await coach.explain()
    assert (over.guard, over.values) == ("spent + signal.cost > limit", {"spent": 20, "limit": 50})
    assert (add.guard, add.stays, add.does) == ("otherwise", True, ["spent = spent + signal.cost"])
    (it,) = found.machines
    assert (it.state, it.parents, it.since) == ("waiting", ["alive"], march(3, 10))
    assert it.data == {"spent": 20}
    assert [each.values for each in it.taken] == [{"spent": 20, "signal.cost": 40, "limit": 50}]
    assert [(due.timer, due.at) for due in it.timers] == [
        ("a wait of 30m", march(3, 10) + timedelta(minutes=30)),
        ("a wait of patience (2h)", march(3, 12)),
        ("a wait of 30d", march(3, 9) + timedelta(30)),
    ]
    assert len(found.guards) == len(later.guards) + 1 == 4  # the nudge has fired


async def test_moves_of_one_instant_keep_their_own_values(clock):
    async with opened(":memory:", clock, APPROVAL) as coach:
        for cost in (60, 70, 80, 90):
            await spend(coach, cost)
            await coach.send({"type": "approved"})
        taken = (await coach.explain()).machines[0].taken
    assert [each.values.get("signal.cost") for each in taken] == [None, 80, None, 90, None]


async def test_a_subject_that_is_not_coached_hears_nothing_of_coaching(tmp_path, clock):
    async with opened(tmp_path / "db", clock, APPROVAL, FLARE) as coach:
        await spend(coach, 60)
        await coach.send({"type": "pause"})
        await coach.advance(march(3, 10))
        found = await coach.explain()
        await coach.send({"subject": "idle", "type": "tick"})
        idle = await coach.explain("idle")
    assert (found.coached, [held.rule for held in found.withheld]) == (False, ["G9"])
    assert found.would_change == ["The pause ends with a resume signal."]
    assert (idle.summary, idle.machines) == ("No machine has started.", [])
    assert "approval starts with a tool_called signal or an approved signal." in idle.would_change
    text = shown(tmp_path / "db", march(3, 10))
    assert "waiting (in alive) since Mon 03 Mar 2025, 09:00" in text
    assert "It saw spent: 0; signal.cost: 60; limit: 50" in text
    assert "identity" not in text.lower()
    assert not COACHING.search(text)


async def test_a_coach_table_gives_the_modes_reason_and_says_what_it_withheld(clock):
    async with opened(":memory:", clock, FLARE) as coach:
        await coach.send({"type": "check_in", "mood": 6})
        before = await coach.explain()
        await coach.send({"type": "check_in", "pain": 8})
        await coach.advance(march(4, 9))
        during = await coach.explain()
        await coach.send({"type": "check_in", "pain": 1})
        after = await coach.explain()
    assert (
        "pain_flare opens given this: a check_in signal, if signal.pain >= 7. "
        "The mode would then be caretaker."
    ) in before.would_change
    assert during.summary.endswith("pain_flare is open, and care comes before everything else.")
    assert standing(during, "pain_flare").restricts == [
        "it asks for caretaker mode",
        "no question about feelings",
        "no task above intensity 1",
    ]
    assert during.would_change[0].endswith("<= 3. The mode would then be recovery_ramp.")
    assert (after.mode, standing(after, "pain_flare").restricts) == ("recovery_ramp", [])
    assert during.withheld == after.withheld
    assert [(held.rule, held.machines) for held in after.withheld] == [("G11", ["pain_flare"])]


async def test_a_past_moment_has_the_definition_and_params_of_its_time(database, clock):
    async with opened(database, clock, APPROVAL) as coach:
        await spend(coach, 60)
    clock.set(march(3, 10))
    second = "version = 2\nmigrate.1.waiting = 'asking'" + APPROVAL.replace("waiting", "asking")
    params = {"approval": {"limit": 5.0, "patience": "3h"}}
    async with opened(database, clock, second, profile=params) as coach:
        then, now = [(await coach.explain(at=at)).machines[0] for at in (march(3, 9), None)]
    assert (then.state, then.timers[1].timer) == ("waiting", "a wait of patience (2h)")
    assert (now.state, now.timers[0].at) == ("asking", march(3, 12))
    assert [(each.target, each.guard, each.values.get("limit")) for each in now.taken] == [
        ("waiting", "spent + signal.cost > limit", 50),
        ("asking", "a new version of the machine", None),
    ]


async def test_what_is_turned_off_cannot_fire(database, clock):
    async with opened(database, clock, FLARE) as coach:
        await coach.send({"type": "check_in", "pain": 9})
    off = {name: {"enabled": False} for name in ("pain_flare", "work_stress")}
    async with opened(database, clock, profile=off) as coach:
        found = await coach.explain()
    assert "turned it off" in standing(found, "pain_flare").reason
    assert not off.keys() & {each.machine for each in found.guards}


async def test_a_sees_that_needs_a_signal_harms_nothing(clock):
    async with opened(":memory:", clock, DOOR) as coach:
        await coach.send({"type": "app_opened"})
        await coach.send({"type": "knock", "loudness": 9})
        await coach.advance(march(3, 11))
        found = await coach.explain()
        assert await coach.explain(at=found.at) == found
    door = standing(found, "door")
    assert [each.values for each in door.taken] == [{"loudness": 9, "heard": []}, {}]
    assert [each.values for each in found.guards if each.machine == "door"] == [None]


async def test_a_missing_python_machine_is_named_and_the_rest_is_shown(tmp_path, clock):
    db = tmp_path / "db"
    async with opened(db, clock, DOOR) as coach:
        await coach.send({"type": "app_opened"})
        await coach.send({"type": "knock", "loudness": 9})
    clock.set(march(3, 11))  # its timer is overdue
    async with opened(db, clock) as coach:
        now, then = await coach.explain(), await coach.explain(at=march(3, 9))
    for found in (now, then):
        door = standing(found, "door")
        assert (found.missing, found.mode, door.state) == (["door"], "caretaker", "open")
        assert "door is written in Python" in found.summary
        assert [each.guard for each in door.taken] == ["it is loud"]
    assert [standing(each, "door").data for each in (now, then)] == [{"heard": [1]}, None]
    assert standing(now, "door").timers[0].at == march(3, 10)
    assert "It saw loudness: 9" in shown(db, march(3, 9), "--machine", f"{__name__}:DOOR")


async def test_a_history_of_timers_alone_is_too_long_to_replay_too(clock, monkeypatch):
    beat = {"after": {"wait": "1s", "if": "state == 'on'", "to": "on"}, "on": {"go": {}}}
    pulse = {"name": "beat", "initial": "on", "signals": {"go": {}}, "states": {"on": beat}}
    async with opened(":memory:", clock, APPROVAL, pulse) as coach:
        await spend(coach, 60)
        await coach.send({"type": "go"})
        await coach.advance(timedelta(seconds=30))
        monkeypatch.setattr("handrail.checks.explain.MOST_EFFECTS_REPLAYED", 20)
        monkeypatch.setattr("handrail.checks.past.EFFECTS_SEARCHED", 10)
        monkeypatch.delattr(journal, "read_entries")
        approval, beating = (await coach.explain()).machines
    assert [(each.target, each.values) for each in approval.taken] == [("waiting", None)]
    assert [each.guard for each in beating.taken] == ["state == 'on'"] * 5


async def test_a_rest_a_ramp_and_a_hold_are_told_from_their_machines(clock):
    async with opened(":memory:", clock) as coach:
        await coach.send({"type": "work_stress_reported"})
        await coach.send({"type": "check_in", "exec_function": "high"})
        running = await coach.explain()
        await coach.advance(march(3, 10))
        await coach.send({"type": "deletion_requested"})
        await coach.advance(march(3, 11))
        await coach.send({"type": "pause", "until": "2025-03-09T12:00"})
        found = await coach.explain()
    assert any("ramp is on day 1 of 2. It moves on" in each for each in running.would_change)
    assert [(each.machine, each.state, each.since) for each in found.background] == [
        ("rest", "paused", march(3, 11)),
        ("ramp", "standing_still", march(3, 10)),
        ("deletion_hold", "cooling", march(3, 10)),
    ]
    assert [due.at for each in found.background for due in each.timers] == [
        march(9, 12),
        march(5, 10),
    ]
    assert found.would_change[0].startswith("The pause ends with a resume signal, or on Sun 09 Mar")
    assert "A held deletion can be confirmed from Wed 05 Mar 2025, 10:00." in found.would_change
