import io
import json
import sys

import pytest

from handrail import SyncController
from handrail.cli import main


class Session:
    """Calls `handrail hook` in this process, with payloads shaped as in Claude Code's reference."""

    def __init__(self, db, monkeypatch, capsys):
        self.db, self.options = db, ["--db", str(db)]
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def raw(self, data):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with pytest.raises(SystemExit) as ending:
            main(["hook", *self.options])
        assert ending.value.code == 0
        return json.loads(self._capsys.readouterr().out or "{}")

    def payload(self, event, **fields):
        common = {"session_id": "abc123", "transcript_path": "t.jsonl", "cwd": "project"}
        return json.dumps(common | {"hook_event_name": event, **fields}).encode()

    def event(self, event, **fields):
        return self.raw(self.payload(event, **fields))

    def prompt(self, prompt, **fields):
        return self.event("UserPromptSubmit", prompt=prompt, **fields)

    def batch(self, *calls, **fields):
        keys = ("tool_name", "tool_input", "tool_response", "tool_use_id")
        listed = [dict(zip(keys, (*call, "toolu_01"), strict=False)) for call in calls]
        return self.event("PostToolBatch", tool_calls=listed, **fields)

    def bash(self, command, output="", description="Run it", **fields):
        given = {"command": command, "description": description}
        return self.batch(("Bash", given, output), **fields)

    def before(self, **fields):
        return self.event("PreToolUse", tool_name="Bash", tool_input={"command": "ls"}, **fields)

    def signals(self, kind, subject="abc123"):
        with SyncController(self.db) as handrail:
            return [signal for signal in handrail.export(subject) if signal["type"] == kind]


@pytest.fixture
def session(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("HANDRAIL_DB", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    return Session(tmp_path / "hook.db", monkeypatch, capsys)
