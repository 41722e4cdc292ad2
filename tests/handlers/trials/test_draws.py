from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from handrail import Controller, ProfileError, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.profile.profile import Profile
from handrail.handlers.research.decisions import stored_decisions
from tests.support import assert_journal_rebuilds, keys, of_kind

START = datetime(2025, 1, 6, 6, tzinfo=UTC)  # a Monday, before the briefing


def profile(**trial):
    return {"trials": {"briefing": {"message": "briefing.plan", **trial}}}


@pytest.fixture
async def opened():
    async with AsyncExitStack() as stack:

        async def open_one(db=":memory:", research=True, **trial):
            coach = Controller(db, profile=profile(**trial), clock=VirtualClock(START))
            await stack.enter_async_context(coach)
            await coach.send({"type": "settings", "research": research})
            return coach

        yield open_one


async def go_to(coach, day, hour=12):
    await coach.advance(START + timedelta(days=day, hours=hour - 6))


async def live(coach, days, mood=7):
    for day in days:
        await go_to(coach, day)
        await coach.send({"type": "check_in", "mood": mood})
    return await coach.history(limit=10_000)


async def rows(coach):
    runtime = runtime_of(coach)
    return await runtime.read(lambda tx: stored_decisions(tx, runtime.now()))


async def test_chance_decides_and_is_logged(opened, database):
    coach = await opened(database, probability=0.4)
    history = await live(coach, range(30))
    decisions = of_kind(history, "decision")
    planned = {m.at for m in of_kind(history, "message") if "briefing.plan" in m.keys}
    assert planned == {each.at for each in decisions if each.treated}
    assert 3 < len(planned) < len(decisions) - 3
    assert {each.probability for each in decisions} == {0.4}
    assert all(each.days_enrolled == (each.at - START).days for each in decisions)
    assert {each.recent_mood for each in decisions} == {None, 7}
    assert {row["id"] for row in await rows(coach)} == {each.id for each in decisions}
    await assert_journal_rebuilds(coach)


async def test_only_those_who_joined_are_in_it_and_they_can_leave(opened):
    coach = await opened(research=False, probability=0.001)
    history = await live(coach, [0])
    assert "briefing.plan" in keys(history) and not of_kind(history, "decision")
    await coach.send({"type": "settings", "research": True})
    assert keys(await live(coach, [1])).count("briefing.plan") == 1
    await coach.send({"type": "settings", "research": False})
    await coach.send({"type": "task_completed", "task": "walk"})
    assert keys(await live(coach, [2, 3])).count("briefing.plan") == 3
    assert [row["outcome"] for row in await rows(coach)] == [None]


async def test_an_outcome_waits_for_its_window_and_takes_late_signals(opened):
    coach = await opened(window_hours=6)
    await live(coach, [0])  # the mood log is not a task
    assert [row["outcome"] for row in await rows(coach)] == [None]
    await go_to(coach, 0, hour=20)
    await coach.send({"type": "task_completed", "task": "walk"})  # after the window
    assert [(row["outcome"], row["checked_in"]) for row in await rows(coach)] == [(0, True)]
    await go_to(coach, 1, hour=20)
    await coach.send({"type": "task_completed", "task": "hum", "at": "2025-01-06T10:00:00Z"})
    assert [(r["outcome"], r["checked_in"]) for r in await rows(coach)] == [(1, True), (0, False)]


async def test_mood_is_the_mean_of_its_window_or_missing(opened):
    coach = await opened(outcome="mood")
    await live(coach, [0], mood=6)
    await live(coach, [0], mood=9)
    await go_to(coach, 1)
    await coach.send({"type": "pause"})
    await go_to(coach, 3)
    assert [(r["outcome"], r["paused"]) for r in await rows(coach)] == [(7.5, False), (None, True)]


async def test_a_message_that_the_gate_stops_is_unavailable(opened):
    coach = await opened()
    await coach.send({"type": "settings", "quiet_hours": ["22:00", "11:00"]})
    await go_to(coach, 0)
    assert [(r["available"], r["variant"] is None and r["treated"]) for r in await rows(coach)] == [
        (False, False),
        (True, False),
    ]


async def test_nothing_is_withheld_in_caretaker(opened):
    coach = await opened(message="low.morning", probability=0.001)
    history = await live(coach, range(6), mood=2)
    decisions = of_kind(history, "decision")
    assert "low.morning" in keys(history)
    assert decisions and not any(each.available or each.treated for each in decisions)


async def test_nothing_is_withheld_until_risk_is_clear(opened):
    coach = await opened(probability=0.001)
    await coach.send({"type": "help_requested"})
    await coach.send({"type": "all_right"})
    history = await live(coach, range(3))
    assert (await coach.status()).risk == "watchful"
    assert "briefing.plan" in keys(history)
    assert not any(each.available for each in of_kind(history, "decision"))


async def test_a_trial_of_wording_always_sends(opened):
    history = await live(await opened(vary="wording"), range(20))
    decisions = [each for each in of_kind(history, "decision") if each.available]
    assert keys(history).count("briefing.plan") >= len(decisions) > 10
    assert all(each.treated == (each.variant > 0) for each in decisions)
    assert len({each.variant for each in decisions}) > 2


@pytest.mark.parametrize(
    ("trial", "cause"),
    [
        ({"message": "safety.resources"}, "a safety message"),
        ({"message": "low.concern"}, "a safety message"),
        ({"message": "reply.support"}, "a support message"),
        ({"message": "deletion.reminder"}, "a deletion message"),
        ({"message": "crisis.journal"}, "a crisis message"),
        ({"message": "binge.enough"}, "a cap message"),
        ({"message": "build.firm"}, "tagged pressure"),
        ({"message": "avoid.gated"}, "tagged reward"),
        ({"message": "briefing.plam"}, "unknown message"),
        ({"message": "baseline.gentle", "vary": "wording"}, "one wording"),
        ({"probability": 1}, "above 0 and below 1"),
        ({"probability": 0.9, "learn": True}, "from 0.2 to 0.8"),
    ],
)
def test_a_profile_is_refused(trial, cause):
    with pytest.raises(ProfileError, match=cause):
        Profile.load(profile(**trial))


@pytest.mark.parametrize(("helps", "bound"), [(True, 0.8), (False, 0.2)])
async def test_learning_is_weekly_pooled_bounded_and_kept(database, helps, bound):
    clock, people = VirtualClock(START), "abcdef"
    async with Controller(database, profile=profile(learn=True), clock=clock) as coach:
        for name in people:
            await coach.send({"type": "settings", "research": True, "subject": name})
        for day in range(10):
            await go_to(coach, day)
            for row in await rows(coach):
                if row["at"] > clock.now().timestamp() - 86400:
                    done = {"type": "task_completed", "task": "walk"}
                    signal = done if row["treated"] == helps else {"type": "check_in", "mood": 7}
                    await coach.send(signal | {"subject": row["subject"]})
    async with Controller(database, profile=profile(learn=True), clock=clock) as coach:
        assert len(runtime_of(coach).program.profile.trials["briefing"].learned) == 2
        await go_to(coach, 10)
        logged = {(row["days_enrolled"] // 7, row["probability"]) for row in await rows(coach)}
        assert logged == {(0, 0.5), (1, bound)}
        await assert_journal_rebuilds(coach)
