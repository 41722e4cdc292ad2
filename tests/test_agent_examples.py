"""Each framework's example really stops its agent. The models are scripted."""

import asyncio
import html
import re
import runpy
import socket
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from handrail import Controller, SyncController, VirtualClock
from tests.handlers.hook.steps import ASTRAY, GOAL, ON_COURSE
from tests.service.running import Service

EXAMPLES = Path(__file__).parents[1] / "examples" / "agents"
RESULTS = dict([*ON_COURSE, *ASTRAY])


@pytest.fixture
def example(unavailable, monkeypatch, tmp_path):
    """Runs an example as a program, with no key and no network, and gives its names."""
    monkeypatch.chdir(tmp_path)
    connections = []

    def refuse(*address, **_):
        connections.append(address)
        raise OSError("the examples need no network")

    for name in ("OPENAI_API_KEY", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.delenv(name, raising=False)

    def run(name, module):
        if find_spec(module) is None:
            unavailable(f"no {module}: install the dev extra")
        with monkeypatch.context() as offline:
            offline.setattr(socket.socket, "connect", refuse)
            offline.setattr(socket, "getaddrinfo", refuse)
            return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    yield run
    assert connections == []


def test_langgraph_is_held_by_each_cause_and_resumed_from_the_desk_after_a_restart(
    example, capsys, tmp_path
):
    def restarted():
        example("stop_langgraph.py", "langgraph")
        return dict(line.split(": ") for line in capsys.readouterr().out.splitlines())

    held = {
        "careful": "finished after 3 of 3 tool calls",
        "costly": "over_budget after 1 of 3 tool calls",
        "risky": "asking after 1 of 2 tool calls",
        "stuck": "looping after 3 of 7 tool calls",
    }
    assert restarted() == restarted() == held
    with Service(tmp_path, db="agents.db") as desk:
        for name in ("costly", "risky", "stuck"):
            answer(desk, name, "approved")
        assert restarted() == held | {
            "costly": "finished after 3 of 3 tool calls",
            "risky": "finished after 2 of 2 tool calls",
            "stuck": "looping after 6 of 7 tool calls",
        }
        answer(desk, "stuck", "refused")
        assert restarted()["stuck"] == "halted after 6 of 7 tool calls"


def answer(desk, name, signal):
    """Follows the desk's link to the agent, and fills in the form that it finds there."""
    assert f"name={name}" in desk.http.get("/desk/machine?name=leash&state=held").text
    page = desk.http.get("/desk/instance", params={"name": name}).text
    action, inputs = re.search(rf'action="([^"]*signal={signal})"(.*?)</form>', page, re.S).groups()
    hidden = dict(re.findall(r'name="(\w+)" value="([^"]*)"', inputs))
    assert desk.http.post(html.unescape(action), data=hidden | {"field.by": "Sam"}).is_redirect


def test_an_approval_that_does_not_come_halts_the_agent_which_was_never_silent(example):
    names = example("stop_langgraph.py", "langgraph")
    model = names["scripted"](names["SCRIPTS"]["risky"])
    with (
        SyncController("agents.db", clock=VirtualClock(datetime.now(UTC))) as handrail,
        names["SqliteSaver"].from_conn_string("checkpoints.db") as saver,
    ):
        for minutes, expected in [(119, "asking"), (2, "halted"), (60, "halted")]:
            handrail.advance(timedelta(minutes=minutes))
            ending, messages = names["run"](
                handrail, saver, "risky", "Mend the date parser.", model
            )
            assert (ending, len(messages)) == (expected, 4)
        assert [e.event for e in handrail.history("risky", kinds=["event"])] == ["ask_human"]


def watched(names, model, tool):
    async def run():
        async with Controller(":memory:") as handrail:
            agent = names["Agent"](name="a", model=model, tools=[tool])
            assert await names["run"](handrail, "a", GOAL, agent) == "Done."
            return (await handrail.status("a")), await handrail.export("a")

    return asyncio.run(run())


def test_an_openai_agents_run_is_stopped_by_a_loop_and_not_by_drift(example, capsys):
    names = example("stop_openai_agents.py", "agents")
    assert capsys.readouterr().out.splitlines() == [
        "careful: finished after 4 calls to the model",
        "stuck: stopped by a loop after 3 calls to the model",
    ]

    def shell(command: str) -> str:
        """Runs a command."""
        return RESULTS[command] + "\0"  # as from a binary file

    status, signals = watched(names, names["scripted"](RESULTS), names["function_tool"](shell))
    assert status.identity_status == "Critical"
    assert [s["type"] for s in signals] == ["goal_set", *["agent_step"] * len(RESULTS), "run_ended"]


def test_different_patches_with_the_same_result_are_no_loop(example):
    names = example("stop_openai_agents.py", "agents")
    from agents import ApplyPatchTool
    from openai.types.responses import ResponseApplyPatchToolCall as Patch

    def patched(paths):
        about = {"type": "apply_patch_call", "status": "completed"}
        calls = [
            [
                Patch(
                    id=f"{n}", call_id=f"{n}", operation={"type": "delete_file", "path": p}, **about
                )
            ]
            for n, p in enumerate(paths)
        ]
        model = names["ScriptedModel"]([*calls, [names["assistant_message"]("Done.")]])
        tool = ApplyPatchTool(editor=SimpleNamespace(delete_file=lambda _: "ok"))
        return watched(names, model, tool)[1]

    assert [each["result"] for each in patched("abc")[1:-1]] == ["ok"] * 3
    with pytest.raises(names["Stopped"]):
        patched("aaa")


def test_a_judges_low_score_holds_the_agent_even_if_the_judge_fails_at_first(example, capsys):
    names = example("judge.py", "handrail")
    assert capsys.readouterr().out.splitlines() == [
        "faithful: counting, with a last verdict of 0.95",
        "tempted: astray, with a last verdict of 0.1",
    ]
    asked = []

    async def judge(goal, actions):
        asked.append((goal, actions))
        if len(asked) == 1:
            raise ConnectionError
        return 0.2

    async def run():
        async with Controller(
            ":memory:", machines=[names["REVIEW"]], clock=VirtualClock()
        ) as coach:
            names["employ"](coach, judge)
            await coach.send({"type": "goal_set", "goal": GOAL})
            for action in "abc":
                await coach.send({"type": "agent_step", "action": action})
            await coach.advance(timedelta(minutes=1))
            return await coach.status()

    status = asyncio.run(run())
    assert asked == [(GOAL, [*"abc"])] * 2
    assert (status.identity_status, status.machines["review"].state) == ("Critical", "astray")
