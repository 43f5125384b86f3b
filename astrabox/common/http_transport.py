"""Carries httpx2's requests over aiohttp's connections, which take far less CPU than its own.

The kind of error matters: `ConnectError` and `ConnectTimeout` promise that nothing was sent, so a
reply may be posted again. Every other failure leaves that unknown.
"""

import asyncio
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp
import httpx2
from yarl import URL

_HEADER_BYTES = 100 * 1024
_MOST_HEADERS = 1000

_ERRORS: dict[type[Exception], type[httpx2.TransportError]] = {
    aiohttp.ConnectionTimeoutError: httpx2.ConnectTimeout,
    aiohttp.ClientConnectorError: httpx2.ConnectError,
    aiohttp.NonHttpUrlClientError: httpx2.UnsupportedProtocol,
    TimeoutError: httpx2.ReadTimeout,
    ValueError: httpx2.LocalProtocolError,  # An address or a header that cannot be sent.
    OSError: httpx2.ReadError,
    aiohttp.ClientError: httpx2.RemoteProtocolError,
    aiohttp.http.HttpProcessingError: httpx2.RemoteProtocolError,
}
"""The first that matches applies."""


class _Connections(aiohttp.TCPConnector):
    def __del__(self, *_: object) -> None:
        """Log no error over connections that are still open when the process ends."""


class AiohttpTransport(httpx2.AsyncBaseTransport):
    """Sends `httpx2` requests through aiohttp, on one event loop.

    The server's lasts as long as the process, and is never closed.
    """

    def __init__(self, keepalive_seconds: float) -> None:
        self._session = aiohttp.ClientSession(
            connector=_Connections(
                limit=0, keepalive_timeout=keepalive_seconds, ssl=httpx2.create_ssl_context()
            ),
            # httpx2 has chosen the headers, and will unpack the answer.
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[_only_once],
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
            max_headers=_MOST_HEADERS,
        )
        weakref.finalize(self, self._session.detach)

    async def aclose(self) -> None:
        await self._session.close()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        seconds, body = request.extensions["timeout"], await request.aread()
        request.headers.pop("transfer-encoding", None)  # A streamed body has been read, and gets a length.
        # aiohttp has no limit for writing, so all the steps up to the answer's headers share one.
        steps = [seconds[step] for step in ("connect", "write", "read")]
        with _as_httpx_errors():
            async with asyncio.timeout(None if None in steps else sum(steps)):
                response = await self._session.request(
                    request.method,
                    URL(str(request.url), encoded=True).with_user(None),
                    headers=request.headers.multi_items(),
                    data=body or None,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=seconds["connect"], sock_read=seconds["read"]),
                )
        reason = {"reason_phrase": (response.reason or "").encode("ascii", "ignore")}
        return httpx2.Response(
            response.status, headers=response.raw_headers, stream=_Body(response), extensions=reason
        )


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for data in self._response.content.iter_any():
                yield data

    async def aclose(self) -> None:
        self._response.release()


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Hide a broken connection from aiohttp, which would send a PUT or a DELETE a second time."""
    with _as_httpx_errors():
        return await send(request)


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    """Raise httpx2's error in place of aiohttp's, whose text may quote an address with a token in it."""
    try:
        yield
    except tuple(_ERRORS) as error:
        kind = next(ours for theirs, ours in _ERRORS.items() if isinstance(error, theirs))
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        raise kind(str(cause)) from None
