"""One message of a transcript, as OpenAI's two APIs, Anthropic's API or LangChain save it."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from handrail.fsm.errors import brief
from handrail.reading.cells import column_key

USER, ASSISTANT, TOOL, ASIDE = "user", "assistant", "tool", "aside"
_ROLES = {
    **dict.fromkeys(("user", "human"), USER),
    **dict.fromkeys(("assistant", "ai"), ASSISTANT),
    **dict.fromkeys(("tool", "function"), TOOL),
    **dict.fromkeys(("system", "developer", "exit"), ASIDE),  # mini-swe-agent ends with `exit`
}
_LANGCHAIN_CLASS = re.compile(r"(Human|AI|Tool|Function|System)Message(Chunk)?")
_CALLS = ("function_call", "custom_tool_call", "tool_call", "tool_use")
_ITEMS = (*_CALLS[:2], "function_call_output", "custom_tool_call_output", "reasoning")
_ARGUMENTS = ("arguments", "args", "input", "parameters")
_ABOUT_A_CALL = {"name", "id", "call_id", "type", "index", "status", *_ARGUMENTS}
# A part like these holds a call or a result, so leaving it out would hide what the agent did.
_OF_A_TOOL = re.compile(r"^(dynamic-)?tool|^function_?(call|response)", re.IGNORECASE)


class Message(NamedTuple):
    role: str
    text: str = ""
    calls: str = ""
    is_piece: bool = False  # the Responses API gives each call of one turn an item of its own


def is_message(value: object) -> bool:
    """With no list of messages around it, it could also be a signal of a user's own machine."""
    fields = keyed(value)
    kind = fields.get("type", "message")
    if kind == "message":
        return "role" in fields
    if kind in _ITEMS:
        return "call_id" in fields or isinstance(fields.get("summary"), list)
    return "additional_kwargs" in (plain := _unwrapped(fields)) or (
        "lc" in fields and "role" in plain
    )


def read_message(value: object) -> Message:
    """Raises a `ValueError` with the cause."""
    if not isinstance(value, dict):
        raise ValueError(f"expected an object with a role, not {kind_of(value)}")
    fields = _unwrapped(keyed(value))
    if (role := fields.get("role")) is None:
        return _item(fields)
    if not isinstance(role, str) or column_key(role) not in _ROLES:
        raise ValueError(f"the role {brief(role)} is not one of user, assistant, tool and system")
    if fields.get("parts") and not fields.get("content"):
        raise ValueError("has parts in place of content; save the run as OpenAI messages")
    role, content = _ROLES[column_key(role)], fields.get("content")
    if role == TOOL:
        return Message(TOOL, _result(content))
    content = content or fields.get("refusal")
    parts = [keyed(part) for part in content] if isinstance(content, list) else []
    if results := [part for part in parts if part.get("type") == "tool_result"]:
        return Message(TOOL, "\n".join(_result(part.get("content")) for part in results))
    calls = fields.get("tool_calls") or []
    if not isinstance(calls, list):
        raise ValueError(f"tool_calls: expected a list, not {kind_of(calls)}")
    if older := fields.get("function_call"):
        calls = [*calls, older]
    # LangChain keeps a call both among the parts and in `tool_calls`.
    calls = calls or [part for part in parts if part.get("type") in _CALLS]
    return Message(role, _text(content), "\n".join(map(_call, calls)))


def joined(messages: Sequence[Message]) -> list[Message]:
    """What was said, with the pieces of one turn made into one message."""
    whole: list[Message] = []
    for message in messages:
        if message.is_piece and whole and whole[-1].role == ASSISTANT:
            whole[-1] = whole[-1]._replace(calls=f"{whole[-1].calls}\n{message.calls}".lstrip())
        elif message.role != ASIDE:
            whole.append(message)
    return whole


def _unwrapped(fields: dict[str, Any]) -> dict[str, Any]:
    """LangChain calls a role `type`, and may keep the message under `data` or `kwargs`."""
    if "role" in fields:
        return fields
    kind, inner = fields.get("type"), keyed(fields.get("data") or fields.get("kwargs"))
    if kind == "constructor" and isinstance(path := fields.get("id"), list) and path:
        kind = path[-1]
    if named := _LANGCHAIN_CLASS.fullmatch(str(kind)):
        kind = named[1].lower()
    return {"role": kind, **(inner or fields)} if str(kind) in _ROLES else fields


def _item(fields: dict[str, Any]) -> Message:
    kind = fields.get("type")
    if kind in _CALLS:
        return Message(ASSISTANT, calls=_call(fields), is_piece=True)
    if kind == "reasoning":
        return Message(ASIDE)
    if kind in _ITEMS:
        return Message(TOOL, _result(fields.get("output")))
    raise ValueError(
        f"has no role, and the type {brief(kind)} is not read" if kind else "has no role"
    )


def _result(content: object) -> str:
    """Some logs keep what a tool returned as it was."""
    are_parts = isinstance(content, list) and all(map(_is_plain_part, content))
    return _text(content) if are_parts or isinstance(content, str) else _as_json(content)


def _is_plain_part(part: object) -> bool:
    fields = keyed(part)
    return isinstance(fields.get("text"), str) and ("type" in fields or len(fields) == 1)


def _text(content: object) -> str:
    """Pictures, sound and a model's thinking are left out."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise ValueError(f"content: expected text or a list of parts, not {kind_of(content)}")
    texts = []
    for part in content:
        fields = {"text": part} if isinstance(part, str) else keyed(part)
        if not fields or not isinstance(text := fields.get("text", fields.get("refusal", "")), str):
            raise ValueError('content: each part should be like {"type": "text", "text": "..."}')
        kind = str(fields.get("type") or next(iter(part), ""))
        if kind not in _CALLS and _OF_A_TOOL.match(kind):
            raise ValueError(f"content: {brief(kind)} is not read; save the run as OpenAI messages")
        texts.append(text)
    return "\n".join(filter(None, texts))


def _call(call: object) -> str:
    """Without its id, which differs each time and would hide a loop."""
    fields = keyed(call)
    fields = keyed(fields.get("function") or fields.get("custom")) or fields
    if not isinstance(name := fields.get("name"), str):
        raise ValueError("tool_calls: a call has no function name")
    # Calls that lost their arguments would all look alike, and make a false loop.
    others = {key: value for key, value in fields.items() if key not in _ABOUT_A_CALL}
    arguments = next((fields[key] for key in _ARGUMENTS if key in fields), others or None)
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return f"{name} {arguments}"  # a model may write anything there
    return f"{name} {_as_json(arguments)}".rstrip()


def _as_json(value: object) -> str:
    try:
        return "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)
    except RecursionError:
        raise ValueError("is nested too deeply") from None


def keyed(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {}
    return {k if k.islower() and k.isidentifier() else column_key(k): v for k, v in value.items()}


def kind_of(value: object) -> str:
    kinds = {str: "text", list: "a list", dict: "an object", bool: "true or false"}
    return "null" if value is None else kinds.get(type(value), "a number")
