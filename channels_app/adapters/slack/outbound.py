"""Posts and edits messages."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from astrabox.seams.channel import (
    Binding,
    ChannelDeliveryReceipt,
    ChannelEvent,
    ChannelInteraction,
    ChannelStreamedReply,
    DeliveryError,
    File,
    UnknownDeliveryOutcomeError,
)
from channels_app.adapters.slack import files, formatting, keys
from channels_app.adapters.slack.api import Api, RefusedError

_MARKUP_REFUSED = {
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
    "no_text",
}
_THREAD_GONE = {"cannot_reply_to_message", "invalid_thread_ts", "message_not_found", "thread_not_found"}
_NOT_EDITABLE = {"cant_update_message", "edit_window_closed", "message_not_found"}
_SEARCH_WINDOW_SECONDS = 300


@dataclass(frozen=True)
class Destination:
    api: Api
    delivery_key: str | None
    channel: str
    thread_ts: str | None = None
    user: str | None = None
    """Set for a message that only this person sees."""
    mentions: Sequence[str] = ()

    @classmethod
    def of(cls, reply_context: Mapping[str, Any], binding: Binding) -> Self:
        mentions = [keys.platform_id(each) for each in binding.get("mentions", ())]
        return cls(Api.of(binding), binding.get("delivery_key"), mentions=mentions, **reply_context)

    def receipt(self, ts: str | None) -> ChannelDeliveryReceipt:
        return ChannelDeliveryReceipt([keys.message(self.channel, ts)] if ts else [])

    async def post(self, text: str, interaction: ChannelInteraction | None = None) -> str | None:
        """Post a message and return its `ts`, or None for an ephemeral one, which nobody can refer to."""
        if self.user:
            await self._send("chat.postEphemeral", text=formatting.plain(text), user=self.user)
            return None
        if self.mentions:
            return await self._post({"text": formatting.mentioning(self.mentions, text)})
        try:
            return await self._post(formatting.formatted(text, interaction))
        except RefusedError as refusal:
            if refusal.code not in _MARKUP_REFUSED:
                raise
        return await self._post({"text": formatting.plain(text), "mrkdwn": False})

    async def upload(self, file: File) -> str:
        """Post a file. Return its message's `ts`, or the file's ID if Slack has not made the message yet."""
        file_id = await files.upload(self.api, file.name, file.data)
        place = {"channel_id": self.channel, "thread_ts": self.thread_ts}
        try:
            await self.api.write("files.completeUploadExternal", files=[{"id": file_id}], **place)
        except UnknownDeliveryOutcomeError:
            if ts := await self._find_shared(file_id):
                return ts
            raise
        return await self._find_shared(file_id) or file_id

    async def _find_shared(self, file_id: str) -> str | None:
        with contextlib.suppress(DeliveryError):
            shares = (await self.api.read("files.info", file=file_id)).get("file", {}).get("shares", {})
            for by_channel in shares.values():
                for share in by_channel.get(self.channel, ()):
                    return str(share["ts"])
        return None

    async def edit(self, ts: str, text: str, interaction: ChannelInteraction | None = None) -> None:
        message = {"channel": self.channel, "ts": ts, "parse": "none"}
        try:
            await self.api.write("chat.update", **message, **formatting.formatted(text, interaction))
        except RefusedError as refusal:
            if refusal.code not in _MARKUP_REFUSED:
                raise
            await self.api.write("chat.update", **message, text=formatting.plain(text), blocks=[])

    async def show_status(self) -> None:
        """Show "is thinking…" in a thread. Slack offers bots no other kind of typing indicator."""
        if self.thread_ts:
            thread = {"channel_id": self.channel, "thread_ts": self.thread_ts}
            await self.api.write("assistant.threads.setStatus", **thread, status="is thinking…")

    async def _post(self, content: Mapping[str, Any]) -> str:
        # A preview would make Slack fetch whatever address the model wrote.
        options = {"unfurl_links": False, "unfurl_media": False, "metadata": self._stamp}
        try:
            return str((await self._send("chat.postMessage", **content, **options))["ts"])
        except UnknownDeliveryOutcomeError:
            if ts := await self._find_stamped():
                return ts
            raise

    async def _send(self, method: str, **arguments: Any) -> dict[str, Any]:
        try:
            return await self.api.write(method, channel=self.channel, thread_ts=self.thread_ts, **arguments)
        except RefusedError as refusal:
            if self.thread_ts is None or refusal.code not in _THREAD_GONE:
                raise
        return await replace(self, thread_ts=None)._send(method, **arguments)

    @property
    def _stamp(self) -> dict[str, Any] | None:
        if self.delivery_key is None:
            return None
        return {"event_type": "astrabox_delivery", "event_payload": {"key": self.delivery_key}}

    async def _find_stamped(self) -> str | None:
        """Look for this Delivery among recent messages, and return its `ts` if it was posted.

        Slack has no idempotency key, so this is how a post whose answer was lost is not repeated.
        """
        with contextlib.suppress(DeliveryError):
            recent = await self.api.read(
                "conversations.replies" if self.thread_ts else "conversations.history",
                channel=self.channel,
                ts=self.thread_ts,
                oldest=int(time.time() - _SEARCH_WINDOW_SECONDS),
                include_all_metadata=True,
            )
            for message in recent.get("messages", []):
                if self._stamp and message.get("metadata") == self._stamp:
                    return str(message["ts"])
        return None


class EditBudget:
    """Limits a bot's drafts to 40 edits a minute. Slack allows 50, which leaves room for final texts."""

    def __init__(self) -> None:
        self._next = 0.0

    def take(self) -> bool:
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + 60 / 40
        return True


class StreamedReply(ChannelStreamedReply):
    """Skips drafts while the bot's edit budget is used up. The final text is always sent."""

    def __init__(self, destination: Destination, prior_aliases: Sequence[str], budget: EditBudget) -> None:
        super().__init__(prior_aliases)
        self._destination = destination
        self._budget = budget

    async def emit(self, event: ChannelEvent) -> ChannelDeliveryReceipt | None:
        if self.message_ids and event.type == "progress" and not self._budget.take():
            return None
        return await super().emit(event)

    async def post(self, event: ChannelEvent) -> Sequence[str]:
        ts = await self._destination.post(event.text, event.interaction)
        return self._destination.receipt(ts).message_ids

    async def edit(self, message_id: str, event: ChannelEvent) -> bool:
        try:
            await self._destination.edit(keys.platform_id(message_id), event.text, event.interaction)
        except RefusedError as refusal:
            if refusal.code not in _NOT_EDITABLE:
                raise
            return False
        return True
