"""One `serve` for all the end-to-end tests that need no settings of their own."""

import pytest

from tests.e2e import plugins
from tests.e2e.harness import Install
from tests.fakes.model import FakeModel

_WAITS = {"ASTRABOX_LEASE_SECONDS": "6", "ASTRABOX_RETRY_FIRST_SECONDS": "0.05"}


@pytest.fixture(scope="session")
def _shared_model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def server_model(_shared_model):
    """The default model of `server`, with nothing scripted."""
    _shared_model.reset()
    return _shared_model


@pytest.fixture(scope="session")
def server(tmp_path_factory, _shared_model):
    """A running install. A test makes its own Agents and Deployments, and leaves it running."""
    env = _WAITS | _shared_model.env | plugins.write(tmp_path_factory.mktemp("plugins"))
    with Install(tmp_path_factory.mktemp("shared"), env) as install:
        install.start()
        yield install
