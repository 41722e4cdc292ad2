import json
import tomllib
from datetime import date
from types import MappingProxyType

import msgspec
import pytest

from handrail.fsm.errors import MachineFailedError
from handrail.fsm.machine import MOST_LEVELS, Machine
from handrail.fsm.tables import MOST_CHARACTERS, MOST_VALUES
from tests.fsm.support import APPROVAL, FLARE, Run, mistakes_in, program_of

HEAD = 'name = "m"\ninitial = "a"\n'


def small(state="", top=""):
    """A machine with these lines in its first state, and at its top."""
    usual = 'data = { n = 0, x = 0.0, who = "", tags = ["a"] }\nparams.limit = 5\n'
    signal = 'signals.go = { cost = "number?" }\n'
    return f"{HEAD}{usual}{signal}{top}\n[states.b]\n[states.a]\n{state}"


def changed(source, **changes):
    return tomllib.loads(source) | changes


def test_the_approval_machine_runs():
    run = Run(program_of(APPROVAL))
    assert run.send("tool_called", cost=10).effects == []
    assert run.subject.timers == {"approval:working.silence.1": 600}

    turn = run.send("tool_called", cost=60)
    moved, asked = turn.effects
    assert (moved.target, asked.event, asked.spent) == ("waiting", "ask_human", 10)
    assert turn.trace[0].guard == "spent + signal.cost > limit"
    assert turn.trace[0].saw == {"spent": 10, "signal.cost": 60, "limit": 50}
    assert run.subject.timers == {"approval:waiting.wait.1": 7200}

    run.send("approved", by="ann")
    assert repr(run["approval"].data.spent) == "0.0"
    moved, stopped, snapshot = run.put(":working.silence.1").effects
    assert (moved.trigger, stopped.event, snapshot.context) == ("silence", "stop_agent", "halted")


def test_nested_states_occasions_and_entries():
    run = Run(program_of(APPROVAL, FLARE))
    run.send("tool_called", cost=1)
    run.send("check_in", mood=5)
    run.put(":working.silence.1")
    assert (run["flare"].state, run["flare"].data.warned) == ("calm", True)

    turn = run.send("check_in", pain=8)
    assert (turn.to_say, turn.effects[-1].pain) == (["flare.gentle"], 8)
    run.put("@day_closed")
    assert list(run.subject.timers) == [
        f"flare:dull.{n}" for n in ("wait.1", "silence.1", "wait.2")
    ]
    assert run.put(":dull.wait.2").effects[0].protocol == "recovery"


def test_the_parts_that_the_host_checks_are_passed_on():
    flare = program_of(APPROVAL, FLARE).machine("flare")
    assert flare.states["flare"].restricts == {"mode": "caretaker"}
    assert flare.states["calm"].restricts is None
    assert flare.protocols == {"recovery": [{"cap": 2}]}
    assert flare.messages == {"flare.gentle": {"text": ["Rest is the plan."]}}
    assert (flare.outranks, flare.version, flare.migrate) == ("approval", 2, {1: {"sore": "sharp"}})


def test_a_definition_is_a_copy_that_survives_json():
    table = changed(APPROVAL, params=MappingProxyType({"limit": 1, "patience": "1h", "l": (1,)}))
    stored = program_of(MappingProxyType(table)).machine("approval").definition
    table["data"]["spent"] = 9.0
    assert stored["data"] == {"spent": 0.0}
    again = program_of(json.loads(json.dumps(stored, sort_keys=True))).machine("approval")
    assert (again.definition, again.initial) == (stored, "working")


def test_set_reads_every_right_side_first_and_skips_what_is_absent():
    first = '{ if = "n == 0", set = { n = 2, x = 7, who = "\'ann\'", tags = ["b"] } }'
    second = '{ set = { n = "n + 1", x = "n", tags = "[]" } }'
    run = Run(program_of(small(f'on.go = [{first}, {second}]\non.check_in.set.x = "signal.mood"')))
    run.send("go")
    run.send("check_in")
    assert msgspec.json.encode(run["m"].data) == b'{"n":2,"x":7.0,"who":"ann","tags":["b"]}'
    run.send("go")
    assert msgspec.json.encode(run["m"].data) == b'{"n":3,"x":2.0,"who":"ann","tags":[]}'


