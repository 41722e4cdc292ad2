"""An OpenAI Agents SDK run that Handrail stops when it loops.

Run it: pip install openai-agents && python examples/agents/stop_openai_agents.py
The model is scripted and tracing is off, so it needs no key and no network.
"""

import asyncio
import json
from collections.abc import Iterable

from agents import (
    Agent,
    AgentsException,
    ModelResponse,
    RunContextWrapper,
    RunHooks,
    Runner,
    function_tool,
    set_tracing_disabled,
)
from agents.testing import ScriptedModel, assistant_message, function_call

from handrail import Controller

LONGEST = 20_000  # characters; Handrail refuses a text of over 100,000, or with a NUL in it
BOOKKEEPING = {"id", "call_id", "status"}  # with these, no two calls would be the same


class Stopped(AgentsException):
    """The SDK lets its own kind of exception through, and wraps any other in a `UserError`."""


class Watch(RunHooks):
    """Reports each tool call before the model sees its result, and ends a loop by raising.

    `on_tool_end` will not do, since it is not told what a shell or a patch was given.
    """

    def __init__(self, handrail: Controller, subject: str) -> None:
        self.handrail, self.subject, self.calls = handrail, subject, {}

    async def on_llm_end(
        self, context: RunContextWrapper, agent: Agent, response: ModelResponse
    ) -> None:
        items = response.to_input_items()
        self.calls = {item["call_id"]: item for item in items if "call_id" in item}

    async def on_llm_start(
        self, context: RunContextWrapper, agent: Agent, system_prompt: str | None, items: list
    ) -> None:
        results = {item.get("call_id"): item["output"] for item in items if "output" in item}
        for key, call in self.calls.items():
            given = {name: value for name, value in call.items() if name not in BOOKKEEPING}
            action = f"{given.pop('name', call['type'])} {json.dumps(given, sort_keys=True)}"
            result = str(results.get(key, ""))[-LONGEST:].replace("\0", " ")
            step = {"action": action[:LONGEST], "result": result}
            _, status = await self.handrail.send(
                {"type": "agent_step", "subject": self.subject, **step}
            )
            if status.looping:
                raise Stopped("a loop")


async def run(handrail: Controller, subject: str, goal: str, agent: Agent) -> str:
    """The agent's final output. Raises `Stopped` if it did not get that far."""
    await handrail.send({"type": "goal_set", "subject": subject, "goal": goal})
    try:
        result = await Runner.run(agent, goal, hooks=Watch(handrail, subject), max_turns=100)
        return result.final_output
    finally:
        await handrail.send({"type": "run_ended", "subject": subject})


@function_tool
def shell(command: str) -> str:
    """Runs a command. This one only pretends to."""
    return "error: no module named dateparser" if command == "pytest" else "ok"


def scripted(commands: Iterable[str]) -> ScriptedModel:
    """Stands in for your model."""
    calls = [
        [function_call("shell", {"command": command}, call_id=f"call-{number}")]
        for number, command in enumerate(commands)
    ]
    return ScriptedModel([*calls, [assistant_message("Done.")]])


async def main() -> None:
    set_tracing_disabled(True)  # traces would be sent to OpenAI
    scripts = {
        "careful": ["pytest", "pip install dateparser", "pytest tests/test_dates.py"],
        "stuck": ["pytest"] * 8,
    }
    async with Controller(":memory:") as handrail:
        for name, commands in scripts.items():
            model = scripted(commands)
            agent = Agent(name=name, model=model, tools=[shell])
            try:
                await run(handrail, name, "Make the date tests pass.", agent)
                ending = "finished"
            except Stopped as cause:
                ending = f"stopped by {cause}"
            print(f"{name}: {ending} after {len(model.calls)} calls to the model")


if __name__ == "__main__":
    asyncio.run(main())
