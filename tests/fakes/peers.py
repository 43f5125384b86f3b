"""Runs the real servers that .ci/install-peers installs, each once for a whole test run."""

import atexit
import os
import subprocess
import tempfile
from pathlib import Path

import httpx2
import pytest

from tests.fakes.server import wait_for

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "astrabox-tests"


def peer_home(name, installer=".ci/install-peers"):
    """The folder that a peer is installed in. CI must have it; elsewhere the test is skipped."""
    home = CACHE / name
    if not (home / "installed").exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"The {name} server is not installed. Run {installer}.")
    return home


def peer_python(name):
    return peer_home(name) / "bin" / "python"


def scratch_folder():
    folder = tempfile.TemporaryDirectory(prefix="astrabox-peer-")
    atexit.register(folder.cleanup)
    return Path(folder.name)


class PeerProcess:
    """Returns once `ready_url` answers. It ends with the test run at the latest."""

    def __init__(self, command, folder, ready_url):
        self._log = folder / "output.log"
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        atexit.register(self.stop)
        with httpx2.Client() as client:
            wait_for(lambda: self._answers(client, ready_url), f"{ready_url} to answer", timeout=180)

    def _answers(self, client, url):
        assert self._process.poll() is None, f"The server ended:\n{self._log.read_text()[-3000:]}"
        try:
            return client.get(url).is_success
        except httpx2.TransportError:
            return False

    def stop(self):
        self._process.kill()
        self._process.wait()
