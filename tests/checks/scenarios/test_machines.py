"""Scenarios for users' machines: each construct can pass, can fail, and is refused if misspelt."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from handrail import InputError
from handrail.cli import main
from handrail.machines import Edge, Machine
from tests.checks.playing import parse_scenarios, read_scenarios, run_scenario

EXAMPLES = Path(__file__).parents[3] / "examples" / "machines"
APPROVAL = EXAMPLES / "approval.toml"
MACHINES = [APPROVAL, EXAMPLES / "parcel.toml", EXAMPLES / "pain_flare.toml"]
WAITING = "send posted\nsend tool_called cost=20\nsend tool_called cost=40\n"

# The heat is 5 for one minute only, between two timers.
KETTLE = {
    "name": "kettle",
    "initial": "cold",
    "params": {"most": 4},
    "data": {"heat": 0, "cups": 1},
    "signals": {"switch": {}, "pour": {"cups": "integer"}},
    "states": {
        "cold": {"on": {"switch": {"to": "warm"}, "pour": {"set": {"cups": "signal.cups"}}}},
        "warm": {"after": {"wait": "1m", "to": "hot", "set": {"heat": "5 // cups"}}},
        "hot": {"after": {"wait": "1m", "to": "cold", "set": {"heat": "0"}}},
    },
    "promises": {"never": ["heat > most", "signal.cups > 9"]},
}


def read(lines, machines=MACHINES):
    (scenario,) = parse_scenarios(f"scenario t: A test\n{lines}", "story", machines=machines)
    return scenario


async def actual(lines, machines=MACHINES, db=None):
    failures = await run_scenario(read(lines, machines), db)
    return [line for failure in failures for line in failure.actual]


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("machine approval state=waiting spent=20", "machine approval state=waiting spent=0"),
        ("machine approval data.spent<2.1e1", "machine approval data.spent<2e1"),
        ("machine approval since=now", "machine approval since<now"),
        ("machine parcel states has underway", "machine parcel states has on_van"),
        ("machine parcel", "machine pain_flare"),
        ("no machine pain_flare", "no machine parcel"),
        ("no machine approval state=halted", "no machine approval state=waiting"),
        ("status machines.approval.data.spent=20", "status machines.approval.state=working"),
        ("event event=ask_human spent=20", "event event=ask_human spent=60"),
        ("1 event spent>0", "2 events spent>0"),
        ("transition machine=approval trigger=tool_called", "transition target=halted"),
        ("refused approved naming by", "refused approved by=ada naming by"),
        ("refused check_in pain=bad naming pain", "refused check_in pain=bad naming mood"),
    ],
)
async def test_an_expectation_can_hold_and_can_fail(holds, fails):
    failures = await run_scenario(read(f"{WAITING}expect {holds}\nexpect {fails}"))
    assert [failure.line for failure in failures] == [6]
    assert not re.search("coach|mode|streak|task", " ".join(failures[0].actual))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("send tool_caled cost=1", "did you mean 'tool_called'"),
        ("send tool_called cots=1", "did you mean 'cost'"),
        ("send tool_called cost=plenty", "cost: "),
        ("send knocked outcome=maybe", "'nobody_home'"),
        ("send check_in pian=3", "did you mean 'pain'"),
        ("expect machine aproval", "did you mean 'approval'"),
        ("expect machine approval state=wating", "did you mean 'waiting'"),
        ("expect machine parcel state=underway", "use `states has underway`"),
        ("expect machine approval spnt=0", "did you mean 'spent'"),
        ("expect machine approval spent=lots", "expected a number"),
        ("expect machine approval subject=job", "unknown name 'job'"),
        ("expect 2 machine approval", "takes no count"),
        ("expect status machines.aproval.state=waiting", "did you mean 'approval'"),
        ("expect no event event=ask_humans", "did you mean 'ask_human'"),
        ("expect no event event=stop_agent spent=1", "unknown field 'spent'"),
        ("expect no transition machine=approval target=lost", "unknown name 'lost'"),
        ("expect no message keys has flare.gentel", "did you mean 'flare.gentle'"),
        ("expect no protocol protocol=flare_recover", "did you mean 'flare_recovery'"),
        ("expect no episode failure_mode=pain_flair", "did you mean 'pain_flare'"),
        ("expect no episode failure_mode=approval", "unknown name 'approval'"),
        ("expect promises held", "`expect promises kept`"),
        ("machine approval.toml", "belongs at the top"),
    ],
)
def test_a_mistake_is_refused_with_the_programs_names(line, cause):
    with pytest.raises(InputError, match=rf"^story:5: .*{re.escape(cause)}"):
        read(WAITING + line)


@pytest.mark.parametrize("line", ["expect promises kept", "expect no machine approval"])
def test_what_could_never_fail_without_a_machine_is_refused(line):
    with pytest.raises(InputError, match="no machine"):
        read(f"send app_opened\n{line}", [])


async def test_a_promise_broken_between_two_timers_of_one_wait_is_found(database):
    story = "send switch subject=k\nexpect promises kept\nwait 1 hour\nexpect promises kept\n"
    assert await actual(story + "expect machine kettle subject=k heat=0", [KETTLE], database) == [
        "kettle's promise, never `heat > most`, was broken",
        '  after a timer, from warm to hot (at="2025-01-06 09:01" subject=k)',
        "  with state=hot heat=5 most=4",
    ]


async def test_a_promise_follows_the_profile_and_is_checked_across_a_restart():
    story = "send switch\ndown for 1 hour\nexpect promises kept"
    assert "heat=5 most=4" in (await actual(story, [KETTLE]))[2]
    assert await actual(f"profile kettle.most = 5\n{story}", [KETTLE]) == []


async def test_a_promise_broken_by_a_signal_names_the_first_such_signal():
    story = "send pour cups=10\nsend pour cups=11\nsend pour cups=1\nexpect promises kept"
    assert (await actual(story, [KETTLE]))[1:] == [
        '  after send pour cups=10 (at="2025-01-06 09:00" subject=me)',
        "  with state=cold signal.cups=10",
    ]


async def test_a_promise_that_cannot_be_worked_out_is_not_kept():
    kettle = KETTLE | {"promises": {"never": "1 / cups > 2"}}
    found = await actual("send pour cups=0\nexpect promises kept", [kettle])
    assert "could not be checked" in found[0]
    assert "zero" in found[0]


async def test_a_timer_that_fails_fails_the_scenario_unless_that_is_expected():
    opening, ending = "send pour cups=0\nsend switch\n", "\nexpect machine kettle state=warm"
    (found,) = await actual(f"{opening}wait 1 hour{ending}", [KETTLE])
    assert found.startswith("a timer was refused: kettle: the expression '5 // cups'")
    refused = "expect refused wait {} naming kettle" + ending
    assert await actual(opening + refused.format("1 hour"), [KETTLE]) == []
    assert await actual(opening + refused.format("5 seconds"), [KETTLE]) == ["it was accepted"]


async def test_a_signal_on_which_a_machine_fails_can_be_expected():
    divides = {"on": {"pour": {"set": {"heat": "1 // signal.cups"}}}}
    kettle = KETTLE | {"states": {"cold": divides}}
    assert await actual("expect refused pour cups=0 naming kettle", [kettle]) == []
    assert "was refused: kettle" in (await actual("send pour cups=0\nexpect no event", [kettle]))[0]


async def test_a_machines_names_may_be_words_that_scenarios_use():
    fields = {"until": "label", "naming": "bool", "rest_days": "integer", "evidence_id": "number"}
    emitted = {"then": "signal.until", "source": "signal.rest_days", "days": "[1, 2]"}
    machine = {
        "name": "Odd",
        "initial": "A",
        "data": {"since": 1, "tags": ["x"]},
        "signals": {"Wait": fields},
        "states": {"A": {"on": {"Wait": {"do": {"emit": "Seen", "with": emitted}}}}},
    }
    story = (
        "send Wait until=007 naming=true rest_days=2 evidence_id=1e3\n"
        "expect event event=Seen then=007 source=2 days has 2\n"
        "expect machine Odd state=A data.since=1 since=now tags=[x]"
    )
    assert await actual(story, [machine]) == []


async def test_an_event_that_only_a_function_names_must_be_expected_somewhere():
    rings = Edge("idle", "press", do=lambda turn: turn.emit("rang", times=2))
    bell = Machine("bell", ["idle"], [rings], signals={"press": {}})
    story = "send press\nexpect event event=rang times=2\nexpect no event event=rang times=3\n"
    assert await actual(story, [bell]) == []
    for line, meant in {"event=rung": "rang", "event=rang tmes=2": "times"}.items():
        with pytest.raises(InputError, match=f"story:5: .*absent.*did you mean '{meant}'"):
            read(f"{story}expect no event {line}", [bell])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder. Its `stories` folder has a copy of the approval machine."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "stories").mkdir()
    shutil.copy(APPROVAL, tmp_path / "stories" / "my rules.toml")
    yield tmp_path
    sys.modules.pop("a_breaker", None)


def check(capsys, lines, *arguments):
    Path("stories/one.scenario").write_text(f"scenario t: A test\n{lines}")
    with pytest.raises(SystemExit) as end:
        main(["check", "stories", *arguments])
    return end.value.code, "".join(capsys.readouterr())


def test_a_given_machine_replaces_the_one_that_the_scenario_names(folder, capsys):
    story = 'machine "my rules.toml" # beside it\nsend tool_called cost=60\nexpect promises kept'
    assert check(capsys, story)[0] == 0
    (folder / "lax.toml").write_text(APPROVAL.read_text().replace("spent + signal.cost >", "0 >"))
    code, out = check(capsys, story, "--machine", "lax.toml", "--machine", str(MACHINES[1]))
    assert code == 1
    assert "state=working spent=60 limit=50" in out


def test_a_profile_may_set_the_params_of_a_machine_that_only_the_scenario_names(folder, capsys):
    (folder / "rich.toml").write_text("[approval]\nlimit = 99\n")
    story = 'machine "my rules.toml"\nsend tool_called cost=60\nexpect machine approval spent=60'
    assert check(capsys, story, "--profile", "rich.toml")[0] == 0


def test_a_scenario_never_imports_code(folder, capsys):
    shutil.copy(EXAMPLES / "circuit_breaker.py", folder / "a_breaker.py")
    story = (
        "machine a_breaker:BREAKER\nprofile breaker.most_failures = 1\nsend call_ended ok=false\n"
        "expect event event=page_someone failures=1\nwait 5 minutes\nrestart\n"
        "expect machine breaker state=trying failures=1\nexpect promises kept"
    )
    code, out = check(capsys, story)
    assert (code, "a_breaker" in sys.modules) == (2, False)
    assert "add --machine a_breaker:BREAKER" in out
    assert check(capsys, story, "--machine", "a_breaker:BREAKER")[0] == 0
    assert check(capsys, story)[0] == 2  # though it has been imported by now


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("machine", "one.scenario:2: expected one file"),
        ("machine my rules.toml", "one.scenario:2: expected one file"),
        ("machine missing.toml", "one.scenario:2: there is no file 'missing.toml' in "),
        ("machine ..", "one.scenario:2: there is no file"),
        ("machine one.scenario", "one.scenario:2: .*not valid TOML"),
        ('machine "my rules.toml"\n' * 2, "another machine has this name"),
        ('machine "my rules.toml"\n' * 51, "at most 50 `machine` lines"),
        ('machine "my rules.toml"\nprofile approval.limt = 1', ":3: .*did you mean 'limit'"),
    ],
)
def test_a_bad_machine_line_is_refused(folder, lines, cause):
    (folder / "stories/one.scenario").write_text(f"scenario t: A test\n{lines}\n")
    with pytest.raises(InputError, match=cause):
        read_scenarios("stories")
