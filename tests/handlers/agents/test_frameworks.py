"""One run, in the shapes that frameworks save it in."""

import json

import pytest

from handrail.handlers.importers import read_history

USER = {"role": "user", "content": "Fix it"}
LS, PWD = {"cmd": "ls"}, {"cmd": "pwd"}
CHAT = [
    USER,
    {
        "role": "assistant",
        "content": "Look",
        "tool_calls": [{"function": {"name": "sh", "arguments": json.dumps(a)}} for a in (LS, PWD)],
    },
    {"role": "tool", "content": "a.py"},
    {"role": "tool", "content": "/src"},
]
RESPONSES = [
    USER,
    {"type": "reasoning", "summary": []},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Look"}]},
    *(
        {"type": "function_call", "call_id": "c", "name": "sh", "arguments": json.dumps(a)}
        for a in (LS, PWD)
    ),
    *({"type": "function_call_output", "call_id": "c", "output": o} for o in ("a.py", "/src")),
]
PARTS = [
    {"type": "thinking", "thinking": "Hm"},
    {"type": "text", "text": "Look"},
    *({"type": "tool_use", "id": "c", "name": "sh", "input": a} for a in (LS, PWD)),
]
RESULTS = [
    {"type": "tool_result", "content": c} for c in ("a.py", [{"type": "text", "text": "/src"}])
]
ANTHROPIC = [USER, {"role": "assistant", "content": PARTS}, {"role": "user", "content": RESULTS}]
RUN = [
    {"type": "goal_set", "goal": "Fix it"},
    {
        "type": "agent_step",
        "text": "Look",
        "action": 'sh {"cmd": "ls"}\nsh {"cmd": "pwd"}',
        "result": "a.py\n/src",
    },
    {"type": "run_ended"},
]


def read(tmp_path, value):
    (path := tmp_path / "run.json").write_text(json.dumps(value))
    signals = (arrival.signal for arrival in read_history([path]))
    return [each.model_dump(exclude={"id"}, exclude_none=True) for each in signals]


def named(subject):
    return [signal | {"subject": subject} for signal in RUN]


@pytest.mark.parametrize(
    ("saved", "subject"),
    [
        ({"messages": RESPONSES}, "run"),
        (ANTHROPIC, "run"),
        ({"instance_id": "a", "messages": [*CHAT, {"role": "exit", "content": "Done"}]}, "a"),
        ({"instance_id": "a", "messages": json.dumps(CHAT)}, "a"),
        ([{"task_id": 0, "reward": 1, "traj": CHAT}], "0"),
        ({"history": CHAT, "trajectory": []}, "run"),
    ],
    ids=["responses", "anthropic", "mini-swe-agent", "data set", "tau-bench", "swe-agent"],
)
def test_each_shape_gives_the_same_run(tmp_path, saved, subject):
    assert read(tmp_path, saved) == named(subject)


def test_langchain_messages_however_they_were_saved(tmp_path):
    lc = pytest.importorskip("langchain_core.messages")
    load = pytest.importorskip("langchain_core.load")
    calls = [{"name": "sh", "args": args, "id": "c"} for args in (LS, PWD)]
    messages = [
        lc.SystemMessage("Be brief"),
        lc.HumanMessage("Fix it"),
        lc.AIMessage(PARTS, tool_calls=calls),
        *(lc.ToolMessage(text, tool_call_id="c") for text in ("a.py", "/src")),
    ]
    dumped = [each.model_dump() for each in messages]
    for saved in (dumped, lc.messages_to_dict(messages), load.dumpd(messages)):
        assert read(tmp_path, {"messages": saved}) == named("run")


@pytest.mark.parametrize("key", ["args", "parameters", "payload"])
def test_a_call_keeps_its_arguments_under_any_name(tmp_path, key):
    call = {"role": "assistant", "tool_calls": [{"name": "sh", "id": "c1", key: LS}]}
    action = read(tmp_path, [USER, call])[1]["action"]
    assert json.dumps(LS) in action
    assert "c1" not in action


def test_rows_that_a_tool_returned_are_kept_whole(tmp_path):
    rows = [{"text": "Hi", "user": "ann"}]
    step = read(tmp_path, [*CHAT[:2], {"role": "tool", "content": rows}])[1]
    assert json.loads(step["result"]) == rows


def test_a_task_that_follows_its_surroundings_is_in_the_goal(tmp_path):
    goal = read(tmp_path, [{"role": "user", "content": "cwd: /src"}, *CHAT])[0]["goal"]
    assert goal == "cwd: /src\nFix it"


def test_an_empty_result_is_no_result(tmp_path):
    assert "result" not in read(tmp_path, [*CHAT[:2], {"role": "tool", "content": ""}])[1]


def test_a_bare_list_of_responses_items_is_a_run(tmp_path):
    assert read(tmp_path, RESPONSES) == named("run")
