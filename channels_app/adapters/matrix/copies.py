"""Fetches earlier messages: the one that a reply quotes, and those of a thread.

The copy that older clients put into a reply is never used, since its sender can write anything there.
"""

from collections.abc import Mapping
from contextlib import suppress

from astrabox.seams.channel import ChannelCopy
from channels_app.adapters.matrix import content, keys
from channels_app.adapters.matrix.api import Homeserver, RefusedError
from channels_app.adapters.matrix.payloads import Event, EventPage, read_events

# The thread may have grown since the message that asks for it.
_LATER_EVENTS = 50


async def fetch_event(homeserver: Homeserver, room_id: str, event_id: str) -> Event | None:
    """Fetch one event, or None if it does not exist or the room's history is hidden from the bot."""
    with suppress(RefusedError):
        return next(read_events([await homeserver.call("GET", "rooms", room_id, "event", event_id)]), None)
    return None


async def fetch_message(
    homeserver: Homeserver, room_id: str, event_id: str, bot_id: str
) -> ChannelCopy | None:
    event = await fetch_event(homeserver, room_id, event_id)
    return next(iter(await _copies(homeserver, room_id, [event], bot_id)), None) if event else None


async def fetch_thread(
    homeserver: Homeserver, room_id: str, root_id: str, before: str, limit: int, bot_id: str
) -> list[ChannelCopy]:
    path, params = ("rooms", room_id, "relations", root_id, "m.thread"), {"limit": limit + _LATER_EVENTS}
    page = await homeserver.read(EventPage, "GET", *path, version="v1", params=params)
    replies = list(read_events(reversed(page.chunk)))
    end = next((at for at, event in enumerate(replies) if event.event_id == before), len(replies))
    root = await fetch_event(homeserver, room_id, root_id)
    return await _copies(homeserver, room_id, [*filter(None, [root]), *replies[:end][-limit:]], bot_id)


async def _copies(
    homeserver: Homeserver, room_id: str, events: list[Event], bot_id: str
) -> list[ChannelCopy]:
    page = await homeserver.read(EventPage, "GET", "rooms", room_id, "members")
    names = {member.state_key: member.text("displayname") for member in read_events(page.chunk)}
    return [copy for event in events if (copy := _copy(_as_edited(event), room_id, names, bot_id))]


def _as_edited(event: Event) -> Event:
    edit = next(read_events([event.unsigned.relations.get("m.replace")]), None)
    return (edit and event.edited_by(edit)) or event


def _copy(
    event: Event, room_id: str, names: Mapping[str | None, str | None], bot_id: str
) -> ChannelCopy | None:
    message = event.message if event.type in content.MESSAGE_EVENTS else None
    if message is None:
        return None
    files = content.files_of(event, message)
    return ChannelCopy(
        content.with_file_notes(content.own_words(message, has_file=bool(files)), files),
        key=keys.event_key(room_id, event.event_id),
        participant=keys.user_subject(event.sender),
        sender_name=names.get(event.sender),
        attachments=files,
        is_own=event.sender == bot_id,
    )
