"""Runs every scenario file. A rule that no store could change runs in memory, which is quicker."""

import re
from pathlib import Path

import pytest

from tests.checks.playing import read_scenarios, run_scenario

HERE = Path(__file__).parent
ACCEPTANCE = read_scenarios(HERE / "acceptance")
RULES = read_scenarios(HERE / "rules")


def leans_on_the_store(scenario):
    return any(re.search(r"\brows? in\b|^restart|^down", step.text) for step in scenario.steps)


def cases(scenarios):
    return pytest.mark.parametrize("scenario", scenarios, ids=lambda scenario: scenario.id)


async def check(scenario, database=None):
    if failures := await run_scenario(scenario, database):
        lines = [
            line
            for each in failures
            for line in (f"{scenario.source}:{each.line}: {each.expected}", *each.actual)
        ]
        pytest.fail("\n".join(lines), pytrace=False)


@cases(ACCEPTANCE)
async def test_acceptance(scenario, database):
    await check(scenario, database)


@cases([each for each in RULES if leans_on_the_store(each)])
async def test_rule_about_what_is_stored(scenario, database):
    await check(scenario, database)


@cases([each for each in RULES if not leans_on_the_store(each)])
async def test_rule(scenario):
    await check(scenario)
