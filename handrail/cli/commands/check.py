import asyncio
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.text import Text
from typer import Argument, Exit

from handrail.checks.scenarios.parser import read_scenarios
from handrail.checks.scenarios.runner import Failure, run_scenario
from handrail.checks.scenarios.steps import Scenario
from handrail.cli import options as o
from handrail.cli.terminal import console, write_output
from handrail.kinds import kind_of
from handrail.printable import printable

PANEL = "Review"


def _show(out: Console, scenario: Scenario, failures: list[Failure]) -> None:
    def say(label: str, style: str, text: str) -> None:
        out.print(Text.assemble((label, style), printable(text)), soft_wrap=True)

    verdict = ("FAIL  ", "bold red") if failures else ("ok    ", "green")
    say(*verdict, f"{scenario.id}: {scenario.title}")
    for failure in failures:
        say("      ", "", f"{scenario.source}:{failure.line}, on {failure.at:%a %Y-%m-%d at %H:%M}")
        sides = {"expected": failure.expected.split("\n"), "actual": failure.actual}
        for label, lines in sides.items():
            for number, line in enumerate(lines):
                say(f"        {'' if number else label:10}", "bold", line)


def _as_json(scenario: Scenario, failures: list[Failure]) -> str:
    result = {
        "id": scenario.id,
        "title": scenario.title,
        "file": scenario.source,
        "line": scenario.line,
        "passed": not failures,
        "expectations": scenario.expectations,
        "failures": [asdict(failure) | {"at": failure.at.isoformat()} for failure in failures],
    }
    return json.dumps(result) + "\n"


def command(
    paths: Annotated[
        list[Path], Argument(metavar="SCENARIO...", help="Files, or folders of .scenario files.")
    ],
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    as_json: o.Json = False,
    no_coach: o.NoCoach = False,
) -> None:
    """Run scenario files, each in a throwaway database, and check their expectations.

    Example: handrail check stories/ --machine order_v2.toml
    """
    given = kind_of(no_coach=no_coach).setup.of(profile, o.machines_of(machines))
    scenarios = [each for path in paths for each in read_scenarios(path, given)]
    out, failed = console(), 0
    for scenario in scenarios:
        failures = asyncio.run(run_scenario(scenario))
        failed += bool(failures)
        if as_json:
            write_output(_as_json(scenario, failures), None)
        else:
            _show(out, scenario, failures)
    if not as_json:
        out.print(f"\n{len(scenarios) - failed} passed, {failed} failed")
    if failed:
        raise Exit(1)
