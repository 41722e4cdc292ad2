"""Habits: what is offered and owed, their streaks, and their reminders."""

import pytest

from handrail import SignalError
from tests.support import assert_journal_rebuilds, bytes_on_disk, keys, of_kind, sql


async def habit(life, name="gym"):
    return next(each for each in (await life.coach.today()).habits if each.habit == name)


async def do(life, days, task="gym", **fields):
    for day in days:
        await life.at(day, 12)
        await life.send("task_completed", task=task, **fields)


async def test_only_their_own_habits_are_offered_in_any_mode(living, database):
    life = await living(db=database)
    await life.send("habit_set", habit="walk", title="Walk the dog")
    await life.send("habit_set", habit="gym", per_week=3)
    await do(life, range(1, 9), "walk")
    await life.moods(10, [6, 2, 2, 2, 2, 7, 7, 7, 7])
    modes = {e.target for e in await life.coach.history(kinds=["transition"])}
    assert {"weekend", "recovery_ramp", "caretaker"} <= modes
    messages = await life.messages()
    assert {task for each in messages for task in each.tasks} == {"mood_log", "walk", "gym"}
    assert "Walk the dog" in messages[0].text
    assert "Done: Walk the dog" in [action.label for action in messages[0].actions]
    await assert_journal_rebuilds(life.coach)


async def test_suggestions_bring_the_catalogue_back(life):
    await life.send("habit_set", habit="gym")
    offered = (await life.send("settings", suggestions=True)).status.offered_tasks
    assert offered[:2] == ["mood_log", "gym"]
    assert len(offered) == 4


async def test_three_times_a_week_breaks_nothing(life):
    await life.send("habit_set", habit="gym", per_week=3)
    await do(life, [week + day for week in (0, 7, 14) for day in (1, 3, 5)])
    await life.at(21)
    today = await life.coach.today()
    assert (today.status.streak_days, today.status.streak_break_count) == (9, 0)
    gym = today.habits[0]
    assert (gym.streak, gym.streak_unit, gym.kept, gym.offered) == (3, "weeks", 1.0, False)
    assert (gym.week.done, gym.week.target) == (3, 3)


async def test_a_weekly_habit_is_owed_only_when_it_could_not_otherwise_be_met(life):
    await life.send("habit_set", habit="gym", per_week=3)
    await do(life, [1])
    owed = [(await habit(await life.at(day))).owed for day in range(2, 8)]
    assert owed == [False] * 4 + [True] * 2
    assert (await life.coach.status()).streak_break_count == 1


async def test_named_days_and_the_share_kept(life):
    await life.send("habit_set", habit="gym", days=["monday", "thursday"])
    await do(life, [1, 4, 11, 15])
    found = await habit(await life.at(16))
    assert (found.streak, found.kept, found.offered) == (2, 0.8, False)


async def test_amounts(life):
    await life.send("habit_set", habit="water", at_least=8, unit="glasses")
    await life.send("habit_set", habit="coffee", at_most=1)
    await life.send("habit_set", habit="run", at_least=20, per="week", unit="km")
    await life.send("task_completed", task="water", amount=5)
    assert (await habit(life, "water")).offered
    await life.send("task_completed", task="water", amount=3)
    assert (await habit(life, "water")).done
    for day in range(1, 8):
        await do(life, [day], "coffee", amount=2 if day == 3 else 0)
        await life.send("task_completed", task="run", amount=3)
    await life.at(8)
    assert [(await habit(life, name)).streak for name in ("water", "coffee", "run")] == [0, 4, 1]


async def test_what_protects_the_streak_protects_a_habits(life):
    await life.send("habit_set", habit="gym")
    await do(life, [1, 2])
    await life.send("day_excused", reason="away", **{"from": "2025-03-05", "until": "2025-03-16"})
    await do(life, [15])
    today = await life.coach.today()
    assert (today.status.streak_days, today.habits[0].streak, today.habits[0].kept) == (3, 3, 1.0)
    assert [day.protected for day in today.days] == [False] + [True] * 12 + [False]
    assert await life.days_of("briefing.plan") == [2, 15]


