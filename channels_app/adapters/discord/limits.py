"""Keeps a bot's requests within Discord's global limit, and the buckets that its answers describe."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from weakref import WeakKeyDictionary, WeakValueDictionary

import httpx2

from astrabox.common import http
from astrabox.common.pace import Pace
from astrabox.seams.channel import TransientDeliveryError

# Discord allows 50 a second. The rest is for requests that bunch up on their way.
_REQUESTS_PER_SECOND = 45
# A longer wait is left to the outbox, where it holds no thread.
_LONGEST_WAIT_SECONDS = 6
_WAITING = "Not sent yet, to stay within Discord's rate limit."

_RESOURCE = re.compile(r"/(?:channels|guilds)/\d+|")
_VARIABLE = re.compile(r"(?<=/)\d+|(?<=/reactions/).+")

Bucket = tuple[str, str]
"""Discord's name for a limit, or the route until we know that, and the channel or server that it is for."""

_EVERYTHING: Bucket = ("global", "")


class Limits:
    """What one bot may send.

    A bucket's requests go one at a time, so that each knows what the one before it left.
    """

    def __init__(self) -> None:
        self._pace = Pace(_REQUESTS_PER_SECOND, 1)
        self._names: dict[str, str] = {}
        self._lines = WeakValueDictionary[Bucket, asyncio.Lock]()
        self._empty_until: dict[Bucket, float] = {}

    async def send(
        self, method: str, path: str, request: Callable[[], Awaitable[httpx2.Response]]
    ) -> httpx2.Response:
        """Make the request once it is allowed. Raises a `TransientDeliveryError` if that is far off."""
        if path.startswith("/interactions/"):  # These are exempt, and due within three seconds.
            return await request()
        route = f"{method} {_VARIABLE.sub('ID', path)}"
        resource = _RESOURCE.findall(path)[0]
        async with AsyncExitStack() as line:
            try:
                async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                    await line.enter_async_context(
                        self._lines.setdefault(self._bucket(route, resource), asyncio.Lock())
                    )
                    await self._wait_for_room(self._bucket(route, resource))
            except TimeoutError:
                raise TransientDeliveryError(_WAITING, retry_after=1) from None
            response = await request()
            self._learn(route, resource, response)
            return response

    def _bucket(self, route: str, resource: str) -> Bucket:
        return self._names.get(route, route), resource

    async def _wait_for_room(self, bucket: Bucket) -> None:
        while True:
            if (pause := self._pause(bucket)) >= _LONGEST_WAIT_SECONDS:
                raise TransientDeliveryError(_WAITING, retry_after=pause)
            await asyncio.sleep(pause)
            await self._pace.wait()
            if not self._pause(bucket):  # Another request may have met the global limit meanwhile.
                return

    def _pause(self, bucket: Bucket) -> float:
        until = max(self._empty_until.get(each, 0) for each in (bucket, _EVERYTHING))
        return max(until - time.monotonic(), 0)

    def _learn(self, route: str, resource: str, response: httpx2.Response) -> None:
        headers = response.headers
        if name := headers.get("x-ratelimit-bucket"):
            self._names[route] = name
        if headers.get("x-ratelimit-global"):
            self._close(_EVERYTHING, http.retry_after(response) or 1)
        elif headers.get("x-ratelimit-remaining") == "0":
            with suppress(ValueError):
                self._close(self._bucket(route, resource), float(headers.get("x-ratelimit-reset-after", "")))

    def _close(self, bucket: Bucket, seconds: float) -> None:
        now = time.monotonic()
        still_empty = {each: until for each, until in self._empty_until.items() if until > now}
        self._empty_until = still_empty | {bucket: now + seconds}


_by_loop = WeakKeyDictionary[asyncio.AbstractEventLoop, defaultdict[object, Limits]]()


def limits_of(bot: object) -> Limits:
    """The limits that all of this process's requests for the bot share."""
    return _by_loop.setdefault(asyncio.get_running_loop(), defaultdict(Limits))[bot]
