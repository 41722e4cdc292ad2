"""The search of users' machines. Each run that it finds is played again on a real controller."""

from dataclasses import dataclass, field

import pytest

from handrail.checks.verify import check_machines
from handrail.checks.verifying.scenario_text import scenario_of
from handrail.machines import Edge, Machine, State
from tests.checks.playing import parse_scenarios, run_scenario
from tests.checks.verifying.verified import (
    APPROVAL,
    PAIN_FLARE,
    RETRY,
    findings,
    program_of,
    searched,
)


def machine(body, never=None, name="m"):
    promise = f'promises.never = "{never}"' if never else ""
    return f'name = "{name}"\ninitial = "a"\n{promise}\n{body}'


async def broken(*machines, profile=None):
    """The shortest failing run, which must fail as a scenario too."""
    program = program_of(*machines, profile=profile)
    report = next(each for each in check_machines(program)[1] if each.failing_runs)
    run = report.failing_runs[0]
    text = scenario_of(report.machine, run, program, dict.fromkeys(program.own, "given"))
    text = text.replace("machine given\n", "")
    (scenario,) = parse_scenarios(text, machines=program.own.values())
    (failure,) = await run_scenario(scenario)
    assert failure.line >= len(text.splitlines()) - 1 or "repeat" in text
    return run


def test_the_examples_raise_no_alarm():
    checks, (approval, flare, retry) = check_machines(program_of(APPROVAL, PAIN_FLARE, RETRY))
    assert [check.counterexample for check in checks] == [None] * 6
    assert [each.outcome for each in (approval, flare, retry)] == [
        "bounded",
        "complete",
        "complete",
    ]
    assert "only some values of tool_called.cost were tried" in approval.bounds
    assert approval.not_reached == flare.not_reached == retry.not_reached == []


@pytest.mark.parametrize(
    ("sound", "planted", "cost"),
    [
        ('> limit", to', '> limit + 1", to', "50.01"),
        ('> limit", to', '> limit + 0.00001", to', "50.000005"),
        ('never = ["spent > limit"]', 'never = ["spent >= limit"]', "50"),
    ],
)
async def test_a_limit_that_is_a_little_off(sound, planted, cost):
    run = await broken(APPROVAL.replace(sound, planted))
    assert (run.steps, run.shortest) == ([f"send tool_called cost={cost}"], True)


async def test_a_limit_is_hit_exactly_from_the_present_data():
    body = """
    data = { spent = 0.0 }
    signals = { fee = {}, call = { price = "number", count = "integer" } }
    states.a.on.fee = { to = "b", set = { spent = "12.3" } }
    states.b.on.call = { if = "spent + 4 * signal.price * signal.count == 77.7", to = "z" }
    states.z.final = true
    """
    run = await broken(machine(body, "state == 'z'"))
    assert run.steps[0] == "send fee" and run.steps[1].startswith("send call price=16.35")


@pytest.mark.parametrize("most", [3, 10, 100])
async def test_a_counter_that_goes_one_too_far(most):
    profile = {"retry": {"most": most}}
    assert searched(RETRY, profile=profile).outcome == "complete"
    run = await broken(RETRY.replace("retries < most", "retries <= most"), profile=profile)
    assert run.steps == (["send failed", "wait 30 seconds"] * (most + 1))[:-1]


async def test_a_long_count_is_followed_beside_values_that_never_run_out():
    noisy = RETRY.replace("retries = 0 }", "retries = 0, spent = 0.0, calls = 0 }", 1)
    noisy = noisy.replace("failed = {}", 'paid = { cost = "number" }, failed = {}').replace(
        "on.worked",
        'on.paid.set = { spent = "spent + signal.cost", calls = "calls + 1" }\non.worked',
    )
    run = await broken(noisy.replace("< most", "<= most"), profile={"retry": {"most": 100}})
    assert (len(run.steps), run.shortest) == (201, False)


async def test_every_label_and_an_absent_field():
    body = """
    signals.go = { colour = ["red", "green", "blue"], size = "integer?", by = "label" }
    states.a.on.go = [
      { if = "signal.size > 3 or signal.size <= 3 or signal.colour != 'blue'" },
      { if = "signal.by == 'the \\"boss\\" $n'", to = "z" },
    ]
    states.z.final = true
    """
    run = await broken(machine(body, "state == 'z'"))
    assert run.steps == ['send go colour=blue by="the \\"boss\\" $n"']


async def test_a_wait_that_only_steady_signals_let_fire():
    body = """
    signals.beat = {}
    states.a.after = [{ silence = "10m", to = "quiet" }, { wait = "1d", to = "late" }]
    states.quiet.final = true
    states.late.final = true
    """
    run = await broken(machine(body, "state == 'late'"))
    assert run.steps.count("wait 599 seconds") == 144


@pytest.mark.parametrize(
    "edge",
    [
        'on.day_closed = [{ if = "n == 20", to = "z" }, { set = { n = "n + 1" } }]',
        'on.briefing = { to = "z" }',
        'on."identity.Critical" = { to = "z" }',
        'on."rest.paused" = { to = "z" }',
        'on."depression_collapse.open" = { to = "z" }',
        'on.tick = { if = "status.streak_days >= 3", to = "z" }',
        'on.check_in = { if = "signal.mood > 9.995", to = "z" }',
        'after = { wait = "1.5s", to = "z" }\nstates.a.on.tick = {}',
    ],
)
async def test_whatever_an_edge_waits_for_is_made_to_happen(edge):
    body = f"data.n = 0\nstates.a.{edge}\nstates.z.final = true"
    assert (await broken(machine(body, "state == 'z'"))).values.startswith("state=z")