async def test_habits_are_outside_the_cap_and_make_no_binge(life):
    names = [f"habit {n}" for n in range(12)]
    for name in names:
        await life.send("habit_set", habit=name)
    await life.send("check_in", mood=7)
    for name in names:
        assert of_kind((await life.send("task_requested", task=name)).effects, "answer")[0].allowed
        step = await life.send("task_completed", task=name)
        assert (keys(step.effects), step.status.failure_mode) == ([], None)


async def test_reminders_pass_quiet_hours_and_stop_when_done_or_skipped(life):
    await life.send("habit_set", habit="gym", remind_at=["23:00"])
    await do(life, [2])
    await life.at(3)
    await life.send("task_skipped", task="gym")
    await life.at(4, 23.1)
    assert await life.days_of("habit.reminder") == [1, 4]
    (reminder,) = (await life.coach.today()).messages
    assert [action.label for action in reminder.actions] == ["Done: gym", "Later", "Not today"]
    await life.coach.send(reminder.actions[0].signal)
    assert (await life.coach.today()).messages == []


async def test_snoozing(life):
    await life.send("habit_set", habit="gym", remind_at=["11:00", "11:30"])
    await life.at(1, 11.1)
    await life.send("snoozed", task="gym", minutes=54)
    await life.at(2, 8.5)
    await life.send("snoozed", minutes=90)
    await life.at(2, 10.5)
    assert [each.at.hour for each in await life.messages("habit.reminder")] == [11, 12]
    assert [each.at.hour for each in await life.messages("briefing.plan")] == [8, 10]


@pytest.mark.parametrize(
    "trouble",
    [
        {"kind": "work_stress_reported"},
        {"kind": "help_requested"},
        {"kind": "journal", "text": "Maybe I was wrong about all of this. I want to quit."},
        {"kind": "day_excused", "until": "2025-03-20"},
    ],
    ids=lambda trouble: trouble["kind"],
)
async def test_only_a_pause_stops_an_essential_habit(life, trouble):
    await life.send("habit_set", habit="tablets", remind_at=["13:00"], essential=True)
    await life.send("habit_set", habit="gym", remind_at=["13:00"])
    assert "tablets" in (await life.send(**trouble)).status.offered_tasks
    await life.at(41)
    assert (await life.coach.status()).dormant
    await life.send("pause", until="2025-04-14T12:00Z")
    await life.at(44)
    reminders = await life.messages("habit.reminder")
    assert await life.days_of("habit.reminder") == [*range(1, 41), 43]
    assert reminders[0].tasks == reminders[-2].tasks == ["tablets"]


async def test_a_private_essential_habit_is_not_named_in_company(life):
    await life.send(
        "habit_set", habit="h", title="Hormones", remind_at=["13:00"], essential=True, private=True
    )
    await life.send("company", present=True)
    await life.at(2, 14)
    said = [(m.text, [a.label for a in m.actions]) for m in await life.messages()]
    assert await life.days_of("habit.reminder") == [1, 2]
    assert "Hormones" not in str(said)


async def test_changing_a_schedule_keeps_the_reminder_and_the_past(life):
    await life.send("habit_set", habit="gym", title="Gym", remind_at=["18:00"], essential=True)
    await do(life, [1, 2])
    await life.send("habit_set", habit="gym", days=["friday"])
    found = await habit(await life.at(5))
    assert (found.title, found.streak, found.terms["remind_at"]) == ("Gym", 1, ["18:00"])
    step = await life.send("habit_archived", habit="gym")
    assert "gym" not in step.status.offered_tasks
    assert len(step.status.offered_tasks) == 3


