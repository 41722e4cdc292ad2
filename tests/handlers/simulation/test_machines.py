import json
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from handrail import InputError
from handrail.machines import DAY_CLOSED, Edge, Machine, Signal, State, emit
from handrail.simulation import simulate
from tests.machines.definitions import APPROVAL, PAIN_FLARE

JOB = [
    {"type": "tool_called", "cost": 30, "at": "2025-01-06T09:00Z"},
    {"type": "tool_called", "cost": 30, "at": "2025-01-06T09:05Z"},
    {"type": "tick", "at": "2025-01-06T10:00Z"},
]


def counter(when=lambda turn: turn.data.days >= turn.params.after, name="counter"):
    """Made in a function, so that no worker can import it."""

    def count(turn):
        turn.data.days += 1

    return Machine(
        name,
        ["counting", State("done", enter=emit("counted"), restricts={"intensity": 1})],
        [Edge("counting", DAY_CLOSED, "done", when), Edge("counting", DAY_CLOSED, do=count)],
        data={"days": 0},
        params={"after": 2},
        signals={"check_in": {"pain": "number?"}},
    )


COUNTER = counter()


def words(output):
    return " ".join(output.split())


@pytest.fixture
def files(cli):
    Path("job.jsonl").write_text("\n".join(map(json.dumps, JOB)))
    Path("a.toml").write_text(APPROVAL.read_text())
    Path("b.toml").write_text(APPROVAL.read_text().replace("limit = 50.0", "limit = 80.0"))
    Path("pain.toml").write_text(PAIN_FLARE.read_text())


def test_python_machines_give_the_same_on_any_number_of_workers():
    class Rang(Signal):
        type: Literal["rang"] = "rang"

    @dataclass
    class Rings:
        total: int = 0

    bell = Machine("bell", ["on"], [Edge("on", "check_in")], data=Rings, signals=[Rang])
    options = {"subjects": 2, "days": 6, "machines": [counter(), bell, PAIN_FLARE], "record": True}
    options["profile"] = {"counter": {"after": 3}}
    cohort = simulate("steady", workers=1, **options)
    assert simulate("steady", workers=2, **options) == cohort
    # It counts three days, and is done as the fourth closes.
    assert cohort.summary.days_in_state["counter"]["done"] == 2 * (6 - 4)
    assert cohort.summary.events == {"counted": 2}
    assert (cohort.summary.episodes["counter"], cohort.summary.episodes["pain_flare"]) == (2, 0)
    assert "done 4.0" in words(str(cohort))


def test_a_machine_that_cannot_travel_runs_here_or_says_so():
    lock = threading.Lock()
    options = {"subjects": 2, "days": 2, "machines": [counter(lambda _: not lock.locked())]}
    assert simulate("steady", **options).summary.events == {"counted": 2}
    with pytest.raises(InputError, match=r"\(counter\) cannot be sent to another process"):
        simulate("steady", workers=2, **options)


def test_a_stored_python_machine_is_never_simulated_without_its_code(cli):
    run = "simulate --persona steady --days 4 --db cohort.db"
    assert "counted" in cli(f"{run} --machine {__name__}:COUNTER").out
    ran = cli(run)
    assert (ran.code, ran.out) == (2, "")
    assert "counter: is written in Python" in ran.err


def test_two_definitions_are_compared_with_no_word_of_coaching(cli, files):
    page = words(cli("compare job.jsonl a.toml b.toml").out)
    assert "A machine approval: working → waiting (tool_called) event ask_human: spent=30" in page
    assert "In different states of approval for 55.0 minutes" in page
    assert "approval: A waiting (spent=30, asked=30); B halted (spent=60" in page
    assert "working 5.0 minutes 15.0 minutes +10.0 minutes" in page
    assert "ask_human 1 0 -1" in page
    assert [w for w in ("mode", "director", "Episodes", "Messages", "streak") if w in page] == []


def test_a_profile_over_a_common_machine_is_the_same_comparison(cli, files):
    Path("loose.toml").write_text("[approval]\nlimit = 80.0")
    by_profile = json.loads(cli("compare job.jsonl default loose.toml --machine a.toml --json").out)
    by_machine = json.loads(cli("compare job.jsonl a.toml b.toml --json").out)
    assert {**by_profile, "profiles": None} == {**by_machine, "profiles": None}
    periods = by_machine["partings"][0]["machine_periods"]["approval"]
    assert [(each["a"], each["b"]) for each in periods] == [
        ("waiting", "working"),
        ("waiting", "halted"),
    ]


@pytest.mark.parametrize(
    ("sides", "has", "lacks"), [("default pain.toml", "b", "a"), ("pain.toml default", "a", "b")]
)
def test_a_side_goes_without_a_field_that_only_the_other_defines(cli, files, sides, has, lacks):
    Path("h.csv").write_text("at,pain\n2025-01-06 09:00,8\n2025-01-06 21:00,8\n")
    result = json.loads(cli(f"compare h.csv {sides} --json").out)
    assert [result[side]["days_in_mode"]["caretaker"] for side in (has, lacks)] == [0.5, 0]
    assert "pain_flare" in cli(f"compare h.csv {sides}").out


def test_a_side_that_lacks_a_signal_is_named(cli, files):
    ran = cli(f"compare job.jsonl {__name__}:COUNTER a.toml")
    assert (ran.code, "A does not define tool_called" in ran.err) == (0, True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('to = "waiting"', 'to = "wating"', "error: b.toml: approval: "),
        ("cost > max", "cost / spent > max", "job.jsonl, line 1: under B, approval: "),
        ('cost = "number"', 'cost = "number", tool = "label"', "line 1: tool: is required"),
    ],
)
def test_a_fault_of_one_definition_is_named(cli, files, old, new, cause):
    Path("b.toml").write_text(APPROVAL.read_text().replace(old, new))
    ran = cli("compare job.jsonl a.toml b.toml")
    assert (ran.code, ran.out, cause in ran.err) == (2, "", True), ran.err
