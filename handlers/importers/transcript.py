"""Chat transcripts of an agent. Each run becomes a subject of its own."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

from handrail.fsm.errors import SignalError
from handrail.fsm.fields import MAX_NAME, MAX_TEXT
from handrail.fsm.signals import parse
from handrail.handlers.agents.texts import storable
from handrail.handlers.importers.chat_formats import claude_code_run, is_claude_code, why_refused
from handrail.handlers.importers.chat_messages import (
    ASSISTANT,
    TOOL,
    USER,
    Message,
    is_item,
    is_message,
    joined,
    keyed,
    kind_of,
    read_message,
)
from handrail.handlers.importers.options import Choices
from handrail.reading.cells import column_key
from handrail.reading.jsonl import END_OF_ARRAY
from handrail.reading.ledger import Ledger, Place

_LISTS = ("messages", "traj", "history")  # tau-bench and SWE-agent use the last two
_NAMES = ("id", "instance_id", "task_id")
_DEMO = "messages marked is_demo were left out"


def is_run(value: object) -> bool:
    if isinstance(value, list):
        return any(map(is_message, value))
    return "type" not in (fields := keyed(value)) and not fields.keys().isdisjoint(_LISTS)


class Transcripts:
    """Gathers one file's runs. Messages that stand alone, one after another, make one run."""

    def __init__(self, choices: Choices, ledger: Ledger) -> None:
        self._choices, self._ledger = choices, ledger
        self._loose: list[tuple[Place, object]] = []
        self._sessions: dict[str, list[tuple[Place, object]]] = {}

    def takes(self, place: Place, value: object) -> bool:
        """Keeps a run or a message, and leaves a signal."""
        if value is END_OF_ARRAY:
            self.close()
            return True
        line = value if type(value) is dict else {}
        kind = str(line.get("type", "message"))
        if kind in self._choices.signals and not (kind == "message" and is_message(value)):
            return False
        if is_claude_code(line) and column_key(kind) not in self._choices.signals:
            self._add_to_session(place, line)
        elif is_run(value) and "projectHash" not in line:
            self.add_run(place, value)
        elif is_message(value) or (self._loose and (kind == "message" or is_item(line))):
            self._loose.append((place, value))
        elif cause := why_refused(line):
            raise SignalError("format", cause)
        elif self._ledger.files[place.file][1].format == "transcript" and kind == "message":
            raise SignalError("messages", "is required, as a list, in each run")
        else:
            return False
        return True

    def _add_to_session(self, place: Place, line: dict[str, Any]) -> None:
        """Claude Code gives each part of a message a line of its own, with the message's id."""
        if (name := claude_code_run(line)) is not None:
            run, message = self._sessions.setdefault(name, []), keyed(line.get("message"))
            same = run and "id" in message and message["id"] == keyed(run[-1][1]).get("id")
            if not str(message.get("content")).startswith("<local-command-"):
                run.append((place, message | {"is_piece": same is True}))

    def close(self) -> None:
        runs = [(None, self._loose), *self._sessions.items()]
        self._loose, self._sessions = [], {}
        for name, messages in runs:
            if messages:
                self._use(messages[0][0], name, messages)

    def add_run(self, place: Place, run: object) -> None:
        self.close()
        fields = {"messages": run} if isinstance(run, list) else keyed(run)
        messages = next(fields[key] for key in _LISTS if key in fields)
        if isinstance(messages, str):
            with suppress(ValueError, RecursionError):
                messages = json.loads(messages)  # as a data set keeps a list in one column
        if not isinstance(messages, list):
            raise SignalError("messages", f"expected a list, not {kind_of(messages)}")
        name = next((fields[key] for key in _NAMES if key in fields), None)
        self._use(place, name, [(place, each) for each in messages])

    def _use(self, place: Place, name: object, given: Sequence[tuple[Place, object]]) -> None:
        ledger, messages = self._ledger, []
        report = ledger.files[place.file][1]
        report.format = "transcript"
        for number, (where, value) in enumerate(given, 1):
            try:
                messages.append(read_message(value))
            except ValueError as fault:
                ledger.reject(where, SignalError(f"message {number}", str(fault)))
                return
        if any(keyed(value).get("is_demo") for _, value in given) and _DEMO not in report.warnings:
            report.warnings.append(_DEMO)
        if not isinstance(name, str | int) or not str(name).strip():
            stem = report.path.name.partition(".")[0]
            name = self._choices.given_subject or (stem if stem.strip("-") else "run")
        subject = _unused(storable(str(name).strip()[: MAX_NAME - 12]), ledger.subject_numbers)
        try:
            raw = [{**each, "subject": subject} for each in _signals(messages)]
            ledger.use(place, *[parse(each, self._choices.signals) for each in raw])
        except SignalError as fault:
            ledger.reject(place, fault)


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return name if name not in taken else next(each for each in numbered if each not in taken)


def _signals(messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
    said = joined(messages)
    start = next((n for n, each in enumerate(said) if each.role == USER), None)
    if start is None or not said[start].text.strip():
        raise SignalError("messages", "there is no goal: it is the text of the first user message")
    # Some frameworks send the surroundings first, and the task in a message of its own.
    opening = takewhile(lambda each: each.role == USER, said[start:])
    yield {"type": "goal_set", "goal": _storable("\n".join(each.text for each in opening))}
    for position, message in enumerate(said):
        if message.role == ASSISTANT and (position > start or message.calls):
            later = (said[n] for n in range(position + 1, len(said)))
            answers = list(takewhile(lambda each: each.role == TOOL, later))
            answers = answers or [m for m in said[position + 1 : position + 2] if m.role == USER]
            result = "\n".join(filter(None, (message.result, *(each.text for each in answers))))
            # A huge call must leave room for those beside it.
            action = "\n".join(call[: MAX_TEXT // len(message.calls) - 1] for call in message.calls)
            fields = {"text": message.text, "action": action, "result": result}
            if filled := {name: _storable(text) for name, text in fields.items() if text}:
                yield {"type": "agent_step", **filled}
    yield {"type": "run_ended"}


def _storable(text: str) -> str:
    return storable(text[:MAX_TEXT])
