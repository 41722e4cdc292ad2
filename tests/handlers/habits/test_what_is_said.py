"""What someone with habits reads, and what its buttons do."""

import pytest

from handrail import ProfileError


async def shown(life):
    return [key for message in (await life.coach.today()).messages for key in message.keys]


async def press(life, key, place=0):
    await life.coach.send((await life.messages(key))[-1].actions[place].signal)


@pytest.mark.parametrize("snoozes", [False, True])
async def test_tablets_ticked_after_midnight_are_the_evening_befores(life, snoozes):
    await life.at(1, 20)
    await life.send("habit_set", habit="pills", essential=True, remind_at=["23:30"])
    await life.at(1, 23.6)
    if snoozes:
        await press(life, "habit.reminder", 1)
    await life.at(2, 0.75)
    assert await shown(life) == ["habit.reminder"]
    await press(life, "habit.reminder")
    today = await life.coach.today()
    assert ([day.tasks for day in today.days], today.messages) == ([["pills"], []], [])
    await life.at(2, 23.6)
    assert await life.days_of("habit.reminder") == [1, *[2] * snoozes, 2]


async def test_last_nights_tick_ends_its_snooze(life):
    await life.send("habit_set", habit="pills", essential=True, remind_at=["23:30"])
    await life.at(1, 23.6)
    await press(life, "habit.reminder", 1)
    await life.at(2, 0.1)
    await press(life, "habit.reminder")
    await life.at(2, 2)
    assert await life.days_of("habit.reminder") == [1]


async def test_a_dose_can_be_ticked_only_once(life):
    times = ["11:00", "13:00"]
    await life.send("habit_set", habit="pills", essential=True, at_least=2, remind_at=times)
    await life.at(2, 11.1)
    assert [a.label for a in (await life.messages("briefing.plan"))[-1].actions] == [
        "Later",
        "Take today off",
    ]
    await press(life, "habit.reminder")
    assert "habit.reminder" not in await shown(life)
    await life.at(2, 13.1)
    assert "habit.reminder" in await shown(life)


@pytest.mark.parametrize(("language", "words"), [("en", "no reminders"), ("es", "no envío")])
async def test_a_pause_says_that_it_stops_the_medicine_reminders(life, language, words):
    await life.send("settings", language=language)
    assert not any(e.kind == "message" for e in (await life.send("pause")).effects)
    await life.send("resume")
    await life.send("habit_set", habit="pills", essential=True, remind_at=["21:00"])
    await life.send("help_requested")
    await life.send("pause")
    assert words in (await life.coach.today()).messages[-1].text
    await life.send("resume")
    assert "safety.paused" not in await shown(life)


async def test_the_suggestion_to_pause_keeps_them(life):
    await life.send("habit_set", habit="pills", essential=True, remind_at=["21:00"])
    await life.at(6)
    assert "keep your essential reminders" in (await life.messages("away.pause"))[0].text
    await press(life, "away.pause")
    await life.at(7)
    assert (await life.days_of("habit.reminder"))[-1] == 6


@pytest.mark.parametrize(("language", "words"), [("en", "other habits"), ("es", "otros hábitos")])
@pytest.mark.parametrize("habits", [["walk"], ["walk", "read", "swim", "sing"]])
async def test_a_ramp_says_when_it_holds_habits_back(life, language, words, habits):
    await life.send("settings", language=language)
    for habit in habits:
        await life.send("habit_set", habit=habit)
    await life.moods(1, [2, 2, 6, 6])
    await life.at(5)
    assert (await life.coach.status()).mode == "recovery_ramp"
    assert (words in (await life.messages("briefing.plan"))[-1].text) == (len(habits) > 1)


async def test_so_does_work_stress(life):
    await life.send("habit_set", habit="walk", remind_at=["19:00"])
    await life.send("work_stress_reported")
    await life.at(1, 20)
    (evening,) = await life.messages()
    assert (evening.keys, evening.tasks) == (["work.evening"], [])
    assert "habits" in evening.text


async def test_a_short_list_has_all_the_medicine(life):
    for habit in "abcd":
        await life.send("habit_set", habit=habit, essential=True)
    await life.send("check_in", mood=2)
    await life.at(2)
    assert (await life.messages("briefing.plan"))[-1].text.endswith("As usual: a; b; c; d.")


async def test_what_they_limit_is_not_offered_to_them(life):
    await life.send("habit_set", habit="beer", title="beers", at_most=1, remind_at=["11:00"])
    await life.at(2)
    for key in ("habit.reminder", "briefing.plan"):
        assert "log your total (beers)" in (await life.messages(key))[-1].text


@pytest.mark.parametrize(
    "answers",
    [
        [("day_excused", {})],
        [("check_in", {"mood": 6}), ("task_completed", {"task": "walk"})],
        [("task_skipped", {"task": "walk"}), ("check_in", {"mood": 6})],
    ],
)
async def test_a_briefing_goes_once_it_is_dealt_with(life, answers):
    await life.send("habit_set", habit="walk")
    await life.at(2, 9)
    for kind, fields in answers:
        assert "briefing.plan" in await shown(life)
        await life.send(kind, **fields)
    assert "briefing.plan" not in await shown(life)


async def test_so_does_the_question_about_keeping_an_entry(life):
    await life.send("check_in", mood=8)
    await life.send("journal", text="A good day by the sea.")
    assert "kit.ask" in await shown(life)
    await press(life, "kit.ask")
    assert "kit.ask" not in await shown(life)


async def test_taking_back_one_habit_leaves_the_others_reminder_in_its_language(life):
    await life.send("settings", language="es")
    await life.send("habit_set", habit="p", title="pastillas", essential=True, remind_at=["11:00"])
    await life.send("habit_set", habit="w", title="pasear", remind_at=["11:00"], id="slip")
    await life.at(1, 11.1)
    await life.send("retracted", signal="slip")
    assert (await life.coach.today()).messages[-1].text.endswith("pastillas (11:00) y […].")


@pytest.mark.parametrize("key", ["habit.reminder", "deletion.reminder"])
@pytest.mark.parametrize("tag", ["pressure", "reward"])
async def test_what_is_sent_under_risk_cannot_be_tagged_to_push(living, key, tag):
    with pytest.raises(ProfileError, match=f"at risk, so it cannot be '{tag}'"):
        await living({"messages": {key: {"tags": [tag]}}})
