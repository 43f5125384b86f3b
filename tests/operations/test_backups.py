"""Backing up and restoring in the test's process. tests/e2e/test_operations.py adds a running server."""

import base64
import json
import shutil
from zipfile import ZipFile

import pytest
from django.core.management import CommandError

from astrabox.operations.tables import Schema
from deployments.encryption import keys
from inbox.models import Attachment

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("data_folder")]


def send_file(bot, text):
    file = {"name": "note.txt", "media_type": "text/plain", "data": base64.b64encode(text.encode()).decode()}
    return bot.send("café ☕", attachments=[file])


def everything(folder):
    """Every row and stored file, apart from the audit log, which records the restore."""
    tables = (table for table in Schema.of_database().tables if table.name != "deployments_auditentry")
    files = {path.name: path.read_bytes() for path in (folder / "files").glob("*/*")}
    return {table.name: list(table.read()) for table in tables}, files


def altered(backup, member, change):
    with ZipFile(backup) as whole, ZipFile(backup.with_name("altered.zip"), "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, change(whole.read(name)) if member in name else whole.read(name))
    return copy.filename


@pytest.fixture
def backup(command, bot, tmp_path):
    send_file(bot, "the old file")
    assert "keys are inside" in command("backup", tmp_path / "backup.zip", text=True)
    return tmp_path / "backup.zip"


def test_a_restore_brings_back_every_row_file_and_key(command, backup, bot, data_folder):
    before = everything(data_folder)
    shutil.rmtree(data_folder / "files")
    send_file(bot, "a later file")
    command("rotate_keys")
    command("rotate_keys", "--drop-old")

    command("restore", backup, "--force")

    assert everything(data_folder) == before
    assert Attachment.objects.get().file.read() == b"the old file"
    assert bot.send("and now?").outcome == "answered"


def test_a_refused_restore_changes_nothing(command, backup, bot, data_folder):
    def refusal(*arguments):
        with pytest.raises(CommandError, match="Nothing has been changed") as refused:
            command("restore", *arguments)
        return str(refused.value)

    def from_the_future(manifest):
        return json.dumps(json.loads(manifest) | {"migrations": {"inbox": "9999_later"}})

    send_file(bot, "a later file")
    before = everything(data_folder)
    backup.with_name("short.zip").write_bytes(backup.read_bytes()[:-500])

    assert "--force" in refusal(backup)
    assert "No such file" in refusal(backup.with_name("none.zip"), "--force")
    assert "damaged" in refusal(backup.with_name("short.zip"), "--force")
    assert "damaged" in refusal(altered(backup, "inbox_turn", lambda rows: b""), "--force")
    assert "newer AstraBox" in refusal(altered(backup, "manifest", from_the_future), "--force")
    # Sound as a file, but its Deployment names an Agent that is not there. That shows only at the very end.
    orphans = altered(
        backup, "deployments_agent", lambda rows: rows.replace(bot.agent_id.encode(), b"0" * 32)
    )
    assert "database refused" in refusal(orphans, "--force")
    assert command("restore", backup, "--force", "--dry-run")["files"] == 1
    assert everything(data_folder) == before


def test_a_backup_without_keys_is_restored_only_where_the_key_is(command, bot, tmp_path):
    bare = tmp_path / "bare.zip"
    assert "NOT inside" in command("backup", bare, "--without-keys", text=True)
    with ZipFile(bare) as archive:
        assert not any(keys.active_key().encode() in archive.read(name) for name in archive.namelist())
    command("restore", bare, "--force", "--dry-run")
    keys.key_file().unlink()
    with pytest.raises(CommandError, match="Add the encryption key"):
        command("restore", bare, "--force")


def test_a_backup_is_private_and_replaces_no_file_unasked(command, backup):
    before = backup.read_bytes()
    with pytest.raises(CommandError, match="add --force"):
        command("backup", backup)
    command("backup", backup, "--force", "--dry-run")
    assert (backup.read_bytes(), backup.stat().st_mode & 0o077) == (before, 0)
    assert sorted(path.name for path in backup.parent.iterdir()) == ["backup.zip", "home"]
