import json
import subprocess

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client

from handrail import Controller
from tests.handlers.hook.steps import ASTRAY, GOAL, ON_COURSE
from tests.machines.definitions import APPROVAL
from tests.service.running import HANDRAIL


def agent(db, *arguments):
    command, *rest = [*HANDRAIL, "mcp", "--db", str(db), "--subject", "planner", *arguments]
    return Client(stdio_client(StdioServerParameters(command=command, args=rest)))


async def call(client, tool, **arguments):
    """The client checks each result against the tool's output schema."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def test_an_agent_sees_where_it_stands_in_a_users_machine(tmp_path):
    async with agent(tmp_path / "agent.db", "--machine", str(APPROVAL)) as client:
        assert (await call(client, "get_status"))["machines"] == {}
        async with Controller(tmp_path / "agent.db") as host:
            await host.send({"type": "tool_called", "cost": 60, "subject": "planner"})
        assert (await call(client, "get_status"))["machines"]["approval"]["state"] == "waiting"


async def test_state_and_cooldown_carry_across_a_restart(database, tmp_path):
    profile = tmp_path / "agent.toml"
    profile.write_text("[identity]\ncooldown_seconds = 3600\ntrajectory_length = 3\n")
    async with agent(database, "--profile", str(profile)) as client:
        assert (await call(client, "get_status"))["identity_status"] == "Healthy"
        assert await call(client, "get_trajectory") == {"snapshots": []}
        await call(client, "report_purpose", purpose=[1, 0], anchor=True)
        drifting = await call(client, "report_purpose", purpose=[0.8, 0.6])
        assert drifting["detection"]["current_status"] == "Warning"
        lost = await call(client, "report_purpose", purpose=[0, 1], id="third")
        assert lost["event_emitted"]
    async with Controller(database) as other:
        await other.send({"type": "identity_reading", "coherence": 0.1, "subject": "another"})
    async with agent(database) as client:
        assert (await call(client, "get_status"))["identity_status"] == "Critical"
        assert await call(client, "report_purpose", purpose=[0, 1], id="third") == lost
        again = await call(client, "report_purpose", purpose=[0, 1])  # far from the anchor still
        assert again["actions"][-1]["action"] == "event_skipped_cooldown"
        assert not again["event_emitted"]
        assert (await call(client, "report_coherence", coherence=0.6))["detection"]["recovering"]

        points = (await call(client, "get_trajectory", limit=50))["snapshots"]
        assert [(p["identity_status"], p["coherence"], p["purpose_vector"]) for p in points] == [
            ("Critical", 0, [0, 1]),
            ("Critical", 0, [0, 1]),
            ("Degraded", 0.6, [0, 1]),
        ]
        latest = await call(client, "get_trajectory", limit=1, vectors=False)
        assert latest["snapshots"] == [{**points[-1], "purpose_vector": None}]
        pulse = await call(client, "report_pulse", entropy=0.9, coherence=0.2)
        assert (pulse["action"], pulse["tools"]) == ("stabilize", [])
        assert "Degraded" in json.dumps(await call(client, "explain"))


async def test_a_model_is_told_what_to_do_at_each_step(database):
    async def verdicts(client, steps):
        answers = [await call(client, "report_step", action=a, result=r) for a, r in steps]
        return [answer["verdict"] for answer in answers], answers[-1]["advice"]

    async with agent(database) as client:
        assert (await call(client, "report_step", text="Looking."))["verdict"] == "set_goal"
        assert (await call(client, "set_goal", goal=GOAL))["verdict"] == "carry_on"
        assert set((await verdicts(client, ON_COURSE))[0]) == {"carry_on"}
    async with agent(database) as client:
        seen, advice = await verdicts(client, ASTRAY)
        assert (seen[0], seen[-1]) == ("carry_on", "return_to_goal")
        assert advice.endswith(GOAL)
        assert (await call(client, "set_goal", goal=GOAL))["verdict"] == "return_to_goal"

        await call(client, "set_goal", goal="Make the build pass.")
        for _ in range(3):  # a retry is no loop
            retried = await call(client, "report_step", action="ls", result="Makefile", id="ls")
            assert retried["verdict"] == "carry_on"
        seen, advice = await verdicts(client, [("make", "error 2")] * 4)
        assert seen == ["carry_on", "carry_on", "stop_repeating", "stop_repeating"]
        assert advice.startswith("Stop")
        assert (await verdicts(client, [("make clean", "")]))[0] == ["carry_on"]

        assert (await call(client, "get_status"))["next_timer"]
        last = {"text": "Built.", "done": True, "id": "last"}
        assert (await call(client, "report_step", **last))["verdict"] == "done"
        assert (await call(client, "get_status"))["next_timer"] is None  # no silence is awaited
        await call(client, "set_goal", goal="Now package it")
        await call(client, "report_step", **last)  # a retry, which must not end this run
        assert (await call(client, "get_status"))["next_timer"]


async def test_tools_are_described_and_bad_input_names_the_field(tmp_path):
    async with agent(tmp_path / "agent.db") as client:
        tools = (await client.list_tools()).tools
        readers = {tool.name for tool in tools if tool.annotations.read_only_hint}
        assert readers == {"get_status", "get_trajectory", "explain"}
        assert len(tools) == 8
        for tool in tools:
            assert all(each["description"] for each in tool.input_schema["properties"].values())
            assert "embedding" not in tool.model_dump_json()
        assert [tool.name for tool in tools[:2]] == ["set_goal", "report_step"]
        assert "report a reading first" in (await client.call_tool("explain")).content[0].text

        await call(client, "report_purpose", purpose=[1, 0])
        for tool, arguments, field in [
            ("report_coherence", {"coherence": 1.5}, "coherence"),
            ("report_coherence", {"coherence": True}, "coherence"),
            ("report_coherence", {"coherence": 0.1, "subject": "another"}, "subject"),
            ("report_pulse", {"coherence": 0.5}, "entropy"),
            ("report_purpose", {"purpose": [1, "x"]}, "purpose: item 2"),
            ("report_purpose", {"purpose": [1, 0, 0]}, "purpose"),
            ("report_purpose", {"purpose": [0.0] * 8193, "anchor": True}, "purpose"),
            ("report_purpose", {"purpose": [0, 1], "anchr": True}, "anchr"),
            ("report_purpose", {"purpose": [0, 1], "synchrony": 1, "phases": [0]}, "synchrony"),
            ("set_goal", {}, "goal"),
            ("set_goal", {"goal": " "}, "goal"),
            ("report_step", {}, "text"),
            ("report_step", {"action": "ls", "reslt": "x"}, "reslt"),
            ("report_step", {"result": "x" * 100_001}, "result"),
            ("get_trajectory", {"limit": 0}, "limit"),
            ("explain", {"at": "lately"}, "at"),
        ]:
            result = await client.call_tool(tool, arguments)
            assert result.is_error
            assert result.content[0].text.startswith(f"{field}: ")
        assert (await call(client, "get_status"))["coherence"] == 1
        with pytest.raises(MCPError, match="get_status"):
            await client.call_tool("status")


def test_an_older_client_gets_nothing_but_protocol_and_a_clean_exit(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    command = [*HANDRAIL, "mcp", "--db", str(tmp_path / "agent.db")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def say(method, **rest):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **rest}).encode())
            server.stdin.write(b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())["result"] if "id" in rest else None

        assert "report_purpose" in say("initialize", id=1, params=hello)["instructions"]
        say("notifications/initialized")
        reading = {"name": "report_coherence", "arguments": {"coherence": 0.1}}
        assert say("tools/call", id=2, params=reading)["structuredContent"]["event_emitted"]
        assert server.communicate(timeout=30) == (b"", None)
    assert server.returncode == 0
