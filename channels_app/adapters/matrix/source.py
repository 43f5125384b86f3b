"""Receives a homeserver's events through `/sync`."""

import json
import logging
from collections.abc import AsyncIterator, Iterable
from typing import Any
from uuid import uuid4

from astrabox.common.redaction import describe_error
from astrabox.seams.channel import Binding, ChannelInbound, ChannelSourceBatch, ChannelSourceEnvelope
from channels_app.adapters.matrix import copies
from channels_app.adapters.matrix.api import Homeserver, RefusedError
from channels_app.adapters.matrix.directory import Room, load_room
from channels_app.adapters.matrix.inbound import Reader
from channels_app.adapters.matrix.invitations import Invitations
from channels_app.adapters.matrix.payloads import Event, EventPage, Sync, read_events

logger = logging.getLogger(__name__)

POLL_SECONDS = 20
GRACE_SECONDS = 20
PAGE_EVENTS = 50

_TIMELINE = {
    "types": [
        "m.room.message",
        "m.sticker",
        "m.room.encrypted",
        "m.room.redaction",
        "m.reaction",
        "m.room.member",
        "m.room.name",
    ]
}
_NOTHING = {"not_types": ["*"]}
_NOT_IN_THE_ROOM = ("leave", "ban", "knock")


def _sync_filter(timeline: dict[str, Any]) -> str:
    room = {"timeline": timeline, "state": _NOTHING, "ephemeral": _NOTHING, "account_data": _NOTHING}
    return json.dumps({"presence": _NOTHING, "account_data": _NOTHING, "room": room})


class Source:
    """One connection. Its cursor is the account and a sync token, since a token serves one account."""

    def __init__(self, homeserver: Homeserver, bot_id: str, binding: Binding) -> None:
        self._homeserver = homeserver
        self._bot_id = bot_id
        self._reader = Reader(bot_id, binding["channel_config"].get("grouping", "room"))
        self._invitations = Invitations(homeserver, bot_id, binding["may_join"])
        self._rooms: dict[str, Room] = {}
        account, _, token = str(binding["source_cursor"] or "").partition(" ")
        self._stored_token = token if account == bot_id else None

    async def envelopes(self) -> AsyncIterator[ChannelSourceEnvelope]:
        present = await self._present()
        since = self._stored_token or present.next_batch
        self._invitations.note(present.rooms, since)
        yield self._position(since)
        poll_seconds = 0
        while True:
            sync = await self._sync(since, poll_seconds) or await self._present()
            async for inbounds in self._news(sync, since):
                if inbounds:
                    yield ChannelSourceBatch(inbounds)
            since, poll_seconds = sync.next_batch, POLL_SECONDS
            yield self._position(since)

    def _position(self, token: str) -> ChannelSourceEnvelope:
        return ChannelSourceEnvelope(source_cursor=f"{self._bot_id} {token}")

    async def _present(self) -> Sync:
        """Fetch the current sync position and the open invitations, without any old messages."""
        # Synapse repeats its answer to the same request for two minutes, so no two are the same.
        timeline = {"limit": 1, "not_types": ["*", uuid4().hex]}
        params = {"filter": _sync_filter(timeline), "timeout": 0}
        sync = await self._homeserver.read(Sync, "GET", "sync", params=params, timeout=3 * GRACE_SECONDS)
        return sync.model_copy(update={"rooms": sync.rooms.model_copy(update={"join": {}})})

    async def _sync(self, since: str, poll_seconds: int) -> Sync | None:
        """What happened after `since`, or None if the homeserver no longer knows that token."""
        timeline = _TIMELINE | {"limit": PAGE_EVENTS}
        params = {"since": since, "filter": _sync_filter(timeline), "timeout": poll_seconds * 1000}
        timeout = poll_seconds + GRACE_SECONDS
        try:
            return await self._homeserver.read(Sync, "GET", "sync", params=params, timeout=timeout)
        except RefusedError as error:
            if error.status != 400 or since != self._stored_token:
                raise
            logger.warning(
                "The stored sync position was refused; continuing from now. %s", describe_error(error)
            )
            return None

    async def _news(self, sync: Sync, since: str) -> AsyncIterator[list[ChannelInbound]]:
        for room_id in sync.rooms.leave:
            self._rooms.pop(room_id, None)
        # A limited timeline skips events, and a new room's reaches back before `since`.
        gaps = {room_id: since for room_id, room in sync.rooms.join.items() if room.timeline.limited}
        for room_id, room in sync.rooms.join.items():
            if room_id not in gaps:
                yield await self._read(room_id, room.timeline.events)
        self._invitations.note(sync.rooms, since)
        accepted, declined = await self._invitations.settle()
        yield declined
        gaps |= {invitation.room_id: invitation.since for invitation in accepted}
        for room_id, start in gaps.items():
            async for page in self._pages(room_id, start, sync.next_batch):
                yield await self._read(room_id, page)

    async def _pages(self, room_id: str, start: str, end: str) -> AsyncIterator[list[Any]]:
        """A room's events between two sync tokens, oldest first."""
        self._rooms.pop(room_id, None)
        params = {"dir": "f", "to": end, "limit": PAGE_EVENTS, "filter": json.dumps(_TIMELINE)}
        while True:
            try:
                page = await self._homeserver.read(
                    EventPage, "GET", "rooms", room_id, "messages", params=params | {"from": start}
                )
            except RefusedError as error:
                logger.warning("Could not catch up with %r: %s", room_id, describe_error(error))
                return
            yield page.chunk
            if not page.end or page.end == start:
                return
            start = page.end

    async def _read(self, room_id: str, raw_events: Iterable[Any]) -> list[ChannelInbound]:
        inbounds: list[ChannelInbound] = []
        for event in read_events(raw_events):
            if event.state_key is not None:
                if room_id in self._rooms:
                    self._rooms[room_id].apply(event)
            elif event.type == "m.reaction":
                inbounds += filter(None, [self._reader.read_reaction(event, room_id)])
            elif event.event_id and event.unsigned.membership not in _NOT_IN_THE_ROOM:
                inbounds.append(await self._inbound(event, await self._room(room_id)))
        return inbounds

    async def _inbound(self, event: Event, room: Room) -> ChannelInbound:
        if original_id := self._reader.edited_to_mention(event, room):
            # An edit names neither the original's thread nor its sender, who alone may edit it.
            original = await copies.fetch_event(self._homeserver, room.id, original_id)
            if edited := original and original.edited_by(event):
                return self._reader.read_edited(edited, room)
        return self._reader.read(event, room)

    async def _room(self, room_id: str) -> Room:
        if room_id not in self._rooms:
            try:
                self._rooms[room_id] = await load_room(self._homeserver, room_id, self._bot_id)
            except RefusedError:
                # The bot has been removed since. What it heard until then is still recorded.
                self._rooms[room_id] = Room(room_id)
        return self._rooms[room_id]
