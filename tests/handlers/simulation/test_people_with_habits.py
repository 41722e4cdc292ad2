from collections import Counter

from handrail.simulation import simulate
from tests.handlers.simulation.test_personas import life_of, sent

TABLETS = {"essential": True, "remind_at": ["13:00"], "chance": 0}


def share_on_a_ramp(assumptions=None):
    total = simulate("weekend_lapser", subjects=3, days=120, assumptions=assumptions).summary
    return total.days_in_mode["recovery_ramp"] / total.days


def messages(life, key):
    return [each for each in life.effects() if each.kind == "message" and key in each.keys]


def test_a_weekend_lapser_is_seldom_on_a_ramp_unless_every_weekend_is_owed():
    no_habits = {"people": {"weekend_lapser": {"habits": {"walk": False, "gym": False}}}}
    assert share_on_a_ramp() < 0.25 < 0.5 < share_on_a_ramp(no_habits)


def test_people_keep_their_schedules_and_log_their_amounts():
    habits = {
        "swim": {"days": ["tuesday", "saturday"]},
        "gym": {"per_week": 3},
        "run": {"at_least": 10, "per": "week", "amount": [4, 4]},
    }
    life = life_of({"habits": habits, "tasks": [2, 2], "asks_for_more": 1}, days=14)
    done = sent(life, "task_completed")
    days = {name: [int(s["at"][8:10]) for s in done if s["task"] == name] for name in habits}
    assert days == {"swim": [2, 6, 9, 13], "gym": [1, 2, 3, 8, 9, 10], "run": [1, 2, 3, 8, 9, 10]}
    assert Counter(each.get("amount") for each in done) == {None: 10, 4: 6}
    assert life.status.streak_break_count == 0


def test_a_reminder_is_heeded_or_put_off_and_is_never_one_too_many():
    person = {
        "habits": {"tablets": TABLETS},
        "tolerates": 1,
        "reactions": {"too_many": {"chance": 1}},
    }
    heeding = life_of(person | {"heeds_reminders": 1})
    assert [each["at"][11:13] for each in sent(heeding, "task_completed")] == ["13"] * 4
    snoozing = life_of(person | {"heeds_reminders": 0, "snoozes": 1})
    assert [each.at.hour for each in messages(snoozing, "habit.reminder")] == [13, 14] * 4
    assert sent(snoozing, "task_completed") == sent(snoozing, "pause") == []


def test_a_persons_own_weekend_changes_what_they_do():
    settings = {"weekend_days": ["tuesday", "wednesday"]}
    person = {"habits": {"read": {}}, "settings": settings, "weekend": {"keeps_habits": 0}}
    done = sent(life_of(person, days=7), "task_completed")
    assert [int(each["at"][8:10]) for each in done] == [1, 4, 5, 6, 7]


def test_the_coach_keeps_its_promises_to_the_shipped_people_with_habits():
    cast = ["weekend_lapser", "routine_keeper", "tablet_taker", "night_worker"]
    cohort = simulate(cast, days=90, record=True)
    assert cohort.summary.episodes["everything_at_once"] == 0
    for life in cohort.lives:
        own = {"mood_log", *(each["habit"] for each in sent(life, "habit_set"))}
        said = [each for each in life.effects() if each.kind == "message"]
        assert {task for each in said for task in each.tasks} == own
        assert messages(life, "cap.reached") == []
    taker = cohort.lives[2]
    assert taker.summary.days_in_mode["caretaker"] > 3
    taken = {s["at"][:10] for s in sent(taker, "task_completed") if s["task"] == "tablets"}
    evenings = {str(e.at.date()) for e in messages(taker, "habit.reminder") if e.at.hour == 21}
    assert len(taken) < len(taken | evenings) == 90


def test_changing_one_trait_keeps_every_persona_and_their_habits():
    changed, shipped = (
        simulate(days=1, assumptions=each, record=True).lives
        for each in ({"every_person": {"mood": 6}}, None)
    )
    habits = [
        [(life.persona, sent(life, "habit_set")) for life in lives] for lives in (changed, shipped)
    ]
    assert [(name, len(own)) for name, own in habits[0]] == [(n, len(own)) for n, own in habits[1]]
    assert any(own for _, own in habits[0])
