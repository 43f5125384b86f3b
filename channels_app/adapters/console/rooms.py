"""Finds the way into a console chat from its ID alone."""

import re

from astrabox.seams.channel import ChannelRoom, ChannelRoute

_CHAT = re.compile(r"room:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|user:[0-9]+")


def reach(room_id: str) -> ChannelRoute:
    if not _CHAT.fullmatch(room_id):
        raise ValueError("a console chat is written room:ID, with the ID in the room's address, or user:ID")
    room = ChannelRoom(room_id, "dm" if room_id.startswith("user:") else "group")
    return ChannelRoute(room, {"room": room_id}, "console")
