"""A damaged SQLite file, and a disk with no room."""

import resource
import sqlite3
from contextlib import closing

import httpx2
import pytest

from tests.e2e import blank
from tests.e2e.harness import Install


@pytest.fixture
def install(tmp_path):
    with Install(tmp_path, cluster=False) as install:
        yield install


def test_a_damaged_file_is_named_in_one_line(install):
    blank.copy_to(install.env)
    file = install.folder / "home" / "astrabox.sqlite3"
    with closing(sqlite3.connect(file)) as database:
        [page] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'inbox_alias'").fetchone()
        [size] = database.execute("PRAGMA page_size").fetchone()

    def overwrite(offset):
        with file.open("r+b") as opened:
            opened.seek(offset)
            opened.write(b"\xff" * size)

    overwrite((page - 1) * size)
    assert "astrabox restore" in install.run("doctor", "--json", check=False).stdout

    overwrite(0)
    done = install.run("serve", "--port", install.port, check=False)
    [line] = done.stderr.splitlines()
    assert (done.returncode, str(file) in line, "astrabox restore" in line) == (1, True, True)
    assert line in install.run("backup", "backup.zip", check=False).stderr


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can limit a running process.")
def test_a_server_that_cannot_write_is_not_ready_until_it_can(install):
    server = install.start()
    deployment = install.deploy()

    def readiness():
        return httpx2.get(f"{install.url}/readyz", trust_env=False).json()

    def send(key):
        return install.trigger(deployment, message_id=key, sender="ann", text="lunch?", room="ops")

    assert send("before").status_code == 200
    limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    log_size = (install.folder / "home" / "astrabox.sqlite3-wal").stat().st_size
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (log_size, limits[1]))

    refused = next(key for key in map(str, range(200)) if send(key).status_code == 503)
    assert [readiness().get("reason") for _ in range(2)] == ["cannot_write"] * 2

    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)
    assert readiness() == {"status": "ok"}
    assert send(refused).json()["status"] == "accepted"
    assert send("before").json()["status"] == "duplicate"
