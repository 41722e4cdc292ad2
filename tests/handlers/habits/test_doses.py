"""Each dose of an essential habit is reminded, taken, skipped and taken back by itself."""

import gzip
from datetime import timedelta
from pathlib import Path

import pytest

from handrail import Controller, SignalError, VirtualClock

MORNING, EVENING = "2025-03-04T09:00", "2025-03-04T21:00"
FORMAT_2 = Path(__file__).parents[2] / "persistence" / "format_2_doses.db.gz"


@pytest.fixture
async def life(life):
    """Tablets at 09:00 and 21:00, at dawn on 4 March, which is day 2."""
    await life.at(1, 23)
    await life.send("habit_set", habit="pills", essential=True, remind_at=["09:00", "21:00"])
    return await life.at(2, 6)


async def reminded(life):
    return [f"{each.at:%d %H:%M}" for each in await life.messages("habit.reminder")]


async def states(life):
    return [dose.state for dose in (await life.coach.today()).habits[0].doses]


async def tick(life, hour, kind="task_completed", **fields):
    await life.at(2, hour)
    return await life.send(kind, task="pills", **fields)


@pytest.mark.parametrize(
    ("ticks", "reminders", "ending"),
    [
        ([], ["04 09:00", "04 21:00"], ["missed", "reminded"]),
        ([8.75], ["04 21:00"], ["taken", "reminded"]),
        ([9.1, 9.2], ["04 09:00", "04 21:00"], ["taken", "reminded"]),
        ([9.1, 20], ["04 09:00"], ["taken", "taken"]),
        ([21.1], ["04 09:00", "04 21:00"], ["missed", "taken"]),
    ],
)
async def test_a_plain_tick_is_for_the_nearest_dose(life, ticks, reminders, ending):
    for hour in ticks:
        await tick(life, hour)
    await life.at(2, 23)
    assert (await reminded(life), await states(life)) == (reminders, ending)
    assert (await life.coach.today()).habits[0].done == (ending == ["taken", "taken"])


async def test_two_ticks_in_an_hour_are_two_doses_if_two_are_due(life):
    await life.send("habit_set", habit="pills", remind_at=["09:00", "09:45"])
    await tick(life, 9.1)
    await tick(life, 9.8)
    assert await states(life) == ["taken", "taken"]


@pytest.mark.parametrize(("at_least", "second"), [(2, "taken"), (4, "due"), (None, "due")])
async def test_an_amount_is_a_number_of_doses_only_if_the_habit_counts_them(life, at_least, second):
    await life.send("habit_set", habit="pills", at_least=at_least)
    await tick(life, 9.1, amount=2)
    assert await states(life) == ["taken", second]
    assert (await life.coach.today()).habits[0].amount == 2


async def test_a_button_pressed_twice_counts_once(life):
    await life.send("habit_set", habit="pills", at_least=2)
    await life.at(2, 9.1)
    done, later, skip = (await life.messages("habit.reminder"))[0].actions
    assert {each.signal["dose"] for each in (done, later, skip)} == {MORNING}
    await life.coach.send(later.signal)
    await life.at(2, 9.5)
    await life.coach.send(later.signal)
    for hour in (12, 20.9):
        await life.at(2, hour)
        await life.coach.send(done.signal)
    assert await reminded(life) == ["04 09:00", "04 10:06"]
    assert (await states(life), (await life.coach.today()).habits[0].amount) == (
        ["taken", "due"],
        1,
    )


async def test_a_reminder_says_its_dose_and_stays_until_the_next(life):
    await life.at(2, 20.9)
    (shown,) = (await life.coach.today()).messages
    assert "pills (09:00)" in shown.text and shown.actions[2].label == "Skip this one"
    await life.at(2, 21.1)
    (shown,) = (await life.coach.today()).messages
    assert "pills (21:00)" in shown.text


async def test_a_skip_is_for_one_dose_and_can_be_thought_better_of(life):
    await tick(life, 9.1, "task_skipped")
    await tick(life, 9.2, "task_skipped")
    assert await states(life) == ["skipped", "due"]
    await tick(life, 9.5)
    assert await states(life) == ["taken", "due"]


async def test_later_never_brings_the_next_dose_forward(life):
    await tick(life, 9.1)
    await tick(life, 9.2, "snoozed", minutes=60)
    await life.at(2, 23)
    assert await reminded(life) == ["04 09:00", "04 21:00"]


@pytest.mark.parametrize(("hour", "reminders"), [(26.9, 1), (27.1, 0)])
async def test_last_nights_dose_counts_for_six_hours(life, hour, reminders):
    await tick(life, hour)
    await life.at(3, 10)
    assert (await reminded(life)).count("05 09:00") == reminders


async def test_a_dose_just_after_midnight_can_be_taken_just_before(life):
    await life.send("habit_set", habit="pills", remind_at=["00:15"])
    await tick(life, 23.9)
    await life.at(3, 12)
    assert await states(life) == ["taken"] and "05 00:15" not in await reminded(life)


@pytest.mark.parametrize(
    ("times", "found", "later"),
    [
        (["10:00", "22:00"], ["taken", "due"], ["04 22:00"]),
        (["21:00"], ["taken", "due"], ["04 21:00"]),
        (["13:00"], ["taken"], []),
        (["09:30", "14:00", "21:00"], ["taken", "due", "due"], ["04 14:00", "04 21:00"]),
        (["07:00", "08:00"], ["taken", "due"], ["04 21:00"]),
    ],
)
async def test_new_times_keep_what_was_taken_and_lose_no_reminder(life, times, found, later):
    await tick(life, 9.1)
    await life.send("habit_set", habit="pills", remind_at=times)
    await tick(life, 9.2, dose=MORNING)  # the old reminder's button
    assert await states(life) == found
    await life.at(2, 23)
    assert await reminded(life) == ["04 09:00", *later]


