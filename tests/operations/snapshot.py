"""Snapshots of a used database, which every later release must open.

    python -m tests.operations.snapshot VERSION

writes snapshots/VERSION.json: a backup as JSON, whose manifest names the migrations that it was
written at. Make one for each release, and never change an old one.
"""

import base64
import json
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

from tests.e2e.harness import Install
from tests.fakes.model import FakeModel, Say, call, verdict
from tests.fakes.receiver import Receiver
from tests.fakes.server import wait_for

FOLDER = Path(__file__).parent / "snapshots"
KEY_ENV = {"ASTRABOX_ENCRYPTION_KEYS": "a-key-for-snapshots-only"}
SECRET = "whsec_" + "snapshot" * 4

_ROWS_THAT_NO_CHAT_MAKES = """
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission, User
from django.contrib.sessions.backends.db import SessionStore
from channels_app.models import Room, SourceConnection
from deployments import models

deployment = models.Deployment.objects.get(name="support")
user = User.objects.create_user("viewer")
user.groups.add(Group.objects.first())
user.user_permissions.add(Permission.objects.first())
SessionStore().create()
LogEntry.objects.create(user=user, object_repr="support", action_flag=2)
models.Team.objects.create(name="crew")
models.FeatureContext.objects.create(name="billing", when="invoice")
nowhere = "http://127.0.0.1:9"
models.ModelEndpoint.objects.create(name="spare", model_name="m", base_url=nowhere, api_key="model-key")
models.McpServer.objects.create(name="wiki", url=nowhere, secrets={"authorization": "wiki-key"})
models.AccountLink.objects.create(deployment=deployment, participant="ann", user=user)
models.LoginAttempt.objects.create(account="0" * 64, address="127.0.0.1")
models.SentForm.objects.create(digest="0" * 64, led_to="/admin/")
Room.objects.create(title="Lobby").agents.add(deployment.agent)
SourceConnection.objects.create(deployment=deployment, cursor={"offset": 7})
"""


def empty_tables(snapshot):
    return sorted(table for table, count in snapshot["manifest"]["rows"].items() if not count)


def write_backup(snapshot, path):
    with ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(snapshot["manifest"]))
        for name, content in snapshot.items():
            if name.startswith("tables/"):
                archive.writestr(name, "".join(json.dumps(row) + "\n" for row in content))
            elif name.startswith("files/"):
                archive.writestr(name, content)


def _read_backup(path):
    with ZipFile(path) as archive:
        snapshot = {"manifest": json.loads(archive.read("manifest.json"))}
        for name in archive.namelist():
            text = archive.read(name).decode()
            if name != "manifest.json":
                snapshot[name] = (
                    list(map(json.loads, text.splitlines())) if name.startswith("tables/") else text
                )
    return snapshot


def _respond(request):
    if request.is_judge:
        return verdict("printer" in request.last, "about the printer")
    scripted = {
        "ask me": call("ask_user", questions=[{"title": "Which?", "choices": ["A", "B"]}]),
        "delegate": call("assignment_start", title="Survey", brief="Count the desks."),
        "break down": Say(status=401),
    }
    return next((say for cue, say in scripted.items() if cue in request.last), "Noted.")


def _use(install, receiver):
    deployment = install.deploy(
        name="support",
        secret=SECRET,
        attention_policy="proactive",
        unprompted_per_hour=5,
        channel_config={"callback_url": f"{receiver.url}/replies"},
    )

    def send(key, text, replies=1, **fields):
        expected = len(receiver.attempts) + replies
        install.trigger(
            deployment, message_id=key, text=text, **{"sender": "ann", **fields}
        ).raise_for_status()
        wait_for(lambda: len(receiver.attempts) >= expected, key, 60)

    file = {"name": "plan.txt", "media_type": "text/plain", "data": base64.b64encode(b"the plan").decode()}
    send("file", "remember the café ☕", attachments=[file])
    send("chatter", "lunch?", replies=0, room="ops")
    send("judged", "the printer is on fire", room="office")
    send("question", "ask me", sender="bob")
    send("answer", "1", sender="bob")
    send("assignment", "delegate", replies=2, sender="cy")
    send("broken", "break down", sender="di")
    receiver.fail(403)
    send("undelivered", "hello", sender="ed")


def make(version):
    with tempfile.TemporaryDirectory() as folder, FakeModel() as model, Receiver() as receiver:
        model.respond = _respond
        with Install(folder, model.env | KEY_ENV, cluster=False) as install:
            install.start()
            _use(install, receiver)
            install.stop()
            install.run("shell", "-c", _ROWS_THAT_NO_CHAT_MAKES)
            install.run("backup", "backup.zip")
        snapshot = _read_backup(Path(folder) / "backup.zip")
    if empty := empty_tables(snapshot):
        sys.exit(f"Give these tables a row first: {', '.join(empty)}")
    lines = (
        f"{json.dumps(name)}:{json.dumps(each, separators=(',', ':'))}" for name, each in snapshot.items()
    )
    (FOLDER / f"{version}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    make(sys.argv[1])
