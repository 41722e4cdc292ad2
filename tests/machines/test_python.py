"""Machines whose guards and actions are functions, and processes that lack them."""

import asyncio
import time
from datetime import datetime, timedelta
from functools import partial

import pytest

from handrail import Controller, Engine, MachineError, SignalError, VirtualClock
from handrail.machines import Edge, Machine, State, Timer, activate, emit, guard, say
from tests.machines.definitions import Knocked, count, door, told
from tests.support import assert_journal_rebuilds


async def test_it_runs_with_typed_signals_and_data(opened):
    asked = []

    def is_loud(turn):
        asked.append(type(turn.signal))
        return turn.data.total + turn.signal.times > turn.params.limit

    async with opened(door(when=is_loud), profile={"door": {"limit": 3}}) as coach:
        await coach.send(Knocked(times=3))
        step = await coach.send({"type": "knocked", "times": 1})
        assert (told(step.effects), step.effects[1].total) == (
            ["door: shut -> ajar", "event opened"],
            4,
        )
        assert [issubclass(kind, Knocked) for kind in asked] == [True, True]  # once for each signal
        await assert_journal_rebuilds(coach)


async def test_a_process_that_lacks_it_refuses_its_steps_but_serves_the_person(
    opened, clock, capfd
):
    async with opened(door()) as coach:
        for subject in ("a", "b"):
            await coach.send(Knocked(subject=subject, times=3))
    async with opened() as coach:
        assert "python_machines_missing" in "".join(capfd.readouterr())
        with pytest.raises(
            SignalError, match="door: is written in Python, and this process was not given it"
        ):
            await coach.send({"subject": "new", "type": "knocked", "times": 1})
        await coach.send({"subject": "a", "type": "check_in", "mood": 5})
        await coach.advance(timedelta(hours=2))
        with pytest.raises(SignalError, match="door: is written in Python"):
            await coach.send(
                {"subject": "a", "type": "check_in", "mood": 5}
            )  # its timer comes first
        assert (await coach.send({"subject": "a", "type": "pause"})).status.paused
        assert len(await coach.export("a")) == 3
        assert await coach.erase("b")
    async with opened(door()) as coach:
        door_now = (await coach.status("a")).machines["door"]
        assert (door_now.state, door_now.data) == ("shut", {"total": 3})


async def test_a_timer_that_one_process_cannot_fire_is_left_to_another(database):
    offset = [0.0]
    async with Controller(database, machines=[door()], clock=time.time, run_timers=False) as coach:
        await coach.send(Knocked(times=3))
    async with Controller(
        database, machines=[door()], clock=lambda: time.time() + offset[0]
    ) as having:
        async with Controller(database, clock=lambda: time.time() + 4000) as lacking:
            assert (await lacking.status()).machines["door"].state == "ajar"
        offset[0] = 4000
        async with asyncio.timeout(30):
            async for effect in having.effects("test"):
                if effect.kind == "transition" and effect.target == "shut":
                    break
        assert effect.trigger == "closes"


