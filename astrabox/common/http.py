"""Outgoing HTTP for adapters and runtimes: one client, and failures sorted by whether to retry."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.request import getproxies

import httpx2

from astrabox.common.http_transport import AiohttpTransport
from astrabox.seams.channel import (
    AttachmentRefusedError,
    PermanentDeliveryError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)

UPLOAD_TIMEOUT = httpx2.Timeout(120, connect=5)

_MAX_REDIRECTS = 5
# Servers commonly drop idle connections after 5 s; reusing one then would look like a lost send.
_KEEPALIVE_SECONDS = 4
_NEVER_LEFT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)

_clients: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}


class DownloadInterruptedError(AttachmentRefusedError, TransientDeliveryError):
    """A file was not fetched, and a later attempt may work."""


class FileTooLargeError(AttachmentRefusedError):
    """A file is larger than the caller allows."""


def client() -> httpx2.AsyncClient:
    """The running event loop's client. It follows no redirect and keeps no cookie."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        for ended in [each for each in list(_clients) if each.is_closed()]:
            _clients.pop(ended, None)
        _clients[loop] = httpx2.AsyncClient(
            timeout=httpx2.Timeout(20, connect=5),
            # httpx2 honours the environment's proxies only with a transport of its own.
            transport=None if getproxies().keys() - {"no"} else AiohttpTransport(_KEEPALIVE_SECONDS),
            limits=httpx2.Limits(
                max_connections=None, max_keepalive_connections=64, keepalive_expiry=_KEEPALIVE_SECONDS
            ),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            headers={"user-agent": "AstraBox"},
        )
    return _clients[loop]


def check_url(name: str, value: str) -> None:
    """Raise a ValueError, naming the setting, unless `value` is an address that can be requested."""
    try:
        url = httpx2.URL(value)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError(f"{name} must be an address that starts with http:// or https://")


async def request(method: str, url: str, **options: Any) -> httpx2.Response:
    """Send one request. A network failure becomes a delivery error that does not quote the URL."""
    try:
        return await client().request(method, url, **options)
    except _NEVER_LEFT as error:
        raise TransientDeliveryError(f"Could not connect ({type(error).__name__}).") from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.LocalProtocolError):
        raise PermanentDeliveryError("The configured address or token cannot be used in a request.") from None
    except httpx2.RequestError as error:
        raise UnknownDeliveryOutcomeError(f"No answer came back ({type(error).__name__}).") from None


@contextmanager
def repeatable() -> Iterator[None]:
    """Treat a lost answer as transient, for a request that posts nothing, such as a bare upload."""
    try:
        yield
    except UnknownDeliveryOutcomeError as error:
        raise TransientDeliveryError(str(error)) from None


def raise_for_status(response: httpx2.Response, detail: str = "") -> None:
    """Treat 408, 429 and 5xx as transient and any other failure as permanent."""
    if response.is_success:
        return
    message = f"HTTP {response.status_code}: {detail or response.reason_phrase}"
    if is_transient(response):
        raise TransientDeliveryError(message, retry_after=retry_after(response))
    raise PermanentDeliveryError(message)


def is_transient(response: httpx2.Response) -> bool:
    return response.status_code in (408, 429) or response.is_server_error


def retry_after(response: httpx2.Response) -> float | None:
    """The seconds that a `Retry-After` header asks for, in either of its forms."""
    value = response.headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None


async def download(
    url: str,
    *,
    allowed: Callable[[httpx2.URL], bool],
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    with_charset: bool = False,
) -> tuple[bytes, str]:
    """Download a file, and return its bytes and media type.

    `allowed` must accept the address and every redirect. With `with_charset`, the media type is the whole
    Content-Type header.
    """
    first = target = httpx2.URL(url)
    for _ in range(_MAX_REDIRECTS + 1):
        if not allowed(target):
            raise AttachmentRefusedError("The file is not on one of the platform's own hosts.")
        same_origin = (target.scheme, target.netloc) == (first.scheme, first.netloc)
        try:
            async with client().stream("GET", target, headers=headers if same_origin else None) as response:
                if response.next_request is None:
                    data = await _read_file(response, max_bytes)
                    declared = response.headers.get("content-type", "application/octet-stream").lower()
                    return data, declared if with_charset else declared.partition(";")[0].strip()
                target = response.next_request.url
        except httpx2.RequestError as error:
            raise DownloadInterruptedError(f"The download failed ({type(error).__name__}).") from None
    raise AttachmentRefusedError("The download was redirected too often.")


async def _read_file(response: httpx2.Response, max_bytes: int) -> bytes:
    if not response.is_success:
        message = f"The download was answered with HTTP {response.status_code}."
        if is_transient(response):
            raise DownloadInterruptedError(message, retry_after=retry_after(response))
        raise AttachmentRefusedError(message)
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > max_bytes:
            raise FileTooLargeError(f"The file is larger than {max_bytes} bytes.")
    return bytes(data)
