"""`explain` with no coach."""

from datetime import timedelta

import pytest

from handrail import Controller, Engine, InputError, VirtualClock
from handrail.checks import past
from handrail.machines import Edge, Machine, State, Timer
from handrail.persistence.checkpoints import STEPS_BETWEEN
from tests.cli.in_process import handrail
from tests.diagrams.conftest import FULFILMENT

START = "2025-03-03T09:00Z"
DOOR = {
    "name": "door",
    "initial": "shut",
    "data": {"n": 0},
    "signals": {"push": {}},
    "states": {
        "shut": {"on": {"push": {"if": "n >= 0", "to": "open", "set": {"n": "n + 1"}}}},
        "open": {"after": {"wait": "1m", "to": "shut"}},
    },
}


async def test_regions_history_and_work(database):
    async with Engine(database, machines=[FULFILMENT], clock=VirtualClock(START)) as engine:
        await engine.send({"subject": "order-1", "type": "added", "price": "9.90"})
        for signal in ("placed", "found", "hold"):
            await engine.advance(timedelta(minutes=1))
            await engine.send({"subject": "order-1", "type": signal})
        held = await engine.explain("order-1")
        before = await engine.explain("order-1", at="2025-03-03T09:02:30")
        await engine.send({"subject": "cart", "type": "found"})
        assert (await engine.explain("cart")).would_change == ["fulfilment is only for order-*."]
        with pytest.raises(InputError, match="before the subject's first signal"):
            await engine.explain("order-1", at="2025-03-01")
    assert [(each.trigger, each.target) for each in held.guards] == [
        ("go_on", "open"),
        ("cancel", "cancelled"),
    ]
    (it,) = before.machines
    assert (it.state, it.states) == ("open", ["charging", "reserved"])
    assert [(job.work, job.state) for job in it.jobs] == [("charge", "charging")]
    assert [(each.guard, each.values) for each in it.taken] == [
        ("total > 0", {"total": "9.90"}),
        ("a found signal", {}),
    ]
    assert [each.asked_on for each in before.guards[3:]] == [
        ["a hold signal"],
        ["open being done"],
        ["a cancel signal"],
    ]
    assert "mode" not in before.model_dump()
    shown = handrail("explain", "-s", "order-1", "--db", database, "--at", "2025-03-03T09:02:30")
    assert "Active: charging, reserved" in shown.stdout


@pytest.mark.parametrize("opened", [Engine, Controller])
async def test_no_more_is_read_or_decided_of_a_long_history(opened, monkeypatch):
    async with opened(":memory:", machines=[DOOR], clock=(clock := VirtualClock(START))) as engine:
        start = clock.now()
        for _ in range(900):
            await engine.send({"type": "push"})
            await engine.advance(timedelta(minutes=2))
        read, rebuild = [], past.journal.rebuild
        monkeypatch.setattr(
            past.journal, "rebuild", lambda *a, **k: (read.append(t) or t for t in rebuild(*a, **k))
        )
        for rounds in (600, 850, 900):
            read.clear()
            at = start + timedelta(minutes=2 * rounds, seconds=-90) if rounds < 900 else None
            (door,) = (await engine.explain(at=at)).machines
            assert door.data == {"n": rounds}
            assert {"n": rounds - 1} in [each.values for each in door.taken]
            assert STEPS_BETWEEN <= len(read) <= 2 * STEPS_BETWEEN + 1


async def test_a_past_moment_after_a_checkpoint_needs_no_code(tmp_path):
    shuts = Timer("shuts", wait="1h")
    ways = [Edge("shut", "push", "open"), Edge("open", shuts, "shut")]
    door = Machine("door", ["shut", State("open", timers=shuts)], ways, signals={"push": {}})
    async with Engine(
        tmp_path / "db", machines=[door], clock=(clock := VirtualClock(START))
    ) as engine:
        for _ in range(2 * STEPS_BETWEEN):
            await engine.send({"type": "push"})
        await engine.advance(timedelta(hours=2))
        await engine.send({"type": "push"})
        (it,) = (await engine.explain()).machines
    assert [each.target for each in it.taken] == ["open", "shut", "open"]
    async with Engine(tmp_path / "db", clock=clock) as engine:
        found = await engine.explain(at="2025-03-03T10:30")
    assert (found.missing, found.machines[0].state) == (["door"], "shut")
