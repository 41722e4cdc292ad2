"""Mistakes that show in the table of a user's machine, and sound tables that look like them."""

import pytest

from handrail.checks.verifying.shape_checks import TableSurvey
from handrail.machines import Edge, Machine, State
from tests.checks.verifying.verified import findings, program_of

TOP = """
name = "m"
initial = "a"
params = { low = 5, high = 10, strict = true, short = "1h" }
data = { n = 0, due = { time = "" } }
signals.go = { x = "number", maybe = "number?", who = "label", flag = "bool?" }
signals.stop = {}
"""


def hidden(states):
    program = program_of(TOP + states)
    return list(TableSurvey(program.own["m"], program).hidden_edges())


def edges(*guards):
    listed = ", ".join(f'{{ if = "{guard}" }}' if guard else "{}" for guard in guards)
    return hidden(f"states.a.on.go = [{listed}]")


def test_a_time_that_is_absent_leaves_a_case():
    assert edges("due < now", "due >= now", None) == []


@pytest.mark.parametrize(
    "guards",
    [
        (None, "signal.x > 1"),
        ("signal.x * n > high", "signal.x*n>high"),
        ("signal.x > 5", "signal.x > 10"),
        ("signal.x >= 5", "5 < signal.x"),
        ("signal.x > low", "signal.x > high and n == 2"),
        ("n + signal.x <= high or strict", "1 < n + signal.x < 3"),
        ("signal.x >= n", "n < signal.x"),
        ("signal.who != 'ada'", "signal.who in ['bo', 'cy']"),
        ("signal.x > 5", "signal.x <= 5", None),
        ("not signal.flag", "signal.flag == false"),
        ("signal.x > 5 and signal.x < 3",),
    ],
)
def test_the_last_edge_is_hidden(guards):
    (found,) = edges(*guards)
    assert found.startswith("m: states.a.on.go") and "it is never taken, because" in found
    assert len(guards) == 1 or f"go[{len(guards)}]: " in found


@pytest.mark.parametrize(
    "guards",
    [
        ("signal.x > 10", "signal.x > 5", None),
        ("signal.x > 5", "signal.x >= 5"),
        ("signal.x <= 5", "signal.x >= 6", None),
        ("signal.maybe > 5", "signal.maybe <= 5", None),  # it may be absent
        ("status.coherence > 0.5", "not status.coherence <= 0.5"),
        ("signal.flag == false", "not signal.flag"),
        ("signal.x > n", "signal.x < n", None),
        ("signal.who == 'ada'", "signal.who == 'bo'", None),
        ("strict", None),  # a profile may switch it
        ("low < high", None),
    ],
)
def test_no_edge_is_hidden(guards):
    assert edges(*guards) == []


def test_the_finding_names_the_edge_that_hides_it():
    assert edges("signal.x > 5", "signal.x > 10") == [
        "m: states.a.on.go[2]: it is never taken, because states.a.on.go[1] is asked first, "
        "and `signal.x > 5` holds whenever it would"
    ]


NESTED = """
[states.a]
initial = "b"
on.stop = { to = "a" }
states.b.on = { stop = { to = "c" } }
states.c.on = { %s = { to = "b" } }
"""


def test_a_parents_edge_is_hidden_only_if_every_child_hides_it():
    assert hidden(NESTED % "go") == []
    (found,) = hidden(NESTED % "stop")
    assert found.startswith("m: states.a.on.stop: it is never taken")


@pytest.mark.parametrize(
    ("first", "second", "beaten"),
    [
        ('wait = "short", to = "z"', 'wait = "2h", to = "z"', True),
        ('wait = "1h", to = "a"', 'wait = "60m"', True),
        ('wait = "1h", to = "z"', 'silence = "2h"', True),
        ('silence = "1h", to = "z"', 'silence = "2h"', True),
        ('silence = "1h", to = "z"', 'wait = "2h"', False),
        ('wait = "2h", to = "z"', 'silence = "1h"', False),
        ('wait = "1h"', 'wait = "2h", to = "z"', False),
        ('wait = "1h", if = "n > 0", to = "z"', 'wait = "2h", to = "z"', False),
    ],
)
def test_a_timer_that_another_always_beats(first, second, beaten):
    found = hidden(f"states.a.after = [{{ {first} }}, {{ {second} }}]\nstates.z.final = true")
    assert ["states.a.after[1] always leaves" in each for each in found] == [True] * beaten


@pytest.mark.parametrize(("to", "beaten"), [("a", 1), ("c", 0)])
def test_a_parents_timer_beats_a_childs_only_if_it_leaves_the_parent(to, beaten):
    states = f"""
    [states.a]
    initial = "b"
    after = {{ wait = "1h", to = "{to}" }}
    states.b.after = {{ wait = "2h", to = "c" }}
    states.c.on.go = {{ to = "b" }}
    """
    assert len(hidden(states)) == beaten


def test_the_same_function_twice():
    def is_ready(turn):
        return turn.state == "a"

    twice = [Edge("a", "tick", "a", is_ready), Edge("a", "tick", "z", is_ready)]
    found = findings(Machine("m", ["a", State("z", final=True)], twice))
    assert "edges[2]: it is never taken" in found["hidden"]
    assert found["states"] == "m: states.z: no path leads here from a"


def test_every_unreachable_state_and_dead_end_is_listed():
    states = """
    states.a.on.stop = { to = "stuck" }
    states.stuck = {}
    states.island = { initial = "cove", states.cove.on.stop = { to = "a" } }
    states.end.final = true
    """
    assert findings(TOP + states) == {
        "states": "m: states.island: no path leads here from a\n"
        "m: states.end: no path leads here from a",
        "dead_ends": "m: states.stuck: no edge leaves it, and it is not final",
    }


def test_a_state_that_only_counts_and_one_that_only_a_migration_reaches_are_sound():
    states = """
    version = 2
    migrate.1 = { old = "legacy" }
    states.a.on.stop = { set = { n = "min(n + 1, 3)" } }
    states.legacy.on.stop = { to = "a" }
    """
    assert findings(TOP + states) == {}


def test_a_state_behind_a_guard_that_no_run_meets():
    states = """
    states.a.on.stop = [{ if = "%s", to = "z" }, { set = { n = "min(n + 1, 3)" } }]
    states.z.final = true
    """
    assert (
        "states.z: the guards on the way here never" in findings(TOP + states % "n > 3")["states"]
    )
    assert findings(TOP + states % "n >= 3") == findings(TOP + states % "not strict") == {}
