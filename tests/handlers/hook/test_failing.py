"""No failure of Handrail blocks the agent. `Session.raw` requires an exit status of 0."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from handrail.handlers.terminal import hook_payload
from tests.support import handrail, sql

PAGE = Path(__file__).parents[3] / "docs" / "coach/agents.md"
IMPATIENT = (
    "from handrail.cli import main; from handrail.handlers.commands import hook; "
    "hook.PATIENCE_SECONDS /= 10; main()"
)


def warning(answer):
    assert list(answer) == ["systemMessage"]
    return answer["systemMessage"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not JSON"),
        (b'{"prompt": "secret', "not JSON"),
        (b"\xff\xfe\x00", "not JSON"),
        (b"[]", "not a JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b"{}", "no hook_event_name"),
        (b'{"hook_event_name": "Stop", "session_id": 7}', "no session_id"),
        (b'{"hook_event_name": "PostToolUse", "session_id": "s"}', "no tool_name"),
        (b'{"hook_event_name": "PostToolBatch", "session_id": "s"}', "no list of tool_calls"),
        (b'{"hook_event_name": "PostToolBatch", "session_id": "s", "tool_calls": [{}]}', "no tool"),
        (b'{"hook_event_name": "UserPromptSubmit", "session_id": "\\u0000", "prompt": "x"}', "NUL"),
    ],
    ids=range(11),
)
def test_bad_input(session, data, cause):
    said = warning(session.raw(data))
    assert cause in said
    assert "secret" not in said


def test_huge_input_is_read_to_its_end(session):
    assert "over 64 MB" in warning(session.raw(b" " * (hook_payload.MOST_BYTES + 3_000_000)))
    assert sys.stdin.buffer.read() == b""


@pytest.mark.parametrize("odd", [None, 7, "text", [], [[1, {"a": None}]], {"command": {}}])
def test_a_tool_may_take_and_give_any_json(session, odd):
    assert session.event("PostToolUse", tool_name="mcp__x", tool_input=odd, tool_response=odd) == {}
    assert len(session.signals("agent_step")) == 1


def test_a_newer_or_damaged_database(session):
    session.prompt("Hello")
    sql(session.db, "UPDATE handrail_store SET format_version = 99")
    assert "newer" in warning(session.bash("ls"))
    session.db.write_bytes(session.db.read_bytes()[:5000])
    assert "damaged" in warning(session.before())
    session.db.write_text("notes\n" * 200)
    assert "not a Handrail database" in warning(session.event("Stop"))


def test_a_locked_database_is_given_up_on(session):
    session.prompt("Hello")
    with closing(sqlite3.connect(session.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        command = [sys.executable, "-c", IMPATIENT, "hook", *session.options]
        done = subprocess.run(command, input=session.payload("Stop"), capture_output=True)
    assert done.returncode == 0
    assert "no answer in 0.5 seconds" in warning(json.loads(done.stdout))


def test_a_bad_profile_or_machine(session, tmp_path, monkeypatch):
    options, profile = session.options, tmp_path / "agent.toml"
    session.options = [*options, "--profile", str(profile)]
    assert "agent.toml" in warning(session.prompt("Hello"))
    profile.write_text("[agent]\nloop_repeets = 2\n")
    assert "loop_repeets" in warning(session.prompt("Hello"))
    profile.write_text("[agent]\nloop_repeats = 2\n")
    assert [session.bash("ls").get("continue") for _ in range(3)] == [None, None, False]

    (tmp_path / "quitter.py").write_text("raise SystemExit(2)")
    monkeypatch.syspath_prepend(tmp_path)
    session.options = [*options, "--machine", "quitter:MACHINE"]
    assert "SystemExit in quitter.py" in warning(session.prompt("Hello"))


def test_the_default_database_is_private_and_outside_the_project(session, tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    monkeypatch.setenv("XDG_STATE_HOME", "relative")
    session.options = []
    assert session.prompt("Hello") == {}
    db = tmp_path / "home/.local/state/handrail/hook.db"
    assert [path.stat().st_mode & 0o777 for path in (db, db.parent)] == [0o600, 0o700]
    assert list(project.iterdir()) == []
    monkeypatch.setenv("XDG_STATE_HOME", str(db))
    assert "cannot be created" in warning(session.prompt("Hello"))


def test_the_documented_settings_work_and_survive_a_mistyped_flag(session):
    hooks = json.loads(re.search(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])["hooks"]
    assert set(hooks) == {"UserPromptSubmit", "PostToolUse", "PostToolBatch", *hook_payload.ENDS}
    (command,) = {hook["command"] for (group,) in hooks.values() for hook in group["hooks"]}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(line):
        data, env = session.payload("PreToolUse"), os.environ | path
        done = subprocess.run(line, shell=True, input=data, env=env, capture_output=True)
        return done.returncode, done.stdout

    assert run(command) == (0, b"")
    assert run(command.replace("hook", "hook --profil x")) == (1, b"")


def test_the_check_before_a_tool_does_not_load_the_machines(session):
    profiled = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = handrail("hook", input=session.payload("PreToolUse").decode(), env=profiled)
    assert "handrail.handlers.terminal.hook_watch" in done.stderr
    assert "handrail.handlers.assembly" not in done.stderr
