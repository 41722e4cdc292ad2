"""Reads scenario files. Whatever can be refused is refused here, before anything runs."""

import os
import re
from itertools import takewhile
from pathlib import Path

from handrail.checks import extended
from handrail.checks.scenarios.lines import ScenarioError, StoryLine, nested_lines
from handrail.checks.scenarios.programs import FilePath, ScenarioPrograms
from handrail.checks.scenarios.steps import Scenario
from handrail.checks.scenarios.story import HEADINGS, Budget, Story
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.files import read_text
from handrail.fsm.setup import Setup

SUFFIX = ".scenario"
MOST_SCENARIOS = 200

_HEADING = re.compile(r"scenario\s+([^\s:]{1,80})\s*:\s*(\S.*)", re.IGNORECASE)


def read_scenarios(path: FilePath, given: Setup) -> list[Scenario]:
    """The scenarios of a file, or of every `.scenario` file in and below a folder.

    Their own `profile` lines are laid over the changes that are `given`. Its machines join those
    of their `machine` lines, and replace any of the same name.
    """
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return parse_scenarios(read_text(Path(path)), given, str(path))
    files = sorted(each for each in Path(path).rglob("*") if _is_scenario_file(each))
    if not files:
        raise InputError(f"{path}: holds no {SUFFIX} file")
    return [each for file in files for each in read_scenarios(file, given)]


def _is_scenario_file(path: Path) -> bool:
    # Notepad adds .txt; macOS leaves ._ twins on shared drives.
    named = path.name.lower().removesuffix(".txt").endswith(SUFFIX)
    return named and not path.name.startswith(".") and path.is_file()


def parse_scenarios(text: str, given: Setup, source: str = "scenario") -> list[Scenario]:
    """The scenarios in a text. An `InputError` gives `source` and the line of any fault.

    The path in a `machine` line starts from the folder of `source`.
    """
    programs = ScenarioPrograms(given)
    budget, scenarios, stories = Budget(), [], []
    for heading, lines in _split(nested_lines(text.removeprefix("\ufeff"), source), source):
        if not (named := _HEADING.fullmatch(heading.text)):
            raise heading.fault("expected a heading such as `scenario low.1: A hard week`")
        opening = [*takewhile(lambda line: line.keyword in HEADINGS, lines)]
        own = programs.of(opening)
        story = extended(Story, own)(own, budget)
        story.open(opening)
        story.read(lines[len(opening) :])
        told = story.subject, story.timeline.start, story.steps
        scenario = Scenario(named[1], named[2], source, heading.number, own, *told)
        if not scenario.expectations:
            raise heading.fault("the scenario expects nothing")
        scenarios.append(scenario)
        stories.append(story)
    _refuse_unproven_names(stories)
    return scenarios


def _split(lines: list[StoryLine], source: str) -> list[tuple[StoryLine, list[StoryLine]]]:
    """Each heading with its lines, which may or may not be indented under it."""
    if not lines:
        raise ScenarioError(f"{source}: holds no scenario")
    parts: list[tuple[StoryLine, list[StoryLine]]] = []
    for line in lines:
        if parts and line.keyword.rstrip(":") != "scenario":
            parts[-1][1].append(line)
        else:
            parts.append((line, list(line.body)))
    if len(parts) > MOST_SCENARIOS:
        raise ScenarioError(f"{source}: holds over {MOST_SCENARIOS} scenarios")
    return parts


def _refuse_unproven_names(stories: list[Story]) -> None:
    """Nothing declares the names inside JSON, or the events that a Python function emits.

    Such a name is proved by being expected somewhere.
    """
    found = {name for story in stories for name in story.expected_present}
    for story in stories:
        for name, (line, where) in story.expected_absent.items():
            if name not in found:
                hint = f", or {nearest(name, found)}" if found else ""
                raise line.fault(
                    f"{brief(name)} is only ever expected to be absent from {where}, as a "
                    f"misspelling would be; expect it somewhere in this file{hint}"
                )
