"""Bursts against a stand-in for Discord's rate limiter, which answers with its documented headers."""

import asyncio
import time

import httpx2
import pytest
from starlette.responses import JSONResponse

from astrabox.seams.channel import TransientDeliveryError
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.limits import Limits
from tests.fakes.discord import GENERAL, LIST_MESSAGES, RANDOM


class Limiter:
    """Allows each channel `size` requests in `seconds`, on whatever route, and the bot 50 a second."""

    def __init__(self, size, seconds):
        self.size, self.seconds = size, seconds
        self.limits = Limits()
        self.windows, self.times = {}, []

    async def send(self, channel, route="messages", method="POST"):
        return await self.limits.send(method, f"/channels/{channel}/{route}", lambda: self._answer(channel))

    async def _answer(self, channel):
        self.times.append(now := time.monotonic())
        within_a_second = sum(at > now - 1 for at in self.times)
        await asyncio.sleep(0)
        if within_a_second > 50:
            return httpx2.Response(429, headers={"x-ratelimit-global": "true", "retry-after": "1"})
        ends, left = self.windows.get(channel, (0, 0))
        ends, left = self.windows[channel] = (
            (ends, left - 1) if now < ends else (now + self.seconds, self.size - 1)
        )
        headers = {"bucket": "abcd1234", "remaining": str(max(left, 0)), "reset-after": str(ends - now)}
        return httpx2.Response(
            429 if left < 0 else 200,
            headers={f"x-ratelimit-{name}": value for name, value in headers.items()},
        )


async def statuses(requests):
    return {response.status_code for response in await asyncio.gather(*requests)}


async def test_a_burst_into_one_channel_is_never_refused():
    discord = Limiter(5, 0.1)
    assert await statuses(discord.send(1) for _ in range(16)) == {200}


async def test_a_burst_into_many_channels_stays_under_the_global_limit():
    discord = Limiter(5, 5)
    assert await statuses(discord.send(channel) for channel in range(60)) == {200}


async def test_routes_that_name_one_bucket_share_it():
    discord = Limiter(2, 60)
    await discord.send(1)
    await discord.send(2, "messages/7", "PATCH")
    await discord.send(1, "messages/8", "PATCH")
    with pytest.raises(TransientDeliveryError):
        await discord.send(1)
    assert len(discord.times) == 3


async def test_an_empty_bucket_puts_off_only_its_own_channel(discord, binding):
    headers = {"x-ratelimit-bucket": "b", "x-ratelimit-remaining": "0", "x-ratelimit-reset-after": "60.5"}
    discord.script(LIST_MESSAGES, JSONResponse([], headers=headers))
    await Api.of(binding).get(f"/channels/{GENERAL}/messages", after=0, limit=1)

    with pytest.raises(TransientDeliveryError) as put_off:
        await Api.of(binding).get(f"/channels/{GENERAL}/messages", after=0, limit=1)

    assert 30 < put_off.value.retry_after <= 60.5
    assert await Api.of(binding).get(f"/channels/{RANDOM}/messages", after=0, limit=1) == []
    assert discord.count(LIST_MESSAGES) == 2


async def test_a_global_refusal_puts_off_every_route(discord, binding):
    headers = {"x-ratelimit-global": "true", "x-ratelimit-scope": "global", "retry-after": "65"}
    discord.script("GET /users/@me", JSONResponse({"retry_after": 64.57, "global": True}, 429, headers))
    for path in ("/users/@me", f"/channels/{GENERAL}"):
        with pytest.raises(TransientDeliveryError):
            await Api.of(binding).get(path)
    assert len(discord.calls) == 1
