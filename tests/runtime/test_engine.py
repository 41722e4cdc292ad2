"""Machines with no coach, and what a `Controller` keeps of a subject that has only those."""

import asyncio
import json
import os
import subprocess
import sys
import time
from datetime import timedelta

import pytest

from handrail import (
    Controller,
    Engine,
    InputError,
    MachineError,
    ProfileError,
    StoreError,
    SyncEngine,
    VirtualClock,
)
from handrail.engine import runtime_of
from handrail.runtime import runtime
from tests.support import assert_journal_rebuilds, restored, sql

LOCK = {
    "name": "lock",
    "initial": "free",
    "params": {"lease": "1h"},
    "data": {"uses": 0},
    "signals": {"acquire": {}, "release": {}},
    "states": {
        "free": {"on": {"acquire": {"to": "held", "set": {"uses": "uses + 1"}}}},
        "held": {"on": {"release": {"to": "free"}}, "after": {"wait": "lease", "to": "free"}},
    },
}
JOB = {**LOCK, "name": "job", "signals": {"acquire": {}}}
JOB["states"] = {**LOCK["states"], "held": {"after": {"wait": "lease", "to": "free"}}}
PULSE = {
    "name": "pulse",
    "initial": "on",
    "subjects": "pulse-*",
    "data": {"beats": 0},
    "signals": {"start": {}, "note": {"n": "integer"}},
    "states": {"on": {"after": {"wait": "1s", "to": "on", "set": {"beats": "beats + 1"}}}},
}


def signal(subject, kind, **fields):
    return {"subject": subject, "type": kind, **fields}


async def test_any_name_is_free_and_timers_survive_a_restart(database):
    clock = VirtualClock()
    async with Engine(
        database, machines=[LOCK], params={"lock": {"lease": "5m"}}, clock=clock
    ) as e:
        for kind in ("acquire", "release"):
            await e.send(signal("door", kind))
        step = await e.send(signal("door", "acquire", id="third"))
        assert list(step.status.model_dump()) == ["subject", "machines", "next_timer"]
        assert step.status.next_timer == clock.now() + timedelta(minutes=5)
    async with Engine(database, clock=clock) as engine:
        await engine.advance(timedelta(minutes=5))
        assert await engine.send(signal("door", "acquire", id="third")) == step
        lock = (await engine.status("door")).machines["lock"]
        assert (lock.state, lock.data) == ("free", {"uses": 2})
        assert [each["type"] for each in await engine.export("door")] == [
            "acquire",
            "release",
            "acquire",
        ]
        await assert_journal_rebuilds(engine)
        assert await engine.erase("door")
        assert await engine.counts("lock") == {}


