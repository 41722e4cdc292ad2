"""Reads scenario files. Whatever can be refused is refused here, before anything runs."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from handrail.checks.scenarios.lines import Line, ScenarioError, nested_lines, placed
from handrail.checks.scenarios.programs import FilePath, Programs
from handrail.checks.scenarios.steps import Scenario
from handrail.checks.scenarios.story import Budget, Story
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.files import read_text
from handrail.fsm.setup import MachineSource

SUFFIX = ".scenario"
MOST_SCENARIOS = 200

_OPENING = ("start", "profile", "machine")
_HEADING = re.compile(r"scenario\s+([^\s:]{1,80})\s*:\s*(\S.*)", re.IGNORECASE)


def read_scenarios(
    path: FilePath, *, profile: FilePath | None = None, machines: Iterable[MachineSource] = ()
) -> list[Scenario]:
    """The scenarios of a file, or of every `.scenario` file in and below a folder.

    Their own `profile` lines are laid over the TOML file `profile`, and that over the default.
    `machines` join those of their `machine` lines, and replace any of the same name.
    """
    machines = list(machines)
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return parse_scenarios(read_text(Path(path)), str(path), profile=profile, machines=machines)
    files = sorted(each for each in Path(path).rglob("*") if _is_scenario_file(each))
    if not files:
        raise InputError(f"{path}: holds no {SUFFIX} file")
    return [
        each for file in files for each in read_scenarios(file, profile=profile, machines=machines)
    ]


def _is_scenario_file(path: Path) -> bool:
    # Notepad adds .txt; macOS leaves ._ twins on shared drives.
    named = path.name.lower().removesuffix(".txt").endswith(SUFFIX)
    return named and not path.name.startswith(".") and path.is_file()


def parse_scenarios(
    text: str,
    source: str = "scenario",
    *,
    profile: FilePath | None = None,
    machines: Iterable[MachineSource] = (),
) -> list[Scenario]:
    """The scenarios in a text. An `InputError` gives `source` and the line of any fault.

    The path in a `machine` line starts from the folder of `source`.
    """
    programs = Programs(source, profile, machines)
    budget, scenarios, stories = Budget(), [], []
    for heading, lines in _split(nested_lines(text.removeprefix("\ufeff"), source), source):
        named = _HEADING.fullmatch(heading.text)
        with placed(source, heading):
            if named is None:
                raise InputError("expected a heading such as `scenario low.1: A hard week`")
        opening = next(
            (n for n, line in enumerate(lines) if line.keyword not in _OPENING),
            len(lines),
        )
        own = programs.of(lines[:opening])
        story = Story(source, own, budget)
        starts = [line for line in lines[:opening] if line.keyword == "start"]
        for line in lines[:opening]:
            with placed(source, line):
                if line.body:
                    raise InputError(f"`{line.keyword}` has no lines indented under it")
                if line in starts[1:]:
                    raise InputError("a scenario has one `start`")
                if line in starts:
                    story.start(line)
        story.read(lines[opening:])
        start = story.timeline.start
        scenario = Scenario(named[1], named[2], source, heading.number, own, start, story.steps)
        if not scenario.expectations:
            raise ScenarioError(f"{source}:{heading.number}: the scenario expects nothing")
        scenarios.append(scenario)
        stories.append(story)
    _refuse_unproven_names(stories, source)
    return scenarios


def _split(lines: list[Line], source: str) -> list[tuple[Line, list[Line]]]:
    """Each heading with its lines, which may or may not be indented under it."""
    if not lines:
        raise ScenarioError(f"{source}: holds no scenario")
    parts: list[tuple[Line, list[Line]]] = []
    for line in lines:
        if parts and line.keyword.rstrip(":") != "scenario":
            parts[-1][1].append(line)
        else:
            parts.append((line, list(line.body)))
    if len(parts) > MOST_SCENARIOS:
        raise ScenarioError(f"{source}: holds over {MOST_SCENARIOS} scenarios")
    return parts


def _refuse_unproven_names(stories: list[Story], source: str) -> None:
    """Nothing declares the names inside JSON, or the events that a Python function emits.

    Such a name is proved by being expected somewhere.
    """
    found = {name for story in stories for name in story.expected_present}
    for story in stories:
        for name, (line, where) in story.expected_absent.items():
            if name not in found:
                hint = f", or {nearest(name, found)}" if found else ""
                raise ScenarioError(
                    f"{source}:{line.number}: {brief(name)} is only ever expected to be absent "
                    f"from {where}, as a misspelling would be; expect it somewhere in this "
                    f"file{hint}"
                )
