"""Posts and edits messages."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from astrabox.seams.channel import (
    Binding,
    ChannelEvent,
    ChannelInteraction,
    ChannelStreamedReply,
    File,
    FileRefusedError,
)
from channels_app.adapters.discord import formatting
from channels_app.adapters.discord.api import Api, RefusedError

_NONCE_LENGTH = 25
_UNKNOWN_MESSAGE = 10008
_MISSING_PERMISSIONS = 50013
_QUOTE_REFUSED = {_UNKNOWN_MESSAGE, 50035, 160002}


@dataclass(frozen=True)
class Destination:
    api: Api
    channel_id: str
    quote: str | None = None
    delivery_key: str | None = None
    mentions: Sequence[str] = ()

    @classmethod
    async def of(cls, reply_context: Mapping[str, Any], binding: Binding) -> Self:
        api = Api.of(binding)
        channel_id = reply_context.get("channel_id") or await _open_dm(api, reply_context["user_id"])
        quote = None if binding.get("delivery_part") else reply_context.get("message_id")
        mentions = [each.rpartition(":")[2] for each in binding.get("mentions", ())]
        return cls(api, channel_id, quote, binding.get("delivery_key"), mentions)

    async def post(self, text: str, interaction: ChannelInteraction | None) -> dict[str, Any]:
        """Post a message and return it. A repeat with the same key returns the first attempt's message."""
        body = {**formatting.message(text, interaction), **self._nonce(), **self._reference()}
        if self.mentions:
            body |= formatting.mentioning(self.mentions, text)
        try:
            return await self.api.post(f"/channels/{self.channel_id}/messages", body)
        except RefusedError as refusal:
            if self.quote is None or refusal.code not in _QUOTE_REFUSED:
                raise
        return await replace(self, quote=None).post(text, interaction)

    async def upload(self, file: File) -> dict[str, Any]:
        """Post a file as `post` does a text."""
        body = {"allowed_mentions": {"parse": []}, **self._nonce(), **self._reference()}
        try:
            return await self.api.upload(f"/channels/{self.channel_id}/messages", body, file)
        except RefusedError as refusal:
            if refusal.status == 413:
                raise FileRefusedError from None
            if refusal.code == _MISSING_PERMISSIONS:
                raise FileRefusedError("The bot lacks the permission Attach Files here.") from None
            if self.quote is None or refusal.code not in _QUOTE_REFUSED:
                raise
        return await replace(self, quote=None).upload(file)

    async def edit(self, message_id: str, text: str, interaction: ChannelInteraction | None) -> None:
        path = f"/channels/{self.channel_id}/messages/{message_id}"
        await self.api.patch(path, formatting.message(text, interaction))

    async def show_typing(self) -> None:
        await self.api.post(f"/channels/{self.channel_id}/typing")

    def _nonce(self) -> dict[str, Any]:
        if self.delivery_key is None:
            return {}
        nonce = hashlib.sha256(self.delivery_key.encode()).hexdigest()[:_NONCE_LENGTH]
        return {"nonce": nonce, "enforce_nonce": True}

    def _reference(self) -> dict[str, Any]:
        if self.quote is None:
            return {}
        return {"message_reference": {"message_id": self.quote, "fail_if_not_exists": False}}


async def _open_dm(api: Api, user_id: str) -> str:
    return str((await api.post("/users/@me/channels", {"recipient_id": user_id}))["id"])


class StreamedReply(ChannelStreamedReply):
    def __init__(self, destination: Destination, prior_aliases: Sequence[str]) -> None:
        super().__init__(prior_aliases)
        self._destination = destination

    async def post(self, event: ChannelEvent) -> list[str]:
        posted = await self._destination.post(event.text, event.interaction)
        is_older_draft = posted["content"].strip() != event.text.strip()
        if is_older_draft or (event.interaction and not posted.get("components")):
            await self._destination.edit(posted["id"], event.text, event.interaction)
        return [str(posted["id"])]

    async def edit(self, message_id: str, event: ChannelEvent) -> bool:
        try:
            await self._destination.edit(message_id, event.text, event.interaction)
        except RefusedError as refusal:
            if refusal.code != _UNKNOWN_MESSAGE:
                raise
            # Someone deleted the draft. Change the nonce, or Discord would return the deleted message.
            key = f"{self._destination.delivery_key}/{message_id}"
            self._destination = replace(self._destination, delivery_key=key)
            return False
        return True