async def test_a_habit_that_becomes_essential_keeps_todays_tick(life):
    await life.send("habit_set", habit="drops", remind_at=["09:00"])
    await life.send("task_completed", task="drops")
    await life.send("habit_set", habit="drops", essential=True)
    assert [dose.state for dose in (await life.coach.today()).habits[1].doses] == ["taken"]


async def test_a_weekly_dose_is_reminded_until_it_is_taken(life):
    await life.send("habit_set", habit="pills", per_week=1, remind_at=["09:00"])
    await tick(life, 24 + 9.5)
    await life.at(8, 12)
    assert await reminded(life) == ["04 09:00", "05 09:00", "10 09:00"]


@pytest.mark.parametrize("how", [{"task": "pills"}, {"task": "pills", "dose": EVENING}, {}])
async def test_a_slip_is_taken_back_alone_and_its_reminder_comes(life, how):
    await tick(life, 9.1)
    await tick(life, 20)
    await life.send("retracted", **how or {"latest": True})
    assert await states(life) == ["taken", "due"]
    await life.at(2, 22)
    assert (await reminded(life))[-1] == "04 21:00"
    await life.send("retracted", task="pills", dose=MORNING)
    assert (await life.coach.today()).done == []


async def test_one_of_two_doses_that_were_logged_together_is_taken_back(life):
    await life.send("habit_set", habit="pills", at_least=2)
    await tick(life, 10, amount=2)
    await life.send("retracted", task="pills", dose=EVENING)
    assert (await states(life), (await life.coach.today()).habits[0].amount) == (
        ["taken", "due"],
        1,
    )


async def test_taking_back_a_mood_leaves_last_nights_dose_where_it_was(life):
    await tick(life, 24.2)
    await life.send("check_in", mood=5)
    await life.send("retracted", latest=True)
    assert [day.tasks for day in (await life.coach.today()).days[-2:]] == [["pills"], []]


@pytest.mark.parametrize(("back_at", "sent"), [(12.9, 1), (13.1, 0)])
async def test_after_downtime_a_dose_is_reminded_for_four_hours(back_at, sent):
    clock = VirtualClock("2025-03-04T06:00Z")
    async with Controller(":memory:", clock=clock) as coach:
        for habit in ({"habit": "pills", "essential": True}, {"habit": "walk"}):
            await coach.send({"type": "habit_set", "remind_at": ["09:00"], **habit})
        clock.set(timedelta(hours=back_at - 6))
        shown = (await coach.today()).messages
    assert [each.tasks for each in shown if "habit.reminder" in each.keys] == [["pills"]] * sent


@pytest.mark.parametrize("keep", [True, False])
async def test_a_pause_can_keep_the_doses(life, keep):
    await life.send("habit_set", habit="walk", remind_at=["09:00"])
    await life.send("pause", keep_essential=keep)
    await life.send("pause", until="2025-03-06T09:30")
    await life.at(3, 9.5)
    assert bool(await life.messages("safety.paused")) != keep
    assert (await life.coach.status()).offered_tasks == ["pills"] * keep
    await life.at(4, 12)
    assert [each.tasks for each in await life.messages("habit.reminder")] == [["pills"]] * 5 * keep


async def test_a_dose_that_is_put_off_before_flying_west_waits_for_its_new_time(life):
    await tick(life, 9.1, "snoozed", minutes=60)
    await life.send("settings", timezone="America/New_York")
    await life.at(2, 15)
    assert await reminded(life) == ["04 09:00", "04 14:00"]


async def test_a_dose_that_the_habit_lacks_changes_nothing(life):
    for dose in ("2025-03-04T10:00", "2025-04-04T09:00", "2024-03-04T09:00"):
        step = await tick(life, 10, dose=dose)
        assert (step.effects[-1].code, step.status.tasks_today) == ("not_found", 0)
    for dose in ("2025-03-04", "2025-03-04T09:00Z", "morning", 9):
        with pytest.raises(SignalError, match="local date and time"):
            await tick(life, 10, dose=dose)


@pytest.mark.parametrize(
    ("subject", "morning", "reminders"),
    [
        ("button", "taken", ["21:00"]),
        ("plain", "taken", ["21:00"]),
        ("skipped", "skipped", ["21:00"]),
        ("untouched", "missed", ["21:00"]),
        ("put_off", "missed", ["11:05", "21:00"]),
    ],
)
async def test_format_2_carries_on_between_two_doses(tmp_path, subject, morning, reminders):
    (tmp_path / "coach.db").write_bytes(gzip.decompress(FORMAT_2.read_bytes()))
    async with Controller(tmp_path / "coach.db", clock=VirtualClock("2025-03-03T10:00Z")) as coach:
        shown = [key for each in (await coach.today(subject)).messages for key in each.keys]
        assert ("habit.reminder" in shown) == (subject == "untouched")
        await coach.advance("2025-03-03T22:00Z")
        said = await coach.history(subject, kinds=["message"], since="2025-03-03T10:00Z")
        (habit,) = (await coach.today(subject)).habits
    assert [f"{each.at:%H:%M}" for each in said] == reminders
    assert ([dose.state for dose in habit.doses], habit.streak) == ([morning, "reminded"], 1)
