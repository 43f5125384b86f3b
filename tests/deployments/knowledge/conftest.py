import pytest

from deployments.knowledge import embedding
from tests.deployments.knowledge.support import Library
from tests.fakes.embeddings import KEY, FakeEmbeddings
from tests.fakes.site import FakeSite


@pytest.fixture
def library(api, worker):
    return Library(api, worker)


@pytest.fixture(scope="session")
def _embeddings_server():
    with FakeEmbeddings() as server:
        yield server


@pytest.fixture
def embeddings(_embeddings_server, settings):
    _embeddings_server.reset()
    settings.EMBEDDING_MODEL_NAME, settings.EMBEDDING_API_KEY = "fake", KEY
    settings.EMBEDDING_BASE_URL = _embeddings_server.base_url
    embedding._embedder.cache_clear()
    return _embeddings_server


@pytest.fixture(scope="session")
def _site_server():
    with FakeSite() as server:
        yield server


@pytest.fixture
def site(_site_server):
    _site_server.reset()
    return _site_server
