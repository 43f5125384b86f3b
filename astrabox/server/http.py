"""Hands HTTP requests to WSGI once their bodies have arrived, within the size limit."""

import asyncio
import io
import json
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from typing import Any

from a2wsgi.wsgi import build_environ
from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler

from astrabox.common import limits

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_THREADS = 16
_TRIGGER = re.compile(r"/api/v1/deployments/[0-9a-f-]{36}/trigger")
_TAKES_UPLOADS = re.compile(r"/admin/.*|/api/v1/knowledge-bases/[0-9]+/documents|/api/v1/turns/.*")


class _TooLarge(Exception):
    pass


class _Disconnected(Exception):
    pass


class _PlatformHandler(WSGIHandler):
    """A WSGI handler without middleware, since a platform has no session, cookie or page to protect."""

    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware, self._template_response_middleware, self._exception_middleware = [], [], []  # type: ignore[var-annotated]
        self._middleware_chain = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]


class _Lane:
    """A WSGI handler with threads of its own. The first request builds it, which keeps start-up short."""

    def __init__(self, handler: type[WSGIHandler], name: str, threads: int) -> None:
        self._handler = cache(handler)
        self._threads = ThreadPoolExecutor(threads, name)

    async def answer(self, scope: Any, body: bytes) -> tuple[Message, bytes]:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._answer, scope, body)

    def _answer(self, scope: Any, body: bytes) -> tuple[Message, bytes]:
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            start["status"] = int(status[:3])
            start["headers"] = [
                (name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers
            ]

        environ = {**build_environ(scope, io.BytesIO(body)), "CONTENT_LENGTH": str(len(body))}  # type: ignore[arg-type]
        with closing(self._handler()(environ, start_response)) as response:
            content = b"".join(response)
            if "Content-Length" not in response and start["status"] not in (204, 304):
                start["headers"].append((b"Content-Length", b"%d" % len(content)))
        return start, content


class HttpApplication:
    """Buffers each body, so a slow sender holds no thread and a chunked one gets a length.

    Triggers have a lane to themselves, so a slow console page delays no acknowledgement.
    """

    def __init__(self) -> None:
        self._triggers = _Lane(_PlatformHandler, "trigger", _THREADS)
        self._others = _Lane(WSGIHandler, "web", _THREADS)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        limit = limits.BODY_BYTES + (limits.FILE_BYTES if _TAKES_UPLOADS.fullmatch(scope["path"]) else 0)
        try:
            body = await _read_body(receive, limit)
        except _Disconnected:
            return
        except _TooLarge:
            await _refuse(send, limit)
            return
        lane = self._triggers if _TRIGGER.fullmatch(scope["path"]) else self._others
        start, content = await lane.answer(scope, body)
        await send(start)
        await send({"type": "http.response.body", "body": content})


async def _read_body(receive: Receive, limit: int) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _Disconnected
        body += message.get("body", b"")
        if len(body) > limit:
            raise _TooLarge
        if not message.get("more_body"):
            return bytes(body)


async def _refuse(send: Send, limit: int) -> None:
    problem = f"The request body is larger than the limit of {limit // limits.MIB} MiB."
    body = json.dumps({"code": "BODY_TOO_LARGE", "message": problem}).encode()
    await send(
        {"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"application/json")]}
    )
    await send({"type": "http.response.body", "body": body})