async def test_a_delayed_signal_that_is_raised_again_while_it_waits():
    body = """
    data.n = 0
    signals.ping = {}
    states.a.on.ping.do = { raise = "pong", delay = "10m" }
    states.a.on.pong = { to = "b", set.n = "1" }
    states.b.on.pong.set.n = "2"
    """
    run = await broken(machine(body, "n > 1"))
    assert run.steps == ["send ping", "send ping", "wait 10 minutes"]
    assert searched(machine(body)).outcome == "bounded"


async def test_another_machines_entry():
    body = 'states.a.on."retry.gave_up" = { to = "z" }\nstates.z.final = true'
    run = await broken(machine(body, "state == 'z'"), RETRY, PAIN_FLARE)
    assert (run.machines, len(run.steps)) == (["m", "retry"], 7)


@pytest.mark.parametrize(
    ("edges", "last"),
    [
        ('on.go = { if = "10 / (signal.x - 17) > n" }', "send go x=17"),
        ('on.go.set = { n = "signal.x" }\nafter = { wait = "1h", if = "1 / (n - 4) > 0" }', "wait"),
        ('on.check_in = {}\nafter = { wait = "1h", if = "1 / n > 0" }', "wait 1 hour"),
    ],
)
async def test_an_expression_that_fails(edges, last):
    run = await broken(machine(f'data.n = 0\nsignals.go.x = "integer"\n[states.a]\n{edges}'))
    assert (run.check, "divides by zero" in run.fault) == ("steps", True)
    assert run.steps[-1].startswith(last)


def rally(guard):
    edge = f'{{ if = "{guard}", to = "a", set = {{ n = "n + 1" }} }}'
    serve = 'signals.serve = {}\nstates.a.on.serve = { to = "a" }'
    ping = machine(f'{serve}\nstates.a.on."pong.a" = {{ to = "a" }}', name="ping")
    return ping, machine(f'data.n = 0\nstates.a.on."ping.a" = {edge}', name="pong")


async def test_machines_that_never_settle():
    run = await broken(*rally("n >= 0"))
    assert (run.check, run.steps) == ("settles", ["send serve"])
    assert findings(*rally("n < 5")) == {}


@pytest.mark.parametrize(
    ("body", "bound"),
    [
        ('states.a.on.go = { if = "1 < signal.x <= 2", do = { emit = "e", with.x = "signal.x" } }', None),
        ('states.a.on.go = { if = "signal.x * signal.x == 2" }', "only some values of go.x"),
        ('data.n = 0\nstates.a.on.go.set = { n = "n + 1" }', "every run was followed to step"),
        ('states.a.on.go = { if = "status.paused" }', "only some of the coach's days"),
        ('states.a.after = [{ wait = "1h" }, { wait = "2h" }]', None),
        ('states.a.after = [{ wait = "1h" }, { silence = "5m" }]', "signals came only at once"),
    ],
)  # fmt: skip
def test_it_is_complete_only_if_nothing_was_left_out(body, bound):
    report = searched(machine(f'signals.go.x = "number"\n{body}'))
    assert report.outcome == ("bounded" if bound else "complete")
    assert [each[: len(bound)] for each in report.bounds[-1:]] == ([bound] if bound else [])


def test_a_machine_that_is_turned_off_is_not_searched():
    assert searched(RETRY, profile={"retry": {"enabled": False}}).outcome == "not_searched"


@dataclass
class Purse:
    spent: float = 0.0


HARD_LIMIT = 731.5


def budget(is_over):
    def pay(turn):
        turn.data.spent += turn.signal.cost

    def take_the_fee(turn):
        turn.data.spent = 9.25

    return Machine(
        "budget",
        [State("open", enter=take_the_fee), State("shut", final=True)],
        [Edge("open", "call", "shut", is_over), Edge("open", "call", do=pay)],
        data=Purse,
        signals={"call": {"cost": "number", "tip": "number?"}},
        promises=[lambda turn: turn.data.spent >= HARD_LIMIT],
    )


async def test_a_python_machine_is_searched_around_the_numbers_in_its_code():
    run = await broken(budget(lambda turn: turn.data.spent + turn.signal.cost > HARD_LIMIT))
    assert run.values == "state=open spent=731.5"
    sound = searched(budget(lambda turn: turn.data.spent + turn.signal.cost >= HARD_LIMIT))
    assert (sound.outcome, sound.failing_runs) == ("bounded", [])


async def test_a_python_guard_that_trips_over_an_absent_field():
    run = await broken(budget(lambda turn: turn.signal.tip > -5))
    assert (run.fault, run.steps) == ("a guard or an action raised TypeError", ["send call cost=1"])


async def test_data_whose_keys_are_not_texts():
    @dataclass
    class Seats:
        taken: dict[int, str] = field(default_factory=dict)

    def book(turn):
        turn.data.taken[len(turn.data.taken) + 9] = "someone"

    hall = Machine(
        "hall",
        ["open"],
        [Edge("open", "book", do=book)],
        data=Seats,
        signals={"book": {}},
        promises=[lambda turn: len(turn.data.taken) > 1],
    )
    assert (await broken(hall)).steps == ["send book"] * 2
