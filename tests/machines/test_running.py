"""A user's machine on its own: instances, timers, signals and failures."""

from datetime import UTC, datetime, timedelta

import pytest

from handrail import (
    Controller,
    MachineError,
    ProfileError,
    SignalError,
    SyncController,
    UnknownSubjectError,
)
from handrail.machines import load
from handrail.signals import CheckIn
from tests.machines.definitions import APPROVAL, PAIN_FLARE, told, toml
from tests.support import assert_journal_rebuilds, of_kind

MINUTE = timedelta(minutes=1)


def call(cost, **more):
    return {"type": "tool_called", "cost": cost, **more}


async def test_an_approval_from_start_to_finish(opened):
    async with opened(APPROVAL) as coach:
        assert (await coach.send(call(30))).effects == []
        step = await coach.send(call(30, id="second"))
        assert told(step.effects) == ["approval: working -> waiting", "event ask_human"]
        assert (step.effects[0].trigger, step.effects[1].spent) == ("tool_called", 30)
        assert step.status.model_dump()["machines"] == {
            "approval": {
                "state": "waiting",
                "states": ["waiting"],
                "since": datetime(2025, 1, 6, 9, tzinfo=UTC),
                "data": {"spent": 30, "asked": 30},
            }
        }
        assert await coach.send(call(30, id="second")) == step
        assert told((await coach.send(call(1))).effects) == ["answer no_edge"]
    async with opened() as coach:  # the database keeps the definition
        step = await coach.send({"type": "approved", "by": "007"})
        assert step.status.machines["approval"]["data"] == {"spent": 0, "asked": 30}
        await coach.advance(timedelta(days=3))
        halting = (await coach.history())[-3:]
        assert told(halting) == [
            "approval: working -> halted",
            "event stop_agent",
            "snapshot of approval",
        ]
        assert halting[0].at == datetime(2025, 1, 6, 9, 10, tzinfo=UTC)
        status = await coach.status()
        assert (status.coached, status.next_timer) == (False, None)
        assert [signal.get("cost", signal.get("by")) for signal in await coach.export()] == [
            30,
            30,
            1,
            "007",
        ]
        await assert_journal_rebuilds(coach)


@pytest.mark.parametrize(
    ("signal", "halts_after"), [(call(1), 19), ({"type": "pause"}, 19), ({"type": "tick"}, 10)]
)
async def test_any_signal_but_a_tick_breaks_a_silence(in_memory, clock, signal, halts_after):
    async with in_memory(APPROVAL) as coach:
        began = clock.now()
        await coach.send(call(1))
        await coach.advance(9 * MINUTE)
        await coach.send(signal)
        await coach.advance(60 * MINUTE)
        halted = (await coach.status()).machines["approval"]
        assert (halted.state, halted.since) == ("halted", began + halts_after * MINUTE)


async def test_a_pause_begins_no_coaching_but_is_remembered(in_memory):
    async with in_memory() as coach:
        status = (await coach.send({"type": "pause"})).status
        assert (status.paused, status.coached, status.next_timer) == (True, False, None)
        status = (await coach.send({"type": "check_in", "mood": 6})).status
        assert (status.paused, status.coached, status.next_timer) == (True, True, None)
        await coach.advance(timedelta(days=3))
        assert of_kind(await coach.history(), "message") == []
        assert (await coach.send({"type": "resume"})).status.streak_days == 1
        await coach.send({"subject": "agent", "type": "pause", "until": "2025-01-10T09:00Z"})
        await coach.advance(timedelta(days=2))
        status = await coach.status("agent")
        assert (status.paused, status.coached, status.next_timer) == (False, False, None)


async def test_a_profile_overrides_params_and_pending_timers_follow(opened):
    async with opened(APPROVAL) as coach:
        await coach.send(call(60))
        await coach.advance(30 * MINUTE)
    async with opened(profile={"approval": {"limit": 100, "patience": "1h"}}) as coach:
        assert (await coach.status()).next_timer == datetime(2025, 1, 6, 10, tzinfo=UTC)
        assert (await coach.send(call(60, subject="other"))).effects == []


@pytest.mark.parametrize(
    ("table", "error"),
    [
        ({"limt": 1}, "approval.limt: unknown name; did you mean 'limit'"),
        ({"limit": "high"}, "approval.limit: must be of the same type as 50.0"),
        ({"patience": "soon"}, "'soon' is not a duration"),
    ],
)
def test_a_bad_override_is_refused(table, error):
    with pytest.raises((ProfileError, MachineError), match=error):
        Controller(":memory:", machines=[APPROVAL], profile={"approval": table})


RATIO = """
name = "ratio"
initial = "a"
data = { n = 0.0 }
signals.divide = { by = "number" }
[states.a]
on.divide = { set = { n = "1 / signal.by" }, do = { emit = "divided" } }
"""


