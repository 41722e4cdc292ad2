"""Chat transcripts in the OpenAI message format. Each run becomes a subject of its own."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

from handrail.fsm.errors import SignalError, brief
from handrail.fsm.fields import MAX_NAME, MAX_TEXT
from handrail.fsm.signals import parse
from handrail.importers.cells import column_key
from handrail.importers.ledger import Ledger, Place
from handrail.importers.options import Choices

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_FROM_TOOLS = ("tool", "function")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


class _Message(NamedTuple):
    role: str
    text: str
    calls: str


def is_message(value: object) -> bool:
    fields = _keyed(value)
    return "role" in fields and fields.get("type", "message") == "message"


def is_run(value: object) -> bool:
    if isinstance(value, list):
        return any(map(is_message, value))
    return "messages" in (fields := _keyed(value)) and "type" not in fields


class Transcripts:
    """Gathers one file's runs. Messages that stand alone, one after another, make one run."""

    def __init__(self, choices: Choices, ledger: Ledger) -> None:
        self._choices, self._ledger = choices, ledger
        self._loose: list[tuple[Place, object]] = []
        self._runs = 0

    def add_message(self, place: Place, message: object) -> None:
        self._loose.append((place, message))

    @property
    def is_open(self) -> bool:
        return bool(self._loose)

    def close(self) -> None:
        if loose := self._loose:
            self._loose = []
            self._use(loose[0][0], None, loose)

    def add_run(self, place: Place, run: object) -> None:
        self.close()
        fields = {"messages": run} if isinstance(run, list) else _keyed(run)
        if not isinstance(messages := fields["messages"], list):
            raise SignalError("messages", f"expected a list, not {_kind(messages)}")
        self._use(place, fields.get("id"), [(place, each) for each in messages])

    def _use(self, place: Place, name: object, given: Sequence[tuple[Place, object]]) -> None:
        ledger, messages = self._ledger, []
        report = ledger.files[place.file][1]
        report.format = "transcript"
        self._runs += 1
        for number, (where, value) in enumerate(given, 1):
            try:
                messages.append(_message(value))
            except ValueError as fault:
                ledger.reject(where, SignalError(f"message {number}", str(fault)))
                return
        if not isinstance(name, str | int) or not str(name).strip():
            stem = report.path.name.partition(".")[0]
            name = self._choices.given_subject or (stem if stem.strip("-") else "run")
        subject = _unused(_storable(str(name).strip())[: MAX_NAME - 12], ledger.subject_numbers)
        try:
            raw = [{**each, "subject": subject} for each in _signals(messages)]
            ledger.use(place, *[parse(each, self._choices.signals) for each in raw])
        except SignalError as fault:
            ledger.reject(place, fault)


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return name if name not in taken else next(each for each in numbered if each not in taken)


def _signals(messages: Sequence[_Message]) -> Iterator[dict[str, Any]]:
    said = [each for each in messages if each.role not in ("system", "developer")]
    start = next((n for n, each in enumerate(said) if each.role == "user"), None)
    if start is None or not said[start].text.strip():
        raise SignalError("messages", "there is no goal: it is the text of the first user message")
    yield {"type": "goal_set", "goal": _storable(said[start].text)}
    for position, message in enumerate(said):
        if position > start and message.role == "assistant":
            later = (said[n] for n in range(position + 1, len(said)))
            answers = list(takewhile(lambda each: each.role in _FROM_TOOLS, later))
            answers = answers or [m for m in said[position + 1 : position + 2] if m.role == "user"]
            result = "\n".join(each.text for each in answers)
            fields = {"text": message.text, "action": message.calls, "result": result}
            if filled := {name: _storable(text) for name, text in fields.items() if text}:
                yield {"type": "agent_step", **filled}
    yield {"type": "run_ended"}


def _message(value: object) -> _Message:
    if not isinstance(value, dict):
        raise ValueError(f"expected an object with a role, not {_kind(value)}")
    fields = _keyed(value)
    if (role := fields.get("role")) is None:
        raise ValueError("has no role")
    if not isinstance(role, str) or column_key(role) not in _ROLES:
        raise ValueError(f"the role {brief(role)} is not one of {', '.join(_ROLES)}")
    calls = fields.get("tool_calls") or []
    if not isinstance(calls, list):
        raise ValueError(f"tool_calls: expected a list, not {_kind(calls)}")
    if older := fields.get("function_call"):
        calls = [*calls, older]
    content = fields.get("content") or fields.get("refusal")
    if column_key(role) in _FROM_TOOLS and not isinstance(content, str) and not _is_parts(content):
        content = _as_text(fields.get("content"))  # some logs keep what a tool returned as it was
    return _Message(column_key(role), _text(content), "\n".join(map(_call, calls)))


def _is_parts(content: object) -> bool:
    return isinstance(content, list) and all("text" in _keyed(part) for part in content)


def _text(content: object) -> str:
    """Pictures and sound are left out."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise ValueError(f"content: expected text or a list of parts, not {_kind(content)}")
    texts = []
    for part in content:
        fields = {"text": part} if isinstance(part, str) else _keyed(part)
        if fields.get("type") in ("tool_use", "tool_result"):
            raise ValueError("content: has a tool call in Anthropic's format, not OpenAI's")
        if not fields or not isinstance(text := fields.get("text", fields.get("refusal", "")), str):
            raise ValueError('content: each part should be like {"type": "text", "text": "..."}')
        texts.append(text)
    return "\n".join(filter(None, texts))


def _call(call: object) -> str:
    """Without its id, which differs each time and would hide a loop."""
    fields = _keyed(call)
    fields = _keyed(fields.get("function") or fields.get("custom")) or fields
    if not isinstance(name := fields.get("name"), str):
        raise ValueError("tool_calls: a call has no function name")
    arguments = fields.get("arguments", fields.get("input"))
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return f"{name} {arguments}"  # a model may write anything there
    return f"{name} {_as_text(arguments)}".rstrip()


def _as_text(value: object) -> str:
    try:
        return "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)
    except RecursionError:
        raise ValueError("is nested too deeply") from None


def _keyed(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {}
    return {k if k.islower() and k.isidentifier() else column_key(k): v for k, v in value.items()}


def _kind(value: object) -> str:
    kinds = {str: "text", list: "a list", dict: "an object", bool: "true or false"}
    return "null" if value is None else kinds.get(type(value), "a number")


def _storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text[:MAX_TEXT])
