"""Posts and edits messages."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx2
from pydantic import TypeAdapter

from astrabox.seams.channel import (
    Binding,
    ChannelDeliveryReceipt,
    ChannelEvent,
    ChannelInteraction,
    ChannelStreamedReply,
    File,
    FileRefusedError,
)
from channels_app.adapters.satori import formatting, referrers
from channels_app.adapters.satori.api import Gateway, GatewayFaultError, RefusedError
from channels_app.adapters.satori.keys import Route
from channels_app.adapters.satori.payloads import Message


class Destination:
    """The channel that one Delivery goes to."""

    def __init__(self, reply_context: Mapping[str, Any], binding: Binding) -> None:
        self.route = Route(**reply_context)
        self._gateway = Gateway.of(binding)
        self._referrer = referrers.unseal(self.route.sealed_referrer, binding["secret"])
        self._is_first_part = not binding.get("delivery_part")
        prefix = f"{self.route.platform}:user:"  # A gateway serves several platforms.
        self._mentions = formatting.mentions(
            each.removeprefix(prefix) for each in binding.get("mentions", ()) if each.startswith(prefix)
        )

    async def post(self, text: str, interaction: ChannelInteraction | None = None) -> list[str]:
        """Post `text` and return the IDs of its messages. A gateway may split it into several."""
        quote_id = self.route.quote_id if self._is_first_part else None
        content = (
            (formatting.quote(quote_id) if quote_id else "") + self._mentions + _content(text, interaction)
        )
        params = {} if self._referrer is None else {"referrer": self._referrer}
        return _message_ids(await self._send("message.create", params, content, text))

    async def upload(self, file: File) -> list[str]:
        """Post a file as `post` does a text."""
        src = await self._gateway.upload(file, platform=self.route.platform, self_id=self.route.self_id)
        params = {} if self._referrer is None else {"referrer": self._referrer}
        content = formatting.resource(src, file.name, file.media_type)
        try:
            return _message_ids(await self._call("message.create", params | {"content": content}))
        except (RefusedError, GatewayFaultError):
            # A platform's refusal also arrives as a 500, and retrying that would block the chat for a day.
            raise FileRefusedError("The platform did not take it.") from None

    async def edit(self, message_id: str, text: str, interaction: ChannelInteraction | None) -> None:
        await self._send("message.update", {"message_id": message_id}, _content(text, interaction), text)

    def receipt(self, message_ids: Sequence[str]) -> ChannelDeliveryReceipt:
        return ChannelDeliveryReceipt([self.route.key(message_id) for message_id in message_ids])

    async def _send(self, method: str, params: dict[str, Any], content: str, text: str) -> httpx2.Response:
        """Send `content`, and plain `text` if that is refused.

        The error does not say whether markup, a button or a deleted quote caused it, so all are dropped.
        """
        plain = self._mentions + formatting.plain(text)
        if content != plain:
            with suppress(RefusedError, GatewayFaultError):
                return await self._call(method, params | {"content": content})
        return await self._call(method, params | {"content": plain})

    async def _call(self, method: str, params: dict[str, Any]) -> httpx2.Response:
        route = self.route
        params = {"channel_id": route.channel_id, **params}
        return await self._gateway.call(method, params, platform=route.platform, self_id=route.self_id)


class StreamedReply(ChannelStreamedReply):
    """Sends only the finished reply through a login that cannot edit."""

    def __init__(self, destination: Destination, prior_aliases: Sequence[str]) -> None:
        super().__init__(prior_aliases)
        self._destination = destination
        self._can_edit = destination.route.can_edit

    async def post(self, event: ChannelEvent) -> list[str] | None:
        if not self._can_edit and event.type not in ("settled", "failed"):
            return None
        posted = await self._destination.post(event.text, event.interaction)
        self._can_edit = self._can_edit and len(posted) == 1
        # An earlier draft may still be in the chat, so it stays in the receipt.
        return [*self.message_ids, *map(self._destination.route.key, posted)]

    async def edit(self, message_id: str, event: ChannelEvent) -> bool:
        if self._can_edit:
            own_id = message_id.removeprefix(self._destination.route.key(""))
            try:
                await self._destination.edit(own_id, event.text, event.interaction)
            except (RefusedError, GatewayFaultError):
                # The message is deleted, or has no edits left: Feishu allows twenty.
                self._can_edit = False
        return self._can_edit


def _content(text: str, interaction: ChannelInteraction | None) -> str:
    return formatting.rich(text) + formatting.buttons(interaction.choices if interaction else ())


def _message_ids(response: httpx2.Response) -> list[str]:
    try:
        messages = TypeAdapter(list[Message]).validate_json(response.content)
    except ValueError:
        # The message was posted. Raising an error here would make it be posted again.
        return []
    return [message.id for message in messages if message.id]
