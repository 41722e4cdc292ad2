"""A LangGraph agent that waits for a human when leash.toml holds it, even across a restart.

    pip install langgraph langgraph-checkpoint-sqlite
    python examples/agents/stop_langgraph.py    # each agent goes as far as it may
    handrail serve --db agents.db               # approve or refuse at /desk/machines
    python examples/agents/stop_langgraph.py    # and they go on from there

The model is scripted, so it needs no key and no network.
"""

import json
from pathlib import Path

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from handrail import SyncController

LEASH = Path(__file__).with_name("leash.toml")
LONGEST = 20_000  # characters; Handrail refuses a text of over 100,000, or with a NUL in it


@tool
def shell(command: str) -> str:
    """Runs a command. This tool and the next two only pretend."""
    return "error: no module named dateparser" if command == "pytest" else "ok"


@tool
def rent_gpu(command: str) -> str:
    """Runs a command on a rented machine."""
    return "ok"


@tool
def deploy(command: str) -> str:
    """Runs a command in production."""
    return "ok"


TOOLS, PRICES, RISKY = [shell, rent_gpu, deploy], {"rent_gpu": 60}, {"deploy"}


def run(
    handrail: SyncController, saver: BaseCheckpointSaver, subject: str, goal: str, model: Runnable
) -> tuple[str, list[AnyMessage]]:
    """Starts or resumes the agent. Gives "finished" or the leash's state, and the messages."""

    def send(kind: str, key: str, **fields: object) -> None:
        # LangGraph runs a node again when it resumes. With an id, a signal counts only once.
        handrail.send({"type": kind, "subject": subject, "id": f"{kind} {key}", **fields})

    def wait_if_held() -> None:
        if (state := handrail.status(subject).machines["leash"].state) != "working":
            interrupt(state)

    def think(state: MessagesState) -> dict:
        return {"messages": [model.invoke(state["messages"])]}

    def ask(state: MessagesState) -> None:
        asked = state["messages"][-1]
        names = [call["name"] for call in asked.tool_calls]
        cost, risky = sum(PRICES.get(name, 1) for name in names), not RISKY.isdisjoint(names)
        send("tools_requested", asked.id, tools=" ".join(names)[:256], cost=cost, risky=risky)
        wait_if_held()

    def report(state: MessagesState) -> None:
        asked = next(m for m in reversed(state["messages"]) if isinstance(m, AIMessage))
        results = {m.tool_call_id: m.text for m in state["messages"][-len(asked.tool_calls) :]}
        for call in asked.tool_calls:
            # The call's id stays out of the action, or no two actions would be the same.
            action = f"{call['name']} {json.dumps(call['args'], sort_keys=True)}"[:LONGEST]
            result = results[call["id"]][-LONGEST:].replace("\0", " ")
            send("agent_step", f"{asked.id} {call['id']}", action=action, result=result)
        wait_if_held()

    graph = StateGraph(MessagesState).add_node(think)
    graph.add_sequence([ask, ("tools", ToolNode(TOOLS)), report])
    graph.add_edge(START, "think").add_edge("report", "think")
    graph.add_conditional_edges("think", tools_condition, {"tools": "ask", "__end__": "__end__"})
    agent, thread = graph.compile(saver), {"configurable": {"thread_id": subject}}

    send("goal_set", "", goal=goal)
    start = None if agent.get_state(thread).values else {"messages": [HumanMessage(goal)]}
    state = agent.invoke(start, thread, durability="sync")
    ending = state["__interrupt__"][0].value if "__interrupt__" in state else "finished"
    if ending in ("finished", "halted"):
        send("run_ended", "")
    return ending, state["messages"]


def scripted(calls: list[tuple[str, str]]) -> Runnable:
    """Stands in for your model, such as `init_chat_model(...).bind_tools(TOOLS)`."""

    def reply(messages: list[AnyMessage]) -> AIMessage:
        done = sum(message.type == "ai" for message in messages)
        wanted = [{"name": n, "args": {"command": c}, "id": "call"} for n, c in calls[done:][:1]]
        return AIMessage("" if wanted else "Done.", tool_calls=wanted)

    return RunnableLambda(reply)


SCRIPTS = {
    "careful": [("shell", "pytest"), ("shell", "pip install dateparser"), ("shell", "pytest -x")],
    "costly": [("shell", "ls"), ("rent_gpu", "train"), ("shell", "pytest -x")],
    "risky": [("shell", "pytest -x"), ("deploy", "release")],
    "stuck": [("shell", "pytest")] * 7,
}


def main() -> None:
    with (
        SyncController("agents.db", machines=[LEASH]) as handrail,
        SqliteSaver.from_conn_string("checkpoints.db") as saver,
    ):
        for name, calls in SCRIPTS.items():
            ending, messages = run(handrail, saver, name, "Mend the date parser.", scripted(calls))
            made = sum(message.type == "tool" for message in messages)
            print(f"{name}: {ending} after {made} of {len(calls)} tool calls")


if __name__ == "__main__":
    main()
