"""Posts and edits messages."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from astrabox.seams.channel import (
    Binding,
    ChannelDeliveryReceipt,
    ChannelEvent,
    ChannelInteraction,
    ChannelRoomMove,
    ChannelStreamedReply,
    File,
    FileRefusedError,
    TransientDeliveryError,
    UnknownDeliveryOutcomeError,
)
from channels_app.adapters.telegram import directory, formatting
from channels_app.adapters.telegram.api import BotApi, RefusedError
from channels_app.adapters.telegram.config import Config
from channels_app.adapters.telegram.keys import Route, room_move

T = TypeVar("T")

_MARKUP_REFUSALS = ("entity", "entities", "url")


class Destination:
    """The chat that one Delivery goes to."""

    def __init__(self, reply_context: Mapping[str, Any], binding: Binding) -> None:
        self._api = BotApi.of(binding)
        self._bot_id = Config.of(binding).bot_id
        self._move: ChannelRoomMove | None = None
        self._mentions: Sequence[str] = binding.get("mentions", ())
        self._route = Route(**reply_context)
        if binding.get("delivery_part") and not self._route.threaded:
            self._route = replace(self._route, reply_to=None)

    def receipt(self, keys: Sequence[str]) -> ChannelDeliveryReceipt:
        return ChannelDeliveryReceipt(list(keys), self._move)

    async def following_move(self, send: Callable[[], Awaitable[T]]) -> T:
        """Call `send`. If the group has become a supergroup, switch to that chat and call it again."""
        try:
            return await send()
        except RefusedError as error:
            if not error.migrate_to_chat_id or self._move:
                raise
            self._move = room_move(self._route.chat_id, error.migrate_to_chat_id)
            self._route = Route(error.migrate_to_chat_id, shared=True)
        return await send()

    async def post(self, text: str, interaction: ChannelInteraction | None) -> list[str]:
        """Post a message and return its key, or no key if Telegram has only scheduled it."""
        message_id = (await self._send("sendMessage", text, interaction, self._place))["message_id"]
        return [self._route.key(self._bot_id, message_id)] if message_id else []

    async def upload(self, file: File) -> list[str]:
        """Post a file as a document, which Telegram does not recompress, and return as `post` does."""
        try:
            message_id = (await self._api.send_document({**self._chat, **self._place}, file))["message_id"]
        except RefusedError as error:
            if error.status == 413:
                raise FileRefusedError from None
            if error.says("not enough rights to send documents"):
                raise FileRefusedError("The bot may not send files here.") from None
            raise
        return [self._route.key(self._bot_id, message_id)] if message_id else []

    async def edit(self, key: str, text: str, interaction: ChannelInteraction | None) -> bool:
        """Replace a message's text. Return False if it is deleted, too old or in another chat."""
        message_id = self._route.message_id_in(self._bot_id, key)
        if message_id is None:
            return False
        try:
            await self._send("editMessageText", text, interaction, {"message_id": message_id})
        except UnknownDeliveryOutcomeError as error:
            raise TransientDeliveryError(str(error)) from None  # Repeating an edit posts nothing.
        except RefusedError as error:
            if error.says("message to edit not found", "message can't be edited"):
                return False
            if not error.says("message is not modified"):
                raise
        return True

    async def show_typing(self) -> None:
        action = {"message_thread_id": self._route.topic_id, "action": "typing"}
        await self._api.call("sendChatAction", {**self._chat, **action})

    async def _send(
        self, method: str, text: str, interaction: ChannelInteraction | None, place: Mapping[str, Any]
    ) -> Any:
        """Send the text formatted, and again as plain text if Telegram refuses the formatting."""
        formatted = formatting.render(text)
        if self._mentions:
            names = await directory.first_names(self._api, self._route.chat_id, self._mentions)
            formatted = formatting.mentioning(names, formatted)
        parameters = {
            **self._chat,
            **place,
            "reply_markup": formatting.keyboard(interaction),
            # A preview makes Telegram fetch an address that the model chose.
            "link_preview_options": {"is_disabled": True},
        }
        try:
            rich = {"text": formatted.text, "entities": formatted.entities or None}
            return await self._api.call(method, {**parameters, **rich})
        except RefusedError as error:
            if not error.says(*_MARKUP_REFUSALS):
                raise
        return await self._api.call(method, {**parameters, "text": formatted.plain().text})

    @property
    def _place(self) -> dict[str, Any]:
        quote = {"message_id": self._route.reply_to, "allow_sending_without_reply": True}
        return {
            "message_thread_id": self._route.topic_id,
            "direct_messages_topic_id": self._route.direct_messages_topic_id,
            "reply_parameters": quote if self._route.reply_to else None,
        }

    @property
    def _chat(self) -> dict[str, Any]:
        return {"chat_id": self._route.chat_id, "business_connection_id": self._route.business_connection_id}


class StreamedReply(ChannelStreamedReply):
    def __init__(self, destination: Destination, prior_aliases: Sequence[str]) -> None:
        super().__init__(prior_aliases)
        self._destination = destination

    async def emit(self, event: ChannelEvent) -> ChannelDeliveryReceipt | None:
        return await self._destination.following_move(partial(super().emit, event))

    async def post(self, event: ChannelEvent) -> list[str]:
        return await self._destination.post(event.text, event.interaction)

    async def edit(self, message_id: str, event: ChannelEvent) -> bool:
        return await self._destination.edit(message_id, event.text, event.interaction)

    def receipt(self) -> ChannelDeliveryReceipt:
        return self._destination.receipt(self.message_ids)
