"""tests/e2e/test_bad_storage.py has a server whose writes are refused."""

import shutil
from types import SimpleNamespace

import pytest
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection


def test_a_full_disk_shows_before_any_write_has_failed(client, db, settings, monkeypatch):
    settings.EMBEDDED = True
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=4096))
    assert client.get("/readyz").json()["reason"] == "cannot_write"


@pytest.mark.store
def test_readiness_writes_only_after_a_write_was_refused(client, bot):
    def no_room(execute, sql, *rest):
        if sql.startswith("INSERT"):
            raise OperationalError("could not extend file: No space left on device")
        return execute(sql, *rest)

    assert client.get("/readyz").status_code == 200
    with connection.execute_wrapper(no_room):
        assert client.get("/readyz").status_code == 200
        assert bot.post("hello").status_code == 503
        assert client.get("/readyz").json()["reason"] == "cannot_write"
    assert client.get("/readyz").status_code == 200
    assert not Session.objects.exists()
