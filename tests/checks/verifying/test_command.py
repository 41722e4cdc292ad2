"""From `handrail verify` on a machine to the scenario that `handrail check` plays."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from handrail.checks.verifying.scenario_text import toml_of
from handrail.cli import main
from handrail.handlers.review import verify as verifying
from tests.checks.verifying.verified import APPROVAL, PAIN_FLARE, RETRY
from tests.fsm.support import FLARE

PLANTED = RETRY.replace("retries < most", "retries <= most")
DOOR = """
from handrail.machines import Edge, Machine, State

def is_hard(turn):
    return turn.signal.force > 40

def is_soft(turn):
    return turn.signal.force < 2

door = Machine(
    "door",
    ["shut", State("broken", final=True)],
    [Edge("shut", "push", "broken", is_hard), Edge("shut", "push", "shut", is_soft)],
    signals={"push": {"force": "integer"}},
    promises=[lambda turn: turn.state == "broken"],
)
"""


@pytest.fixture
def handrail(tmp_path, monkeypatch, capsys):
    """Gives the exit code and what was printed. The built-in checks are left out, for speed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(verifying, "CHECKS", {"coach": verifying.CHECKS["coach"]})

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(arguments))
        return stopped.value.code, *capsys.readouterr()

    return run


def test_the_scenario_fails_until_the_guard_is_mended(handrail):
    Path("my retry.toml").write_text(PLANTED)
    Path("other.toml").write_text(APPROVAL)
    Path("p.toml").write_text("retry.most = 10\napproval.limit = 7.0")
    Path("out").mkdir()
    arguments = ["--machine", "my retry.toml", "--machine", "other.toml", "--profile", "p.toml"]
    code, out, _ = handrail("verify", *arguments, "-o", "out/run.scenario")
    assert code == 1
    assert "retry: the promise never `retries > most` is broken, with state=backoff" in out
    assert "approval: the search was bounded" in out
    assert Path("out/run.scenario").read_text().splitlines()[2:] == [
        'machine "../my retry.toml"',
        "profile retry.most = 10",
        "",
        "repeat 10 times",
        "  send failed",
        "  wait 30 seconds",
        "send failed",
        "expect promises kept",
    ]
    code, out, _ = handrail("check", "out/run.scenario")
    assert (code, "never `retries > most`, was broken" in out) == (1, True)
    Path("my retry.toml").write_text(RETRY)
    assert handrail("check", "out/run.scenario")[0] == 0


def test_the_coach_is_checked_only_for_a_machine_that_joins_it_or_a_profile_of_its(handrail):
    def checks(*arguments):
        return [
            each["name"]
            for each in json.loads(handrail("verify", "--json", *arguments)[1])["checks"]
        ]

    files = {"retry": RETRY, "flare": PAIN_FLARE, "own": "retry.most = 2", "p": "defaults.dial = 2"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert "coach" not in checks("--machine", "retry") + checks(
        "--machine", "retry", "--profile", "own"
    )
    assert "coach" in checks("--machine", "flare")
    assert "coach" in checks("--machine", "retry", "--profile", "p")
    assert "joins the coach" in handrail("verify", "--machine", "flare", "--no-coach")[2]
    assert "nothing to verify" in handrail("verify", "--no-coach")[2]


def test_nothing_is_written_when_no_run_fails(handrail):
    Path("retry.toml").write_text(RETRY)
    code, out, err = handrail("verify", "--machine", "retry.toml", "-o", "run.scenario")
    assert (code, "retry: the search was complete" in out) == (0, True)
    assert "was not written" in err and not Path("run.scenario").exists()
    assert handrail("verify", "--machine", "retry.toml", "-o", "retry.toml")[0] == 2


def test_a_database_is_read_only_when_it_is_named(handrail, monkeypatch):
    Path("retry.toml").write_text(PLANTED)
    Path("p.toml").write_text("retry.most = 1")
    assert handrail("send", "worked", "--machine", "retry.toml", "--profile", "p.toml")[0] == 0
    Path("retry.toml").write_text(RETRY)
    monkeypatch.setenv("HANDRAIL_DB", "handrail.db")
    assert json.loads(handrail("verify", "--json")[1])["searches"] == []
    assert handrail("verify", "--db", "handrail.db", "--machine", "retry.toml")[0] == 0
    code, out, err = handrail("verify", "--db", "handrail.db", "--json", "-o", "run.scenario")
    (run,) = json.loads(out)["searches"][0]["failing_runs"]
    assert (code, len(run["steps"])) == (1, 3)
    assert "came from the database, so its definition was written to run.retry.toml" in err
    assert handrail("check", "run.scenario")[0] == 1
    assert handrail("verify", "--db", "absent.db")[0] == 2


def test_a_python_machine_and_its_stand_in(handrail, tmp_path, monkeypatch):
    Path("doors.py").write_text(DOOR)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        code, _, err = handrail("verify", "--machine", "doors:door", "-o", "run.scenario")
        assert (code, "handrail check run.scenario --machine doors:door" in err) == (1, True)
        assert "send push force=41" in Path("run.scenario").read_text()
        assert handrail("check", "run.scenario", "--machine", "doors:door")[0] == 1
        handrail("send", "push", "force=5", "--machine", "doors:door")
    finally:
        sys.modules.pop("doors", None)
    code, out, _ = handrail("verify", "--db", "handrail.db")
    assert (code, "door: not searchable" in out) == (0, True)


@pytest.mark.parametrize("text", [APPROVAL, PAIN_FLARE, FLARE, 'params."a b" = "\\u007f\\n😀"'])
def test_a_written_definition_reads_back_the_same(text):
    assert tomllib.loads(toml_of(tomllib.loads(text))) == tomllib.loads(text)