def test_a_set_that_fails_writes_nothing():
    run = Run(program_of(small('on.go.set = { n = 1, x = "1 / x" }')))
    with pytest.raises(MachineFailedError, match="m: the expression '1 / x' divides by zero"):
        run.send("go")
    assert run["m"].data.n == 0


def test_an_events_fields():
    fields = '{ cost = "signal.cost", tags = "tags", sure = true, more = { list = ["n"] } }'
    run = Run(program_of(small(f'on.go.do = {{ emit = "went", with = {fields} }}')))
    run.send("go").effects[0].more["list"].clear()
    expected = {"cost": None, "tags": ["a"], "sure": True, "more": {"list": ["n"]}}
    assert run.send("go").effects[0].model_extra == expected


def test_words_and_expressions_are_kept():
    machine = program_of(APPROVAL).machine("approval")
    assert machine.edges[1].set.words == "spent = spent + signal.cost"
    assert machine.states["waiting"].enter[0].words == "emit ask_human"
    assert (
        machine.edges[0].guard.expression.place == "approval: states.working.on.tool_called[1].if"
    )


def test_a_brace_in_a_guard_is_only_a_brace():
    [edge] = program_of(small("on.go.if = \"who == '{p}'\"")).machine("m").edges
    assert edge.guard.describe(None) == "who == '{p}'"


def test_fields_that_other_machines_declare_can_be_read():
    python = Machine("other", ["idle"], [], signals={"rang": {"times": "integer"}})
    edges = 'on.rang.set.n = "signal.times"\non.check_in.set.x = "signal.pain"'
    run = Run(program_of(small(edges), APPROVAL, FLARE, others=[python]))
    run.send("rang", times=3)
    run.send("check_in", pain=2)
    assert (run["m"].data.n, run["m"].data.x) == (3, 2)


def test_a_persons_words_are_not_read_through_another_signals_field():
    state = 'on.check_in.to = "a"\nexit = { emit = "left", with.note = "signal.note" }'
    run = Run(program_of(small(state, 'signals.memo.note = "label"')))
    assert run.send("check_in", note="private").effects[0].note is None


