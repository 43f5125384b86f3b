"""Fetches the messages that were sent while the bot was not connected."""

import time
from collections.abc import AsyncIterator
from typing import Any

from channels_app.adapters.discord import snowflakes
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.cursor import Gap
from channels_app.adapters.discord.payloads import Channel, Guild

_OLDEST_SECONDS = 24 * 3600
_MESSAGES_PER_PAGE = 100
_GUILDS_PER_PAGE = 200


async def missed_pages(api: Api, gap: Gap, dm_channels: list[str]) -> AsyncIterator[list[dict[str, Any]]]:
    """Yield the missed messages in pages, oldest first and shaped like Gateway events.

    `gap` moves past each page. An empty page only shows that the search is still running.
    """
    after = max(gap.after, snowflakes.at(time.time() - _OLDEST_SECONDS))
    guild_by_channel: dict[int, str | None] = dict.fromkeys(map(int, dm_channels))
    async for guild_id in _guild_ids(api):
        guild_by_channel |= dict.fromkeys(await _active_channels(api, guild_id, after), guild_id)
        yield []
    for channel_id in sorted(id_ for id_ in guild_by_channel if id_ >= gap.channel):
        if channel_id != gap.channel:
            gap.channel, gap.message = channel_id, after
        async for page in _pages(api, gap):
            yield [{**message, "guild_id": guild_by_channel[channel_id]} for message in page]


async def _guild_ids(api: Api) -> AsyncIterator[str]:
    after = "0"
    while True:
        guilds = await api.get("/users/@me/guilds", after=after, limit=_GUILDS_PER_PAGE)
        for guild in guilds:
            yield (after := guild["id"])
        if len(guilds) < _GUILDS_PER_PAGE:
            return


async def _active_channels(api: Api, guild_id: str, after: int) -> list[int]:
    channels = await api.find(f"/guilds/{guild_id}/channels")
    threads = await api.find(f"/guilds/{guild_id}/threads/active") or {}
    guild = Guild.model_validate({"id": guild_id, "channels": channels, "threads": threads.get("threads")})
    return [
        int(channel.id)
        for channel in (*guild.channels, *guild.threads)
        if _has_newer_messages(channel, after)
    ]


def _has_newer_messages(channel: Channel, after: int) -> bool:
    return channel.holds_messages and int(channel.last_message_id or 0) > after


async def _pages(api: Api, gap: Gap) -> AsyncIterator[list[dict[str, Any]]]:
    while True:
        found = await api.find(
            f"/channels/{gap.channel}/messages", after=gap.message, limit=_MESSAGES_PER_PAGE
        )
        page = sorted(found or [], key=lambda message: int(message["id"]))
        if page:
            gap.message = int(page[-1]["id"])
        yield page
        if len(page) < _MESSAGES_PER_PAGE:
            return
