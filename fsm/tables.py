"""A table that a person wrote: its limits, the places of its parts, and how it is laid out."""

import json
import math
import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from handrail.fsm.errors import Mistakes, brief
from handrail.fsm.fields import MAX_INTEGER, MAX_NAME, UNSTORABLE
from handrail.fsm.parts import Work

DEEPEST_TABLE = 32  # tables and lists within one another
MOST_VALUES = 50_000
MOST_CHARACTERS = 1_000_000  # in all keys and texts together

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def within(place: str, key: str) -> str:
    """The place of a key, spelt as in TOML. The place of a whole file is like "approval:"."""
    spelt = key if _BARE_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False)
    return f"{place} {spelt}" if place.endswith(":") else f"{place}.{spelt}"


def excess_of(table: object) -> str | None:
    """The limit that a table is over, if any. One that holds itself is too deep."""
    waiting, count, characters = [(table, 1)], 1, 0
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, str):
            characters += len(value)
        elif isinstance(value, Mapping | list | tuple):
            count += len(value)
            if depth > DEEPEST_TABLE:
                return f"tables and lists may be nested {DEEPEST_TABLE} deep at most"
            if count > MOST_VALUES:
                return f"a definition may hold {MOST_VALUES:,} values at most"
            if isinstance(value, Mapping):
                characters += sum(len(key) for key in value if isinstance(key, str))
                value = value.values()
            waiting += ((each, depth + 1) for each in value)
    if characters > MOST_CHARACTERS:
        return f"a definition may hold {MOST_CHARACTERS:,} characters at most"
    return None


class Layout:
    """What must be known of a machine's table before any machine's expressions are compiled."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.paths: list[list[str]] = []  # to each state
        self.states: list[Mapping[str, Any]] = []  # their own tables
        self.resting: list[str] = []  # those that an instance's `state` can be
        self._add(table, [])
        self.awaited = {name: None for each in (table, *self.states) for name in each.get("on", ())}
        runs = (each["run"] for each in self.states if "run" in each and "work" in each["run"])
        self.works = [Work(run["work"], returns=run.get("returns", {})) for run in runs]

    def _add(self, holder: Mapping[str, Any], above: list[str]) -> None:
        for name, state in holder.get("states", {}).items():
            self.paths.append(path := [*above, name])
            self.states.append(state)
            if state.get("parallel") or not (state.get("states") or state.get("history")):
                self.resting.append(name)
            if "states" in state:
                self._add(state, path)


class Placed(dict[str, Any]):
    """A table that knows where in its file it stands."""

    place: str


class Reader(Mistakes):
    """Adds to the mistakes that it is given. Once a value is refused, no more is said of it."""

    def __init__(self, mistakes: Mistakes) -> None:
        self.found = mistakes.found
        self.refused: set[str] = set()
        self.damaged: set[str] = set()  # tables from which a mistaken key was taken

    def add(self, place: str, cause: str) -> None:
        if place not in self.refused:
            super().add(place.removesuffix(":"), cause)

    def reject(self, place: str, cause: str) -> None:
        self.add(place, cause)
        self.refused.add(place)

    def lacks(self, place: str, cause: str) -> None:
        if place not in self.damaged:
            self.add(place, cause)

    def plain(self, value: object, place: str) -> Any:
        """A copy that JSON gives back unchanged, with None for each value that it would not."""
        if isinstance(value, Mapping):
            place = value.place if isinstance(value, Placed) else place
            keys = [str.__str__(key) for key in value if self._is_key(key, place)]
            table = Placed({key: self.plain(value[key], within(place, key)) for key in keys})
            table.place = place
            return table
        if isinstance(value, list | tuple):
            items = [self.plain(each, f"{place}[{n}]") for n, each in enumerate(value, 1)]
            if None in items:
                self.refused.add(place)
            return items
        if cause := _why_unstorable(value):
            self.reject(place, cause)
            return None
        return value if type(value) is str else json.loads(json.dumps(value))

    def _is_key(self, key: object, place: str) -> bool:
        if not isinstance(key, str):
            self.add(place, f"every key must be a text, not {type(key).__name__}")
        elif UNSTORABLE.search(key):
            self.add(place, f"the key {brief(key)} holds a NUL character or is not valid Unicode")
        elif len(key) > MAX_NAME:
            self.add(place, f"the key {brief(key)} is over {MAX_NAME} characters")
        else:
            return True
        return False


def _why_unstorable(value: object) -> str | None:
    if isinstance(value, str):
        return UNSTORABLE.search(value) and "holds a NUL character or is not valid Unicode"
    if isinstance(value, int):
        return None if abs(value) <= MAX_INTEGER else f"is a whole number beyond {MAX_INTEGER:,}"
    if isinstance(value, float):
        return None if math.isfinite(value) else "must be a finite number"
    if isinstance(value, date | time):
        return 'a date or a time cannot be kept as it is; write { time = "2030-01-31T09:00Z" }'
    return f"must be a text, a number, true or false, a list or a table, not {type(value).__name__}"
