import pytest

from tests.handlers.me.living import Host
from tests.handlers.me.people import StandIn
from tests.pages.browsing import browser
from tests.service.running import TOKEN, Service

__all__ = ["browser"]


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


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with Host(str(tmp_path_factory.mktemp("host") / "coach.db")) as started:
        yield started


@pytest.fixture
def name(request):
    return request.node.name
