"""`replay` and `calibrate` on transcripts."""

import gzip
import json
import re
from pathlib import Path

import pytest

from handrail.handlers.importers import read_history
from tests.handlers.agents.support import GOAL, steps, transcript

STEPS = steps("parser", 2)
MESSAGES = transcript(STEPS)
PICTURE = "iVBORw0K" * 400_000


def lines(values):
    return "".join(json.dumps(each) + "\n" for each in values)


def read(tmp_path, content):
    path = tmp_path / "runs.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    signals = (arrival.signal for arrival in read_history([path]))
    return [each.model_dump(exclude={"id"}, exclude_none=True) for each in signals]


@pytest.mark.parametrize(
    ("content", "subjects"),
    [
        (lines([{"id": "a", "messages": MESSAGES}] * 2), ["a", "a-2"]),
        (lines([MESSAGES] * 2), ["runs", "runs-2"]),
        (lines(MESSAGES), ["runs"]),
        (json.dumps(MESSAGES, indent=2), ["runs"]),
        (json.dumps([{"id": n, "messages": MESSAGES} for n in (7, 8)]), ["7", "8"]),
        (json.dumps({"model": "any", "messages": MESSAGES}, indent=2), ["runs"]),
        (json.dumps({"messages": MESSAGES}).replace('"},', '"},\n'), ["runs"]),
        (json.dumps({"messages": MESSAGES, "log": PICTURE}).replace('"},', '"},\n'), ["runs"]),
        (json.dumps([{"messages": MESSAGES, "log": PICTURE}] * 2), ["runs", "runs-2"]),
        (lines([{"messages": MESSAGES, "log": PICTURE}]), ["runs"]),
        (gzip.compress(lines([{"messages": MESSAGES}]).encode(), mtime=0), ["runs"]),
    ],
    ids=range(11),
)
def test_every_layout_gives_the_same_run(tmp_path, content, subjects):
    run = [
        {"type": "goal_set", "goal": GOAL},
        *(each | {"action": f"bash {each['action']}"} for each in STEPS),
        {"type": "run_ended"},
    ]
    assert read(tmp_path, content) == [s | {"subject": name} for name in subjects for s in run]


def test_parts_parallel_calls_and_replies(tmp_path):
    calls = [{"id": n, "function": {"name": n, "arguments": '{"b":"\\u00e9","a":1}'}} for n in "xy"]
    messages = [
        {"role": "assistant", "content": "Hello!"},
        {"role": "user", "content": [{"type": "text", "text": "Go"}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "content": "one\0"},
        {"role": "tool", "content": {"two": 2}},
        {"role": "assistant", "content": "Which?"},
        {"role": "user", "content": "z" * 100_001},
    ]
    first, second = read(tmp_path, json.dumps(messages))[1:-1]
    assert first["action"] == 'x {"a": 1, "b": "é"}\ny {"a": 1, "b": "é"}'
    assert first["result"] == 'one\ufffd\n{"two": 2}'
    assert (second["text"], second["result"]) == ("Which?", "z" * 100_000)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"messages": "hello"}, "messages: expected a list, not text"),
        ({"messages": []}, "messages: there is no goal"),
        ({"id": "b", "turns": []}, "messages: is required"),
        ({"messages": [*MESSAGES, 5]}, "message 7: expected an object with a role, not a number"),
        ({"messages": [{"content": "x"}]}, "message 1: has no role"),
        ({"messages": [{"role": "robot"}]}, "message 1: the role 'robot' is not one of"),
        ({"messages": [{"role": "user", "content": 5}]}, "message 1: content: expected text"),
        ({"messages": [{"role": "assistant", "tool_calls": [{}]}]}, "has no function name"),
        ({"messages": [{"role": "user", "content": [{"toolUse": {}}]}]}, "'toolUse' is not read"),
        ({"messages": [{"role": "user", "content": [{"type": "tool-call"}]}]}, "is not read"),
        ({"messages": [{"role": "user", "parts": ["Go"]}]}, "has parts in place of content"),
        ({"messages": [{"type": "telepathy"}]}, "the type 'telepathy' is not read"),
        ({"messages": [{"role": "user", "tool_calls": [{"name": "sh"}]}]}, "only the assistant"),
        ({"type": "session_meta", "payload": {}, "timestamp": ""}, "looks like a Codex session"),
        ({"sessionId": "s", "projectHash": "0", "messages": []}, "a Gemini CLI session"),
        ({"history": [{"source": "agent", "action": "run"}]}, "looks like an OpenHands event"),
        ({"resourceSpans": []}, "looks like an OpenTelemetry trace"),
    ],
)
def test_a_malformed_transcript_names_its_line(run, bad, cause):
    Path("runs.jsonl").write_text(lines([{"messages": MESSAGES}, bad]))
    code, out, err = run("replay", "runs.jsonl")
    assert (code, out) == (2, "")
    assert err.startswith("error: runs.jsonl, line 2: ")
    assert cause in err


