"""`verify` on regions, history, work, money and time, with no coach. Each run is played again."""

import tomllib
from pathlib import Path

import pytest

from handrail.checks.scenarios.parser import parse_scenarios
from handrail.checks.scenarios.runner import run_scenario
from handrail.checks.verify import verify
from handrail.checks.verifying.scenario_text import scenario_of
from handrail.fsm.setup import Setup
from tests.diagrams.conftest import FULFILMENT

# `late` is right only if the stock is reserved before the payment comes.
REGIONS = """
subjects = "order-*"
data = { held = false, late = false }
signals = { paid = {}, found = {} }
promises.never = "late"
states.z.final = true

[states.a]
parallel = true
done = { to = "z" }

[states.a.states.stock]
initial = "looking"
states.looking.%s, to = "reserved", set = { held = "true" } }
states.reserved.final = true

[states.a.states.payment]
initial = "unpaid"
states.unpaid.on.paid = { to = "settled", set = { late = "%s" } }
states.settled.final = true
"""
WORK = """
data.spent = { decimal = "0" }
signals.go = {}
promises.never = "%s"
states.a.on.go.to = "charging"
states.paid.final = true

[states.charging]
run = { work = "charge", returns = { fee = "decimal" } }
on."charge.done" = { to = "paid", set = { spent = "spent + signal.fee" } }
"""
DECLINED = 'on."charge.failed" = { to = "declined" }\n[states.declined]\nfinal = true'


def program_of(body):
    return Setup.of(None, [tomllib.loads(f'name = "m"\ninitial = "a"\n{body}')]).program()


def findings(body):
    return {c.name: c.counterexample for c in verify(program_of(body)).checks if c.counterexample}


async def broken(body):
    program = program_of(body)
    run = verify(program).searches[0].failing_runs[0]
    text = scenario_of("m", run, program, {"m": "given"}).replace("machine given\n", "")
    (scenario,) = parse_scenarios(text, Setup.of(None, program.own.values()))
    (failure,) = await run_scenario(scenario)
    assert failure.line >= len(text.splitlines()) - 1
    return run


def test_a_sound_chart_with_everything_raises_no_alarm():
    found = verify(Setup.of(None, [FULFILMENT]).program())
    assert (found.ok, found.searches[0].not_reached) == (True, [])


@pytest.mark.parametrize(
    ("edge", "late", "steps"),
    [
        ('on.found = { if = "true"', "not held", ["send paid"]),
        ('on.found = { if = "true"', "held", ["send found", "send paid"]),
        ('after = { wait = "1h"', "held", ["send found", "wait 1 hour", "send paid"]),
    ],
)
async def test_a_fault_that_shows_in_one_order_of_two_regions(edge, late, steps):
    run = await broken(REGIONS % (edge, late))
    assert (run.steps, run.subject) == (steps, "order-1")
    (sound,) = verify(program_of(REGIONS % (edge, "false"))).searches
    assert (sound.outcome, sound.failing_runs, sound.not_reached) == ("complete", [], [])


@pytest.mark.parametrize(
    "loop",
    [
        'states.b.always = { to = "c" }\nstates.c.always = { if = "n > 7", to = "b" }',
        'states.b.enter.raise = "again"\nstates.b.on.again = { if = "n > 7", to = "b" }',
    ],
)
async def test_a_loop_within_one_step(loop):
    opening = (
        'data.n = 0\nsignals.go.n = "integer"\nstates.a.on.go = { to = "b", set.n = "signal.n" }'
    )
    run = await broken(f"{opening}\n{loop}")
    assert (run.check, run.steps) == ("settles", ["send go n=8"])


async def test_what_a_history_state_remembers_is_part_of_the_situation():
    body = """
    data = { away = false, bad = false }
    signals = { next = {}, pause = {}, resume = {} }
    promises.never = "bad"
    states.paused.on.resume = { to = "back", set.away = "true" }
    [states.a]
    initial = "b"
    on.pause.to = "paused"
    states.back.history = "shallow"
    states.b.on.next = { if = "not away", to = "c" }
    states.c.enter.set.bad = "away"
    """
    assert (await broken(body)).steps == ["send next", "send pause", "send resume"]


@pytest.mark.parametrize(
    ("never", "last"),
    [
        ("state == 'declined'", "send charge.failed error=a"),
        ("3 * spent == 2.40", "send charge.done fee=0.8"),
    ],
)
async def test_both_endings_of_a_job_are_tried(never, last):
    assert (await broken(WORK % never + DECLINED)).steps == ["send go", last]


@pytest.mark.parametrize(
    "edge",
    [
        'after = { at = "due", to = "z" }',
        'after = { wait = "60 * 2 ** 3 + n", to = "z" }',
        """on.go = { if = "now > due + '3d'", to = "z" }""",
        'on.go = { if = "signal.by == due", to = "z" }',
    ],
)
async def test_times_and_computed_timers(edge):
    body = f"""
    data = {{ n = 0, due.time = "" }}
    signals.go.by = "time"
    promises.never = "state == 'z'"
    states.a.on.go = {{ to = "b", set.due = "signal.by" }}
    states.b.{edge}
    states.z.final = true
    """
    assert (await broken(body)).values.startswith("state=z")


def test_a_region_that_cannot_finish_and_a_history_state_that_nothing_leads_to():
    body = (REGIONS % ('on.found = { if = "true"', "false")).replace(
        "settled.final = true", "settled = {}\nstates.end.final = true"
    )
    found = findings(body + 'states.back.history = "deep"')
    assert found["dead_ends"].endswith("states.settled: no edge leaves it, and it is not final")
    assert "states.back: no path leads here" in found["states"]


def test_every_real_chart_is_searched_to_the_end(real_data):
    for path in sorted(Path(real_data, "scxml").glob("*.scxml")):
        (search,) = verify(Setup.of(None, [path]).program()).searches
        assert (search.failing_runs, search.bounds) == ([], []), path.name
