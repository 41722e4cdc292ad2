"""Reads scenario files. Whatever can be refused is refused here, before anything runs."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.files import read_text, read_toml
from handrail.handlers.assembly import load_program
from handrail.handlers.model.program import CoachProgram
from handrail.scenarios.lines import Line, ScenarioError, nested_lines
from handrail.scenarios.steps import Scenario
from handrail.scenarios.story import Budget, Story, placed

SUFFIX = ".scenario"
MOST_SCENARIOS = 200
MOST_PROFILE_LINES = 200

_HEADING = re.compile(r"scenario\s+([^\s:]{1,80})\s*:\s*(\S.*)", re.IGNORECASE)
_STRAIGHT_QUOTES = str.maketrans("“”", '""')

FilePath = str | os.PathLike[str]


def read_scenarios(path: FilePath, *, profile: FilePath | None = None) -> list[Scenario]:
    """The scenarios of a file, or of every `.scenario` file in and below a folder.

    Their own `profile` lines are laid over the TOML file `profile`, and that over the default.
    """
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return parse_scenarios(read_text(Path(path)), str(path), profile=profile)
    files = sorted(each for each in Path(path).rglob("*") if _is_scenario_file(each))
    if not files:
        raise InputError(f"{path}: holds no {SUFFIX} file")
    return [each for file in files for each in read_scenarios(file, profile=profile)]


def _is_scenario_file(path: Path) -> bool:
    # Notepad adds .txt; macOS leaves ._ twins on shared drives.
    named = path.name.lower().removesuffix(".txt").endswith(SUFFIX)
    return named and not path.name.startswith(".") and path.is_file()


def parse_scenarios(
    text: str, source: str = "scenario", *, profile: FilePath | None = None
) -> list[Scenario]:
    """The scenarios in a text. An `InputError` gives `source` and the line of any fault."""
    base = load_program(profile)
    base_changes = {} if profile is None else read_toml(Path(profile))
    budget, scenarios, stories = Budget(), [], []
    for heading, lines in _split(nested_lines(text.removeprefix("\ufeff"), source), source):
        named = _HEADING.fullmatch(heading.text)
        with placed(source, heading):
            if named is None:
                raise InputError("expected a heading such as `scenario low.1: A hard week`")
        opening = next(
            (n for n, line in enumerate(lines) if line.keyword not in ("start", "profile")),
            len(lines),
        )
        changes = [line for line in lines[:opening] if line.keyword == "profile"]
        own = _changed_profile(base_changes, changes, source) if changes else base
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


def _changed_profile(base: Mapping[str, Any], lines: list[Line], source: str) -> CoachProgram:
    if len(lines) > MOST_PROFILE_LINES:
        with placed(source, lines[MOST_PROFILE_LINES]):
            raise InputError(f"a scenario has at most {MOST_PROFILE_LINES} `profile` lines")
    layers = [base]
    for line in lines:
        with placed(source, line):
            layers.append(_merged(layers[-1], _toml(line.text[len("profile") :].strip())))
    try:
        return load_program(layers[-1])
    except InputError as error:
        fault = str(error)
    # Lines may be valid only together, so the one at fault is the first to give this same error.
    pairs = zip(lines, layers[1:], strict=True)
    culprit = next(line for line, layer in pairs if _fault_of(layer) == fault)
    raise ScenarioError(f"{source}:{culprit.number}: {fault}")


def _fault_of(changes: Mapping[str, Any]) -> str | None:
    try:
        load_program(changes)
    except InputError as error:
        return str(error)
    return None


def _toml(text: str) -> dict[str, Any]:
    # Counting the dots bounds how deep the tables go, which merging them recurses through.
    if text.partition("=")[0].count(".") < 10 and text.count("{") < 100:
        for attempt in (text, text.translate(_STRAIGHT_QUOTES)):
            try:
                if "=" in attempt and (changes := tomllib.loads(attempt)):
                    return changes
            except (ValueError, RecursionError):
                continue
    raise InputError("expected a line of TOML, as in `profile gate.notifications_a_day = 2`")


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    tables = (key for key in changes if isinstance(changes[key], dict))
    both = [key for key in tables if isinstance(base.get(key), dict)]
    return {**base, **changes, **{key: _merged(base[key], changes[key]) for key in both}}


def _refuse_unproven_names(stories: list[Story], source: str) -> None:
    """Nothing declares the names inside JSON, so a name is proved by being expected somewhere."""
    found = {name for story in stories for name in story.found_in_json}
    for story in stories:
        for name, line in story.missed_in_json.items():
            if name not in found:
                hint = f", or {nearest(name, found)}" if found else ""
                raise ScenarioError(
                    f"{source}:{line.number}: {brief(name)} is only ever expected to be absent "
                    f"from a JSON column, as a misspelling would be; expect it somewhere in this "
                    f"file{hint}"
                )
