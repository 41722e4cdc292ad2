"""The standalone classes, and that they decide as the controller does."""

import asyncio
import json
import math
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import (
    Controller,
    CrisisProtocol,
    CrisisProtocolResult,
    IdentityContinuityMonitor,
    IdentityCrisisEvent,
    IdentityStatus,
    SelfEgoNode,
    SignalError,
    SuggestedAction,
    VirtualClock,
)
from handrail.handlers.assembly import load_program
from handrail.handlers.live.kind import COACH
from handrail.runtime.replay import MemoryRun
from handrail.signals import IdentityReading
from tests.support import MONDAY, of_kind


@pytest.mark.parametrize(
    ("coherence", "status"),
    [
        (1, "Healthy"),
        (0.900000001, "Healthy"),
        (0.9000000001, "Warning"),
        (0.7, "Warning"),
        (0.6999999999, "Warning"),
        (0.69, "Degraded"),
        (0.5, "Degraded"),
        (0.499, "Critical"),
        (0, "Critical"),
    ],
)
def test_the_bands(coherence, status):
    assert IdentityContinuityMonitor().observe(coherence).current_status == IdentityStatus(status)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"purpose": [1, 1]}, math.sqrt(0.5)),
        ({"purpose": [2, 0], "synchrony": 0.8}, 0.8),
        ({"purpose": [1, 0], "phases": [0, math.pi / 2]}, math.sqrt(0.5)),
        ({"purpose": [1, 0], "synchrony": 0}, 0),
        ({"purpose": [-1, 0]}, 0),
        ({"purpose": [1e-9, 0]}, 0),
        ({"purpose": [1.7e308, 1.7e308]}, math.sqrt(0.5)),
        ({"purpose": [0, 0, 1], "anchor": True, "synchrony": 0.1}, 1),
    ],
)
def test_coherence_from_vectors(second, expected):
    monitor = IdentityContinuityMonitor()
    assert monitor.observe([1, 0], synchrony=0.2).identity_coherence == 1
    assert monitor.observe(**second).identity_coherence == pytest.approx(expected)


@pytest.mark.parametrize(
    ("reading", "field"),
    [
        ({"purpose": [1, 0, 0]}, "purpose"),
        ({"purpose": [1, math.nan]}, "purpose"),
        ({"purpose": [1, 0], "synchrony": 1.5}, "synchrony"),
        ({"purpose": [1, 0], "coherence": 1}, "coherence"),
        ({"coherence": math.inf}, "coherence"),
        ({}, "coherence"),
    ],
)
def test_a_bad_reading_is_refused_and_changes_nothing(reading, field):
    monitor = IdentityContinuityMonitor()
    monitor.observe([1, 0])
    with pytest.raises(SignalError) as refusal:
        monitor.observe(**reading)
    assert refusal.value.field == field
    assert monitor.observe([1, 0]).identity_coherence == 1


def test_the_detections_flags():
    monitor = IdentityContinuityMonitor()
    flags = ("status_changed", "entering_crisis", "entering_critical", "recovering")
    seen = [monitor.observe(coherence) for coherence in (0.95, 0.8, 0.3, 0.2, 0.6, 0.95, 0.1)]
    assert [[flag for flag in flags if getattr(each, flag)] for each in seen] == [
        [],
        ["status_changed", "entering_crisis"],
        ["status_changed", "entering_critical"],
        [],
        ["status_changed", "recovering"],
        ["status_changed", "recovering"],
        ["status_changed", "entering_crisis", "entering_critical"],
    ]


async def test_the_cooldown_must_pass_in_full_and_recovery_does_not_reset_it():
    clock = VirtualClock(MONDAY)
    monitor, protocol = IdentityContinuityMonitor(clock=clock), CrisisProtocol(SelfEgoNode())
    results = []
    for seconds, coherence in [(0, 0.3), (5, 0.95), (24.999, 0.3), (0.001, 0.3)]:
        clock.set(timedelta(seconds=seconds))
        results.append(await protocol.execute(monitor.observe(coherence), monitor))
    assert [result.event_emitted for result in results] == [True, False, False, True]
    assert results[2].actions[-1].remaining == 0.001
    assert "entered critical" in results[2].event.reason
    assert "remains critical" in results[3].event.reason


async def test_concurrent_critical_detections_emit_once():
    emitted, ego = [], SelfEgoNode([0.5] * 13)
    monitor, protocol = IdentityContinuityMonitor(), CrisisProtocol(ego, on_event=emitted.append)
    detection = monitor.observe(0.3)
    results = await asyncio.gather(*(protocol.execute(detection, monitor) for _ in range(100)))
    assert sum(result.event_emitted for result in results) == len(emitted) == 1
    assert len(ego.identity_trajectory) == 100
    assert ego.identity_trajectory[0][:2] == ((0.5,) * 13, "IC=0.3000, Healthy -> Critical")


def test_the_trajectory_keeps_the_latest_thousand():
    ego = SelfEgoNode()
    for number in range(1005):
        ego.record_purpose_snapshot(str(number))
    assert [ego.identity_trajectory[end].context for end in (0, -1)] == ["5", "1004"]


def test_a_workspace_event_keeps_the_coherence_statuses_and_reason():
    event = IdentityCrisisEvent.from_detection(IdentityContinuityMonitor().observe(0.3), MONDAY)
    assert event.to_workspace_event() == {
        "event": "identity_critical",
        "identity_coherence": 0.3,
        "previous_status": "Healthy",
        "current_status": "Critical",
        "reason": event.reason,
        "timestamp": "2025-01-06T09:00:00Z",
    }


@given(st.lists(st.tuples(st.integers(0, 40), st.floats(0, 1)), min_size=1, max_size=6))
def test_the_monitor_and_the_controller_agree(readings):
    async def compare():
        clock = VirtualClock(MONDAY)
        monitor, protocol = IdentityContinuityMonitor(clock=clock), CrisisProtocol(SelfEgoNode())
        for seconds, coherence in readings:
            clock.set(timedelta(seconds=seconds))
            at = clock.now().timestamp()
            signal = IdentityReading(coherence=coherence)
            (effect,) = of_kind(run.receive(signal, at, at), "identity")
            alone = await protocol.execute(monitor.observe(coherence), monitor)
            assert CrisisProtocolResult.model_validate(effect.model_dump()) == alone

    run = MemoryRun(load_program(), COACH)
    asyncio.run(compare())


async def test_an_agent_has_no_calendar_and_gets_no_messages():
    async with Controller(":memory:", clock=VirtualClock(MONDAY)) as coach:
        step = await coach.send({"type": "identity_reading", "coherence": 0.1})
        await coach.advance(timedelta(days=10))
        assert [e.kind for e in step.effects] == ["transition", "snapshot", "event", "identity"]
        assert await coach.history() == step.effects
        assert (step.status.mode, step.status.next_timer) == ("director", None)


def test_suggested_actions():
    assert SuggestedAction.default() is SuggestedAction() is SuggestedAction.CONTINUE
    assert [SuggestedAction(json.loads(json.dumps(a))) for a in SuggestedAction] == list(
        SuggestedAction
    )
    assert len({action.description for action in SuggestedAction}) == 7
    assert SuggestedAction.PRUNE.tools == ()


async def test_a_profile_can_replace_the_tool_hints():
    profile = {"pulse": {"actions": {"ready": {"tools": ["next_ticket"]}}}}
    async with Controller(":memory:", profile=profile) as coach:
        (effect,) = (await coach.send({"type": "pulse", "entropy": 0, "coherence": 1})).effects
    assert (effect.action, effect.tools) == ("ready", ["next_ticket"])