async def test_a_title_is_stored_only_with_the_persons_words(living, tmp_path):
    path, title = tmp_path / "coach.db", "Zebra {tasks} \ufffc \ufff91\ufffb"
    life = await living(db=path)
    await life.send("habit_set", habit="h", title=title, remind_at=["13:00"], id="set")
    await life.at(2)
    assert title in (await life.messages("habit.reminder"))[0].text
    assert not sql(path, "SELECT 1 FROM outbox WHERE body LIKE '%Zebra%'")
    await life.send("retracted", signal="set")
    assert b"Zebra" not in bytes_on_disk(path)


async def test_a_hundred_habits_keep_a_bounded_state(living, tmp_path):
    life = await living(db=tmp_path / "coach.db")
    for n in range(100):
        await life.send("habit_set", habit=f"h{n}", per_week=n % 7 or None)
    with pytest.raises(SignalError, match="100 habits"):
        await life.send("habit_set", habit="one more")
    sizes = []
    for days in (range(1, 36), range(36, 141)):
        await do(life, days, "h0")
        sizes += sql(tmp_path / "coach.db", "SELECT LENGTH(state) FROM subjects")[0]
    assert sizes[1] < 1.05 * sizes[0] < 25_000


@pytest.mark.parametrize(
    ("signal", "cause"),
    [
        ({"kind": "habit_set", "habit": "a", "days": ["monday"], "per_week": 2}, "not both"),
        ({"kind": "habit_set", "habit": "a", "per": "week"}, "belongs to an amount"),
        ({"kind": "habit_set", "habit": "a", "per_week": 8}, "per_week"),
        ({"kind": "day_excused", "until": "2025-03-01"}, "before"),
        ({"kind": "day_excused", "from": "soon"}, "from: expected a date"),
        ({"kind": "retracted"}, "give one of"),
        ({"kind": "settings", "language": "Spanish"}, "language"),
    ],
)
async def test_bad_input_names_its_cause(life, signal, cause):
    with pytest.raises(SignalError, match=cause):
        await life.send(**signal)


async def test_suggestions_that_were_waiting_are_dropped_once_a_habit_is_set(life):
    await life.at(5, 19)
    step = await life.send("settings", name="")
    assert [each.keys for each in (await life.coach.today()).messages] == [["weekend.plan"]]
    assert step.status.mode == "weekend"
    await life.send("habit_set", habit="gym")
    assert (await life.coach.today()).messages == []


async def test_medicine_is_never_worded_as_optional(life):
    await life.send("habit_set", habit="pills", title="my tablets", essential=True)
    await life.moods(1, [2, 2, 2, 2])
    await life.at(5, 7)
    await life.send("check_in", mood=2)
    await life.at(5, 9)
    *mornings, logged = [each for each in await life.messages() if "pills" in each.tasks]
    assert {each.keys[-1] for each in mornings} == {"briefing.plan", "low.morning"}
    for message in (*mornings, logged):
        assert message.text.endswith(". As usual: my tablets.")
        assert message.text.count("my tablets") == 1


async def test_a_briefing_with_only_medicine_in_it_says_only_that(life):
    await life.send("habit_set", habit="pills", title="my tablets", essential=True)
    await life.at(2, 7)
    await life.send("check_in", mood=7)
    await life.at(2, 9)
    assert (await life.messages("briefing.plan"))[-1].text == "As usual: my tablets."


async def test_each_dose_has_its_reminder_and_its_own_done(life):
    times = ["11:00", "15:00", "21:00"]
    await life.send("habit_set", habit="pills", essential=True, at_least=1, remind_at=times)
    for hour in (11, 15, 21):
        await life.at(1, hour + 0.1)
        assert not (await life.coach.today()).habits[0].done
        await life.coach.send((await life.messages("habit.reminder"))[-1].actions[0].signal)
    assert len(await life.messages("habit.reminder")) == 3
    assert (await life.coach.today()).habits[0].done
