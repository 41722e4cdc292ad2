import gc
import os
import uuid
from pathlib import Path

import pytest
import structlog
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)


def pytest_collection_finish():
    """Otherwise each full collection of garbage walks every module and every test."""
    gc.freeze()
    gc.set_threshold(20_000)


settings.load_profile("seeded")
# Hundreds of tests start a process, and without cached bytecode each would compile Handrail anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def _logs_as_they_were():
    """Capturing logs leaves structlog set up, which sends a later test's to its output."""
    yield
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test that lacks something on this machine. In CI that is a failure."""

    def report(reason):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return report


@pytest.fixture(scope="session")
def real_data(unavailable):
    """The folder of other people's files, which the project may read but not hold."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HANDRAIL_TEST_DATA", default))
    if not folder.is_dir():
        unavailable("no real sample files: set HANDRAIL_TEST_DATA")
    return folder


@pytest.fixture
def postgres_url(unavailable):
    """An empty schema of its own, in the database that HANDRAIL_TEST_POSTGRES names."""
    server = os.environ.get("HANDRAIL_TEST_POSTGRES")
    if not server:
        unavailable("no PostgreSQL: set HANDRAIL_TEST_POSTGRES to a postgresql:// URL")
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """Where a controller can keep a new database, once for each store."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "coach.db")
