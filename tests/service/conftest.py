import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.service.running import TOKEN, Service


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


@pytest.fixture(scope="module")
def browser(unavailable):
    chromium = shutil.which("chromium") or unavailable("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
