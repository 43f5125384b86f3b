"""Starts `astrabox` as a fork of a process that has imported the large libraries, which saves it seconds.

The fork reads its own settings, loads Django's apps and the plugins, and takes signals as any process does.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# None of these reads Django's settings or an install's environment as it is imported.
_LIBRARIES = [
    "aiohttp",
    "astrabox.plugins",
    "celery.app.base",
    "celery.beat",
    "celery.worker.consumer",
    "cryptography.fernet",
    "django.contrib.admin",
    "django.core.management",
    "django.test",
    "genai_prices.data",
    "httpx2",
    "markdown_it",
    "openai.resources.chat",
    "psycopg",
    "pydantic_ai.models.ollama",
    "redis.asyncio",
    "requests",
    "rich.console",
    "uvicorn",
    "uvloop",
    "websockets.asyncio.client",
    "yaml",
]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, *_LIBRARIES])


class Fork:
    """A running `astrabox`, with the methods of `subprocess.Popen` that tests use. Output goes to files."""

    def __init__(self, arguments, *, env, cwd, stdout, stderr):
        self.args = arguments
        self._process = _CONTEXT.Process(
            target=_main, args=(arguments, env, cwd, stdout, stderr), daemon=True
        )
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def kill(self):
        self._process.kill()


def run(arguments, *, env, cwd, timeout):
    """Run a command to its end, as `subprocess.run` does when it captures text."""
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        fork = Fork(arguments, env=env, cwd=cwd, stdout=stdout, stderr=stderr)
        try:
            code = fork.wait(timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(arguments, code, stdout.read_text(), stderr.read_text())


def _main(arguments, env, cwd, stdout, stderr):
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with path.open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update({"GLIBC_TUNABLES": "", **env})  # Without it, `serve` would start itself anew.
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["astrabox", *arguments]

    from astrabox.cli import main

    main()
