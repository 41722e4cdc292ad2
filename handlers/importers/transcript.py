"""Chat transcripts of an agent. Each run becomes a subject of its own."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

from handrail.fsm.errors import SignalError
from handrail.fsm.fields import MAX_NAME, MAX_TEXT
from handrail.fsm.signals import parse
from handrail.handlers.importers.chat_messages import (
    ASSISTANT,
    TOOL,
    USER,
    Message,
    is_message,
    joined,
    keyed,
    kind_of,
    read_message,
)
from handrail.handlers.importers.options import Choices
from handrail.reading.jsonl import END_OF_ARRAY
from handrail.reading.ledger import Ledger, Place

_LISTS = ("messages", "traj", "history")  # tau-bench and SWE-agent use the last two
_NAMES = ("id", "instance_id", "task_id")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def is_run(value: object) -> bool:
    if isinstance(value, list):
        return any(map(is_message, value))
    return "type" not in (fields := keyed(value)) and not fields.keys().isdisjoint(_LISTS)


class Transcripts:
    """Gathers one file's runs. Messages that stand alone, one after another, make one run."""

    def __init__(self, choices: Choices, ledger: Ledger) -> None:
        self._choices, self._ledger = choices, ledger
        self._loose: list[tuple[Place, object]] = []
        self._runs = 0

    def takes(self, place: Place, value: object) -> bool:
        """Keeps a run or a message, and leaves a signal."""
        if value is END_OF_ARRAY:
            self.close()
            return True
        kind = value.get("type", "message") if type(value) is dict else "message"
        if kind != "message" and (str(kind) in self._choices.signals or not is_message(value)):
            return False
        if is_run(value):
            self.add_run(place, value)
        elif self._loose or is_message(value):
            self._loose.append((place, value))
        elif self._ledger.files[place.file][1].format == "transcript":
            raise SignalError("messages", "is required, as a list, in each run")
        else:
            return False
        return True

    def close(self) -> None:
        if loose := self._loose:
            self._loose = []
            self._use(loose[0][0], None, loose)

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
        self._runs += 1
        for number, (where, value) in enumerate(given, 1):
            try:
                messages.append(read_message(value))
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


def _signals(messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
    said = joined(messages)
    start = next((n for n, each in enumerate(said) if each.role == USER), None)
    if start is None or not said[start].text.strip():
        raise SignalError("messages", "there is no goal: it is the text of the first user message")
    # Some frameworks send the surroundings first, and the task in a message of its own.
    opening = takewhile(lambda each: each.role == USER, said[start:])
    yield {"type": "goal_set", "goal": _storable("\n".join(each.text for each in opening))}
    for position, message in enumerate(said):
        if position > start and message.role == ASSISTANT:
            later = (said[n] for n in range(position + 1, len(said)))
            answers = list(takewhile(lambda each: each.role == TOOL, later))
            answers = answers or [m for m in said[position + 1 : position + 2] if m.role == USER]
            result = "\n".join(each.text for each in answers)
            fields = {"text": message.text, "action": message.calls, "result": result}
            if filled := {name: _storable(text) for name, text in fields.items() if text}:
                yield {"type": "agent_step", **filled}
    yield {"type": "run_ended"}


def _storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text[:MAX_TEXT])
