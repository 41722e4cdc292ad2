"""A change that comes late, that follows another, or that is taken back after another."""

import pytest

from tests.support import assert_journal_rebuilds, keys, of_kind


async def pills(life, *times, **more):
    return await life.send("habit_set", habit="pills", essential=True, remind_at=times, **more)


async def reminders(life, until_day):
    await life.at(until_day, 0)
    await assert_journal_rebuilds(life.coach)
    return [f"{each.at:%d %H:%M}" for each in await life.messages("habit.reminder")]


async def undo(life, **named):
    step = await life.send("retracted", **named or {"latest": True})
    return of_kind(step.effects, "answer")[0].code


async def test_a_late_change_reaches_the_terms_that_were_set_since(life):
    await pills(life, "12:00")
    await life.at(1, 11)
    await life.send("habit_set", habit="pills", title="Iron", private=False)
    await pills(life, "12:00", "20:00", private=True, title="Older", at="2025-03-03T10:30")
    (habit,) = (await life.coach.today()).habits
    assert (habit.title, habit.terms["private"]) == ("Iron", False)
    assert await reminders(life, 2) == ["03 12:00", "03 20:00"]


@pytest.mark.parametrize("slip", ["first", "oops"])
@pytest.mark.parametrize("renames", [1, 5])
async def test_taking_back_an_earlier_change_leaves_the_reminders(life, slip, renames):
    await pills(life, "20:00", title="Lithium", id="first")
    await life.at(1, 11)
    if slip == "oops":
        await pills(life, id="oops")
    for number in range(renames):
        await life.at(1, 12 + number)
        await life.send("habit_set", habit="pills", title=f"Pills {number}")
    assert await undo(life, signal=slip) == "ok"
    assert await reminders(life, 2) == ["03 20:00"]


async def test_many_changes_lose_none_of_the_earlier_ones(life):
    await pills(life, "22:00")
    for number, change in enumerate([{"remind_at": ["23:00"]}, *[{"minutes": 1}] * 10], 1):
        await life.at(1, 10 + number)
        await life.send("habit_set", habit="pills", **change)
    assert await reminders(life, 2) == ["03 23:00"]


@pytest.mark.parametrize(
    ("was", "becomes", "reminded"),
    [
        ("23:30", "00:30", ["04 00:30"]),  # and not also an hour before
        ("20:00", "08:00", ["03 20:00", "04 08:00"]),
    ],
)
async def test_a_time_that_has_gone_by_keeps_the_old_one_if_there_is_room(
    life, was, becomes, reminded
):
    await pills(life, was)
    await life.at(1, 12)
    await pills(life, becomes)
    assert await reminders(life, 3) == reminded


@pytest.mark.parametrize(
    ("days", "reminded"),
    [(["monday"], ["03 20:00", "05 19:30"]), (None, ["03 20:00", "04 20:00", "05 20:00"])],
)
async def test_a_dose_can_be_put_off_until_the_next_real_one(life, days, reminded):
    await pills(life, "20:00", days=days)
    await life.at(2, 19.5)
    await life.send("snoozed", task="pills", dose="2025-03-03T20:00", minutes=1440)
    assert await reminders(life, 4) == reminded


async def test_a_first_zone_keeps_the_first_dose(life):
    await pills(life, "23:30")
    await life.send("settings", timezone="Pacific/Pago_Pago")  # where it is 23:00 on the day before
    assert await reminders(life, 2) == ["03 10:30"]


@pytest.mark.parametrize("paused_on", [5, 6])
async def test_a_private_reminder_follows_the_weekend_through_a_pause(life, paused_on):
    await life.at(paused_on, 7)
    await pills(life, "09:00", title="Lithium", private=True)
    await life.send("pause", keep_essential=True)
    await life.at(8, 12)
    named = {each.at.day: "Lithium" in each.text for each in await life.messages("habit.reminder")}
    assert [named[day] for day in (8, 9, 10)] == [False, False, True]