@pytest.mark.parametrize(
    ("state", "line"),
    [
        ("fnal = true", "fnal: unknown key 'fnal'; did you mean 'final'?"),
        ('on.go.target = "b"', "on.go.target: unknown key 'target'; did you mean 'to'?"),
        ('on.go.guard = "n > 1"', "on.go.guard: unknown key 'guard'; did you mean 'if'?"),
        ('on.go.zzz = 1', "on.go.zzz: unknown key 'zzz'; the choices are if, to, set, do"),
        ('on.go.if = "n > 1 && x > 1"', "on.go.if: 'n > 1 && x > 1' cannot be read; write and, or and not as words"),
        ('on.go.if = "data.n > 1"', "on.go.if: 'data.n' is not allowed; write 'n' alone"),
        ('on.go.set.who = ""', "on.go.set.who: '' cannot be read; an empty label is written \"''\""),
        ('on.go.set.who = "alice"', "on.go.set.who: unknown name 'alice'; if it is a label"),
        ("paralel = true", "paralel: unknown key 'paralel'; did you mean 'parallel'?"),
        ("regions = 2", "regions: unknown key 'regions'; the choices are initial, states, on, "),
        ('final = "yes"', "final: must be true or false"),
        ("coach = 1", "coach: must be a table"),
        ("states.c = {}", "initial: is required"),
        ('initial = "c"\nstates = 1', "states: must be a table"),
        ('initial = "b"\nstates.b.after.wait = "1h"', "states.b: another state has this name"),
        ('on.og = [{ if = "signal.cost > 1" }, {}]', "on.og[1]: unknown signal 'og'"),
        ('on.other.Critical = { to = "b" }', 'on.other: to wait for another machine or for work, use quotes: on."other.Critical"'),
        ('on."m.c" = {}', "on.\"m.c\": unknown state 'c'"),
        ("on.go = []", "on.go: needs at least one edge"),
        ('on.go = "b"', "on.go: must be a table"),
        ('on.go = [{}, { to = "c" }]', "on.go[2].to: unknown state 'c'"),
        ("on.go.to = 1", "on.go.to: must be a state's name"),
        ("on.go.if = true", "on.go.if: must be a condition in quotes"),
        ('on.go.if = "n + 1"', "on.go.if: must be true or false, but 'n + 1' is a whole number"),
        ('on.go.if = "signal.mood > 1"', "on.go.if: unknown signal field 'mood'"),
        ("on.check_in.if = \"signal.note == ''\"", "on.check_in.if: unknown signal field 'note'"),
        ('on.day_closed.if = "signal.cost > 1"', "on.day_closed.if: 'signal.cost' cannot be read"),
        ('on."m.b".if = "signal.cost > 1"', "on.\"m.b\".if: 'signal.cost' cannot be read"),
        ('after = { wait = "1h", if = "signal.cost > 1" }', "after.if: 'signal.cost' cannot be read"),
        ('on.go.set.n = "n / 2"', "on.go.set.n: n is a whole number, but 'n / 2' is a number that may have a fraction; to hold fractions, write its initial value with a point, as in 0.0"),
        ("on.go.set.who = 1", "on.go.set.who: who is a label, but '1' is a whole number"),
        ("on.go.set.tags = [1]", "on.go.set.tags: tags is a list of labels, but '[1]' is a list of numbers"),
        ("on.go.set.n = {}", "on.go.set.n: must be an expression"),
        ("on.go.set.limit = 1", "on.go.set.limit: only data can be set"),
        ("on.go.set.woh = 1", "on.go.set.woh: unknown data 'woh'; did you mean 'who'?"),
        ('after.to = "b"', "after: needs exactly one of wait, silence and at"),
        ('after = { wait = "1h", silence = "1h" }', "after: needs exactly one of wait, silence and at"),
        ('after.wiat = "1h"', "after.wiat: unknown key 'wiat'; did you mean 'wait'?"),
        ("after.wait = 60", "after.wait: must be a duration"),
        ('after.wait = "1y"', "after: '1y' is not a duration"),
        ("enter = {}", "enter: an action has exactly one of"),
        ('enter = { emit = "e", say = "s" }', "enter: an action has exactly one of"),
        ('enter.emmit = "e"', "enter.emmit: unknown key 'emmit'; did you mean 'emit'?"),
        ('exit = { snapshot = "s", with.n = 1 }', "exit.with: snapshot has no `with`"),
        ('exit = [{ say = "hello" }]', "exit[1]: unknown message 'hello'"),
        ('enter = { emit = "e", with.n = "signal.mood" }', "enter.with.n: unknown signal field 'mood'"),
        ('enter = { emit = "e", with.day = 2025-01-01 }', "enter.with.day: a date or a time cannot be kept"),
        ("on.go.set.x = nan", "on.go.set.x: must be a finite number"),
        ('on.go.if = "\\u0000"', "on.go.if: holds a NUL character"),
    ],
)  # fmt: skip
def test_one_mistake_in_a_state_gives_one_line(state, line):
    [found] = mistakes_in(small(state))
    assert found.startswith(f"m: states.a.{line}")


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({"name": "my approval"}, "file1.toml: name: 'my approval' cannot be a name"),
        ({"name": ["a"]}, "file1.toml: name: "),
        ({"version": "1"}, "approval: version: must be a whole number"),
        ({"initial": ""}, "approval: initial: must be a state's name"),
        ({"ramp": {}}, "approval: ramp: unknown key 'ramp'; did you mean 'ramps'?"),
        ({"messages": []}, "approval: messages: must be a table"),
        ({"outranks": 1}, "approval: outranks: must be a machine's name"),
        ({"data": {"spent": {}}}, "approval: data.spent: must be a number"),
        ({"data": {"spent": [date.min]}}, "approval: data.spent[1]: a date or a time"),
        ({"data": {"spent": 2**60}}, "approval: data.spent: is a whole number beyond"),
        ({"data": {"spent": None}}, "approval: data.spent: must be a text, a number"),
        ({"data": {"spent": 0.0, "limit": ""}}, "approval: data.limit: a param has this name"),
        ({"data": {"spent": 0.0, "state": 1}}, "approval: data.state: 'state' is a reserved word"),
        ({"params": {"limit": 1, "patience": {}}}, "approval: params.patience: must be a number"),
        ({"promises": {"never": ["spent"]}}, "approval: promises.never[1]: must be true or false"),
        ({"promises": {"nver": []}}, "approval: promises.nver: unknown key"),
        ({"migrate": {"one": {}}}, "approval: migrate.one: must be named after a version's number"),
        ({"migrate": {1: {}}}, "approval: migrate: every key must be a text, not int"),
        ({"messages": {"k": "\ud800"}}, "approval: messages.k: holds a NUL character or is not valid"),
        ({"\ud800": 1}, "approval: the key '\\ud800' holds"),
        ({"messages": {"k": [0] * MOST_VALUES}}, "file1.toml: a definition may hold 50,000 values"),
        ({"messages": {"k": "x" * MOST_CHARACTERS}}, "file1.toml: a definition may hold 1,000,000"),
    ],
)  # fmt: skip
def test_one_mistake_at_the_top_gives_one_line(changes, line):
    [found] = mistakes_in(changed(APPROVAL, **changes))
    assert found.startswith(line)


