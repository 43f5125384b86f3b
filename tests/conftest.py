"""Fixtures for every test. tests/README.md explains them."""

import gc
import os
import uuid
from contextlib import ExitStack

import pytest
import time_machine
from django.core.cache import cache
from django.db import connection
from django.utils import timezone
from hypothesis import settings as hypothesis_settings
from knox.models import AuthToken
from rest_framework.test import APIClient

from astrabox import plugins
from astrabox.work import runner
from tests.driving import Bot, Worker
from tests.e2e import blank
from tests.factories import UserFactory
from tests.fakes.model import FakeModel
from tests.fakes.receiver import Receiver

pytest.register_assert_rewrite("tests.e2e.hosted_story", "tests.e2e.peer_story", "tests.e2e.harness")
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
gc.set_threshold(20_000)  # As `astrabox` itself runs.

# The code that these test is mostly locks and SQL.
_STORE_PATHS = (
    "tests/astrabox/db/",
    "tests/channels_app/ingress/test_limits.py",
    "tests/channels_app/ingress/test_odd_payloads.py",
    "tests/channels_app/outbox/test_outbox.py",
    "tests/inbox/privacy/",
    "tests/operations/test_doctor.py",
    "tests/operations/test_keys.py",
    "tests/operations/test_watching.py",
)


class JsonClient(APIClient):
    default_format = "json"


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """Start the test database as a copy of a migrated one, which Django is told to keep."""
    name = connection.settings_dict["TEST"]["NAME"]
    if url := os.environ["ASTRABOX_DATABASE_URL"]:
        blank.copy_on_server(url, os.environ["ASTRABOX_REDIS_URL"], name)
        yield True
        blank.drop_on_server(url, name)
    else:
        blank.copy_file(name)
        yield True


@pytest.fixture
def api_for(db):
    def client_of(user):
        client = JsonClient()
        client.credentials(HTTP_AUTHORIZATION=f"Bearer {AuthToken.objects.create(user)[1]}")
        return client

    return client_of


@pytest.fixture
def admin(db):
    return UserFactory(username="admin", is_superuser=True, is_staff=True)


@pytest.fixture
def api(api_for, admin):
    return api_for(admin)


@pytest.fixture
def worker(db, monkeypatch):
    with ExitStack() as travels:
        stand_in = Worker(lambda delta: travels.enter_context(time_machine.travel(timezone.now() + delta)))
        monkeypatch.setattr(runner, "publisher", stand_in)
        can_follow = runner.Work.can_follow
        monkeypatch.setattr(
            runner.Work, "can_follow", lambda kind: stand_in.allows(kind) and can_follow(kind)
        )
        cache.clear()
        yield stand_in


@pytest.fixture(scope="session")
def _model_server():
    with FakeModel() as server:
        yield server


@pytest.fixture
def model(_model_server, settings):
    """The default model, and so the judge's."""
    _model_server.reset()
    settings.MODEL_NAME, settings.MODEL_BASE_URL = "fake", _model_server.base_url
    return _model_server


@pytest.fixture(scope="session")
def _receiver_server():
    with Receiver() as server:
        yield server


@pytest.fixture
def receiver(_receiver_server):
    _receiver_server.reset()
    return _receiver_server


@pytest.fixture
def make_bot(api, worker, model, receiver):
    """Makes an Agent (`agent` holds its fields, or is an ID) and a webhook Deployment, through the API."""

    def created(route, fields):
        response = api.post(f"/api/v1/{route}", fields)
        assert response.status_code == 201, response.json()
        return response.json()

    def make(agent=None, channel_config=None, **fields):
        inbox = uuid.uuid4().hex
        agent_id = (
            agent if isinstance(agent, str) else created("agents", {"name": "nova", **(agent or {})})["id"]
        )
        config = {"callback_url": f"{receiver.url}/{inbox}", **(channel_config or {})}
        fields = {"agent_id": agent_id, "scene": "channel:generic_json", "channel_config": config, **fields}
        return Bot(created("deployments", fields), api, worker, receiver, inbox)

    return make


@pytest.fixture
def bot(make_bot):
    return make_bot()


@pytest.fixture
def install(monkeypatch):
    """Registers a plugin object for one test, as if its entry point had been found."""

    def register(plugin):
        registry = next(each for each in plugins.REGISTRIES if isinstance(plugin, each.base))
        assert registry.problems(plugin) == []
        monkeypatch.setattr(registry, "installed", {**registry.installed, plugin.name: plugin})
        return plugin

    return register


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as `store` the tests at its paths, those that need a cluster, and those that commit."""
    for item in items:
        database = item.get_closest_marker("django_db")
        commits = "transactional_db" in item.fixturenames or (database and database.kwargs.get("transaction"))
        if commits or item.get_closest_marker("cluster") or item.nodeid.startswith(_STORE_PATHS):
            item.add_marker(pytest.mark.store)


def pytest_collection_finish():
    gc.freeze()  # The modules and tests last for the whole run, so the collector need not look at them again.


def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster") and not os.environ.get("ASTRABOX_TEST_DATABASE_URL"):
        pytest.skip("needs PostgreSQL and Redis: run .ci/with-services make test")