@pytest.mark.parametrize("title", [None, "Lithium pills"])
async def test_company_that_comes_before_a_reminder_is_delivered_hides_its_name(life, title):
    await pills(life, "11:00", title=title, private=True)
    await life.at(1, 11.1)
    await life.send("company", present=True)
    effects = [each async for each in life.coach.effects("phone", follow=False)]
    (reminder,) = (each for each in of_kind(effects, "message") if "habit.reminder" in each.keys)
    shown = [reminder.text, *(action.label for action in reminder.actions)]
    assert (len(shown), "(11:00)" in reminder.text, "pills" in str(shown)) == (4, True, False)


@pytest.mark.parametrize("days_between", [0, 20])
async def test_a_pause_that_changed_another_is_not_taken_back(life, days_between):
    await life.send("check_in", mood=6)
    await life.send("pause", id="first")
    await life.at(1 + days_between, 11)
    await life.send("pause", keep_essential=True)
    assert await undo(life) == await undo(life, signal="first") == "cannot_retract"
    assert (await life.coach.status()).paused


@pytest.mark.parametrize(("resumed_on", "paused"), [("2025-03-06", False), ("2025-03-04", True)])
async def test_an_old_resume_ends_the_old_pause_before_it(life, resumed_on, paused):
    await pills(life, "20:00")
    await life.at(25)
    await life.send("pause", at="2025-03-05")
    assert (await life.send("resume", at=resumed_on)).status.paused == paused


@pytest.mark.parametrize(
    ("sent", "taken_back", "in_company"),
    [
        ([False], [0], False),
        ([True, False], [1, 0], False),
        ([True, False], [0, 1], False),
        ([True, False], [1], True),
        ([True, True], [0], True),
    ],
)
async def test_company_is_as_without_what_was_taken_back(life, sent, taken_back, in_company):
    await life.send("habit_set", habit="diary", private=True)
    for number, present in enumerate(sent):
        await life.at(1, 11 + number)
        await life.send("company", present=present, id=str(number))
    for number in taken_back:
        assert await undo(life, signal=str(number)) == "ok"
    assert ("diary" not in (await life.coach.status()).offered_tasks) == in_company


@pytest.mark.parametrize(
    ("days", "put_off", "reminded"),
    [(None, 840, ["03 20:00", "04 20:00"]), (["monday"], 1440, ["03 20:00"]), (["monday"], 0, ["03 20:00"])],
)  # fmt: skip
async def test_a_tick_is_for_the_dose_that_is_still_asked_for(life, days, put_off, reminded):
    await pills(life, "20:00", days=days)
    await life.at(1, 20.1)
    if put_off:
        await life.send("snoozed", task="pills", minutes=put_off)
    await life.at(2, 3)
    await life.send("task_completed", task="pills")
    assert "habit.reminder" not in keys((await life.coach.today()).messages)
    assert await reminders(life, 3) == reminded


async def test_a_medicine_that_is_set_in_a_pause_is_said_to_have_no_reminders(life):
    await life.send("check_in", mood=6)
    await life.send("pause")
    assert keys((await life.send("habit_set", habit="walk", remind_at=["08:00"])).effects) == []
    assert keys((await pills(life, "08:00")).effects) == ["safety.paused"]


async def test_a_release_that_is_taken_back_gives_the_count_back(life):
    await life.moods(1, [7] * 11)
    await life.send("release")
    await undo(life)
    await life.at(12)
    assert (await life.coach.status()).abstinence_days == 11
    assert await life.messages("release.morning") == []


async def test_time_off_can_be_ended_however_long_ago_it_was_set(life):
    await life.send("habit_set", habit="gym")
    await life.send("task_completed", task="gym")
    await life.send("day_excused", reason="ill", until="2025-05-31", id="ill")
    await life.at(21)
    assert await undo(life, signal="ill") == "ok"
    status = await life.coach.status()
    assert ("gym" in status.offered_tasks, status.streak_days) == (True, 1)
