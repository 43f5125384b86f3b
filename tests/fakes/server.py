"""Runs a fake's ASGI app on loopback, and waits for things to happen."""

import asyncio
import os
import socket
import tempfile
import threading
import time
from concurrent.futures import Future
from itertools import chain
from pathlib import Path

import uvicorn
from filelock import FileLock

_PORTS = range(20_000, 32_000)
_LAST_PORT = Path(tempfile.gettempdir()) / f"astrabox_last_port_{os.getuid()}"


class _PromptServer(uvicorn.Server):
    """Stops at once. Uvicorn's own loop and shutdown each sleep, which would cost every test 0.2 s."""

    def __init__(self, config):
        super().__init__(config)
        self.stop = Future()

    async def main_loop(self):
        await asyncio.wrap_future(self.stop)

    async def shutdown(self, sockets=None):
        for listener in self.servers:
            listener.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await self.lifespan.shutdown()


class LoopbackServer:
    """Serves `app` from a thread while it is used as a context manager. `url` has no trailing slash."""

    def __init__(self, app, port=0):
        self._socket = socket.create_server(("127.0.0.1", port), backlog=1024)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = uvicorn.Config(app, log_config=None, log_level="critical")
        self._server = _PromptServer(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)

    def __enter__(self):
        self._thread.start()
        wait_for(lambda: self._server.started, "the fake to start")
        return self

    def __exit__(self, *exc_info):
        self._server.stop.set_result(None)
        self._thread.join(5)
        self._socket.close()


def free_port():
    """A port for a server that binds it later, or again after a restart.

    Test processes take these in turn from a range that the system never hands out, so none gets another's.
    """
    with FileLock(f"{_LAST_PORT}.lock"):
        last = int(_LAST_PORT.read_text() or 0) if _LAST_PORT.exists() else 0
        port = next(filter(_is_free, chain(range(max(last + 1, _PORTS.start), _PORTS.stop), _PORTS)))
        _LAST_PORT.write_text(str(port))
    return port


def _is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def wait_for(condition, what, timeout=60):
    """The first truthy value of `condition()`. The timeout only ends a test that would hang."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.2)
    return value
