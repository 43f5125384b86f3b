"""What the fakes of Slack and Discord share: scripted faults, strictness, and sockets fed from a test."""

import asyncio
import contextlib
import json
import threading
import time
from collections import defaultdict, deque

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.websockets import WebSocketDisconnect

from tests.fakes.server import LoopbackServer
from tests.paths import PUBLIC_DATA

DATA = PUBLIC_DATA / "platforms"


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Refused(Exception):
    def __init__(self, response):
        self.response = response


class DroppedConnection(Response):
    """Promises a body and hangs up."""

    async def __call__(self, scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"9")]})


class FakePlatform:
    """A context manager that fails on exit if the client broke one of the platform's rules."""

    def __init__(self, routes):
        self.violations = []
        self.calls = []
        self.lock = threading.RLock()
        self._faults = defaultdict(deque)
        self._throttled_until = {}
        self._throttle_next = {}
        self._server = LoopbackServer(Starlette(routes=routes))
        self.url = self._server.url
        self.socket_url = self.url.replace("http", "ws")

    def __enter__(self):
        self._server.__enter__()
        return self

    def __exit__(self, *exc_info):
        self._server.__exit__(*exc_info)
        assert self.violations == []

    def script(self, operation, *faults):
        """The next calls of `operation` get these responses. None lets one call through."""
        self._faults[operation].extend((fault, False) for fault in faults)

    def fail_after_storing(self, operation, response):
        self._faults[operation].append((response, True))

    def drop_after_storing(self, operation):
        self.fail_after_storing(operation, DroppedConnection())

    def recover(self, operation):
        with self.lock:
            self._faults[operation].clear()

    def throttle(self, channel, seconds):
        """Answer the next post to `channel` with 429. Posting again too early is a violation."""
        self._throttle_next[channel] = seconds

    def count(self, operation):
        return sum(name == operation for name, _ in self.calls)

    def _serve(self, operation, arguments, handler):
        with self.lock:
            self.calls.append((operation, arguments))
            fault, stores = self._faults[operation].popleft() if self._faults[operation] else (None, True)
            if fault and not stores:
                return fault
            try:
                response = handler()
            except Refused as refusal:
                return refusal.response
            return fault or response

    def _seconds_to_wait(self, channel):
        if seconds := self._throttle_next.pop(channel, None):
            self._throttled_until[channel] = time.monotonic() + seconds
            return seconds
        seconds = max(self._throttled_until.get(channel, 0) - time.monotonic(), 0)
        if seconds:
            self.violations.append(f"posted to {channel} before Retry-After had passed")
        return seconds


class Peer:
    """The server's end of a WebSocket. Any thread may `send` a frame or `close` it."""

    def __init__(self, socket):
        self._socket = socket
        self._loop = asyncio.get_running_loop()
        self._outbox = asyncio.Queue()
        self.close_code = None

    def send(self, frame):
        self._loop.call_soon_threadsafe(self._outbox.put_nowait, frame)

    def close(self, code):
        self.send(code)

    async def run(self, on_frame):
        writer = asyncio.create_task(self._write())
        try:
            while True:
                on_frame(json.loads(await self._socket.receive_text()))
        except WebSocketDisconnect as closed:
            self.close_code = closed.code
        except RuntimeError:
            pass  # This end closed it.
        finally:
            writer.cancel()

    async def _write(self):
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            while not isinstance(frame := await self._outbox.get(), int):
                await self._socket.send_text(frame if isinstance(frame, str) else json.dumps(frame))
            await self._socket.close(frame)
