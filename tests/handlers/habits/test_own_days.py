"""Weekends, working hours and days that are the person's own."""

import pytest

from tests.support import of_kind


@pytest.mark.parametrize(
    ("weekend", "evenings"),
    [(["friday", "saturday"], [4, 5, 6]), (["sunday", "monday"], [1, 6, 7]), ([], [])],
)
async def test_the_weekend_starts_the_evening_before_its_first_day(life, weekend, evenings):
    await life.send("settings", weekend_days=weekend)
    found = []
    for day in range(1, 8):
        await life.at(day, 19)
        found += [day] * (await life.send("check_in", mood=7)).status.weekend
    assert found == evenings


async def test_work_stress_follows_a_night_shift(life):
    await life.send("settings", work_hours=["22:00", "06:00"], quiet_hours=["09:00", "16:00"])
    await life.at(1, 23)
    step = await life.send("check_in", exec_function="low", anxiety=8, energy=7)
    assert step.status.mode == "work_stress"
    await life.at(2, 20)
    assert [each.at.hour for each in await life.messages("work.evening")] == [7]


async def test_a_day_that_starts_late_is_named_for_the_next_date(life):
    await life.send("settings", day_start="23:00", timezone="UTC", rest_days=["wednesday"])
    for day in (1, 2, 4, 5):
        await life.at(day)
        status = (await life.send("check_in", mood=7)).status
    assert (status.streak_days, status.streak_break_count) == (4, 0)
    assert str((await (await life.at(5, 23.5)).coach.today()).date) == "2025-03-08"
    assert await life.days_of("briefing.plan") == [2, 4, 5]


async def test_a_pause_a_withdrawal_and_a_deletion_count_however_old(life):
    await life.send("settings", tone="firm", research=True)
    await life.send("evidence_added", evidence_id="p", item_type="photo")
    await life.at(60)
    old = "2025-03-10T10:00Z"
    await life.send("settings", tone="gentle", research=False, country="GB", at=old)
    step = await life.send("deletion_requested", evidence_ids=["p"], at=old)
    assert [each.event for each in of_kind(step.effects, "event")] == ["evidence_deleted"]
    assert (await life.send("pause", at=old)).status.paused
    settings = (await life.coach.today()).settings
    assert (settings["tone"], settings["research"], settings["country"]) == ("gentle", False, "")


async def test_a_collapse_that_would_still_be_open_is_opened_late(life):
    await life.moods(1, [7])
    await life.at(6)
    for day, mood in [(4, 2), (5, 2), (6, 4.5), (7, 5)]:
        step = await life.send("check_in", mood=mood, at=f"2025-03-0{day}T10:00Z")
    assert (step.status.mode, step.status.depression_level) == ("caretaker", 1)
