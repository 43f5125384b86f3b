"""Posts and edits messages."""

from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import Any
from uuid import uuid4

from astrabox.seams.channel import (
    Binding,
    ChannelDeliveryReceipt,
    ChannelEvent,
    ChannelStreamedReply,
    DeliveryError,
    File,
)
from channels_app.adapters.matrix import keys
from channels_app.adapters.matrix.api import Homeserver, RefusedError
from channels_app.adapters.matrix.formatting import edit_content, mentioning, plain_content, rich_content
from channels_app.adapters.matrix.keys import Route
from channels_app.adapters.matrix.payloads import Event, EventReference

_CONTENT_REFUSED = (400, 413)


class Destination:
    """The room that one Delivery goes to."""

    def __init__(self, reply_context: Mapping[str, Any], binding: Binding) -> None:
        self.route = Route(**reply_context)
        self._homeserver = Homeserver.of(binding)
        self._transaction = sha256(binding["delivery_key"].encode()).hexdigest()
        self._is_first_part = not binding.get("delivery_part")
        self._mentions = [each.removeprefix(keys.USER_PREFIX) for each in binding.get("mentions", ())]

    async def post(self, text: str) -> str:
        """Post a message and return its event ID. A repeat returns the same ID and posts nothing."""
        relation = await self._relation()

        def wrap(content: dict[str, Any]) -> dict[str, Any]:
            content = mentioning(self._mentions, content) if self._mentions else content
            return content | ({"m.relates_to": relation} if relation else {})

        return await self._send(self._transaction, text, wrap)

    async def upload(self, file: File) -> str:
        """Post a file as `post` does a text."""
        family = file.media_type.partition("/")[0]
        content = {
            "msgtype": f"m.{family}" if family in ("image", "audio", "video") else "m.file",
            "body": file.name,
            "filename": file.name,
            "url": await self._homeserver.upload(file),
            "info": {"mimetype": file.media_type, "size": len(file.data)},
            "m.mentions": {},
        }
        relation = await self._relation()
        return await self._put(self._transaction, content | ({"m.relates_to": relation} if relation else {}))

    async def edit(self, event_id: str, text: str) -> None:
        await self._send(uuid4().hex, text, lambda content: edit_content(event_id, content))

    async def text_of(self, event_id: str) -> str | None:
        """Fetch an event's text. Return None if it is deleted or the request fails."""
        try:
            event = await self._homeserver.read(Event, "GET", "rooms", self.route.room_id, "event", event_id)
        except DeliveryError:
            return None
        return None if event.is_redacted else event.text("body") or ""

    def receipt(self, event_id: str) -> ChannelDeliveryReceipt:
        return ChannelDeliveryReceipt([keys.event_key(self.route.room_id, event_id)])

    async def _relation(self) -> dict[str, Any] | None:
        route = self.route
        reply = {"m.in_reply_to": {"event_id": route.event_id}}
        if route.thread_id:
            return {"rel_type": "m.thread", "event_id": route.thread_id, "is_falling_back": True, **reply}
        if route.quote and route.event_id and self._is_first_part:
            return None if await self.text_of(route.event_id) is None else reply
        return None

    async def _send(
        self, transaction: str, text: str, wrap: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> str:
        try:
            return await self._put(transaction, wrap(rich_content(text)))
        except RefusedError as error:
            if error.status not in _CONTENT_REFUSED:
                raise
        return await self._put(transaction, wrap(plain_content(text)))

    async def _put(self, transaction: str, content: dict[str, Any]) -> str:
        path = ("rooms", self.route.room_id, "send", "m.room.message", transaction)
        return (await self._homeserver.read(EventReference, "PUT", *path, json=content)).event_id


class StreamedReply(ChannelStreamedReply):
    def __init__(self, destination: Destination, prior_aliases: Sequence[str]) -> None:
        super().__init__(prior_aliases)
        self._destination = destination

    async def post(self, event: ChannelEvent) -> Sequence[str]:
        event_id = await self._destination.post(event.text)
        # If an earlier attempt lost its receipt, the homeserver kept that attempt's text and dropped ours.
        if await self._destination.text_of(event_id) != event.text:
            await self._destination.edit(event_id, event.text)
        return self._destination.receipt(event_id).message_ids

    async def edit(self, message_id: str, event: ChannelEvent) -> bool:
        await self._destination.edit(
            keys.event_id_of(message_id, self._destination.route.room_id), event.text
        )
        return True
