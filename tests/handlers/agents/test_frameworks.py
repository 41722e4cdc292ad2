"""One run, in the shapes that frameworks save it in."""

import json
from itertools import chain
from typing import get_args, get_type_hints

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
ASKING = ("program", "mcp_approval_request")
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


def steps_in(tmp_path, *messages):
    signals = read(tmp_path, {"messages": [USER, *messages]})
    return [(each.get("action"), each.get("result")) for each in signals[1:-1]]


def test_claude_codes_own_session_file(tmp_path):
    def line(message, **more):
        return {"type": message["role"], "sessionId": "s1", "message": message, **more}

    log = [
        {"type": "summary", "summary": "A mend", "leafUuid": "u9"},
        {"type": "file-history-snapshot", "messageId": "u1", "snapshot": {}},
        {"type": "queue-operation", "sessionId": "s1", "content": "Fix it"},
        line(USER | {"content": "A caveat"}, isMeta=True),
        line(USER | {"content": "<local-command-stdout></local-command-stdout>"}),
        line(USER),
        line(USER, isSidechain=True, agentId="a1"),
        *(line({"id": "m1", "role": "assistant", "content": [part]}) for part in PARTS),
        *(line(each, isSidechain=True, agentId="a1") for each in ANTHROPIC[1:]),
        {"type": "attachment", "sessionId": "s1", "attachment": {}},
        *(line(USER | {"content": [part]}) for part in RESULTS),
    ]
    (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))
    found = [a.signal.model_dump(exclude={"id"}, exclude_none=True) for a in read_history([path])]
    assert found == named("s1") + named("s1/a1")


@pytest.mark.parametrize(
    ("call", "result"),
    [("server_tool_use", "web_search_tool_result"), ("mcp_tool_use", "mcp_tool_result")],
)
def test_tools_that_anthropic_runs_itself(tmp_path, call, result):
    parts = [
        {"type": call, "id": "c", "name": "find", "input": LS},
        {"type": result, "content": "a"},
    ]
    turn = {"role": "assistant", "content": parts}
    assert steps_in(tmp_path, turn) == [('find {"cmd": "ls"}', "a")]
    both = turn | {"tool_calls": [{"name": "sh", "args": PWD}]}
    assert steps_in(tmp_path, both) == [('find {"cmd": "ls"}\nsh {"cmd": "pwd"}', "a")]


def test_every_item_that_openais_sdk_declares_is_read_and_no_call_is_lost(tmp_path):
    inputs = pytest.importorskip("openai.types.responses.response_input_param")
    declared = [get_type_hints(each) for each in get_args(inputs.ResponseInputItemParam)]
    items = {kind: d for d in declared for kind in get_args(d["type"]) if isinstance(kind, str)}
    assert len(items) > 20
    for kind, fields in items.items():
        item = dict.fromkeys(fields, "it") | {"type": kind} | {"role": "user"}
        item = {key: value for key, value in item.items() if key in fields}
        assert len(steps_in(tmp_path, item)) == (kind.endswith("_call") or kind in ASKING), kind


def test_built_in_tools_keep_what_they_did_and_lose_their_ids(tmp_path):
    items = [
        {"type": "shell_call", "id": "1", "call_id": "2", "action": LS, "status": "completed"},
        {"type": "shell_call_output", "call_id": "2", "output": [{"stdout": "a.py"}]},
        {"type": "mcp_call", "id": "3", "name": "sh", "arguments": json.dumps(PWD), "output": "/"},
        {"type": "web_search_call", "id": "4", "action": {"query": "tides"}},
    ]
    assert steps_in(tmp_path, *items) == [
        ('shell {"action": {"cmd": "ls"}}', '[{"stdout": "a.py"}]'),
        ('sh {"cmd": "pwd"}', "/"),
        ('web_search {"action": {"query": "tides"}}', None),
    ]


@pytest.mark.parametrize(
    "turn",
    [
        {"invalid_tool_calls": [{"name": "sh", "args": "{ls"}]},
        {"additional_kwargs": {"function_call": {"name": "sh", "arguments": "{ls"}}},
        {"tool_calls": [{"name": "w", "args": "x" * 200_000}, {"name": "sh", "args": "{ls"}]},
    ],
    ids=["malformed", "among the extras", "after a huge one"],
)
def test_a_call_that_is_easy_to_miss_is_kept_even_before_the_goal(tmp_path, turn):
    assert read(tmp_path, [{"role": "assistant", **turn}, USER])[1]["action"].endswith("sh {ls")


@pytest.mark.parametrize(
    "shown",
    [
        lambda data: [{"type": "image", "source": {"type": "base64", "data": data}}],
        lambda data: [{"type": "text", "text": "Saved"}, {"type": "image", "data": data}],
        lambda data: {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{data}"},
        lambda data: f"See data:image/png;base64,{data}",
        lambda data: json.dumps({"png": data * 30}),
    ],
    ids=range(5),
)
def test_pictures_are_left_out_and_still_told_apart(tmp_path, shown):
    turns = [[CHAT[1], {"role": "tool", "content": shown(f"iVBORw0K{c}")}] for c in "aab"]
    results = [result for _, result in steps_in(tmp_path, *chain(*turns))]
    assert "iVBOR" not in "".join(results)
    assert results[0] == results[1] != results[2]


def test_a_demonstration_is_not_the_goal(tmp_path):
    demo = [each | {"is_demo": True} for each in (USER | {"content": "Sort books"}, *CHAT[1:])]
    assert read(tmp_path, {"history": demo + CHAT}) == named("run")
