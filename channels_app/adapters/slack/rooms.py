"""Finds the way into a channel from its ID alone."""

import re

from astrabox.seams.channel import ChannelRoom, ChannelRoute
from channels_app.adapters.slack.config import Config


def reach(room_id: str, config: Config) -> ChannelRoute:
    match = re.fullmatch(r"slack:chat:([CDG][A-Z0-9]+)", room_id)
    if match is None:
        raise ValueError("a Slack channel is written slack:chat:ID, such as slack:chat:C0123ABCD")
    channel = match[1]
    room = ChannelRoom(room_id, "dm" if channel.startswith("D") else "group", platform_id=channel)
    return ChannelRoute(room, {"channel": channel}, config.team_id or None)
