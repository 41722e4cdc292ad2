"""One message of a transcript, as OpenAI's two APIs, Anthropic's API or LangChain save it."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from handrail.fsm.errors import brief
from handrail.handlers.agents.texts import digest
from handrail.handlers.importers.chat_formats import ADVICE, why_refused
from handrail.reading.cells import column_key

USER, ASSISTANT, TOOL, ASIDE = "user", "assistant", "tool", "aside"
_ROLES = {
    **dict.fromkeys(("user", "human"), USER),
    **dict.fromkeys(("assistant", "ai"), ASSISTANT),
    **dict.fromkeys(("tool", "function"), TOOL),
    **dict.fromkeys(("system", "developer", "exit"), ASIDE),  # mini-swe-agent ends with `exit`
}
_LANGCHAIN_CLASS = re.compile(r"(Human|AI|Tool|Function|System)Message(Chunk)?")
_OWN_CALLS = ("function_call", "custom_tool_call", "tool_call", "tool_use")
# The types of parts and items. Providers keep adding tools, and name them in the same way.
_CALL = re.compile(r"\w+_call|\w*tool_use|program|mcp_approval_request")
_RESULT = re.compile(
    r"\w+_(call|search)_output|program_output|\w*tool_result|mcp_approval_response"
)
_ASIDE = re.compile(
    r"reasoning(_deadline)?|compaction(_trigger)?|mcp_list_tools|additional_tools"
    r"|configuration_update|current_time_reminder|item_reference"
)
_MEDIA = re.compile(
    r"(input_|output_)?(image(_url)?|audio|video|file)|document|computer_screenshot"
)
_ENCODED = re.compile(r'data:[\w/+.-]{1,99};base64,[\w+/=]*|(?<=")[A-Za-z0-9+/=]{200,}(?=\\?")')
_ARGUMENTS = ("arguments", "args", "input", "parameters")
_RESULTS = ("content", "output", "outputs", "result", "results", "error", "tools", "approve")
_ABOUT_A_CALL = {"name", "id", "call_id", "type", "index", "status", "container_id", *_RESULTS}
# A part like these holds a call or a result, so leaving it out would hide what the agent did.
_OF_A_TOOL = re.compile(r"tool|^function_?(call|response)|^executable", re.IGNORECASE)


class Message(NamedTuple):
    role: str
    text: str = ""
    calls: tuple[str, ...] = ()
    result: str = ""  # of the tools that the provider ran itself
    is_piece: bool = False  # of the turn before, as a call is in the Responses API


def is_message(value: object) -> bool:
    """With no list of messages around it, it could also be a signal of a user's own machine."""
    fields = keyed(value)
    if fields.get("type", "message") == "message":
        return "role" in fields
    if is_item(fields):
        return "call_id" in fields or isinstance(fields.get("summary"), list)
    return "additional_kwargs" in (plain := _unwrapped(fields)) or (
        "lc" in fields and "role" in plain
    )


def is_item(fields: dict[str, Any]) -> bool:
    return any(_is(kind, fields) for kind in (_CALL, _RESULT, _ASIDE))


def read_message(value: object) -> Message:
    """Raises a `ValueError` with the cause."""
    if not isinstance(value, dict):
        raise ValueError(f"expected an object with a role, not {kind_of(value)}")
    fields = _unwrapped(keyed(value))
    if _is(_ASIDE, fields) or fields.get("is_demo"):
        return Message(ASIDE)
    if (role := fields.get("role")) is None:
        return _item(fields)
    if fields.get("parts") and not fields.get("content"):
        raise ValueError(f"has parts in place of content, as Gemini and the AI SDK do; {ADVICE}")
    if not isinstance(role, str) or column_key(role) not in _ROLES:
        raise ValueError(f"the role {brief(role)} is not one of user, assistant, tool and system")
    role, content = _ROLES[column_key(role)], fields.get("content")
    if role == TOOL:
        return Message(TOOL, _result(content))
    parts = [keyed(part) for part in content] if isinstance(content, list) else []
    text, calls = _text(content or fields.get("refusal")), _calls(fields, parts)
    result = _lines(_results_in(part) for part in parts if _is(_RESULT, part) or _is(_CALL, part))
    if role == ASSISTANT:
        return Message(role, text, calls, result, is_piece=bool(fields.get("is_piece")))
    if calls:
        raise ValueError("has tool calls, which only the assistant can make")
    return Message(TOOL, result) if any(_is(_RESULT, p) for p in parts) else Message(role, text)


