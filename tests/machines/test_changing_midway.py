"""Edits, and turning a machine off and on, while its timers and jobs are under way."""

from datetime import timedelta
from decimal import Decimal

import pytest

from handrail import Engine, SignalError, VirtualClock
from handrail.machines import Edge, Machine, State, Timer, emit
from tests.machines.definitions import toml
from tests.support import assert_journal_rebuilds

HEAD = 'name = "m"\ninitial = "a"\nsignals = { go = {}, hold = {}, back = {}, later = {} }\n'
OFF, ON = ({"params": {"m": {"enabled": enabled}}} for enabled in (False, True))


def edit(text):
    return {"machines": [toml(HEAD + text)]}


@pytest.fixture
def story(tmp_path):
    async def tell(first, *steps, work=None):
        """Each step is a signal, hours to wait, or what to open the engine with again."""
        clock, engine = VirtualClock("2025-03-01T00:00Z"), None
        for step in (edit(first), *steps, 24):
            if isinstance(step, dict):
                if engine:
                    await engine.close()
                engine = Engine(tmp_path / "m.db", clock=clock, **step)
                if work and step in steps:  # so the first one leaves its jobs waiting
                    engine.work("charge")(work)
                await engine.open()
            elif isinstance(step, str):
                await engine.send({"type": step})
            else:
                await engine.advance(timedelta(hours=step))
        async with engine:
            await assert_journal_rebuilds(engine)
            return [f"{e.event} {e.at:%H}" for e in await engine.history(kinds=["event"])]

    return tell


RING = 'do = { emit = "ring" }'
HEARS = f"on.later = {{ {RING} }}\n"
SOON = 'states.a.on.go = { do = { raise = "later", delay = "1h" } }\n'
LATE = 'states.a.on.hold = { do = { raise = "later", delay = "9h" } }\n'
NESTED = """states.a.initial = "b"
states.a.states.b.on.go = { to = "c" }
states.a.states.c.on.go = { to = "b" }
"""
RESUMING = f"""states.held.on.back = {{ to = "as_it_was" }}
states.a.initial = "b"
states.a.states = {{ b = {{}}, as_it_was = {{ history = "deep" }} }}
states.a.on.hold = {{ to = "held" }}
states.a.after = {{ wait = "10h", resumes = true, {RING} }}
"""
SILENT = f'states.a.after = {{ silence = "5h", {RING} }}'
COUNTING = 'data.n = 1\nstates.a.on.go = { set = { n = "n + 1" } }\n'


@pytest.mark.parametrize(
    ("definition", "steps", "hours"),
    [
        (HEARS + LATE, ["hold", 1, "hold"], ["09", "10"]),
        (SILENT, ["go", 4, "go", 4, "go", 1], ["13"]),
        (RESUMING, ["go", 9, "hold", 1, "back"], ["11"]),
        (f'{COUNTING}states.a.after = {{ wait = "n * 5 * 3600", {RING} }}', ["go", 1], ["05"]),
        (f'{NESTED}states.a.after = {{ wait = "7h", {RING} }}', ["go", 4, "go", 1], ["07"]),
    ],
    ids=["delayed", "silence", "resumes", "computed", "parent"],
)
async def test_turning_it_off_and_on_keeps_each_timers_time(story, definition, steps, hours):
    assert await story(definition, *steps, OFF, ON) == [f"ring {hour}" for hour in hours]


async def test_what_fell_due_while_it_was_off_fires_when_it_is_on(story):
    assert await story(HEARS + SOON, "go", OFF, 5, ON) == ["ring 05"]


@pytest.mark.parametrize(
    "steps",
    [
        [SOON + LATE, "hold", "go", edit(HEARS + LATE)],
        [SOON + LATE, "hold", edit(HEARS + LATE + SOON), "go"],
        [LATE, "hold", edit(HEARS + LATE.replace("9h", "1h")), "hold"],
    ],
    ids=["removed", "swapped", "shortened"],
)
async def test_a_delayed_raise_keeps_its_time_through_an_edit(story, steps):
    assert await story(HEARS + steps[0], *steps[1:]) == ["ring 01", "ring 09"]


@pytest.mark.parametrize("edited", [SOON.replace(', delay = "1h"', ""), "states.a.on.go = {}\n"])
async def test_an_edit_that_would_lose_a_delayed_raise_is_refused(story, edited):
    with pytest.raises(ValueError, match="1 instance is waiting for a delayed later"):
        await story(HEARS + SOON, "go", edit(HEARS + edited))
    assert await story(HEARS + SOON) == ["ring 01"]


async def test_a_new_version_may_drop_a_delayed_raise(story):
    assert await story(HEARS + SOON, "go", edit(f"version = 2\n{HEARS}states.a = {{}}")) == []


async def test_a_signal_breaks_the_silence_of_a_machine_that_is_off(story):
    assert await story(SILENT, "go", OFF, 3, "go", 3, "go", ON) == ["ring 11"]


