import pytest

from tests.handlers.me.people import StandIn
from tests.service.running import TOKEN, Service


@pytest.fixture(scope="session")
def stand_in():
    with StandIn() as server:
        yield server


@pytest.fixture(scope="session")
def service(tmp_path_factory, stand_in):
    """It knows no push service but the stand-in, so no test can reach a real one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HANDRAIL_PUSH_SERVICES", stand_in.url)
        started = Service(tmp_path_factory.mktemp("me"), token=TOKEN)
    with started:
        yield started


@pytest.fixture
def name(request):
    return request.node.name
