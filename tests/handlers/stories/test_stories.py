"""Runs every scenario file. A rule that no store could change runs in memory, which is quicker."""

import os
import re
import uuid
from pathlib import Path

import psycopg
import pytest

from tests.checks.playing import read_scenarios, run_scenario

HERE = Path(__file__).parent
ACCEPTANCE = read_scenarios(HERE / "acceptance")
RULES = read_scenarios(HERE / "rules")


def leans_on_the_store(scenario):
    return any(re.search(r"\brows? in\b|^restart|^down", step.text) for step in scenario.steps)


def cases(scenarios):
    return pytest.mark.parametrize("scenario", scenarios, ids=lambda scenario: scenario.id)


@pytest.fixture(scope="module")
def kept_schema(unavailable):
    """Making the tables takes PostgreSQL as long as most stories do, so the stories share them."""
    server = os.environ.get("HANDRAIL_TEST_POSTGRES") or unavailable("no HANDRAIL_TEST_POSTGRES")
    schema = f"stories_{uuid.uuid4().hex}"
    url = f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schema}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield url, connection
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, scenario):
    """With none, a story runs on SQLite, as under `handrail check`."""
    if request.param == "sqlite":
        return None
    if scenario.program.own:  # a database never forgets a machine
        return request.getfixturevalue("postgres_url")
    url, connection = request.getfixturevalue("kept_schema")
    tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    for table in {name for (name,) in tables} - {"handrail_store", "profiles"}:
        connection.execute(f"DELETE FROM {table}")
    return url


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
