"""Reads what Claude Code gives a hook, and words it as goals and steps."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from handrail.fsm.errors import InputError

PROMPT, BEFORE_TOOL, SESSION_END = "UserPromptSubmit", "PreToolUse", "SessionEnd"
STEPS = ("PostToolUse", "PostToolUseFailure")
ENDS = ("Stop", "StopFailure", "SubagentStop", SESSION_END)

MOST_BYTES = 64_000_000
LONGEST_PROMPT = 20_000
LONGEST_PART = 4_000  # of a step's action, and of its result
FOLLOW_UP_BYTES = 40
FOLLOW_UPS_KEPT = 5
THEN = "\n\nThe user then said: "

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{200,}")  # an image, whose pieces would pass for words
_TIMING = re.compile(r"(total)?_?duration_?(ms|seconds)?", re.IGNORECASE)
# Claude Code submits the news of a background task as if it were a prompt.
_NOTIFICATION = "<task-notification>"


class Payload(NamedTuple):
    event: str
    subject: str
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    def part(self, name: str) -> dict[str, Any]:
        value = self.fields.get(name)
        return value if isinstance(value, dict) else {}

    def step(self) -> dict[str, str]:
        """Leaves out what differs between two tries of one thing, or no loop would show."""
        given, said = self.fields.get("tool_input"), None
        if isinstance(given, dict) and "command" in given:
            given = dict(given)
            said = given.pop("description", None)
        result = self.fields.get("tool_response", self.fields.get("error"))
        parts = {
            "text": _plain(said),
            "action": f"{self.text('tool_name')} {_plain(given)}".strip(),
            "result": _plain(result),
        }
        return {name: cut(words, LONGEST_PART) for name, words in parts.items() if words}

    def launched(self) -> tuple[str, str] | None:
        """The subject and the task of a subagent that this step started in the background."""
        response = self.part("tool_response")
        agent, task = response.get("agentId"), self.part("tool_input").get("prompt")
        if response.get("status") != "async_launched" or not agent or not isinstance(task, str):
            return None
        task = cut(task, LONGEST_PROMPT).strip()
        return (f"{self.text('session_id')}/{agent}", task) if task else None

    def goal_after(self, earlier: str | None) -> str | None:
        """A short prompt, such as "yes", says little alone, so it is added to the earlier goal."""
        prompt = cut(self.text("prompt"), LONGEST_PROMPT).strip()
        if not prompt or prompt.startswith(_NOTIFICATION):
            return earlier
        if earlier is None or len(prompt.encode()) > FOLLOW_UP_BYTES:
            return prompt
        first, *later = earlier.split(THEN)
        if prompt == first:
            return prompt
        later = [*(each for each in later if each != prompt), prompt]
        return THEN.join([first, *later[-FOLLOW_UPS_KEPT:]])


def read_payload(source: BinaryIO) -> Payload | None:
    """None for an event that Handrail has no use for."""
    data = source.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        while source.read(1_000_000):  # the host must be able to finish writing
            pass
        raise InputError(f"the hook's input is over {MOST_BYTES // 1_000_000} MB")
    try:
        fields = json.loads(data.decode("utf-8-sig", errors="replace"))
    except RecursionError:
        raise InputError("the hook's input is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"the hook's input is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError("the hook's input is not a JSON object")
    event = _required(fields, "hook_event_name")
    if event not in (PROMPT, BEFORE_TOOL, *STEPS, *ENDS):
        return None
    subject = _required(fields, "session_id")
    if event in STEPS:
        _required(fields, "tool_name")
    if agent := fields.get("agent_id"):
        subject = f"{subject}/{agent}"
    elif event == "SubagentStop":
        return None  # it does not say which, and the session's own run goes on
    return Payload(event, subject, fields)


def _required(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if not isinstance(value, str) or not value:
        raise InputError(f"the hook's input has no {name}")
    return value


def cut(text: str, longest: int) -> str:
    """The start and the end. A digest of the whole keeps two different texts different."""
    text = _UNSTORABLE.sub("\ufffd", text)
    kept = text
    if len(text) > longest:
        kept = f"{text[: longest // 2]}\n…\n{text[-longest // 2 :]}"
    kept = _ENCODED.sub("…", kept)
    if kept == text:
        return text
    digest = hashlib.blake2b(text.encode(), digest_size=6).digest().hex(" ")
    return f"{kept}\n[cut from {len(text):,} characters: {digest}]"


def _plain(value: Any) -> str:
    """Not JSON, whose escapes would run words together and whose keys every step would share."""
    return "\n".join(_leaves(value))


def _leaves(value: Any) -> Iterator[str]:
    waiting = [("", value)]
    while waiting:
        name, each = waiting.pop()
        if isinstance(each, dict):
            waiting += [(k, each[k]) for k in sorted(each)[::-1] if not _TIMING.fullmatch(k)]
        elif isinstance(each, list):
            waiting += [("", item) for item in reversed(each)]
        elif isinstance(each, str):
            if each:
                yield each
        elif each is not None and each is not False:
            yield f"{name}={each}" if name else str(each)
