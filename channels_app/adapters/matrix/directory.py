"""Looks up a room and its members on the homeserver."""

from dataclasses import dataclass, field
from typing import Any

from astrabox.common.payloads import storable
from astrabox.seams.channel import ChannelRoom, MemberStatus
from channels_app.adapters.matrix import keys
from channels_app.adapters.matrix.api import Homeserver
from channels_app.adapters.matrix.payloads import Event, EventPage, Payload, read_events

_MODERATOR_LEVEL = 50
_FIRST_VERSION_WITH_PERMANENT_CREATORS = 12


@dataclass
class Room:
    id: str
    title: str | None = None
    members: dict[str, str | None] = field(default_factory=dict)
    """The display name of each joined user."""
    marked_direct: bool = False

    @property
    def is_direct(self) -> bool:
        """Whether the room is marked direct and has at most two members. The mark stays when others join."""
        return self.marked_direct and len(self.members) <= 2

    def describe(self) -> ChannelRoom:
        subject = keys.room_subject(self.id)
        return ChannelRoom(subject, "dm" if self.is_direct else "group", self.title, platform_id=self.id)

    def apply(self, state: Event) -> None:
        if state.type == "m.room.name":
            self.title = state.text("name")
        elif state.type == "m.room.member" and state.state_key:
            if state.text("membership") == "join":
                self.members[state.state_key] = state.text("displayname")
            else:
                self.members.pop(state.state_key, None)


async def load_room(homeserver: Homeserver, room_id: str, bot_id: str) -> Room:
    room = Room(room_id, title=await room_title(homeserver, room_id))
    page = await homeserver.read(EventPage, "GET", "rooms", room_id, "members", params={"membership": "join"})
    for member in read_events(page.chunk):
        room.apply(member)
        if member.state_key == bot_id:
            room.marked_direct = (member.unsigned.prev_content or {}).get("is_direct") is True
    if not room.marked_direct:
        direct_rooms = await _direct_rooms(homeserver, bot_id)
        room.marked_direct = any(room_id in rooms for rooms in direct_rooms.values())
    return room


async def room_title(homeserver: Homeserver, room_id: str) -> str | None:
    name = (await _state(homeserver, room_id, "m.room.name")).get("name")
    return storable(name) if isinstance(name, str) and name else None


async def is_encrypted(homeserver: Homeserver, room_id: str) -> bool:
    return bool(await _state(homeserver, room_id, "m.room.encryption"))


async def mark_direct(homeserver: Homeserver, room_id: str, *, bot_id: str, partner: str) -> None:
    """Add the room to the bot's `m.direct` list, since renaming the bot loses the invitation's mark."""
    direct_rooms = await _direct_rooms(homeserver, bot_id)
    if room_id not in direct_rooms.setdefault(partner, []):
        direct_rooms[partner].append(room_id)
        await homeserver.call("PUT", "user", bot_id, "account_data", "m.direct", json=direct_rooms)


async def _direct_rooms(homeserver: Homeserver, bot_id: str) -> dict[str, list[Any]]:
    stored = await homeserver.find("user", bot_id, "account_data", "m.direct") or {}
    return {user_id: rooms for user_id, rooms in stored.items() if isinstance(rooms, list)}


class _PowerLevels(Payload):
    users: dict[str, int] = {}
    users_default: int = 0
    events: dict[str, int] = {}
    events_default: int = 0


async def member_status(homeserver: Homeserver, room_id: str, user_id: str) -> MemberStatus:
    if (await _state(homeserver, room_id, "m.room.member", user_id)).get("membership") != "join":
        return "left"
    levels = _PowerLevels.model_validate(await _state(homeserver, room_id, "m.room.power_levels"))
    level = levels.users.get(user_id, levels.users_default)
    if await _is_ruling_creator(homeserver, room_id, user_id, level):
        return "creator"
    if level >= _MODERATOR_LEVEL:
        return "admin"
    return "member" if level >= levels.events.get("m.room.message", levels.events_default) else "restricted"


async def _is_ruling_creator(homeserver: Homeserver, room_id: str, user_id: str, level: int) -> bool:
    """Whether the user created the room and still controls it. Only older room versions can demote one."""
    event = await homeserver.find("rooms", room_id, "state", "m.room.create", params={"format": "event"})
    creation = next(read_events([event]), None)
    if creation is None:
        return False
    version = creation.text("room_version") or "1"
    if version.isdecimal() and int(version) >= _FIRST_VERSION_WITH_PERMANENT_CREATORS:
        return user_id in (creation.sender, *creation.content.get("additional_creators", ()))
    return user_id == creation.sender and level >= _MODERATOR_LEVEL


async def _state(homeserver: Homeserver, room_id: str, *key: str) -> dict[str, Any]:
    return await homeserver.find("rooms", room_id, "state", *key) or {}
