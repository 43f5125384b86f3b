"""Finds the way into a chat from its ID alone."""

import re

from astrabox.seams.channel import ChannelRoom, ChannelRoute
from channels_app.adapters.telegram.keys import SHARED_SCOPE, Route

# A person's ID is positive and a group's negative. Those of supergroups and channels lie below this.
_LOWEST_GROUP_ID = -999_999_999_999


def reach(room_id: str) -> ChannelRoute:
    match = re.fullmatch(r"tg:chat:(-?[1-9][0-9]{0,17})", room_id)
    if match is None:
        raise ValueError("a Telegram chat is written tg:chat:ID, such as tg:chat:-1001234567890")
    chat_id = int(match[1])
    route = Route(chat_id, shared=chat_id < _LOWEST_GROUP_ID)
    room = ChannelRoom(room_id, "dm" if chat_id > 0 else "group", platform_id=match[1])
    return ChannelRoute(room, route.as_reply_context(), SHARED_SCOPE if route.shared else None)
