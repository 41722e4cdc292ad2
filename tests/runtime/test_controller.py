import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
import structlog

import handrail
from handrail import (
    Controller,
    HandrailError,
    InputError,
    SignalError,
    TextVerdict,
    UnknownSubjectError,
    VirtualClock,
)
from handrail.engine import runtime_of
from handrail.handlers import intake
from handrail.handlers.daily import timers
from handrail.persistence.timers import parked_timers
from handrail.signals import CheckIn
from tests.support import MONDAY, assert_journal_rebuilds, keys, of_kind

DAY = timedelta(days=1)


@pytest.fixture
def clock():
    return VirtualClock(MONDAY)


@pytest.fixture
async def coach(database, clock):
    async with Controller(database, clock=clock) as controller:
        yield controller


def test_the_exports_are_few_and_all_exist():
    assert len(handrail.__all__) < 30
    assert all(getattr(handrail, name).__name__ == name for name in handrail.__all__)


async def test_typed_and_plain_signals_are_alike(coach):
    typed = await coach.send(CheckIn(subject="a", mood=6))
    plain = await coach.send({"type": "check_in", "subject": "b", "mood": 6})
    assert typed.status.model_copy(update={"subject": "b"}) == plain.status
    assert await coach.subjects() == ["a", "b"]


@pytest.mark.parametrize("ask", ["status", "history", "export", "explain"])
async def test_an_unknown_subject_is_named(coach, ask):
    with pytest.raises(UnknownSubjectError, match="'nobody'"):
        await getattr(coach, ask)("nobody")


@pytest.mark.parametrize(
    ("signal", "field"),
    [
        ({"type": "check_in", "mood": 11}, "mood"),
        ({"type": "check_in", "at": "2025-01-06T09:05:01Z"}, "at"),
        ({"type": "check_in", "received_at": "2025-01-06T09:00:00Z"}, "received_at"),
        ({"type": "pause", "until": "2025-01-01"}, "until"),
    ],
)
async def test_a_refused_signal_stores_nothing(coach, signal, field):
    with pytest.raises(SignalError) as refusal:
        await coach.send(signal)
    assert refusal.value.field == field
    assert await coach.subjects() == []


async def test_a_repeated_id_returns_the_first_result_and_changes_nothing(coach):
    await coach.send({"type": "capsule_written", "text": "It passes."})
    signal = {"type": "session_ended", "id": "once"}
    first = await coach.send(signal)
    await coach.advance(3 * DAY)
    before = await coach.history()
    assert await coach.send(signal) == first
    assert "It passes." in of_kind(first.effects, "message")[0].text
    assert await coach.history() == before


async def test_an_id_with_other_content_is_refused_but_is_free_for_another_subject(coach):
    await coach.send({"type": "journal", "text": "one", "id": "k"})
    for other in ({"text": "two"}, {"text": "one", "at": "2025-01-05"}):
        with pytest.raises(SignalError, match="id: 'k' was already used"):
            await coach.send({"type": "journal", "id": "k", **other})
    await coach.send({"type": "journal", "text": "two", "id": "k", "subject": "other"})
    assert [signal["text"] for signal in await coach.export()] == ["one"]


async def test_concurrent_repeats_take_effect_once(coach):
    steps = await asyncio.gather(*(coach.send({"type": "release", "id": "r"}) for _ in range(20)))
    assert all(step == steps[0] for step in steps)
    assert len(await coach.export()) == 1


async def test_concurrent_signals_of_a_subject_keep_their_order_around_text(coach):
    signals = [{"type": "journal", "text": "Tea."}, {"type": "app_opened"}] * 5
    await asyncio.gather(*map(coach.send, signals))
    assert [each["type"] for each in await coach.export()] == [each["type"] for each in signals]


async def test_one_failing_step_does_not_fail_its_neighbours(coach, monkeypatch):
    def broken(turn, signal, day):
        turn.person.dial = 5
        raise ZeroDivisionError

    monkeypatch.setitem(intake._TAKE_IN, "company", broken)
    results = await asyncio.gather(
        coach.send({"type": "identity_reading", "purpose": [1, 0]}),
        coach.send({"type": "identity_reading", "purpose": [1, 0, 0]}),
        coach.send({"type": "company", "present": True}),
        coach.send({"type": "check_in", "mood": 5}),
        return_exceptions=True,
    )
    names = [type(result).__name__ for result in results]
    assert names == ["Step", "SignalError", "ZeroDivisionError", "Step"]
    await assert_journal_rebuilds(coach)


