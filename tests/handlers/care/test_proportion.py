"""The coach answers a lapse, a long low and a joke in proportion, and help waits for no reader."""

import re

import pytest

DOUBT = "Who am I kidding."


def said(step):
    return [key for each in step.effects if each.kind == "message" for key in each.keys]


async def live(life, days, mood=None, tasks=()):
    for day in days:
        await life.at(day, 11)
        if mood:
            await life.send("check_in", mood=mood)
        for task in tasks:
            await life.send("task_completed", task=task)


async def test_a_broken_streak_takes_no_habit_away(life):
    habits = ["study", "read", "water", "piano"]
    for habit in habits:
        await life.send("habit_set", habit=habit, remind_at=["10:30"])
    await live(life, [*range(1, 8), *range(9, 12)], tasks=habits)
    assert (await life.coach.status()).protocol == "streak_break"
    assert [each.tasks for each in await life.messages("habit.reminder")] == [habits] * 11


async def test_a_collapse_and_its_ramp_leave_the_habits_that_are_kept_up(life):
    kept = ["physio", "stretch", "dog"]
    for habit in (*kept, "swim"):
        await life.send("habit_set", habit=habit, remind_at=["10:30"])
    await live(life, range(1, 9), 3, kept)
    await live(life, [9, 10], 6, kept)
    await life.at(11, 12)
    assert (await life.coach.status()).protocol == "depression_recovery"
    assert [each.tasks for each in await life.messages("habit.reminder")][2:] == [kept] * 9


async def test_a_habit_that_is_taken_up_again_comes_back_but_not_at_risk(life):
    await life.send("habit_set", habit="swim")
    await live(life, range(1, 5), 2)
    await life.send("task_completed", task="swim")
    assert (await (await life.at(5)).coach.status()).offered_tasks == ["mood_log", "swim"]
    assert (await life.send("help_requested")).status.offered_tasks == []


@pytest.mark.parametrize("tasks", [["physio"], []])
async def test_only_someone_who_rests_is_told_to_and_twice_a_week_after_a_fortnight(life, tasks):
    await life.send("habit_set", habit="physio")
    await life.send("support_contacted")
    await live(life, range(1, 31), 3, tasks)
    mornings = [*await life.messages("low.morning"), *await life.messages("low.still_here")]
    text = " ".join(each.text for each in mornings)
    assert bool(re.search(r"(?i)\brest\b|nothing", text)) != bool(tasks)
    assert ("kept going" in text) == bool(tasks)
    assert [day for day in await life.days_of("low.still_here") if day > 16] == [19, 23, 26, 30]


async def test_no_professional_is_suggested_for_30_days_after_one_was_seen(life):
    await life.send("support_contacted")
    await live(life, range(1, 40), 3)
    days = [m.at for m in await life.messages() if re.search("doctor|therapist", m.text)]
    assert f"{days[0]:%F}" >= "2025-04-02"


@pytest.mark.parametrize(("hours", "mode"), [(47, "caretaker"), (49, "director")])
async def test_doubt_on_a_fair_day_is_believed_the_second_time(life, hours, mode):
    await life.send("check_in", mood=6)
    first = await life.send("journal", text=DOUBT)
    assert (said(first), first.status.mode) == (["kit.offer"], "director")
    await life.at(1, 10 + hours)
    await life.send("check_in", mood=5)
    assert (await life.send("journal", text=DOUBT)).status.mode == mode


async def test_the_briefing_stops_asking_for_a_mood_that_never_comes(life):
    await life.send("habit_set", habit="walk")
    await live(life, range(1, 10), tasks=["walk"])
    await life.send("check_in", mood=7)
    await life.at(10)
    asked = ["mood_log" in each.tasks for each in await life.messages("briefing.plan")]
    assert asked == [True] * 6 + [False] * 2 + [True]


async def test_equal_streaks_are_no_trend(life):
    await live(life, [day for day in range(1, 23) if day % 7], 7)
    assert len(await life.messages("streak.evidence")) >= 1
    assert (await life.coach.status()).streak_break_count == 3
    assert await life.messages("streak.trend") == []


@pytest.mark.parametrize(
    ("last", "listed"),
    [("Inglés", "e Inglés"), ("higiene", "e higiene"), ("hielo", "y hielo"), ("yoga", "y yoga")],
)
@pytest.mark.parametrize("titled", [True, False])
async def test_a_spanish_list_agrees_with_its_last_word(life, last, listed, titled):
    await life.send("settings", language="es")
    await life.send("habit_set", habit="leer", remind_at=["11:00"])
    named = {"habit": "other", "title": last} if titled else {"habit": last}
    await life.send("habit_set", remind_at=["11:00"], **named)
    await life.at(1, 12)
    assert (await life.messages("habit.reminder"))[0].text.endswith(f"leer {listed}.")


@pytest.mark.parametrize(("language", "line"), [("en", "Samaritans"), ("es", "Llama")])
async def test_a_very_low_mood_gets_one_help_line_every_three_days(life, language, line):
    await life.send("settings", country="GB", language=language)
    await life.moods(1, [1] * 7 + [3] * 3)
    assert await life.days_of("safety.line") == [1, 4, 7]
    assert all(
        m.text.count("•") == 1 and line in m.text for m in await life.messages("safety.line")
    )
    assert "asked_for_help" not in dict(await life.flags())


@pytest.mark.parametrize(
    ("moods", "helped"), [([4], False), ([3], True), ([1], True), ([3, 3, 4], True)]
)
async def test_writing_on_a_low_day_gets_one_unread(life, moods, helped):
    await life.send("settings", read_journal=False)
    await life.moods(1, moods)
    assert ("safety.line" in said(await life.send("journal", text="The bridge."))) == helped
    assert "safety.line" not in said(await life.send("journal", text="And the river."))


async def test_help_does_not_come_back_after_the_person_says_they_are_safe(life):
    await life.send("help_requested")
    await life.at(2)
    await life.send("all_right")
    assert [each.keys for each in (await life.coach.today()).messages] == [["reply.all_right"]]
    await life.send("help_requested")
    assert (await life.coach.today()).messages[-1].keys == ["safety.resources"]


async def test_no_keepsake_that_was_chosen_is_evicted(life):
    async def keep(name):
        step = await life.send("evidence_added", evidence_id=name, item_type="photo", keep=True)
        return [each.code for each in step.effects if each.kind == "answer"]

    assert [await keep(f"p{n}") for n in range(101)] == [[]] * 100 + [["kit_full"]]
    await life.send("keepsake_chosen", item="p0", keep=False)
    assert await keep("p100") == []


@pytest.mark.parametrize(("until", "allowed"), [("2025-03-05", False), ("2025-03-15", True)])
async def test_illness_that_is_too_old_is_said_to_be(life, until, allowed):
    await life.moods(1, [7] * 22)
    step = await life.send("day_excused", **{"from": "2025-03-04", "until": until})
    assert [(each.allowed, each.code) for each in step.effects] == [(allowed, "too_late")]