async def test_a_timer_with_no_time_stays_off_when_the_machine_is_turned_on(story):
    planning = 'data.due = { time = "" }\nstates.a.on.go = { set = { due = "now + 3600" } }\n'
    assert await story(f'{planning}states.a.after = {{ at = "due", {RING} }}', "go", OFF, ON) == []


@pytest.mark.parametrize("is_of_a_state", [True, False])
async def test_an_edit_starts_no_timer_that_python_has_left_off(story, is_of_a_state):
    timer = Timer("deadline", wait="2h")
    machine = Machine(
        "n",
        [State("a", timers=[timer] if is_of_a_state else [])],
        [
            Edge("a", "waive", do=lambda turn: turn.stop_timer(timer)),
            Edge("a", timer, do=emit("fee")),
        ],
        signals={"waive": {}},
        params={"unused": 1},
        timers=[] if is_of_a_state else [timer],
    )
    given = {"machines": [machine]}
    assert (
        await story("states.a = {}", given, "waive", given | {"params": {"n": {"unused": 2}}}) == []
    )


@pytest.mark.parametrize(("timer", "hour"), [('wait = "7h"', "07"), ('silence = "2h"', "07")])
async def test_a_parents_new_timer_does_not_count_from_its_childs_move(story, timer, hour):
    timed = edit(f"{NESTED}states.a.after = {{ {timer}, {RING} }}")
    assert await story(NESTED, "go", 4, "go", 1, timed) == [f"ring {hour}"]


PAYING = f"""states.shipped.final = true
states.a.parallel = true
states.a.done = {{ to = "shipped", {RING} }}
states.a.states.pay.initial = "unpaid"
states.a.states.pay.states = {{ unpaid.on.go = {{ to = "paid" }}, paid.final = true }}
"""
STOCK = """states.a.states.stock.initial = "wanted"
states.a.states.stock.states = { wanted.on.hold = { to = "held" }, held.final = true }
"""


@pytest.mark.parametrize(("goal", "regions"), [("a", PAYING), ("held", PAYING + STOCK)])
async def test_a_state_that_a_migration_completes_is_done(story, goal, regions):
    migrated = edit(f'version = 2\nmigrate.1 = {{ wanted = "{goal}" }}\n{regions}')
    assert await story(PAYING + STOCK, "go", 3, migrated) == ["ring 03"]


async def test_a_state_that_a_migration_completes_while_it_is_off_is_done_once_it_is_on(story):
    migrated = edit(f'version = 2\nmigrate.1 = {{ wanted = "held" }}\n{PAYING}{STOCK}')
    assert await story(PAYING + STOCK, "go", migrated | OFF, 3, ON, 1, OFF, ON) == ["ring 03"]


async def test_a_version_that_is_skipped_still_migrates(story):
    states = f'states.a.on.go = {{ to = "b" }}\nstates.b = {{}}\nstates.c.on.go = {{ {RING} }}\n'
    third = edit('version = 3\nmigrate.2 = { b = "c" }\n' + states)
    assert await story(states, "go", third, "go") == ["ring 00"]


CHARGING = f"""data.total = {{ decimal = "1.5" }}
states.a.on.go = {{ to = "charging" }}
states.charging.run = {{ work = "charge", with = {{ amount = "total" }} }}
states.charging.on."charge.done" = {{ to = "a", {RING} }}
"""


async def test_a_jobs_result_waits_while_its_machine_is_off(story):
    jobs = []
    assert await story(CHARGING, "go", OFF, 2, ON, work=jobs.append) == ["ring 02"]
    assert len(jobs) == 1


async def test_a_waiting_job_keeps_its_types_through_an_edit(story):
    jobs = []
    await story(CHARGING, "go", edit(CHARGING.replace("amount", "sum")), work=jobs.append)
    assert [job.amount for job in jobs] == [Decimal("1.5")]


@pytest.mark.parametrize("by_hand", [False, True])
async def test_a_failure_that_no_guard_lets_through_can_be_tried_again(database, by_hand):
    picky = """states.charging.on."charge.failed" = { if = "signal.error == 'X'", to = "a" }"""
    answers = [ConnectionError(), None][by_hand:]

    def charge(_job):
        if answer := answers.pop(0):
            raise answer

    async with Engine(database, **edit(CHARGING + picky), clock=VirtualClock()) as engine:
        job = (await engine.send({"type": "go"})).effects[-1].id
        if by_hand:
            await engine.send({"type": "charge.failed", "job": job, "error": "Y"})
        engine.work("charge")(charge)
        await engine.advance(timedelta(0))
        assert await engine.retry(job) != by_hand
        await engine.advance(timedelta(0))
        assert (await engine.counts("m"), await engine.failures()) == ({"a": 1}, [])


async def test_a_job_cannot_be_ended_by_hand_while_its_machine_is_off(tmp_path):
    async with Engine(tmp_path / "m.db", **edit(CHARGING)) as engine:
        job = (await engine.send({"type": "go"})).effects[-1].id
    async with Engine(tmp_path / "m.db", **OFF) as engine:
        with pytest.raises(SignalError, match="m: is turned off"):
            await engine.send({"type": "charge.done", "job": job})
