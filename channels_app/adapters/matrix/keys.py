"""Builds the keys of users, rooms and events, and the route that a reply takes."""

from dataclasses import asdict, dataclass
from typing import Any

USER_PREFIX = "matrix:user:"
ROOM_PREFIX = "matrix:chat:"

# Event IDs are the same on every homeserver that shares a room.
SHARED_SCOPE = "matrix"


def user_subject(user_id: str) -> str:
    return USER_PREFIX + user_id


def room_subject(room_id: str) -> str:
    return ROOM_PREFIX + room_id


def event_key(room_id: str, event_id: str) -> str:
    """Build an event's key. It includes the room, so that a reply cannot quote another room's event."""
    return f"{room_id}/{event_id}"


def event_id_of(key: str, room_id: str) -> str:
    return key.removeprefix(f"{room_id}/")


@dataclass(frozen=True)
class Route:
    """Where the answer to `event_id` goes."""

    room_id: str
    event_id: str | None = None
    thread_id: str | None = None
    quote: bool = False

    def as_context(self) -> dict[str, Any]:
        return asdict(self)
