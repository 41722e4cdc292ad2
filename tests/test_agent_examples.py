"""Each framework's example really stops its agent. The models are scripted."""

import asyncio
import runpy
import socket
from importlib.util import find_spec
from pathlib import Path

import pytest

from handrail import Controller, SyncController
from tests.handlers.hook.steps import ASTRAY, GOAL, ON_COURSE

EXAMPLES = Path(__file__).parents[1] / "examples" / "agents"
RESULTS = dict([*ON_COURSE, *ASTRAY])


@pytest.fixture
def example(unavailable, monkeypatch):
    """Runs an example as a program, with no key and no network, and gives its names."""
    connections = []

    def refuse(*address, **_):
        connections.append(address)
        raise OSError("the examples need no network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    for name in ("OPENAI_API_KEY", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.delenv(name, raising=False)

    def run(name, module):
        if find_spec(module) is None:
            unavailable(f"no {module}: install the dev extra")
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    yield run
    assert connections == []


def shell(command: str) -> str:
    """Runs a command."""
    return RESULTS[command] + "\0"  # as from a binary file


def test_a_langgraph_graph_is_stopped_by_a_loop_and_by_drift(example, capsys):
    names = example("stop_langgraph.py", "langgraph")
    assert capsys.readouterr().out.splitlines() == [
        "careful: finished after 3 of 3 tool calls",
        "stuck: stopped by a loop after 3 of 8 tool calls",
    ]
    with SyncController(":memory:") as handrail:
        model, tools = names["scripted"](RESULTS), [names["tool"](shell)]
        assert names["run"](handrail, "a", GOAL, model, tools)["stopped_by"] == "drift"
        types = [signal["type"] for signal in handrail.export("a")]
    assert len(ON_COURSE) + 1 < types.count("agent_step") < len(RESULTS)
    assert (types[0], types[-1]) == ("goal_set", "run_ended")


def test_an_openai_agents_run_is_stopped_by_a_loop_and_by_drift(example, capsys):
    names = example("stop_openai_agents.py", "agents")
    assert capsys.readouterr().out.splitlines() == [
        "careful: finished after 4 calls to the model",
        "stuck: stopped by a loop after 3 calls to the model",
    ]
    model = names["scripted"](RESULTS)
    agent = names["Agent"](name="a", model=model, tools=[names["function_tool"](shell)])

    async def drift():
        async with Controller(":memory:") as handrail:
            with pytest.raises(names["Stopped"], match="drift"):
                await names["run"](handrail, "a", GOAL, agent)
            return [signal["type"] for signal in await handrail.export("a")]

    types = asyncio.run(drift())
    assert len(ON_COURSE) + 1 < len(model.calls) == types.count("agent_step") < len(RESULTS)
    assert (types[0], types[-1]) == ("goal_set", "run_ended")
