"""Care that does not wait for the mode to change."""

import pytest

from handrail import Controller, VirtualClock, read_text
from tests.life import Life
from tests.machines.definitions import PAIN_FLARE
from tests.support import of_kind


@pytest.mark.parametrize(
    ("signal", "days_later", "is_pressed"),
    [
        ({"type": "check_in", "mood": 7}, 0, True),
        ({"type": "check_in", "mood": 1}, 0, False),
        ({"type": "check_in", "mood": 1}, 1, False),
        ({"type": "journal", "text": "Everything feels hopeless."}, 0, False),
    ],
)
async def test_consent_to_pressure_waits_while_someone_is_very_low(
    life, signal, days_later, is_pressed
):
    await life.send("settings", tone="firm", reward_gating=True, watched_domains=["voice"])
    await life.moods(1, [7] * 9)
    await life.send("task_completed", task="posture")
    await life.at(10)
    await life.coach.send(signal)
    await life.at(10 + days_later)
    (answer,) = of_kind((await life.send("reward_requested", reward="session")).effects, "answer")
    step = await life.send("activity", activity="building", minutes=250)
    tags = [tag for message in of_kind(step.effects, "message") for tag in message.tags]
    assert (answer.code == "gated", "pressure" in tags) == (is_pressed, is_pressed)


async def test_a_long_low_that_is_reported_in_a_pause_opens_a_flag(life):
    await life.send("check_in", mood=6)
    await life.send("pause")
    await life.moods(2, [1] * 11)
    assert await life.flags() == [("long_low", 12)]


async def test_a_dial_that_was_turned_down_with_a_reason_counts_towards_no_crisis(life):
    for hour, change in enumerate(({"level": 4}, {"level": 2, "reason": "ill"}, {"level": 1}), 11):
        await life.at(1, hour)
        step = await life.send("dial_changed", **change)
    assert step.status.open_failure_modes == []


async def test_a_late_signal_to_a_users_machine_protects_the_days_since():
    clock = VirtualClock("2025-03-03T00:00Z")
    async with Controller(":memory:", machines=[PAIN_FLARE], clock=clock) as coach:
        await (life := Life(coach, clock)).moods(1, [6] * 8)
        await life.at(11)
        status = (await life.send("check_in", mood=5, pain=8, at="2025-03-10T12:00")).status
    assert (status.streak_days, status.open_failure_modes) == (8, ["pain_flare"])


def test_a_wish_not_to_wake_tomorrow_is_risk_in_spanish_too():
    assert read_text("No quiero despertar mañana").risk
    assert not read_text("No quiero despertarme mañana temprano").risk
