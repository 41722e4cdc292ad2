"""A LangGraph graph that Handrail stops when it loops or leaves its goal.

Run it: pip install langgraph && python examples/agents/stop_langgraph.py
The model is scripted, so it needs no key and no network.
"""

import json
from collections.abc import Iterable
from itertools import count

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import BaseTool, tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from handrail import SyncController

LONGEST = 20_000  # characters; Handrail refuses a text of over 100,000, or with a NUL in it


class State(MessagesState):
    stopped_by: str | None


def run(
    handrail: SyncController, subject: str, goal: str, model: BaseChatModel, tools: list[BaseTool]
) -> State:
    """The usual loop of model and tools, with one more node that reports each tool call."""

    def think(state: State) -> dict:
        return {"messages": [model.invoke(state["messages"])]}

    def watch(state: State) -> dict:
        asked = next(m for m in reversed(state["messages"]) if isinstance(m, AIMessage))
        results = {m.tool_call_id: m.text for m in state["messages"][-len(asked.tool_calls) :]}
        for call in asked.tool_calls:
            # The call's id stays out of the action, or no two actions would be the same.
            action = f"{call['name']} {json.dumps(call['args'], sort_keys=True)}"
            effects, status = handrail.send(
                {
                    "type": "agent_step",
                    "subject": subject,
                    "text": asked.text[:LONGEST],
                    "action": action[:LONGEST],
                    "result": results[call["id"]][-LONGEST:].replace("\0", " "),
                }
            )
            if any(e.kind == "event" and e.event == "agent_looping" for e in effects):
                return {"stopped_by": "a loop"}
            if status.identity_status == "Critical":
                return {"stopped_by": "drift"}
        return {"stopped_by": None}

    graph = StateGraph(State)
    graph.add_node("think", think).add_node("tools", ToolNode(tools)).add_node("watch", watch)
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "watch")
    graph.add_conditional_edges("watch", lambda state: END if state["stopped_by"] else "think")

    handrail.send({"type": "goal_set", "subject": subject, "goal": goal})
    try:
        return graph.compile().invoke({"messages": [HumanMessage(goal)], "stopped_by": None})
    finally:
        handrail.send({"type": "run_ended", "subject": subject})


@tool
def shell(command: str) -> str:
    """Runs a command. This one only pretends to."""
    return "error: no module named dateparser" if command == "pytest" else "ok"


def scripted(commands: Iterable[str]) -> BaseChatModel:
    """Stands in for your model, such as `init_chat_model(...).bind_tools([shell])`."""
    ids = (f"call-{number}" for number in count())
    calls = [{"name": "shell", "args": {"command": each}, "id": next(ids)} for each in commands]
    replies = [*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("Done.")]
    return GenericFakeChatModel(messages=iter(replies))


def main() -> None:
    scripts = {
        "careful": ["pytest", "pip install dateparser", "pytest tests/test_dates.py"],
        "stuck": ["pytest"] * 8,
    }
    with SyncController(":memory:") as handrail:
        for name, commands in scripts.items():
            state = run(handrail, name, "Make the date tests pass.", scripted(commands), [shell])
            calls = sum(message.type == "tool" for message in state["messages"])
            ending = f"stopped by {state['stopped_by']}" if state["stopped_by"] else "finished"
            print(f"{name}: {ending} after {calls} of {len(commands)} tool calls")


if __name__ == "__main__":
    main()
