import pytest

from tests.pages.browsing import browser
from tests.service.running import TOKEN, Service

__all__ = ["browser"]


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """A service with no token."""
    with Service(tmp_path_factory.mktemp("local")) as service:
        yield service


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service with a token, whose `http` is the operator."""
    with Service(tmp_path_factory.mktemp("guarded"), token=TOKEN) as service:
        yield service


@pytest.fixture
def name(request):
    """A subject that no other test has."""
    return request.node.name[:200].replace("/", "_")