async def test_an_expression_that_fails_refuses_the_step_and_stores_nothing(opened):
    async with opened(toml(RATIO)) as coach:
        with pytest.raises(SignalError, match=r"ratio: .*1 / signal.by.*zero"):
            await coach.send({"type": "divide", "by": 0})
        with pytest.raises(UnknownSubjectError):
            await coach.status()
        await coach.send({"type": "divide", "by": 4})
        with pytest.raises(SignalError):
            await coach.send({"type": "divide", "by": 0})
        assert (await coach.status()).machines["ratio"].data == {"n": 0.25}
        assert len(await coach.export()) == len(await coach.history()) == 1


async def test_a_failing_timer_waits_for_a_mended_definition(opened):
    def timed(divisor):
        after = {"wait": "1m", "set": {"n": f"1 / {divisor}"}, "to": "b"}
        return {**toml(RATIO), "states": {"a": {"after": after}, "b": {"final": True}}}

    async with opened(timed("n")) as coach:
        await coach.send({"type": "divide", "by": 1})
        await coach.advance(5 * MINUTE)
        assert (await coach.status()).machines["ratio"].state == "a"
    async with opened(timed("(n + 1)")) as coach:
        assert (await coach.status()).machines["ratio"].state == "b"


async def test_signals_are_checked_like_any_other(in_memory):
    async with in_memory(APPROVAL, PAIN_FLARE) as coach:
        for signal, error in [
            ({"type": "tool_caled"}, "did you mean 'tool_called'"),
            ({"type": "tool_called"}, "cost: is required"),
            (call(True), "cost: expected a number"),
            (call(float("nan")), "cost: should be a finite number"),
            ({"type": "approved", "by": "x" * 257}, "by: string should have at most 256"),
            ({"type": "check_in", "pian": 1}, "did you mean 'pain'"),
        ]:
            with pytest.raises(SignalError, match=error):
                await coach.send(signal)
        assert (await coach.send(CheckIn(mood=5))).status.machines["pain_flare"].state == "calm"


async def test_a_process_takes_signals_that_another_has_since_defined(opened):
    async with opened() as first, opened(APPROVAL):
        assert (await first.send(call(60))).status.machines["approval"].state == "waiting"


def echo(name, other):
    edge = {
        f"{other}.{state}": {"to": flipped} for state, flipped in (("on", "on"), ("off", "off"))
    }
    return {"name": name, "subjects": "*", "initial": "off", "signals": {"flip": {}}, "states": {
        "off": {"on": {**edge, "flip": {"to": "on"}}}, "on": {"on": edge}}}  # fmt: skip


async def test_machines_hear_of_one_anothers_moves(in_memory):
    watcher = toml("""
    name = "pager"
    initial = "quiet"
    states.quiet.on."identity.Critical" = { to = "paging", do = { emit = "page", with = { at_level = "status.coherence" } } }
    states.paging.on."identity.Healthy" = { to = "quiet" }
    """)
    async with in_memory(watcher) as coach:
        step = await coach.send({"type": "identity_reading", "coherence": 0.2})
        assert told(step.effects)[-2:] == ["pager: quiet -> paging", "event page"]
        assert (step.effects[-1].at_level, step.status.coached) == (0.2, False)


async def test_machines_that_never_settle_refuse_the_step(in_memory):
    async with in_memory(echo("ping", "pong"), echo("pong", "ping")) as coach:
        with pytest.raises(SignalError, match="never settle"):
            await coach.send({"type": "flip"})
        assert await coach.subjects() == []


async def test_a_subject_that_is_not_coached_has_quiet_hours_and_a_daily_budget(in_memory):
    nagger = toml("""
    name = "nagger"
    initial = "a"
    signals.poke = {}
    data = { pokes = 0 }
    states.a.on.poke = { set = { pokes = "pokes + 1" }, do = { say = "nag" } }
    messages.nag.text = "Poke {pokes}."
    """)
    async with in_memory(nagger, profile={"gate": {"notifications_a_day": 1}}) as coach:
        for hours in (1, 16, 8):  # at 09:00, 10:00, and 02:00 the next day
            await coach.send({"type": "poke"})
            await coach.advance(timedelta(hours=hours))
        history = await coach.history()
        assert told(history) == [
            "notification nag",
            "withheld nag by G8",
            "withheld nag by G9",
            "notification nag",
        ]
        assert (history[-1].text, history[-1].at.hour) == ("Poke 3.", 8)


def test_a_bad_definition_leaves_no_database(tmp_path):
    broken = toml(RATIO.replace("on.divide", "on.divid") + 'enter = { say = "helo" }\n')
    with pytest.raises(MachineError) as refusal:
        SyncController(tmp_path / "coach.db", machines=[broken])
    assert [line.split(";")[0].rpartition(": ")[2] for line in refusal.value.mistakes] == [
        "unknown signal 'divid'",
        "unknown message 'helo'",
    ]
    assert list(tmp_path.iterdir()) == []


def test_a_file_loads_into_the_python_model():
    with SyncController(":memory:", machines=[load(APPROVAL)]) as coach:
        assert coach.send(call(60)).status.machines["approval"].state == "waiting"
