"""Scenarios with no coach, for regions, history, work and money."""

import tomllib

import pytest

from handrail import InputError
from tests.checks.playing import parse_scenarios, run_scenario
from tests.diagrams.conftest import FULFILMENT

OPENING = "scenario t: A test\nno coach\nsubject order-1\n"
PLACED = "send added price=0.70\nsend added price=0.10\nsend placed\n"


async def failures(lines, db=None, machines=(FULFILMENT,)):
    (scenario,) = parse_scenarios(OPENING + lines, machines=machines)
    return await run_scenario(scenario, db)


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("machine fulfilment state=open states has [stock, charging]", "machine fulfilment states has paid"),
        ("status machines.fulfilment.states=[charging, looking]", "status machines.fulfilment.state=held"),
        ("machine fulfilment total=0.80", "machine fulfilment total=0.8000001"),
        ("machine fulfilment total>=0.8", "machine fulfilment total>0.8"),
        ("status machines.fulfilment.data.total=0.8", "status machines.fulfilment.data.total<0.8"),
        ("job work=charge arguments.amount=0.80", "job work=charge arguments.amount>1"),
        ("transition target=open", "job_cancelled"),
    ],
)  # fmt: skip
async def test_an_expectation_can_hold_and_can_fail(holds, fails):
    assert [each.line for each in await failures(f"{PLACED}expect {holds}\nexpect {fails}")] == [8]


async def test_a_story_gives_a_jobs_results_and_a_late_one_moves_nothing(database):
    story = """
send charge.failed error=Timeout
wait 20 seconds
send hold
send charge.done receipt=late
expect 2 jobs
expect job_cancelled then answer code=no_edge
restart
send go_on
send charge.done receipt=r1
send found
expect transition target=paid then transition trigger=done then event event=postage
expect machine fulfilment state=shipped tries=1
"""
    assert await failures(PLACED + story, database) == []
    (early,) = await failures("send charge.done receipt=r1\nexpect no event")
    assert early.actual == ["the signal was refused: job: no state has run charge for this subject"]


async def test_a_result_names_its_state_if_two_run_the_same_work():
    def region(n):
        asks = {"run": {"work": "ask"}, "on": {"ask.done": {"to": f"done{n}"}}}
        return {"initial": f"asks{n}", "states": {f"asks{n}": asks, f"done{n}": {"final": True}}}

    both = {"parallel": True, "states": {"one": region(1), "two": region(2)}}
    machine = {"name": "m", "initial": "a", "signals": {"release": {}}, "states": {"a": both}}
    story = "send release\nsend ask.done job=asks1\nexpect machine m states has [done1, asks2]"
    assert await failures(story, machines=[machine]) == []


async def test_what_a_machine_sends_arrives_before_the_next_line_or_fails_the_story(database):
    tells = {"send": "shipped", "to": "'cart-1'", "with": {"n": "signal.n"}}
    order = {"name": "order", "initial": "a", "signals": {"go": {"n": "integer"}}}
    order["states"] = {"a": {"on": {"go": {"do": tells}}}}
    cart = {"name": "cart", "initial": "a", "data": {"share": 0.0}}
    cart["signals"] = {"shipped": {"n": "integer"}}
    cart["states"] = {"a": {"on": {"shipped": {"set": {"share": "1 / signal.n"}}}}}
    story = """expect no machine cart subject=cart-1
send go n=4
expect send signal=shipped to=cart-1 fields.n=4
expect machine cart subject=cart-1 share=0.25
expect refused go n=0 naming send
"""
    assert await failures(story, database, [order, cart]) == []
    (failure,) = await failures("send go n=0\nexpect send", machines=[order, cart])
    assert "one from order-1 failed" in failure.actual[0]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("send check_in mood=3", "unknown signal 'check_in'"),
        ("done walk", "unknown step 'done'"),
        ("send placed\nexpect no message", "unknown thing to expect 'message'"),
        ("send placed\nexpect status mode=director", "unknown field 'mode'"),
        ("send placed\nexpect no job work=chrage", "did you mean 'charge'"),
        ("send charge.done reciept=1", "did you mean 'receipt'"),
        ("send placed subject=me", "add a line `subject NAME`"),
        ("subject order-2", "a scenario has one `subject`"),
    ],
)
def test_a_mistake_is_refused(lines, cause):
    with pytest.raises(InputError, match=cause):
        parse_scenarios(OPENING + lines, machines=[FULFILMENT])


SHARES = tomllib.loads("""
name = "m"
initial = "a"
data = { due = { time = "" }, share = { decimal = "0" } }
signals = { put.due = "time", split.sum = "decimal" }
states.a.on.put.set.due = "signal.due"
states.a.on.split = { set.share = "signal.sum / 3", do = { emit = "shared", with.share = "share" } }
""")


@pytest.mark.parametrize("time", ["2025-03-04 12:00", "2025-03-04T11:00Z", "2025-03-04", "tomorrow 12:00"])  # fmt: skip
async def test_a_signals_time_is_read_on_the_storys_clock(time):
    story = f"""start 2025-03-03 09:00 in Europe/Berlin
send put due="{time}" at="2025-03-03 09:00"
expect machine m due="2025-03-04 12:00"
expect refused put due=2025-13-01 naming due"""
    assert await failures(story, machines=[SHARES]) == []


@pytest.mark.parametrize(
    ("total", "holds", "fails"),
    [
        ("10", "share>3", "share>4"),
        ("10", f"share=3.{'3' * 27}", f"share=3.{'3' * 26}4"),
        ("0.0000003", "share=0.0000001", "share=0"),
        ("370370367037035.03", "share=123456789012345.01", "share=123456789012345.02"),
    ],
)
@pytest.mark.parametrize("thing", ["machine m", "event event=shared"])
async def test_a_decimal_is_compared_in_all_its_digits(thing, total, holds, fails):
    story = f"send split sum={total}\nexpect {thing} {holds}\nexpect {thing} {fails}"
    assert [each.line for each in await failures(story, machines=[SHARES])] == [6]


@pytest.mark.parametrize("scope", ["", "overall"])
async def test_what_happens_to_two_subjects_in_one_instant_keeps_its_order(scope):
    told = {
        "on": {"tell": {"do": {"send": "hear", "to": "'a'"}}, "hear": {"do": {"emit": "heard"}}}
    }
    relay = {
        "name": "m",
        "initial": "on",
        "signals": {"tell": {}, "hear": {}},
        "states": {"on": told},
    }
    story = f"send tell\nexpect {scope} send then event\nexpect {scope} event then send"
    assert [each.line for each in await failures(story, machines=[relay])] == [6]
