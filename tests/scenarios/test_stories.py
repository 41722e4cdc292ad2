"""Runs every scenario file. A rule that no store could change runs in memory, which is quicker."""

import re
from pathlib import Path

import pytest

from handrail.scenarios import read_scenarios, run_scenario

HERE = Path(__file__).parent
ACCEPTANCE = read_scenarios(HERE / "acceptance")
RULES = read_scenarios(HERE / "rules")

CASES_IN_GROUP = {
    "FM1": 5, "FM2": 3, "FM3": 5, "FM4": 3, "FM5": 3, "FM6": 3, "FM7": 3, "FM8": 3, "FM9": 5,
    "FMX": 4, "ID": 7, "PU": 2, "LIV": 8, "CAL": 8,
}  # fmt: skip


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


def test_every_acceptance_case_has_a_scenario():
    wanted = {
        f"{group}.{n}" for group, cases in CASES_IN_GROUP.items() for n in range(1, cases + 1)
    }
    assert sum(case.startswith("FM") for case in wanted) == 37
    assert {scenario.id for scenario in ACCEPTANCE} == wanted