def joined(messages: Sequence[Message]) -> list[Message]:
    """What was said, with the pieces of one turn made into one message."""
    whole: list[Message] = []
    for new in messages:
        last = whole[-1] if whole else Message(ASIDE)
        if last.role == ASSISTANT and new.is_piece and not last.result:
            text, calls = _lines((last.text, new.text)), last.calls + new.calls
            whole[-1] = last._replace(text=text, calls=calls, result=new.result)
        elif new.role != ASIDE:
            whole.append(new)
    return whole


def _is(kind: re.Pattern[str], fields: dict[str, Any]) -> bool:
    return kind.fullmatch(str(fields.get("type"))[:100]) is not None


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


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
    if _is(_CALL, fields):
        return Message(ASSISTANT, calls=(_call(fields),), result=_results_in(fields), is_piece=True)
    if _is(_RESULT, fields):
        return Message(TOOL, _results_in(fields))
    unread = f", and the type {brief(fields['type'])} is not read" if "type" in fields else ""
    raise ValueError(why_refused(fields) or f"has no role{unread}")


def _results_in(fields: dict[str, Any]) -> str:
    if fields["type"] == "image_generation_call":
        return _left_out(_result(fields.get("result")))
    return _lines(_result(fields.get(key)) for key in _RESULTS)


def _result(content: object) -> str:
    """Some logs keep what a tool returned as it was."""
    parts = [content] if _is_media(content) else content
    if isinstance(parts, list) and all(_is_media(part) or _is_text(part) for part in parts):
        text = _lines(_left_out(_as_json(p)) if _is_media(p) else keyed(p)["text"] for p in parts)
    else:
        text = content if isinstance(content, str) else _as_json(content)
    return _ENCODED.sub(lambda found: _left_out(found[0]), text)


def _left_out(encoded: str) -> str:
    """Two screenshots must stay different, or taking them would be a loop."""
    return f"[left out: {digest(encoded)}]"


def _is_media(part: object) -> bool:
    fields = keyed(part)
    holds = ("source", "data", "base64", "url", "image_url", "file_id", "file_data", "input_audio")
    return _is(_MEDIA, fields) and any(key in fields for key in holds)


def _is_text(part: object) -> bool:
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
        if is_item(fields):
            continue
        if not fields or not isinstance(text := fields.get("text", fields.get("refusal", "")), str):
            raise ValueError('content: each part should be like {"type": "text", "text": "..."}')
        if _OF_A_TOOL.search(kind := str(fields.get("type") or next(iter(part), ""))):
            raise ValueError(f"content: {brief(kind)} is not read; {ADVICE}")
        texts.append(text)
    return _lines(texts)


def _calls(fields: dict[str, Any], parts: list[dict[str, Any]]) -> tuple[str, ...]:
    """LangChain may keep one call in three places."""
    listed = _listed(fields)
    in_parts = [p for p in parts if _is(_CALL, p) and not (listed and p["type"] in _OWN_CALLS)]
    return tuple(map(_call, in_parts + listed or _listed(keyed(fields.get("additional_kwargs")))))


def _listed(fields: dict[str, Any]) -> list[Any]:
    calls = []
    for key in ("tool_calls", "invalid_tool_calls"):
        if not isinstance(more := fields.get(key) or [], list):
            raise ValueError(f"{key}: expected a list, not {kind_of(more)}")
        calls += more
    return [*calls, older] if (older := fields.get("function_call")) else calls


def _call(call: object) -> str:
    """Without its id, which differs each time and would hide a loop."""
    fields = keyed(call)
    fields = keyed(fields.get("function") or fields.get("custom")) or fields
    built_in = fields["type"].removesuffix("_call") if _is(_CALL, fields) else None
    if not isinstance(name := fields.get("name") or built_in, str):
        raise ValueError("tool_calls: a call has no function name")
    # Calls that lost their arguments would all look alike, and make a false loop.
    others = {
        k: value for k, value in fields.items() if k not in _ABOUT_A_CALL and value is not None
    }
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