def raises(turn):
    count(turn)
    raise KeyError("a person's words")


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (raises, "^door: a guard or an action raised KeyError$"),
        (lambda turn: setattr(turn.data, "total", "many"), "its data has the wrong type"),
        (lambda turn: setattr(turn.data, "totl", 1), "no field 'totl'; did you mean 'total'"),
        (lambda turn: turn.say("nothing"), "unknown message 'nothing'"),
        (lambda turn: turn.say("low.thanks"), "is Handrail's own"),
        (lambda turn: turn.activate("nothing"), "unknown protocol 'nothing'"),
        (lambda turn: turn.emit("risk_language"), "is Handrail's own"),
        (lambda turn: turn.emit("done", subject="other"), "every event has a use for 'subject'"),
        (lambda turn: turn.emit("done", what=object()), "unsupported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_function_that_fails_refuses_the_step(in_memory, action, error):
    async with in_memory(door(do=action)) as coach:
        with pytest.raises(SignalError, match=error):
            await coach.send(Knocked(times=1))
        assert await coach.subjects() == []


async def waits(turn):
    return False


async def test_an_event_may_have_a_constant_field(in_memory):
    async with in_memory(door(when=None, do=emit("rang", times=2))) as coach:
        step = await coach.send(Knocked(times=1))
        assert [e.times for e in step.effects if e.kind == "event" and e.event == "rang"] == [2]


async def test_a_function_never_sees_a_persons_words(in_memory):
    seen = []
    async with in_memory(
        door(on="journal", when=None, do=lambda turn: seen.append(turn.signal.text))
    ) as coach:
        await coach.send({"type": "journal", "text": "Private."})
        assert (seen, (await coach.export())[0]["text"]) == (["[deleted]"], "Private.")


@pytest.mark.parametrize(
    ("states", "edge", "error"),
    [
        (["a"], Edge("a", "tick", "b"), "unknown state 'b'"),
        (["a"], Edge("b", "tick"), "unknown state 'b'"),
        (["a", "a"], Edge("a", "tick"), "another state has this name"),
        (["a"], Edge("a", "tik"), "did you mean 'tick'"),
        (["a"], Edge("a", "identity.critical"), "did you mean 'Critical'"),
        (["a"], Edge("a", "day_closed"), "DAY_CLOSED"),
        (["a"], Edge("a", Timer("t", wait="1m")), "does not run in a"),
        ([State("a", timers=Timer("t", wait="soon"))], Edge("a", "tick"), "unknown param 'soon'"),
        ([State("a", timers=Timer("t", wait="0s"))], Edge("a", "tick"), "is not a duration"),
        ([State("a", final=True)], Edge("a", "tick"), "a is final"),
        (["a"], Edge("a", "tick", when=waits), "'waits' must be a plain function"),
        (["a"], Edge("a", "tick", when=guard("it is so")(waits)), "must be a plain function"),
        (["a"], Edge("a", "tick", do=partial(waits)), "must be a plain function"),
        ([State("a", enter=waits)], Edge("a", "tick"), "states.a: 'waits' must be a plain"),
        (["a"], Edge("a", "tick", when="total > 3"), "'total > 3' is not a function"),
        (["a"], Edge("a", "tick", when=lambda: True), "must take one argument"),
        (["a"], Edge("a", "tick", do=emit), "call it with a name"),
        (["a"], Edge("a", "tick", do=say("hello")), "unknown message 'hello'"),
        (["a"], Edge("a", "tick", do=activate("streak_brake")), "did you mean 'streak_break'"),
        (["a"], Edge("a", "tick", when=guard("over {p.limit}")(bool)), "name no param"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistyped_name_fails_before_anything_runs(states, edge, error):
    with pytest.raises(MachineError, match=error):
        Controller(":memory:", machines=[Machine("mine", states, [edge])])


def cancelled(_turn):
    raise asyncio.CancelledError


def changes_a_param(turn):
    turn.params.tries -= 1


@pytest.mark.parametrize("action", [cancelled, changes_a_param])
async def test_an_action_that_goes_wrong_fails_its_own_step_alone(action):
    signals, edges = {"tried": {}, "asked": {}}, [Edge("open", "tried", do=action)]
    machine = Machine("door", ["open"], edges, signals=signals, params={"tries": 3})
    async with Engine(":memory:", machines=[machine]) as engine, asyncio.timeout(60):
        sending = [engine.send({"type": kind}) for kind in signals]
        refusal, step = await asyncio.gather(*sending, return_exceptions=True)
    assert isinstance(refusal, SignalError)
    assert step.status.machines["door"].state == "open"


@pytest.mark.parametrize(
    ("when", "ends_in"),
    [
        ({"wait": lambda _: timedelta(hours=1)}, "shut"),
        ({"wait": lambda _: float("inf")}, "open"),
        ({"wait": lambda _: timedelta.max}, "open"),
        ({"at": lambda _: datetime.max}, "open"),
    ],
)
async def test_a_computed_timer_may_be_a_timedelta_or_never(when, ends_in):
    timer = Timer("closing", **when)
    states, edges = [State("open", timers=timer), "shut"], [Edge("open", timer, to="shut")]
    machine = Machine("door", states, edges, signals={"opened": {}})
    async with Engine(":memory:", machines=[machine], clock=VirtualClock()) as engine:
        await engine.send({"type": "opened"})
        await engine.advance(timedelta(hours=1))
        status = await engine.status()
    assert (status.machines["door"].state, status.next_timer) == (ends_in, None)


async def test_a_timer_of_no_state_outlives_a_restart(tmp_path, clock):
    rung = Timer("rung", wait="1m")
    edges = [Edge("set", "go", do=lambda turn: turn.start_timer(rung)), Edge("set", rung, "off")]
    bell = Machine("bell", ["set", "off"], edges, signals={"go": {}}, timers=[rung])
    async with Engine(tmp_path / "db", machines=bell, clock=clock) as engine:
        await engine.send({"type": "go"})
    async with Engine(tmp_path / "db", machines=bell, clock=clock) as engine:
        await engine.advance(timedelta(minutes=1))
        assert (await engine.status()).machines["bell"].state == "off"


def test_an_action_that_is_given_as_set_is_checked_too():
    edge = Edge("a", "go", set=emit("not a name"))
    with pytest.raises(MachineError, match="cannot be a name"):
        Engine(":memory:", machines=Machine("m", ["a"], [edge], signals={"go": {}}))