@pytest.mark.parametrize(
    ("top", "state", "line"),
    [
        ('signals.s.f = "numbr"', 'on.s.if = "signal.f > 1"', "signals.s.f: unknown type 'numbr'"),
        ("signals.s = 1", 'on.s.if = "signal.f > 1"', "signals.s: must be a table"),
        ("signals.s-t = {}", "on.s-t = {}", "signals: 's-t' cannot be a name"),
        ("signals.day_closed = {}", "on.day_closed = {}", "signals.day_closed: 'day_closed' is an"),
        ('signals.check_in.mood = "label"', 'on.check_in.set.who = "signal.mood"', "has this field"),
        ('signals.s.cost = "label"', 'exit = { emit = "e", with.c = "signal.cost" }', "different types"),
    ],
)  # fmt: skip
def test_one_mistake_in_a_signal_gives_one_line(top, state, line):
    [found] = mistakes_in(small(state, top))
    assert line in found


def test_what_is_required():
    assert mistakes_in("") == [
        f"file1.toml: {k}: is required" for k in ("name", "initial", "states")
    ]
    assert mistakes_in([]) == ["file1.toml: must be a table"]


def test_every_mistake_of_every_file_is_listed_at_once():
    approval = APPROVAL.replace("> limit", "> limt").replace('to = "working"', 'to = "workin"')
    flare = FLARE.replace('"flare"\nversion', '"a flare"\nversion').replace('"recovery"', '"rest"')
    assert sorted(line.rsplit(": ", 1)[0] for line in mistakes_in(approval, flare)) == [
        "approval: promises.never[1]",
        "approval: states.waiting.on.approved.to",
        "approval: states.working.on.tool_called[1].if",
        "file2.toml: name",
        "file2.toml: states.flare.exit",
    ]


def nested(levels):
    table = {"on": {"check_in": {"do": [{"emit": "e", "with": {"list": [1]}}]}}}
    for level in range(levels, 0, -1):
        table = {"initial": f"s{level}", "states": {f"s{level}": table}}
    return {"name": "m", **table}


def test_limits_on_nesting():
    assert program_of(nested(MOST_LEVELS)).machine("m").leaves == (f"s{MOST_LEVELS}",)
    [found] = mistakes_in(nested(MOST_LEVELS + 1))
    assert found.endswith("states may be nested 8 deep at most")
    endless = {}
    endless["states"] = endless
    for table in (nested(5000), endless):
        assert mistakes_in(table) == ["file1.toml: tables and lists may be nested 32 deep at most"]
