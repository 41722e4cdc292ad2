import pytest

from handrail.handlers.storage.schema import SCHEMA
from handrail.persistence.locations import store_at
from tests.postgres.cluster import cluster  # noqa: F401


@pytest.fixture
async def store(postgres_url):
    opened = store_at(postgres_url, SCHEMA)
    await opened.open()
    yield opened
    await opened.close()