async def test_a_timer_that_raises_is_parked_and_blocks_nobody(coach, monkeypatch):
    brief = timers._ACTIONS["briefing"]
    monkeypatch.setitem(
        timers._ACTIONS,
        "briefing",
        lambda turn: 1 / 0 if turn.person.subject == "a" else brief(turn),
    )
    for subject in "ab":
        await coach.send({"type": "check_in", "subject": subject})
    with structlog.testing.capture_logs() as logs:
        await coach.advance(DAY)
    assert [log["event"] for log in logs] == ["timer_parked"]
    parked = await runtime_of(coach).read(parked_timers)
    assert [(subject, error) for subject, _, error in parked] == [("a", "ZeroDivisionError")]
    assert keys(await coach.history("b")) == ["briefing.plan"]
    step = await coach.send({"type": "journal", "subject": "a", "text": "I want to kill myself."})
    assert keys(step.effects) == ["safety.resources"]

    monkeypatch.undo()
    assert (await coach.status("a")).next_timer > MONDAY + DAY
    assert await runtime_of(coach).read(parked_timers) == []


async def test_preview_says_what_send_would_and_stores_nothing(coach):
    await coach.send({"type": "check_in", "mood": 4})
    signal = {"type": "journal", "text": "I am kidding myself."}
    previewed = await coach.preview(signal)
    assert previewed.status.mode == "caretaker"
    assert (await coach.status()).mode == "director"
    assert await coach.send(signal) == previewed
    await coach.preview({"type": "check_in", "subject": "new"})
    assert await coach.subjects() == ["me"]


async def test_history_filters(coach):
    await coach.send({"type": "check_in"})
    await coach.advance(3 * DAY)
    assert len(await coach.history(kinds=["message"])) == 3
    assert [e.at.day for e in await coach.history(since="2025-01-08")] == [8, 9]
    assert [e.at.day for e in await coach.history(limit=1)] == [9]
    with pytest.raises(InputError, match="did you mean 'message'"):
        await coach.history(kinds=["mesage"])


async def test_after_downtime_stale_briefings_are_withheld(coach, clock):
    await coach.send({"type": "check_in"})
    clock.set(3 * DAY - timedelta(minutes=30))
    history = await coach.history()
    assert [effect.rule for effect in of_kind(history, "withheld")] == ["G9", "G9"]
    assert [message.at.day for message in of_kind(history, "message")] == [9]


async def test_a_subjects_clock_never_runs_backwards(coach, clock):
    await coach.send({"type": "check_in"})
    clock.set(-2 * DAY)
    step = await coach.send({"type": "release"})
    assert {effect.at for effect in step.effects} == {MONDAY}
    assert step.status.failure_mode == "post_release_crash"


async def test_timers_fire_by_themselves_on_the_real_clock(database):
    profile = {"post_release_crash": {"settle_minutes": 0.001}, "defaults": {"quiet_hours": []}}
    async with Controller(database, profile=profile) as coach, asyncio.timeout(30):
        await coach.send({"type": "release"})
        async for effect in coach.effects("watcher"):
            if effect.kind == "transition" and effect.trigger == "settle":
                break
        assert abs(effect.at - datetime.now(UTC)) < timedelta(seconds=30)


async def test_any_function_can_be_the_clock(database):
    async with Controller(database, clock=lambda: MONDAY) as coach:
        await coach.send({"type": "check_in"})
        await coach.advance(MONDAY + DAY)
        assert keys(await coach.history()) == ["briefing.plan"]


async def test_misuse_is_explained(database, clock):
    coach = Controller(database)
    with pytest.raises(HandrailError, match="not open"):
        await coach.send({"type": "tick"})
    async with coach:
        with pytest.raises(InputError, match="needs a virtual clock"):
            await coach.advance(DAY)
        with pytest.raises(InputError, match="subject"):
            await coach.status("a\0")
    async with Controller(database, clock=clock) as coach:
        with pytest.raises(InputError, match="before the clock"):
            await coach.advance(-DAY)


