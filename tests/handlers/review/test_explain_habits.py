"""`explain` for people with habits and days of their own, and for agents."""

import pytest

from handrail import Controller, VirtualClock
from tests.cli.in_process import handrail
from tests.handlers.review.test_explain import march

GYM = {"type": "habit_set", "habit": "gym", "title": "Lift with Robin", "intensity": 4}
TABLETS = {"type": "habit_set", "habit": "tablets", "essential": True, "remind_at": ["07:00"]}


async def explained(*signals, at=None, database=":memory:"):
    async with Controller(database, clock=VirtualClock(march(3, 10))) as coach:
        for signal in signals:
            await coach.send(signal)
        await coach.advance(at or march(3, 10))
        return await coach.explain()


@pytest.mark.parametrize(
    ("days", "at", "said"),
    [
        (["friday", "saturday"], march(3, 12), ["opens on Thu 06 Mar 2025, 18:00."]),
        (["friday", "saturday"], march(6, 19), ["closes on Sun 09 Mar 2025, 00:00."]),
        (["wednesday"], march(5, 12), ["closes on Thu 06 Mar 2025, 00:00."]),
        ([], march(3, 12), []),
    ],
)
async def test_the_weekend_is_the_persons_own(days, at, said):
    found = await explained({"type": "settings", "weekend_days": days}, at=at)
    about = [each for each in found.would_change if each.startswith("The weekend window")]
    assert about == [f"The weekend window {each}" for each in said]


async def test_working_hours_are_the_persons_own():
    hours = {"type": "settings", "work_hours": ["22:00", "06:00"]}
    found = await explained(hours, TABLETS, {"type": "work_stress_reported"})
    assert found.summary.endswith("from 22:00 to 06:00, apart from essential habits.")


@pytest.mark.parametrize(
    ("signals", "reason"),
    [
        ([], "It is on offer, and is owed today."),
        ([{**GYM, "per_week": 2}], "It is on offer, but is not owed today."),
        ([{**GYM, "days": ["friday"]}], "This is not one of its days."),
        ([{"type": "task_completed", "task": "gym"}], "It was done today."),
        ([{"type": "task_skipped", "task": "gym"}], "It was skipped today."),
        ([{"type": "pause"}], "because the person is paused."),
        ([{"type": "help_requested"}], "because the mode is caretaker."),
        ([{"type": "release"}], "because post_release_crash restricts tasks."),
        ([{"type": "day_excused"}], "because this is a day off."),
        ([{"type": "check_in", "exec_function": "low"}], "because executive function is low."),
        ([{**GYM, "private": True}, {"type": "company", "present": True}], "has company."),
    ],
)
async def test_why_a_habit_is_on_offer_or_is_not(signals, reason):
    (gym,) = (await explained(GYM, *signals)).habits
    assert gym.reason.endswith(reason)
    assert gym.offered == ("is on offer" in reason)


async def test_risk_is_given_as_the_cause_and_spares_an_essential_habit():
    found = await explained(TABLETS, {"type": "help_requested"})
    assert found.machines[0].taken[0].values["risk"] == "acute"
    assert found.background[0].reason.endswith("apart from essential habits and their reminders.")
    assert [(each.offered, each.reminder_at) for each in found.habits] == [(True, march(4, 7))]


async def test_the_command_gives_a_habits_id_and_never_its_title(tmp_path):
    found = await explained(GYM, database=tmp_path / "coach.db")
    shown = handrail("explain", "--db", tmp_path / "coach.db", "--at", "2025-03-03T10:00").stdout
    assert "gym  It is on offer" in shown
    assert "Robin" not in shown + found.model_dump_json()


async def test_an_agents_summary_leads_with_the_cause():
    on_course = [{"type": "agent_step", "text": f"Reading date test {n}"} for n in range(12)]
    astray = [{"type": "agent_step", "action": "Order pizza", "result": "Declined"}] * 5
    goal = {"type": "goal_set", "goal": "Fix the failing date test"}
    found = await explained(goal, *on_course, *astray, at=march(3, 11))
    assert found.summary.startswith("Identity is Critical since")
    assert "It fell because of few words shared with the goal" in found.summary
    assert "step 17" in found.summary
    assert found.summary.endswith(
        "The run has been looping since Mon 03 Mar 2025, 10:00. "
        "The run has been silent since Mon 03 Mar 2025, 10:10."
    )
