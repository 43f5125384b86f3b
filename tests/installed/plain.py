"""A new environment that holds only AstraBox and its dependencies, and a message sent through it."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.e2e.harness import ROOT, Install
from tests.fakes.server import wait_for

STORES = {False: "SQLite", True: "PostgreSQL and Redis"}
"""By `Install.cluster`."""

_PINNED = ("--constraint", ROOT / "constraints.txt")


class Environment:
    """An empty virtual environment in `folder`."""

    def __init__(self, folder):
        self.folder, self.python = folder, folder / "env/bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)

    def uv(self, *arguments):
        subprocess.run([ROOT / ".ci/uv", *arguments, "--python", self.python], cwd=self.folder, check=True)

    def install(self, source):
        """Install with uv, which fetches the dependencies much sooner than pip."""
        self.uv("pip", "install", *_PINNED, source)

    def install_with_pip(self, source):
        self.install("pip")
        command = [self.python, "-m", "pip", "install", "--quiet", "--no-compile", *_PINNED, source]
        subprocess.run(command, cwd=self.folder, check=True)

    @contextmanager
    def serving(self, *, cluster, env=None):
        """Start this environment's `astrabox serve` on an empty store. A failure prints its log."""
        folder = tempfile.mkdtemp(dir=self.folder)
        program = [self.python.with_name("astrabox")]
        env = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
        with Install(folder, env, cluster=cluster, fresh=True, program=program) as install:
            install.start()
            try:
                yield install
            except Exception:
                print(install.log, file=sys.stderr)
                raise
            assert install.stop() == [0], install.log


@contextmanager
def new_environment():
    with tempfile.TemporaryDirectory(prefix="astrabox-plain-") as folder:
        yield Environment(Path(folder))


def ask(install, receiver, text, timeout=60, **agent):
    """Post `text` to a new Agent's trigger route. Returns the message, once its callback has the reply."""
    receiver.reset()
    deployment = install.deploy(agent=agent, channel_config={"callback_url": f"{receiver.url}/replies"})
    install.trigger(deployment, sender="ann", text=text).raise_for_status()
    [posted] = wait_for(receiver.accepted, "the reply", timeout)
    [message] = install.messages(deployment)
    assert (posted["type"], message["outcome"]) == ("reply", "answered"), (posted, message)
    assert posted["text"] == message["reply"]
    return message