def test_a_line_past_the_limit_is_a_bad_row_like_any_other(run, monkeypatch):
    monkeypatch.setattr("handrail.reading.jsonl.MAX_VALUE", 1_000_000)
    runs = [{"messages": MESSAGES, "log": log} for log in ("", PICTURE, "")]
    Path("runs.jsonl").write_text(lines(runs))
    assert "line 2: signal: is over 64 MB" in run("replay", "runs.jsonl")[2]
    code, _, err = run("replay", "runs.jsonl", "--skip-bad")
    assert (code, "read 3 runs, used 2" in err) == (0, True)


def test_replay_tells_where_a_run_went_astray(run):
    astray = steps("kitchen", 6)
    astray[2]["text"] = "\x1b[2J[bold]" + astray[2]["text"]
    messages = transcript([*steps("parser", 10), *astray, *astray[-1:] * 2])
    Path("run.json").write_text(json.dumps(messages))
    code, out, _ = run("replay", "run.json")
    assert code == 0
    assert "Off course" in out
    assert f"step 11, 0% shared: {astray[0]['text'][:20]}" in out
    assert "steps 16, 17 and 18 took the same action" in out
    assert "[bold]" in out
    assert not any(word in out for word in ("\x1b", "streak", "mode", "mood"))
    assert run("replay", "run.json", "--db", "a.db")[1] == out
    Path("export.jsonl").write_text(run("export", "--db", "a.db", "-s", "run")[1])
    assert run("replay", "export.jsonl")[1] == out
    for again in ("run.json", "export.jsonl"):
        assert "stored 0 signals" in run("replay", again, "--db", "a.db")[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "at least 10 runs of 5 steps or more, and these files have 0"),
        (["--false-alarms", "5"], "such as 0.05"),
        (["-o", "runs.jsonl"], "write to another file"),
    ],
)
def test_calibrate_refuses(run, arguments, cause):
    Path("runs.jsonl").write_text(lines([MESSAGES]))
    code, _, err = run("calibrate", "runs.jsonl", *arguments)
    assert code == 2
    assert cause in err


def test_a_calibrated_profile_holds_on_other_runs(run, real_data):
    with gzip.open(real_data / "agents" / "coding.jsonl.gz") as file:
        runs = [json.loads(line) for line in file]
    Path("fit.jsonl").write_text(lines(runs[::2]))
    code, out, _ = run("calibrate", "fit.jsonl", "-o", "agent.toml", "--json")
    assert code == 0
    assert json.loads(out)["false_alarms"] <= 0.1
    others = runs[1::4]
    spliced = [
        {"messages": one["messages"][:21] + other["messages"][1:21]}
        for one, other in zip(others, reversed(others), strict=True)
    ]

    def share_critical(some):
        Path("some.jsonl").write_text(lines(some))
        out = run("replay", "some.jsonl", "--profile", "agent.toml", "--json")[1]
        effects = map(json.loads, out.splitlines())
        return len({e["subject"] for e in effects if e.get("target") == "Critical"}) / len(some)

    assert share_critical(others) <= 0.12
    assert share_critical(spliced) >= 0.8


@pytest.mark.parametrize(("name", "runs"), [("coding", 208), ("airline", 100)])
def test_few_ordinary_runs_raise_a_loop(run, real_data, name, runs):
    out = run("replay", str(real_data / "agents" / f"{name}.jsonl.gz"))[1]
    assert re.search(rf"Of {runs}, \d went off course and 1 looped", out)
