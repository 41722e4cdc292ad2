"""The program that a scenario runs: its `machine` and `profile` lines, over what was given."""

import os
import re
import sys
import tomllib
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from handrail.checks import extended
from handrail.checks.scenarios.lines import StoryLine, Tokens, Word
from handrail.fsm.errors import InputError, brief
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import MOST_MACHINES, Given, MachineSource, Setup, name_of, overlaid

MOST_PROFILE_LINES = 200

_STRAIGHT_QUOTES = str.maketrans("“”", '""')
_NAMES_CODE = re.compile(r"([^\W\d][\w.]*):([^\W\d]\w*)")

FilePath = str | os.PathLike[str]


class ScenarioPrograms:
    """Builds those of one file. Scenarios that name the same machines share one."""

    def __init__(self, given: Setup) -> None:
        self._given = given
        self._built: dict[tuple[object, ...], Runnable] = {}

    def of(self, opening: list[StoryLine]) -> Runnable:
        machines = self._lines(opening, "machine", MOST_MACHINES)
        changes = self._lines(opening, "profile", MOST_PROFILE_LINES)
        # The plain `Setup` is the one with no coach.
        setup = Setup if any(line.keyword == "no" for line in opening) else type(self._given)
        key = (setup, *(line.text for line in machines))
        if key not in self._built:
            self._built[key] = setup(self._given.changes, self._machines(machines)).program()
        return _changed(self._built[key], changes) if changes else self._built[key]

    def _lines(self, opening: list[StoryLine], keyword: str, most: int) -> list[StoryLine]:
        lines = [line for line in opening if line.keyword == keyword]
        if len(lines) > most:
            raise lines[most].fault(f"a scenario has at most {most} `{keyword}` lines")
        return lines

    def _machines(self, lines: list[StoryLine]) -> tuple[Given, ...]:
        """A given machine replaces the line's of that name, so that a new version can be tried."""
        machines, others = [], list(self._given.machines)
        for line in lines:
            with line.at_fault():
                (named,) = Setup.of(None, [self._named_by(line)]).machines
            same = [n for n, each in enumerate(others) if name_of(each) == name_of(named)]
            machines.append(others.pop(same[0]) if same else named)
        return (*machines, *others)

    def _named_by(self, line: StoryLine) -> MachineSource:
        words = Tokens(line.text, {})
        words.skip("machine")
        value = words.value() if words else None
        if words or not isinstance(value, Word):
            raise InputError("expected one file, as in `machine approval.toml`; quote any spaces")
        path = Path(line.source).parent / value.text
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return path
        if not (code := _NAMES_CODE.fullmatch(value.text)):
            raise InputError(f"there is no file {brief(value.text)} in {path.parent}")
        # Nothing is imported: the name only picks out a machine that the caller has given.
        found = getattr(sys.modules.get(code[1]), "__dict__", {}).get(code[2])
        if isinstance(found, Machine) and found in self._given.machines:
            return found
        raise InputError(f"a scenario never imports code; add --machine {value.text[:200]}")


def _changed(base: Runnable, lines: list[StoryLine]) -> Runnable:
    def built(changes: Mapping[str, Any]) -> Runnable | str:
        try:
            return extended(Setup, base).of(changes, base.own.values()).program()  # type: ignore[no-any-return]
        except InputError as error:
            return str(error)

    layers = [*accumulate(map(_toml, lines), overlaid, initial=base.changes)][1:]
    if not isinstance(outcome := built(layers[-1]), str):
        return outcome
    # Lines may be valid only together, so the one at fault is the first to give this error.
    pairs = zip(lines, layers, strict=True)
    raise next(line for line, layer in pairs if built(layer) == outcome).fault(outcome)


def _toml(line: StoryLine) -> dict[str, Any]:
    text = line.text[len("profile") :].strip()
    # Counting the dots bounds how deep the tables go, which merging them recurses through.
    if text.partition("=")[0].count(".") < 10 and text.count("{") < 100:
        for attempt in (text, text.translate(_STRAIGHT_QUOTES)):
            try:
                if "=" in attempt and (changes := tomllib.loads(attempt)):
                    return changes
            except (ValueError, RecursionError):
                continue
    raise line.fault("expected a line of TOML, as in `profile gate.notifications_a_day = 2`")
