"""A data folder that a release left behind when it was killed with every kind of work in flight.

    python -m tests.operations.in_flight VERSION PYTHON MANAGE_PY

runs that release's `serve`, and writes its database to snapshots/VERSION-in-flight.sql. Never change an
old one. The key comes from the environment, so the database is all that the folder needs.
"""

import re
import sqlite3
import sys
import tempfile
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.e2e.harness import Install
from tests.fakes.model import FakeModel, Say, call
from tests.fakes.receiver import Receiver
from tests.fakes.server import wait_for
from tests.operations.snapshot import FOLDER, KEY_ENV, SECRET

SUFFIX = "-in-flight.sql"
DATABASE = "astrabox.sqlite3"

_MOMENT = re.compile(r"(?<=')\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?(?=')")
_DOWNTIME = timedelta(minutes=15)


def lay_out(dump, home, model, receiver):
    """Write the database as if the kill had just happened, with the addresses of this test's stand-ins."""
    heading, _, sql = dump.read_text().partition("\n")
    shift = _now() - _DOWNTIME - datetime.fromisoformat(heading.removeprefix("-- Killed at "))
    sql = _MOMENT.sub(lambda found: str(datetime.fromisoformat(found[0]) + shift), sql)
    home.mkdir(parents=True)
    with closing(sqlite3.connect(home / DATABASE)) as database:
        database.executescript(sql.replace("<model>", model.url).replace("<receiver>", receiver.url))


def _now():
    return datetime.now(UTC).replace(tzinfo=None)


def _start_work(install, model, receiver, never):
    deployment = install.deploy(
        name="support",
        secret=SECRET,
        attention_policy="proactive",
        channel_config={"callback_url": f"{receiver.url}/replies"},
    )

    def send(key, say, until, **fields):
        (model.verdicts if "room" in fields else model.script).extend([say] if say else [])
        fields = {"message_id": key, "text": key, "sender": key, **fields}
        install.trigger(deployment, **fields).raise_for_status()
        wait_for(until, key, 60)

    question = call("ask_user", questions=[{"title": "Which?", "choices": ["A", "B"]}])
    send("asking", question, lambda: receiver.attempts)
    busy = Say(status=503, headers={"retry-after": "300"})
    send("retrying", busy, lambda: "will be retried" in install.log)
    send("running", Say("Half a reply", gate=never), lambda: not model.script)
    send("queued", None, lambda: True, sender="running")
    send("undecided", Say(gate=never), lambda: model.judged, room="ops", text="why is the VPN undecided?")
    receiver.fail(503, times=1000)
    send("unsent", "Written before the upgrade.", lambda: "was not confirmed" in install.log)


def make(version, *program):
    never = threading.Event()
    with tempfile.TemporaryDirectory() as folder, FakeModel() as model, Receiver() as receiver:
        with Install(folder, model.env | KEY_ENV, cluster=False, fresh=True, program=program) as install:
            install.start()
            _start_work(install, model, receiver, never)
        never.set()
        with closing(sqlite3.connect(Path(folder) / "home" / DATABASE)) as database:
            sql = "\n".join(database.iterdump())
    sql = sql.replace(model.url, "<model>").replace(receiver.url, "<receiver>")
    (FOLDER / f"{version}{SUFFIX}").write_text(f"-- Killed at {_now()}\n{sql}\n")


if __name__ == "__main__":
    make(*sys.argv[1:])
