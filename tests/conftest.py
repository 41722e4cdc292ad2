import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
