"""Finds the way into a channel from its ID alone."""

import re

from astrabox.seams.channel import ChannelRoom, ChannelRoute
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.payloads import Channel


async def reach(api: Api, room_id: str) -> ChannelRoute:
    match = re.fullmatch(r"discord:chat:([0-9]+)", room_id)
    if match is None:
        raise ValueError("a Discord channel is written discord:chat:ID, such as discord:chat:1234567890")
    found = await api.find(f"/channels/{match[1]}")
    if found is None:
        raise ValueError("Discord has no such channel, or the bot may not see it")
    channel = Channel.model_validate(found)
    if channel.is_thread or channel.is_forum:
        raise ValueError("this is a thread or a forum; name a text channel")
    title = f"#{channel.name}" if channel.name else None
    room = ChannelRoom(room_id, "group" if channel.guild_id else "dm", title, channel.id)
    return ChannelRoute(room, {"channel_id": channel.id}, channel.guild_id)
