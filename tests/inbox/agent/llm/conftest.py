import pytest

from tests.fakes.vendors import Vendors


@pytest.fixture(scope="session")
def _vendors_server():
    with Vendors() as server:
        yield server


@pytest.fixture
def vendors(_vendors_server):
    _vendors_server.reset()
    return _vendors_server