def test_an_engine_imports_nothing_of_the_coach_and_has_none_of_its_tables(tmp_path):
    script = f"""
import sys
import handrail.effects, handrail.machines
from handrail import SyncEngine
with SyncEngine("locks.db", machines=[{LOCK!r}]) as engine:
    engine.send({{"type": "acquire"}}), engine.history(), engine.find("lock")
print([name for name in sys.modules if name.startswith("handrail.handlers")])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"[]", b"")
    names = {name for (name,) in sql(tmp_path / "locks.db", "SELECT name FROM sqlite_master")}
    assert "instances" in names
    assert not names & {"user_state", "days", "flags", "texts", "coach_states"}


async def test_the_wrong_kind_of_database_is_refused_with_the_cure(database, tmp_path):
    async with Engine(database), Controller(tmp_path / "other.db"):
        with pytest.raises(StoreError, match="has no coach: open it with Engine"):
            await Controller(database).open()
        with pytest.raises(StoreError, match="has a coach: open it with Controller"):
            await Engine(tmp_path / "other.db").open()


def test_what_belongs_to_the_other_kind_is_refused_at_loading():
    with pytest.raises(MachineError, match=r"signals.release.*rename the signal, or run with no"):
        Controller(":memory:", machines=[LOCK])
    states = {**LOCK["states"], "free": {"coach": {"mode": "caretaker"}}}
    with pytest.raises(MachineError, match=r"states.free.coach: joins the coach"):
        Engine(":memory:", machines=[{**LOCK, "states": states}])
    with pytest.raises(ProfileError, match=r"lok: unknown machine; did you mean 'lock'"):
        Engine(":memory:", machines=[LOCK], params={"lok": {}})


async def test_a_controller_keeps_no_coaching_for_a_subject_until_it_meets_the_coach(tmp_path):
    path, size = tmp_path / "coach.db", "SELECT length(state) FROM subjects"
    async with Controller(path, machines=[JOB], clock=VirtualClock()) as coach:
        step = await coach.send(signal("job", "acquire", id="1"))
        assert await coach.send(signal("job", "acquire", id="1")) == step
        shown = json.loads((await coach.status("job")).model_dump_json())
        assert sorted(shown) == ["coached", "machines", "next_timer", "subject"]
        assert (step.status.mode, step.status.streak_days) == ("director", 0)
        assert sql(path, "SELECT handler_mode, streak_days FROM user_state") == [(None, None)]
        assert sql(path, size)[0][0] < 250
        step = await coach.send(signal("job", "check_in", mood=7))
        assert step.status.model_dump()["streak_days"] == 1
        assert step.status.machines["job"].state == "held"
        assert sql(path, "SELECT handler_mode FROM user_state") == [("director",)]
        await assert_journal_rebuilds(coach)


@pytest.mark.parametrize("kind", [Engine, Controller])
async def test_format_2_with_only_machines_opens_whole_as_either_kind(database, kind):
    """The release of format 2 wrote it: three hires, in the middle of their deadlines."""
    clock = VirtualClock("2025-01-06T10:00Z")
    async with kind(restored("format_2_machines", database), clock=clock) as engine:
        assert await engine.counts("hire") == {"out": 2, "back": 1}
        assert [each.subject for each in await engine.find("hire", state="out")] == ["a", "b"]
        first = await engine.send(signal("a", "taken", id="first"))
        assert [each.target for each in first.effects if each.kind == "transition"] == ["out"]
        assert "mode" not in (await engine.status("a")).model_dump()
        await engine.advance(timedelta(hours=4))
        assert await engine.counts("hire") == {"back": 1, "lost": 2}
        fees = [e.event async for e in engine.effects("billing", follow=False) if e.kind == "event"]
        assert fees == ["fee"]  # the other had been acknowledged
        assert (await engine.status("a")).machines["hire"].data == {"fees": 1}


async def test_format_2_with_a_coached_subject_is_not_for_an_engine(tmp_path):
    with pytest.raises(StoreError, match="has a coach"):
        await Engine(restored("format_2", str(tmp_path / "coach.db"))).open()


async def test_instances_are_found_by_state_longest_wait_first(database):
    states = {
        "open": {
            "parallel": True,
            "states": {
                "pay": {
                    "initial": "unpaid",
                    "states": {"unpaid": {"on": {"paid": {"to": "settled"}}}, "settled": {}},
                },
                "stock": {"initial": "picking", "states": {"picking": {}}},
            },
            "on": {"cancel": {"to": "cancelled"}},
        },
        "cancelled": {"final": True},
    }
    signals = {"placed": {}, "paid": {}, "cancel": {}}
    order = {"name": "order", "initial": "open", "signals": signals, "states": states}
    async with Engine(database, machines=[order], clock=VirtualClock()) as engine:

        async def found(**options):
            return "".join(each.subject for each in await engine.find("order", **options))

        for name in "dcba":
            await engine.send(signal(name, "placed"))
            await engine.advance(timedelta(hours=1))
        await engine.send(signal("c", "paid"))
        await engine.send(signal("b", "cancel"))
        assert await found(state="unpaid") == "da"
        assert await found(state="picking", older_than=timedelta(hours=2)) == "dc"
        assert (await found(state="pay"), await found(state="cancelled")) == ("dca", "b")
        first = await engine.find("order", limit=2)
        pages = [await found(after=each) for each in (first[-1], first[-1].cursor, "c")]
        assert ([each.subject for each in first], pages) == (["d", "c"], ["ab"] * 3)
        assert await engine.counts("order") == dict(unpaid=2, settled=1, picking=3, cancelled=1)  # noqa: C408
        query = "SELECT subject, state FROM instances ORDER BY subject"
        rows = await runtime_of(engine).read(lambda tx: tx.execute(query))
        assert rows == [("a", "open"), ("b", "cancelled"), ("c", "open"), ("d", "open")]
        with pytest.raises(InputError, match="did you mean 'unpaid'"):
            await found(state="unpayd")


async def test_a_long_backlog_lets_others_through_and_keeps_its_own_order(database):
    clock = VirtualClock()
    async with Engine(database, machines=[PULSE, JOB], clock=clock) as engine:
        await engine.send(signal("pulse-1", "start"))
        clock.set(timedelta(seconds=1000))
        late = [asyncio.create_task(engine.send(signal("pulse-1", "note", n=n))) for n in range(3)]
        await engine.send(signal("door", "acquire"))
        assert not any(each.done() for each in late)
        steps = await asyncio.gather(*late)
        assert [step.status.machines["pulse"].data["beats"] for step in steps] == [1000] * 3
        assert [each.get("n") for each in await engine.export("pulse-1")] == [None, 0, 1, 2]
        await assert_journal_rebuilds(engine)


async def test_timers_wait_for_a_system_clock_that_has_leapt(monkeypatch):
    monkeypatch.setattr(runtime, "POLL_SECONDS", 0.01)
    real = time.time_ns
    async with Engine(":memory:", machines=[LOCK]) as engine:
        await engine.send(signal("door", "acquire"))
        monkeypatch.setattr(time, "time_ns", lambda: real() + 2 * 3600 * 10**9)
        await asyncio.sleep(0.2)
        assert await engine.counts("lock") == {"held": 1}
        monkeypatch.setattr(runtime, "LEAP_WAIT_SECONDS", 0)
        async with asyncio.timeout(30):
            while await engine.counts("lock") != {"free": 1}:  # noqa: ASYNC110
                await asyncio.sleep(0.01)


@pytest.mark.parametrize("coached", [False, True])
async def test_a_users_machine_is_never_rewound(database, coached):
    clock = VirtualClock()
    start = clock.now()
    async with Controller(database, machines=[JOB], clock=clock) as coach:
        await coach.send(signal("me", "acquire"))
        if coached:
            await coach.send(signal("me", "check_in", mood=7))
        clock.set(timedelta(days=3))
        await coach.status()
        moves = [e for e in await coach.history(kinds=["transition"]) if e.machine == "job"]
        clock.set(start + timedelta(seconds=2))
        status = await coach.status()
        assert (status.machines["job"].state, status.streak_days) == ("free", int(coached))
        await coach.advance(timedelta(hours=2))
        assert [e for e in await coach.history(kinds=["transition"]) if e.machine == "job"] == moves
        assert await coach.counts("job") == {"free": 1}


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_a_file_that_was_made_empty_beforehand_becomes_private(tmp_path):
    (path := tmp_path / "made.db").touch()
    path.chmod(0o644)
    with SyncEngine(path):
        assert {each.stat().st_mode & 0o777 for each in tmp_path.iterdir()} == {0o600}
