"""Regions, history, completion, work, money and time, with a restart before every step."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal, localcontext

import jsonschema
import pytest

from handrail import Engine, MachineError, SignalError
from handrail.fsm.schema import json_schema
from handrail.machines import ALWAYS, DONE, Edge, Machine, State, Timer, Work, raise_
from tests.machines.definitions import EXAMPLES, table_of, told, toml

HOUR = timedelta(hours=1)
ORDER = """
name = "m"
initial = "open"
signals = { paid = {}, held = {}, both = {}, pause = {}, resume = {}, again = {}, cancel = {} }
on.cancel.to = "cancelled"
states.paused.on.resume.to = "back"
states.shipped.final = true
states.cancelled.final = true

[states.open]
parallel = true
done.to = "shipped"
on.pause.to = "paused"
on.both.to = ["charged", "reserved"]
on.again = { to = "unpaid", reenter = true }
after = { wait = "10h", resumes = true, to = "cancelled" }
states.back.history = "deep"

[states.open.states.payment]
initial = "unpaid"
states.unpaid = { on.paid.to = "charged", after = { wait = "3h", do.emit = "remind" } }
states.charged.final = true

[states.open.states.stock]
initial = "wanted"
states.wanted.on.held.to = "reserved"
states.reserved.final = true
"""


def order_in_python():
    expiry, reminder = Timer("expiry", wait="10h", resumes=True), Timer("reminder", wait="3h")
    regions = [
        State("back", history="deep"),
        State("payment", states=[State("unpaid", timers=reminder), State("charged", final=True)]),
        State("stock", states=["wanted", State("reserved", final=True)]),
    ]
    ends = [State("shipped", final=True), State("cancelled", final=True)]
    edges = [
        Edge("*", "cancel", "cancelled"),
        Edge("paused", "resume", "back"),
        Edge("open", DONE, "shipped"),
        Edge("open", "pause", "paused"),
        Edge("open", "both", ["charged", "reserved"]),
        Edge("open", "again", "unpaid", reenter=True),
        Edge("open", expiry, "cancelled"),
        Edge("unpaid", "paid", "charged"),
        Edge("unpaid", reminder, do=lambda turn: turn.emit("remind")),
        Edge("wanted", "held", "reserved"),
    ]
    states = [State("open", parallel=True, states=regions, timers=expiry), "paused", *ends]
    return Machine("m", states, edges, signals=toml(ORDER)["signals"])


def small(text):
    return toml(f'name = "m"\ninitial = "a"\n{text}')


@pytest.fixture
def play(tmp_path, clock):
    """Each step is a signal, its type, or a time to wait. Gives the last status, and all effects."""

    async def run(machine, *steps, beside=(), **options):
        for step in steps:
            machines = [machine, *beside]
            async with Engine(
                tmp_path / "m.db", machines=machines, clock=clock, **options
            ) as engine:
                if isinstance(step, timedelta):
                    await engine.advance(step)
                else:
                    await engine.send({"type": step} if isinstance(step, str) else step)
                status, effects = await engine.status(), await engine.history()
        return status.machines.get("m"), effects

    return run


@pytest.mark.parametrize("machine", [toml(ORDER), order_in_python()], ids=["toml", "python"])
@pytest.mark.parametrize(
    ("steps", "state", "states", "reminders"),
    [
        (["held"], "open", ["unpaid", "reserved"], 0),
        (["held", "paid"], "shipped", ["shipped"], 0),
        (["both", "cancel"], "shipped", ["shipped"], 0),
        (["paid", "cancel"], "cancelled", ["cancelled"], 0),
        (["held", "again"], "open", ["unpaid", "wanted"], 0),
        (["paid", "pause", "resume"], "open", ["charged", "wanted"], 0),
        (["held", 2 * HOUR, "pause", 50 * HOUR, "resume", 2 * HOUR], "open", ["unpaid", "reserved"], 0),
        (["held", 2 * HOUR, "pause", 50 * HOUR, "resume", 7 * HOUR], "open", ["unpaid", "reserved"], 1),
        (["held", 2 * HOUR, "pause", 50 * HOUR, "resume", 8 * HOUR], "cancelled", ["cancelled"], 1),
        (["paid", 9 * HOUR, "again", 2 * HOUR], "open", ["unpaid", "wanted"], 0),
    ],
)  # fmt: skip
async def test_regions_and_history(play, machine, steps, state, states, reminders):
    found, effects = await play(machine, *steps)
    assert (found.state, found.states) == (state, states)
    assert told(effects).count("event remind") == reminders


async def test_an_edge_leaves_no_more_than_it_must(play):
    table = toml(ORDER)
    table["states"]["open"]["on"]["again"] = {"to": "unpaid"}
    table["states"]["open"]["states"]["payment"]["on"] = {"resume": {"to": "payment"}}
    found, effects = await play(table, "held", "again", "resume")
    assert found.states == ["unpaid", "reserved"]
    assert told(effects)[1:] == ["m: unpaid -> unpaid"] * 2


async def test_always_edges_come_before_what_was_raised(play):
    machine = small("""signals.go = {}
        states.a.on.go = { to = "b", do = [{ raise = "next" }, { set.n = "n + 1" }] }
        states.b = { on.next.to = "a", always = { if = "n == 1", to = "c" } }
        states.c.on.next.to = "d"
        states.d = {}
        data.n = 0""")
    _, effects = await play(machine, "go")
    assert [(each.target, each.trigger) for each in effects] == [
        ("b", "go"), ("c", "always"), ("d", "next")
    ]  # fmt: skip
    with pytest.raises(SignalError, match="unknown type 'next'"):
        await play(machine, "next")


@pytest.mark.parametrize("back", [Edge("b", ALWAYS, "b"), Edge("b", "go", do=raise_("go"))])
async def test_a_loop_refuses_the_step(play, back):
    machine = Machine("m", "ab", [Edge("a", "go", "b", do=raise_("go")), back], signals={"go": {}})
    with pytest.raises(SignalError, match="never settles"):
        await play(machine, "go")


async def test_an_always_edge_follows_another_machine(play):
    machine = small("""signals.go = {}
        states.a.always = { if = "machines.gate.state == 'open' and subject == 'me'", to = "b" }
        states.b = {}""")
    gate = Machine("gate", ["shut", "open"], [Edge("shut", "lift", "open")], signals={"lift": {}})
    assert (await play(machine, "go", beside=[gate]))[0].state == "a"
    assert (await play(machine, "lift", beside=[gate]))[0].state == "b"


async def test_a_machine_starts_only_for_its_subjects(play):
    def payer(name, **more):
        return small("signals.paid = {}\nstates.a = {}") | {"name": name, **more}

    with pytest.raises(MachineError, match=r'm: subjects: order also declares paid; .* "m-\*"'):
        await play(payer("m"), "paid", beside=[payer("order", subjects="*")])
    others = [payer("order", subjects="*")]
    assert (await play(payer("m", subjects=["m.", "sub-*"]), "paid", beside=others))[0] is None
    assert (await play(payer("m", subjects="*e"), "paid", beside=others))[0].state == "a"


TILL = small("""params = { price = { decimal = "0.80" }, tax = 0.1 }
    data = { paid = { decimal = "0" }, share = { decimal = "0" } }
    signals.coin.value = "decimal"
    states.a.on.coin.set = { paid = "paid + signal.value", share = "round(price * (1 + tax) / 3, 2)" }
    states.a.always = { if = "paid >= price and paid == 0.70 + 0.10", to = "b" }
    states.b.enter = { emit = "settled", with.paid = "paid" }""")


async def test_money_is_exact_whatever_the_hosts_context(play):
    with localcontext(prec=1):
        coins = ({"type": "coin", "value": value} for value in (0.7, "0.10"))
        found, effects = await play(TILL, *coins)
    assert (found.state, found.data) == ("b", {"paid": "0.80", "share": "0.29"})
    assert effects[-1].paid == "0.80"


async def test_a_decimal_param_can_be_overridden(play):
    found, _ = await play(TILL, {"type": "coin", "value": 1}, params={"m": {"price": "30"}})
    assert found.data["share"] == "11.00"


@pytest.mark.parametrize("value", ["NaN", "1e999", True, "ten", "1" * 40])
async def test_what_is_no_decimal_is_refused(play, value):
    with pytest.raises(SignalError, match="value: "):
        await play(TILL, {"type": "coin", "value": value})


async def test_timers_are_computed_from_times_and_numbers(play):
    machine = small("""data = { due = { time = "" }, tries = 0, late = 0.0 }
        params.notice = "2h"
        signals.booked.when = "time"
        states.a.on.booked = { to = "b", set.due = "signal.when" }
        states.b.after = { at = "due - notice", to = "c" }
        states.c.after = { wait = "60 * 2 ** tries", to = "c", set = { tries = "tries + 1", late = "now - due" } }""")
    booked = {"type": "booked", "when": "2025-01-06T13:00+01:00"}
    found, effects = await play(machine, booked, HOUR + timedelta(minutes=10))
    assert [each.at.strftime("%H:%M") for each in effects] == [
        "09:00", "10:00", "10:01", "10:03", "10:07"
    ]  # fmt: skip
    assert found.data == {"due": "2025-01-06T12:00:00Z", "tries": 3, "late": -113 * 60}


async def test_a_time_that_has_passed_is_due_at_once_and_cannot_spin(play):
    machine = small("""signals.go = {}
        params.due.time = "2020-01-01T00:00Z"
        states.a.after = { at = "due", to = "a" }""")
    _, effects = await play(machine, "go", timedelta(seconds=3))
    assert [each.at.second for each in effects if each.kind == "transition"] == [0, 1, 2, 3]


async def test_python_data_comes_back_as_it_was_or_is_refused(play):
    @dataclass
    class Typed:
        coins: list[Decimal] = field(default_factory=list)
        seen: datetime | None = None

    @dataclass
    class Bare:
        coins: list = field(default_factory=list)

    def put(turn):
        assert all(type(coin) is Decimal for coin in turn.data.coins)
        turn.data.coins.append(turn.signal.value)
        turn.data.seen = datetime.fromtimestamp(turn.now, UTC)

    def till(data):
        signals = {"coin": {"value": "decimal"}}
        return Machine("m", "a", [Edge("a", "coin", do=put)], data=data, signals=signals)

    with pytest.raises(MachineError, match=r"m: data.coins: .* as in list\[int\]"):
        await play(till(Bare), "coin")
    found, _ = await play(till(Typed), *[{"type": "coin", "value": "0.10"}] * 2)
    assert found.data["coins"] == ["0.10", "0.10"]


async def test_each_region_hears_only_of_its_own_job(play):
    def region(name):
        work = Work("notify", {"who": name}, returns={"ok": "bool"})
        return State(name, states=[State(f"{name}_asking", run=work), f"{name}_told"])

    edges = [Edge(f"{name}_asking", "notify.done", f"{name}_told") for name in "xy"]
    states = [State("p", parallel=True, states=[region("x"), region("y")]), "off"]
    machine = Machine(
        "m", states, [*edges, Edge("p", "stop", "off")], signals={"go": {}, "stop": {}}
    )
    first, second = (await play(machine, "go"))[1][:2]
    assert (first.arguments, second.arguments) == ({"who": "x"}, {"who": "y"})

    done = {"type": "notify.done", "job": second.id, "ok": True}
    found, effects = await play(machine, done, done)
    assert (found.states, told(effects)[-1]) == (["x_asking", "y_told"], "answer no_edge")
    _, effects = await play(machine, "stop")
    assert [each.job for each in effects if each.kind == "job_cancelled"] == [first.id]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('states.a.parallel = true', "a.parallel: needs child states"),
        ('states.a.history = "deep"', "belongs beside the child states"),
        ('states.a.history = "last"', "a.history: should be 'shallow' or 'deep'"),
        ('states.a.to = "a"', "a.to: only a history state has this"),
        ('states.a.done.to = "a"', "a is never done"),
        ('states.a.always.do.emit = "e"', "taken for ever"),
        ('states.a.on.go.to = ["a", "b"]\nstates.b = {}', "a and b cannot be active at once"),
        ('states.a.after = { wait = "1h", resumes = true }', "only by way of a history state"),
        ('states.a.after.at = "3"', "must be a time, but '3' is a whole number"),
        ('states.a.enter.raise = "goo"\nstates.a.on.go = {}', "did you mean 'go'"),
        ('states.a.enter.send = "go"', "needs `to`"),
        ('states.a.enter = { send = "go", to = "subject", with.n = 1 }', "unknown signal field 'n'"),
        ('states.a.run.retries = 1', "needs `work`"),
        ('states.a.run = { work = "w", with.id = 1 }', "every job has a use for 'id'"),
        ('states.a = { run.work = "w", on."w.ended" = {} }', "the choices are done, failed"),
        ('states.a = { run.work = "w", on.w.done.to = "a" }', 'use quotes: on."w.done"'),
        ('states.a.on.go.if = "machines.n.state == \'a\'"', "unknown machine 'n'"),
        ('states.a = {}\ndata.d.decimal = "lots"', r'data.d: .* like { decimal = "0.50" }'),
        ('states.a = {}\nversion = 2\nmigrate_data.1.set.n = "old.n"', "unknown data 'n'"),
    ],
)  # fmt: skip
async def test_a_mistake_is_told_once_with_its_place(play, text, line):
    with pytest.raises(MachineError, match=line) as refused:
        await play(small(f"signals.go = {{}}\n{text}"), "go")
    assert len(refused.value.mistakes) == 1


def test_the_schema_accepts_the_examples_and_refuses_a_slip():
    validator = jsonschema.Draft202012Validator(json_schema())
    for table in (*map(table_of, EXAMPLES.glob("*.toml")), toml(ORDER), TILL):
        validator.validate(table)
    assert not validator.is_valid(small("states.a.paralel = true"))
    assert not validator.is_valid(small('states.a = {}\nsignals.go.n = "numbr"'))
