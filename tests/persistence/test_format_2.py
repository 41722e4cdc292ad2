"""The files of format 2 are never written again. Every later release must open them whole."""

from datetime import timedelta

import pytest

from handrail import Controller, VirtualClock
from handrail.engine import runtime_of
from tests.support import keys, restored

WRITTEN_AT = "2025-03-11T09:00Z"


@pytest.fixture
def path(database):
    return restored("format_2", database)


@pytest.fixture
async def coach(path):
    async with Controller(path, clock=VirtualClock(WRITTEN_AT)) as controller:
        yield controller


async def test_habits_corrections_and_trials_are_whole(coach):
    today = await coach.today("person")
    assert [(each.title, each.streak) for each in today.habits] == [
        ("Ir al gimnasio", 1),
        ("Pastillas", 8),
    ]
    assert (today.settings["language"], today.status.streak_days) == ("es", 8)
    query = "SELECT count(*), max(streak_days) FROM mood_checkins JOIN user_state USING (subject)"
    counted = await runtime_of(coach).read(
        lambda tx: tx.execute(f"{query} WHERE subject = 'person'")
    )
    assert counted == [(8, 8)]
    assert len(await coach.history("person", kinds=["decision"])) == 8
    await coach.advance(timedelta(days=4))
    assert (await coach.status("person")).streak_days == 0  # the first of those was not excused
    assert keys(await coach.history("person", since="2025-03-12")).count("habit.reminder") == 3


async def test_risk_flags_and_words_are_whole(coach):
    status = await coach.status("troubled")
    assert (status.risk, status.depression_level) == ("acute", 2)
    assert [flag.reason for flag in await coach.flags()] == ["asked_for_help"]
    step = await coach.send({"type": "help_requested", "subject": "troubled"})
    assert "Ring my sister." in step.effects[-1].text


async def test_a_users_machine_and_an_agents_run_go_on(coach):
    assert (await coach.status("job")).machines["approval"].data == {"spent": 60}
    assert (await coach.export("agent"))[1]["action"] == "cat dates.py"
    await coach.advance(timedelta(hours=2))
    assert (await coach.status("job")).machines["approval"].state == "halted"
    assert (await coach.history("agent", kinds=["event"]))[-1].event == "agent_silent"
