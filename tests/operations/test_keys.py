import os
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from astrabox.signals import preparing
from deployments.encryption import keys
from deployments.models import Deployment
from tests.factories import DeploymentFactory

CREDENTIALS = {"token": "a-platform-token"}

pytestmark = pytest.mark.usefixtures("data_folder", "db")


def stored(deployment):
    return Deployment.objects.get(pk=deployment.pk).credentials


def test_the_key_file_is_rotated_and_the_old_key_dropped_in_a_second_step(command):
    deployment = DeploymentFactory(credentials=CREDENTIALS)
    [old] = keys.ring()
    assert command("rotate_keys", "--dry-run")["secrets"] == 3
    assert keys.ring() == [old]

    assert "--drop-old" in command("rotate_keys", text=True)
    new = keys.active_key()
    assert keys.ring() == [new, old]
    command("rotate_keys", "--drop-old")
    assert keys.ring() == [new]
    assert stored(deployment) == CREDENTIALS
    assert Deployment.objects.get().revision == deployment.revision
    assert keys.key_file().stat().st_mode & 0o077 == 0


def test_keys_from_the_environment_are_rotated_once_the_server_has_the_new_one(command, settings):
    settings.ENCRYPTION_KEYS = ["the-old-key"]
    preparing.send(None)
    deployment = DeploymentFactory(credentials=CREDENTIALS)
    with pytest.raises(CommandError, match="Put a new key in front"):
        command("rotate_keys")
    settings.ENCRYPTION_KEYS = ["the-new-key", "the-old-key"]
    with pytest.raises(CommandError, match="started without the new key"):
        command("rotate_keys")

    preparing.send(None)
    assert command("rotate_keys")["new_key"]
    settings.ENCRYPTION_KEYS = ["the-new-key"]
    assert stored(deployment) == CREDENTIALS
    assert not keys.key_file().exists()


def test_a_new_key_behind_the_old_one_is_not_taken_for_a_rotation(command, settings):
    settings.ENCRYPTION_KEYS = ["the-old-key"]
    preparing.send(None)
    settings.ENCRYPTION_KEYS = ["the-old-key", "the-new-key"]
    shown = command("rotate_keys", text=True)
    assert "A new key goes in front" in shown
    assert "keep only the first key" in shown


def test_the_key_file_is_not_rotated_under_a_server_that_does_not_read_it(command, settings):
    deployment = DeploymentFactory(credentials=CREDENTIALS)
    settings.ENCRYPTION_KEYS = servers = keys.ring()
    preparing.send(None)
    settings.ENCRYPTION_KEYS = []
    with pytest.raises(CommandError, match="Run this with the server's settings"):
        command("rotate_keys")
    settings.ENCRYPTION_KEYS = servers
    assert stored(deployment) == CREDENTIALS


def test_another_user_does_not_take_the_key_file_from_the_server(command, monkeypatch):
    before = keys.active_key(), keys.ring()
    monkeypatch.setattr(os, "geteuid", lambda: keys.key_file().stat().st_uid + 1)
    with pytest.raises(CommandError, match="Run this as the user who owns"):
        command("rotate_keys")
    assert (keys.active_key(), keys.ring()) == before


def test_a_new_key_is_on_the_disk_before_the_database_names_it(command, monkeypatch, data_folder):
    old, synced = keys.active_key(), {}
    monkeypatch.setattr(os, "fsync", lambda fd: synced.update({os.fstat(fd).st_ino: keys.active_key()}))
    command("rotate_keys")
    assert synced == {keys.key_file().stat().st_ino: old, data_folder.stat().st_ino: old}


@pytest.mark.parametrize("wrong", [None, b"", b"another-key\n", b"\xff\xfe"])
def test_a_lost_or_wrong_key_overwrites_nothing(command, wrong):
    deployment = DeploymentFactory(credentials=CREDENTIALS)
    path, right = keys.key_file(), keys.key_file().read_bytes()
    path.unlink()
    if wrong is not None:
        path.write_bytes(wrong)
    for attempt in (lambda: preparing.send(None), lambda: command("rotate_keys")):
        with pytest.raises(keys.EncryptionKeyError, match="Put it back"):
            attempt()
    assert (path.read_bytes() if path.exists() else None) == wrong
    path.write_bytes(right)
    assert stored(deployment) == CREDENTIALS


@pytest.mark.parametrize("form", ["json", "xml", "yaml"])
def test_dumpdata_holds_no_secret(api, form):
    deployment = DeploymentFactory(credentials=CREDENTIALS)
    token = api._credentials["HTTP_AUTHORIZATION"].split()[1]
    out = StringIO()
    call_command("dumpdata", format=form, stdout=out)
    assert deployment.name in out.getvalue()
    for secret in (CREDENTIALS["token"], deployment.secret, deployment.agent.secret, token, *keys.ring()):
        assert secret not in out.getvalue()
