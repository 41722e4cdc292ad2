"""Finding a machine's instances by their state."""

import json
import re
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from handrail.fsm.calendar import utc
from handrail.fsm.effects import Frozen
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.fields import check_name
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.subject import Instance
from handrail.fsm.triggers import DURATION_RULE, seconds_in
from handrail.persistence import instances
from handrail.persistence.store import Transaction

MOST_FOUND = 10_000
_CURSOR = re.compile(r"([0-9]{1,10}\.[0-9]{1,20})~(.+)", re.DOTALL)


class Found(Frozen):
    """An instance. It can also be read like a dictionary."""

    subject: str
    state: str
    since: datetime  # in the state that was asked for, if that is one of several active ones
    data: dict[str, Any]
    cursor: str  # give it as `after` for the instances that follow

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def age_of(text: str | None, name: str = "older_than") -> timedelta | None:
    """As a command or a query gives it. A bare number is seconds."""
    if not text:
        return None
    seconds = seconds_in(f"{text}s" if text[-1].isdigit() else text)
    if seconds is None and not re.fullmatch("0+[smhd]?", text):
        raise InputError(f"{name}: must be {DURATION_RULE}")
    return timedelta(seconds=seconds or 0)


def own_machine(program: Runnable, name: str) -> Machine[Any]:
    if name not in program.own:
        raise InputError(
            f"machine: there is none named {brief(name)}; {nearest(name, program.own)}"
        )
    return program.own[name]


def find(
    tx: Transaction,
    machine: Machine[Any],
    *,
    state: str | None = None,
    entered_by: float | None = None,
    limit: int = 100,
    after: Found | str | None = None,
    unfinished: bool = False,
) -> list[Found]:
    """The longest wait first. `after` is an instance, its cursor or its subject."""
    if state is not None and state not in machine.paths:
        hint = nearest(state, machine.paths)
        raise InputError(f"state: {machine.name} has none named {brief(state)}; {hint}")
    if type(limit) is not int or not 0 <= limit <= MOST_FOUND:
        raise InputError(f"limit: must be from 0 to {MOST_FOUND:,}")
    places = [
        ("", name)
        for name, path in machine.paths.items()
        if state is None or any(each.name == state for each in path)
        if not (unfinished and machine.has_finished(Instance(name, 0.0, version=machine.version)))
    ]
    places += [(state, state)] if state else []
    start = (-1.0, "") if after is None else _start(tx, machine.name, state, after)
    until = 1e18 if entered_by is None else entered_by
    rows = instances.longest_waiting(tx, machine.name, places, start, until, limit)
    details = instances.details(tx, machine.name, [subject for _, subject in rows])
    return [
        Found(
            subject=subject,
            state=details[subject][0],
            since=utc(since),
            data=json.loads(details[subject][1])[machine.name],
            cursor=f"{since!r}~{subject}",
        )
        for since, subject in rows
    ]


def _start(
    tx: Transaction, machine: str, state: str | None, after: Found | str
) -> tuple[float, str]:
    text = after.cursor if isinstance(after, Found) else str(after)
    check_name("after", text.partition("~")[2] or text)
    if cursor := _CURSOR.fullmatch(text):
        return float(cursor[1]), cursor[2]
    if (since := instances.since_of(tx, machine, text, state or "")) is None:
        raise InputError(f"after: {brief(text)} is neither a cursor nor one of its subjects")
    return since, text


def counts(tx: Transaction, machine: Machine[Any]) -> dict[str, int]:
    return {state: count for state, count in every_count(tx, machine).items() if count}


def every_count(tx: Transaction, machine: Machine[Any], *, parents: bool = False) -> dict[str, int]:
    """How many instances are in each innermost state, in the file's order."""
    nesting = machine.nesting
    left_out = set() if parents else {name for path in nesting.values() for name in path[:-1]}
    found = Counter(dict.fromkeys(nesting, 0))
    for region, state, count in instances.count_places(tx, machine.name):
        found.update(dict.fromkeys([state] if region else nesting.get(state, [state]), count))
    return {name: count for name, count in found.items() if name not in left_out}
