"""New definitions over instances that are waiting."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from handrail import Engine, MachineError, SyncEngine
from handrail.engine import runtime_of
from handrail.machines import Edge, Machine, State, Timer, emit
from handrail.runtime import adoption
from tests.machines.definitions import APPROVAL, EXAMPLES, PAIN_FLARE, table_of, told, toml
from tests.support import assert_journal_rebuilds


def renamed(old="waiting", new="asking", **changes):
    return (
        toml(
            APPROVAL.read_text("utf-8")
            .replace(f'"{old}"', f'"{new}"')
            .replace(f"states.{old}", f"states.{new}")
        )
        | changes
    )


@pytest.fixture
async def waiting(opened):
    """Two jobs have waited for five minutes, and one is at work."""
    async with opened(APPROVAL) as coach:
        for subject, cost in (("a", 60), ("b", 60), ("c", 1)):
            await coach.send({"subject": subject, "type": "tool_called", "cost": cost})
        await coach.advance(timedelta(minutes=5))


@pytest.mark.parametrize(
    ("definition", "error"),
    [
        (renamed(), "approval: 2 instances are waiting in waiting, which the new definition lacks"),
        (renamed(version=2), r"2 instances .* under \[migrate.1\]"),
        (renamed(migrate={"1": {"waiting": "asking"}}), "only a version before this one"),
        (renamed(version=2, migrate={"1": {"waiting": "askin"}}), "did you mean 'asking'"),
    ],
)
async def test_a_definition_that_would_strand_them_is_refused(opened, waiting, definition, error):
    with pytest.raises(MachineError, match=error):
        await opened(definition).open()
    async with opened() as coach:
        assert (await coach.status("a")).machines["approval"].state == "waiting"


async def test_a_migration_is_a_step_that_keeps_data_and_deadlines(opened, waiting):
    data = {"spent": 0.0, "asked": 0.0, "new": 7}
    async with opened(renamed(version=2, data=data, migrate={"1": {"waiting": "asking"}})) as coach:
        move = (await coach.history("a"))[-1]
        assert (told([move]), move.trigger) == (["approval: waiting -> asking"], "migrate")
        assert (await coach.status("a")).next_timer == datetime(2025, 1, 6, 11, tzinfo=UTC)
        assert (await coach.status("c")).machines["approval"].data == {
            "spent": 1,
            "asked": 0,
            "new": 7,
        }
        await assert_journal_rebuilds(coach)
    with pytest.raises(MachineError, match="has version 2, which is later than 1"):
        await opened(APPROVAL).open()


async def test_timers_that_are_overdue_fire_under_the_old_definition_first(opened, waiting, clock):
    clock.set(timedelta(hours=3))
    async with opened(renamed()) as coach:
        assert (await coach.status("a")).machines["approval"].state == "halted"


async def test_an_instance_that_has_finished_is_no_obstacle(opened, waiting):
    async with opened() as coach:
        await coach.advance(timedelta(hours=3))
    async with opened(renamed("halted", "stopped")) as coach:
        step = await coach.send({"subject": "a", "type": "approved", "by": "me"})
        assert (told(step.effects), step.status.machines["approval"].state) == (
            ["answer no_edge"],
            "halted",
        )


async def test_a_new_timeout_reaches_instances_that_were_stuck(opened):
    patient = table_of(APPROVAL)
    del patient["states"]["waiting"]["after"]
    async with opened(patient) as coach:
        await coach.send({"type": "tool_called", "cost": 60})
        await coach.advance(timedelta(days=9))
    async with opened(APPROVAL) as coach:
        assert (await coach.status()).machines["approval"].state == "halted"


async def test_a_machine_joins_those_that_are_stored(opened, waiting):
    async with opened(PAIN_FLARE) as coach:
        step = await coach.send({"subject": "a", "type": "check_in", "pain": 1})
        assert list(step.status.machines) == ["approval", "pain_flare"]


HOUR = timedelta(hours=1)
FEE, LOSS = {"wait": "30m", "do": {"emit": "fee"}}, {"wait": "5h", "to": "lost"}


def hire(*timers, state="out", run=None, **more):
    out = {"on": {"taken": {}}, "after": [*timers]} | ({"run": {"work": run}} if run else {})
    states = {state: out, "lost": {"final": True}}
    return {"name": "hire", "initial": state, "signals": {"taken": {}}, "states": states, **more}


@pytest.fixture
def edits(database, clock):
    """Takes the first definition, and each of the others an hour later. Then a day passes."""

    async def run(*definitions, **options):
        for number, definition in enumerate(definitions):
            async with Engine(database, machines=[definition], clock=clock, **options) as engine:
                if not number:
                    await engine.send({"type": "taken"})
                await engine.advance(24 * HOUR if number == len(definitions) - 1 else HOUR)
                effects, status = await engine.history(), await engine.status()
        times = (f"{each.at:%H:%M}" for each in effects)
        return [*map(" ".join, zip(times, told(effects), strict=True))], status.machines[
            "hire"
        ].data

    return run


DEARER = FEE | {"do": {"emit": "fee", "with": {"amount": 9}}}


@pytest.mark.parametrize(
    "later",
    [
        [hire(LOSS, FEE)],
        [hire(LOSS)],
        [hire(LOSS, FEE | {"wait": "3h"})],
        [hire(LOSS | {"if": "true"}, FEE)],
        [hire(FEE | {"name": "fee"}, LOSS), hire(LOSS, DEARER | {"name": "fee"})],
        [hire(LOSS, FEE), hire(FEE, LOSS, version=2)],
    ],
)
async def test_a_fired_timer_stays_fired_and_a_pending_one_pending(edits, later):
    happened, _ = await edits(hire(FEE, LOSS), *later)
    assert happened == ["09:30 event fee", "14:00 hire: out -> lost"]


async def test_timers_and_work_follow_a_renamed_state(edits):
    moved = {"state": "away", "version": 2, "migrate": {"1": {"out": "away"}}, "run": "find"}
    happened, _ = await edits(hire(FEE, LOSS, run="find"), hire(LOSS, FEE, **moved))
    assert happened == [
        "09:00 job", "09:30 event fee", "10:00 hire: out -> away",
        "14:00 job_cancelled", "14:00 hire: away -> lost",
    ]  # fmt: skip


async def test_new_work_and_a_new_computed_timer_start(edits):
    happened, _ = await edits(hire(), hire(LOSS | {"wait": "3 * 3600"}, run="find"))
    assert happened == ["10:00 job", "12:00 job_cancelled", "12:00 hire: out -> lost"]


async def test_a_fired_timer_stays_fired_while_its_machine_is_turned_off(edits, database, clock):
    await edits(hire(FEE))
    for enabled in (False, True):
        async with Engine(database, params={"hire": {"enabled": enabled}}, clock=clock) as engine:
            await engine.advance(HOUR)
            assert told(await engine.history()) == ["event fee"]


def in_python(timer):
    fee = Timer(timer, wait="30m")
    edges = [Edge("out", fee, do=emit("fee"))]
    return Machine("hire", [State("out", timers=fee)], edges, signals={"taken": {}})


def holding(data, version=1, **said):
    return hire(data=data, version=version, migrate_data={"1": said} if said else {})


@pytest.mark.parametrize(
    ("definitions", "error"),
    [
        ([hire(FEE), hire(DEARER)], r"1 instance is holding a timer of out \(a wait of 30m\) .* name"),
        ([hire(FEE, FEE | {"wait": "2h"}), hire(FEE | {"wait": "2h"}, FEE | {"wait": "3h"})], "ambiguous"),
        ([hire(FEE | {"wait": "2h"}, FEE | {"wait": "3h"}), hire(FEE | {"wait": "4h"})], "ambiguous"),
        ([in_python("fee"), in_python("charge")], "ambiguous"),
        ([hire(FEE), hire(FEE, LOSS), hire(FEE)], "has been replaced .* raise its version to 2"),
        ([hire(version=3), hire(LOSS, version=2)], "has version 3, which is later than 2"),
        ([hire(run="find"), hire(run="bill")], "have started find; give it a version above 1"),
        ([hire(), hire(LOSS | {"wait": "1 / n"}, data={"n": 0})], "unable to take it up: .* by zero"),
        ([holding({"n": 1}), hire()], r"holding n, .* version above 1, and .*migrate_data.1"),
        ([holding({"n": 1}), holding({"m": 1}, 2)], r"holding n, .*; write what becomes of it"),
        ([holding({"n": 1}), holding({"n": ""}, 2)], "holding n, which is gone or of another type"),
        ([holding({"n": {"decimal": "1"}}), holding({"n": ""})], "holding n"),
        ([holding({"n": [1]}), holding({"n": ["a"]})], "holding n"),
        ([holding({"n": 1}), holding({"m": 1}, 2, set={"m": "old.n"})], "holding n"),
        ([holding({"n": 1}), holding({"m": 1}, 2, set={"m": "old.nn"}, drop="n")], "did you mean 'n'"),
        ([holding({"n": 0}), holding({"n": 0.0}, 2, set={"n": "1 / old.n"})], "divides by zero"),
    ],
)  # fmt: skip
async def test_an_edit_that_could_lose_something_is_refused(edits, definitions, error):
    with pytest.raises(MachineError, match=error):
        await edits(*definitions)


@pytest.mark.parametrize(
    ("old", "new", "data"),
    [
        ({"n": 2}, holding({"n": 0.0, "m": 7}), {"n": 2.0, "m": 7}),
        ({"n": 2}, holding({"n": ""}, 2, drop="n"), {"n": ""}),
        ({"euros": 2}, holding({"cents": 0}, 2, set={"cents": "old.euros * 100"}, drop="euros"), {"cents": 200}),
        ({"n": 0.1}, holding({"n": {"decimal": "0"}}, 2, set={"n": "old.n * 3"}), {"n": "0.3"}),
        ({"n": {"decimal": f"0.{'3' * 28}"}}, holding({"n": {"decimal": "0"}}, 2, set={"n": "old.n * 2"}), {"n": f"0.{'6' * 28}"}),
        ({"a": 1, "b": 2}, holding({"a": 0, "b": 0}, 2, set={"a": "old.b", "b": "old.a"}), {"a": 2, "b": 1}),
        ({"a": 1}, hire(data={"c": 0}, version=3, migrate_data={
            "1": {"set": {"b": "old.a + 1"}, "drop": "a"}, "2": {"set": {"c": "old.b * 5"}, "drop": "b"},
        }), {"c": 10}),
        ({"a": 1}, Machine("hire", ["out"], [], version=2, data={"b": 0}, signals={"taken": {}},
                           migrate_data={1: lambda old: {"b": old["a"] + 1}}), {"b": 2}),
    ],
)  # fmt: skip
async def test_data_becomes_what_the_migration_says(edits, old, new, data):
    assert (await edits(holding(old), new))[1] == data


async def test_a_migration_reads_the_params_in_force(database, clock):
    async with Engine(database, machines=holding({"euros": 2}), clock=clock) as engine:
        await engine.send({"type": "taken"})
    new = holding({"coins": 0}, 2, set={"coins": "old.euros * rate"}, drop="euros")
    new["params"], params = {"rate": 100}, {"hire": {"rate": 7}}
    async with Engine(database, machines=new, params=params, clock=clock) as engine:
        assert (await engine.status()).machines["hire"].data == {"coins": 14}


async def test_a_paused_subscription_resumes_under_its_second_version(database, clock):
    async with Engine(database, machines=[EXAMPLES / "subscription.toml"], clock=clock) as engine:
        for subject, signals in {
            "sub-1": "payment_taken",
            "sub-2": "payment_failed paused",
        }.items():
            for signal in signals.split():
                await engine.send({"subject": subject, "type": signal})
        await engine.advance(timedelta(days=28))
        await engine.send({"subject": "sub-1", "type": "paused"})
    second = table_of(EXAMPLES / "subscription_v2.toml")
    with pytest.raises(MachineError, match="1 instance is due to resume in past_due"):
        await Engine(database, machines=[second | {"migrate": {}}], clock=clock).open()
    async with Engine(database, machines=[second], clock=clock) as engine:
        await engine.advance(timedelta(days=50))
        for subject, state, cents in (("sub-1", "paid_up", 990), ("sub-2", "dunning", 0)):
            step = await engine.send({"subject": subject, "type": "resumed"})
            found = step.status.machines["subscription"]
            assert (found.state, found.data["cents"]) == (state, cents)
        await engine.advance(timedelta(days=2))
        events = [each.event for each in await engine.history("sub-1") if each.kind == "event"]
        assert events == ["charge", "renewal_notice", "check_card", "charge"]


async def test_finished_instances_are_not_touched(edits, database, clock):
    await edits(hire(LOSS, data={"n": 1}))

    def rows(tx):
        return [tx.execute(f"SELECT * FROM {table}") for table in ("journal", "subjects")]

    async with Engine(database, clock=clock) as engine:
        before = await runtime_of(engine).read(rows)
    async with Engine(database, machines=[hire(FEE, params={"p": 1})], clock=clock) as engine:
        await engine.advance(HOUR)
        assert await runtime_of(engine).read(rows) == before
        assert (await engine.send({"type": "taken"})).status.machines["hire"].data == {"n": 1}


def regions(version=1, migrate=None, **children):
    """Each region is given as its states, and `taken` moves it from the first to the last."""

    def region(states):
        first, *_, last = states
        return {"initial": first, "states": states | {first: {"on": {"taken": {"to": last}}}}}

    both = {"parallel": True, "states": {name: region(each) for name, each in children.items()}}
    return hire(version=version, migrate=migrate or {}) | {"initial": "p", "states": {"p": both}}


A, B = {"a1": {}, "a2": {}}, {"b1": {}, "b2": {}}
DEEPER = {"a1": {}, "a2": {"initial": "inner", "states": {"inner": {}}}}


@pytest.mark.parametrize(
    ("new", "outcome"),
    [
        (regions(b=B, a=A), ["b2", "a2"]),
        (regions(a=A, b=B, c={"c1": {}, "c2": {}}), ["a2", "b2", "c1"]),
        (regions(a=DEEPER, b=B), ["inner", "b2"]),
        (regions(x=A, y=B), ["a2", "b2"]),
        (regions(2, {"1": {"b2": "p"}}, a=A), ["a2"]),
        (regions(a=A), "waiting in b2, which the new definition lacks"),
        (regions(a=A | B), "cannot be active beside their other states"),
    ],
)
async def test_regions_change_without_losing_their_places(tmp_path, new, outcome):
    async with Engine(tmp_path / "m.db", machines=[regions(a=A, b=B)]) as engine:
        await engine.send({"type": "taken"})
    try:
        async with Engine(tmp_path / "m.db", machines=[new]) as engine:
            assert (await engine.status()).machines["hire"].states == outcome
    except MachineError as refused:
        assert outcome in str(refused)


async def test_a_signal_that_comes_while_instances_are_examined_is_not_missed(
    edits, database, clock, monkeypatch
):
    moving = hire() | {"signals": {"taken": {}, "late": {}}}
    moving["states"] |= {"late": {}}
    moving["states"]["out"]["on"]["late"] = {"to": "late"}
    await edits(moving)
    look = adoption._Adoption.look

    def look_and_then_move(self, tx):
        found = look(self, tx)
        with ThreadPoolExecutor() as pool:
            pool.submit(move).result()
        return found

    def move():
        with SyncEngine(database, clock=clock) as other:
            other.send({"type": "late"})

    monkeypatch.setattr(adoption._Adoption, "look", look_and_then_move)
    with pytest.raises(MachineError, match="1 instance is waiting in late"):
        await edits(hire())
