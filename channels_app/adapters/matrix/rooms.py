"""Finds the way into a room from its ID alone."""

from astrabox.seams.channel import ChannelRoute
from channels_app.adapters.matrix import directory, keys
from channels_app.adapters.matrix.api import Homeserver, RefusedError


async def reach(homeserver: Homeserver, subject: str, bot_id: str) -> ChannelRoute:
    if not subject.startswith(f"{keys.ROOM_PREFIX}!"):
        raise ValueError("a Matrix room is written matrix:chat:ID, such as matrix:chat:!abc:example.org")
    room_id = subject.removeprefix(keys.ROOM_PREFIX)
    try:
        room = await directory.load_room(homeserver, room_id, bot_id)
    except RefusedError as refusal:
        if refusal.status not in (403, 404):
            raise
        room = directory.Room(room_id)
    if bot_id not in room.members:
        raise ValueError(f"{bot_id} has not joined this room; invite it first")
    return ChannelRoute(room.describe(), keys.Route(room_id).as_context(), keys.SHARED_SCOPE)
