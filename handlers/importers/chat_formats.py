"""Tells whose log a line of JSON comes from."""

from typing import Any

# Each is known by its keys.
_REFUSED = {
    "type payload timestamp": "a Codex session",
    "type session_id uuid": "Claude Code's stream-json output, which lacks the prompt",
    "sessionId projectHash": "a Gemini CLI session",
    "contents": "a Gemini request",
    "kind parts": "a Pydantic AI message",
    "source action": "an OpenHands event",
    "source observation": "an OpenHands event",
    "schema_version steps": "an ATIF trajectory",
    "eval samples": "an Inspect log",
    "run_type inputs": "a LangSmith trace",
    "resourceSpans": "an OpenTelemetry trace",
    "conversations": "a ShareGPT conversation",
    "mapping title": "a ChatGPT export",
    "chat_messages": "a claude.ai export",
}
ADVICE = "save the run as OpenAI or Anthropic messages"


def why_refused(line: dict[str, Any]) -> str | None:
    for keys, name in _REFUSED.items():
        if all(key in line for key in keys.split()):
            return f"looks like {name}, and that is not read; {ADVICE}"
    return None


def is_claude_code(line: dict[str, Any]) -> bool:
    return "type" in line and not line.keys().isdisjoint(("sessionId", "leafUuid", "messageId"))


def claude_code_run(line: dict[str, Any]) -> str | None:
    """The session or subagent that a message belongs to. None for Claude Code's own records."""
    if line["type"] not in ("user", "assistant") or line.get("isMeta"):
        return None
    agent = f"/{line.get('agentId', 'subagent')}" if line.get("isSidechain") else ""
    return f"{line.get('sessionId', '')}{agent}"
