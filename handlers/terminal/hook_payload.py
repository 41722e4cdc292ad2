"""Reads what Claude Code gives a hook, and words it as goals and steps."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from handrail.fsm.errors import InputError
from handrail.handlers.agents.texts import digest, storable
from handrail.handlers.terminal.hook_secrets import is_secret_name, masked, without_secrets

PROMPT, BEFORE_TOOL, SESSION_END = "UserPromptSubmit", "PreToolUse", "SessionEnd"
BATCH = "PostToolBatch"  # it alone has the calls that were denied, or failed validation
STEPS = (BATCH, "PostToolUse", "PostToolUseFailure")
ENDS = ("Stop", "StopFailure", "SubagentStop", SESSION_END)

MOST_BYTES = 64_000_000
LONGEST_PROMPT = 20_000
LONGEST_PART = 4_000  # of a step's action, and of its result
LONGEST_SECRET = 4_000
FOLLOW_UP_BYTES = 40
FOLLOW_UPS_KEPT = 5
MOST_SUBAGENTS = 20
THEN = "\n\nThe user then said: "

_ENCODED = re.compile(r"[A-Za-z0-9+/=]{200,}")  # an image, whose pieces would pass for words
_TIMING = re.compile(r"(total)?_?duration_?(ms|seconds)?", re.IGNORECASE)
# Claude Code submits the news of a background task as if it were a prompt.
_NOTIFICATION = "<task-notification>"
_OF_SUBAGENTS = ("Agent", "Task", "TaskOutput", "SendMessage")
_AGENT_ID = re.compile(r"(?:agentId|task[-_]id)\W{1,4}([\w-]{1,100})")


class Call(NamedTuple):
    tool: str
    id: str
    given: Any
    result: Any

    def step(self) -> dict[str, str]:
        """Leaves out what differs between two tries of one thing, or no loop would show."""
        given, said = self.given, None
        if isinstance(given, dict) and "command" in given:
            given = dict(given)
            said = given.pop("description", None)
        parts = {
            "text": _plain(said),
            "action": f"{self.tool} {_plain(given)}".strip(),
            "result": _plain(self.result),
        }
        return {name: cut(words, LONGEST_PART) for name, words in parts.items() if words}

    def launched(self) -> tuple[str, str] | None:
        """The id and the task of a subagent that this call started in the background."""
        match self.given, self.result:
            case {"prompt": str(task)}, {"status": "async_launched", "agentId": str(agent)}:
                return (agent, cut(task, LONGEST_PROMPT).strip()) if task.strip() else None
        return None


class Payload(NamedTuple):
    event: str
    subject: str
    fields: dict[str, Any]
    calls: list[Call]

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    @property
    def is_notification(self) -> bool:
        return self.text("prompt").lstrip().startswith(_NOTIFICATION)

    def subagent(self, agent: str) -> str:
        return f"{self.text('session_id')}/{agent}"

    def subagents_heard_from(self, calls: list[Call]) -> list[str]:
        news = [json.dumps(call[2:]) for call in calls if call.tool in _OF_SUBAGENTS]
        news.append(self.text("prompt") if self.is_notification else "")
        return list(dict.fromkeys(_AGENT_ID.findall("\n".join(news))))[:MOST_SUBAGENTS]

    def goal_after(self, earlier: str | None) -> str | None:
        """A short prompt, such as "yes", says little alone, so it is added to the earlier goal."""
        prompt = cut(self.text("prompt"), LONGEST_PROMPT).strip()
        if not prompt or self.is_notification:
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
    calls = fields.get("tool_calls") if event == BATCH else [fields] * (event in STEPS)
    if not isinstance(calls, list) or not all(isinstance(each, dict) for each in calls):
        raise InputError("the hook's input has no list of tool_calls")
    if agent := fields.get("agent_id"):
        subject = f"{subject}/{agent}"
    elif event == "SubagentStop":
        return None  # it does not say which, and the session's own run goes on
    return Payload(event, subject, fields, [_call(each) for each in calls])


def _call(fields: dict[str, Any]) -> Call:
    result = fields.get("tool_response", fields.get("error"))
    key = cut(str(fields.get("tool_use_id") or ""), 100)
    return Call(_required(fields, "tool_name"), key, fields.get("tool_input"), result)


def _required(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if not isinstance(value, str) or not value:
        raise InputError(f"the hook's input has no {name}")
    return value


def cut(text: str, longest: int) -> str:
    """The start and the end, with no secrets. A digest of the whole keeps two texts different."""
    whole = storable(text)
    # With a margin, so that no secret is halved before it is seen.
    kept = without_secrets(_ENCODED.sub("…", _ends(whole, longest + 2 * LONGEST_SECRET)))
    if len(whole) <= longest and not _ENCODED.search(whole):
        return kept
    return f"{_ends(kept, longest)}\n[cut from {len(whole):,} characters: {digest(whole)}]"


def _ends(text: str, longest: int) -> str:
    return f"{text[: longest // 2]}\n…\n{text[-longest // 2 :]}" if len(text) > longest else text


def _plain(value: Any) -> str:
    """Not JSON, whose escapes would run words together and whose keys every step would share."""
    return "\n".join(_leaves(value))


def _leaves(value: Any) -> Iterator[str]:
    waiting = [("", value)]
    while waiting:
        name, each = waiting.pop()
        if isinstance(each, dict):
            keys = ["text"] if each.get("type") == "text" and "text" in each else sorted(each)[::-1]
            waiting += [(k, each[k]) for k in keys if not _TIMING.fullmatch(k)]
        elif isinstance(each, list):
            waiting += [("", item) for item in reversed(each)]
        elif isinstance(each, str):
            if each:
                yield masked(each) if is_secret_name(name) else each
        elif each is not None and each is not False:
            yield f"{name}={each}" if name else str(each)