async def test_closing_finishes_what_was_accepted(database, clock):
    def slow_reader(text):
        time.sleep(0.05)
        return TextVerdict()

    async with Controller(database, clock=clock, reader=slow_reader) as coach:
        signals = [{"type": "tick"}] * 5 + [{"type": "journal", "text": "Tea."}]
        sends = [asyncio.create_task(coach.send(signal)) for signal in signals]
        await asyncio.sleep(0)
    assert len(await asyncio.gather(*sends)) == 6
    async with Controller(database, clock=clock) as coach:
        assert len(await coach.export()) == 6


async def test_the_profile_is_remembered_and_a_change_is_a_step(database, clock):
    async with Controller(database, clock=clock) as coach:
        await coach.send({"type": "check_in"})
        await coach.send({"type": "settings", "subject": "early", "briefing_at": "09:30"})
    changes = {"defaults": {"briefing_at": "11:00"}, "tasks": {"caps": [{"from_day": 1, "cap": 9}]}}
    async with Controller(database, clock=clock, profile=changes):
        pass
    async with Controller(database, clock=clock) as coach:
        await coach.advance(timedelta(hours=3))
        assert (await coach.status()).task_cap == 9
        assert [f"{e.at:%H:%M}" for e in await coach.history()] == ["11:00"]
        assert [f"{e.at:%H:%M}" for e in await coach.history("early")] == ["09:30"]
        await assert_journal_rebuilds(coach)


async def test_a_running_ramp_keeps_its_plan_when_the_profile_changes(database, clock):
    async with Controller(database, clock=clock) as coach:
        await coach.send({"type": "work_stress_reported"})
        await coach.send({"type": "check_in", "exec_function": "high"})
    changes = {"ramps": {"work_stress_recovery": [{"cap": 7}]}}
    async with Controller(database, clock=clock, profile=changes) as coach:
        await coach.advance(DAY)
        status = await coach.status()
        assert (status.protocol_day, status.task_cap) == (2, 3)


async def test_two_controllers_share_a_database(database, clock):
    async with Controller(database, clock=clock) as one, Controller(database, clock=clock) as two:
        activity = {"type": "activity", "activity": "building", "minutes": 6}
        await asyncio.gather(*(each.send(activity) for each in (one, two) * 20))
        assert (await two.status()).practice_owed_minutes == 60
        await assert_journal_rebuilds(one)


async def test_an_older_signal_never_overrides_a_newer_choice(coach):
    earlier = {"at": "2025-01-06T08:00Z"}
    await coach.send({"type": "settings", "tone": "gentle", "timezone": "Europe/London"})
    await coach.send({"type": "company", "present": True})
    await coach.send({"type": "settings", "tone": "firm", "timezone": "Asia/Tokyo", **earlier})
    await coach.send({"type": "company", "present": False, **earlier})
    step = await coach.send({"type": "activity", "activity": "building", "minutes": 240})
    assert (step.effects[-1].keys, step.effects[-1].tags) == (["build.firm"], ["task"])
    assert step.status.timezone == "Europe/London"
    await coach.send({"type": "task_completed", "task": "hum", "minutes": 15})
    await coach.send({"type": "evidence_added", "evidence_id": "e", "item_type": "milestone"})
    crisis = await coach.send({"type": "identity_reading", "coherence": 0.1})
    assert "pointer.waiting" in keys(crisis.effects)  # company is still present
    await coach.send({"type": "pause"})
    assert (await coach.send({"type": "resume", **earlier})).status.paused


async def test_a_day_that_starts_late_offers_no_evening_task_the_next_morning(coach):
    await coach.send({"type": "settings", "day_start": "06:00"})
    await coach.send({"type": "work_stress_reported"})
    await coach.advance("2025-01-07T05:30")
    assert (await coach.status()).offered_tasks == []


async def test_an_activity_across_midnight_counts_on_both_days(coach):
    await coach.advance("2025-01-07T00:30")
    step = await coach.send({"type": "activity", "activity": "building", "minutes": 130})
    assert (step.status.failure_mode, step.status.practice_owed_minutes) == (None, 0)
    days = await runtime_of(coach).read(lambda tx: tx.select("days", ["date", "building_minutes"]))
    assert days == [("2025-01-06", 100)]
