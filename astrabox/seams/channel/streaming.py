"""A base for streamed replies on platforms that let a bot edit its messages."""

from collections.abc import Sequence

from astrabox.seams.channel.delivery import (
    ChannelDeliveryHandle,
    ChannelDeliveryReceipt,
    ChannelEvent,
    ChannelInteraction,
)


class ChannelStreamedReply(ChannelDeliveryHandle):
    """Posts a reply's first text, then edits that message as the reply grows.

    A subclass writes `post` and `edit`. Blank text, and text that is already shown, reach neither.
    """

    def __init__(self, prior_aliases: Sequence[str] = ()) -> None:
        self.message_ids: list[str] = list(prior_aliases)
        """The messages that show the reply, in the same form as `dedup_key`. The last one is edited."""
        self._shown: tuple[str, ChannelInteraction | None] | None = None

    async def post(self, event: ChannelEvent) -> Sequence[str] | None:
        """Post the event's text and return the new `message_ids`, or None to wait for a later event."""
        raise NotImplementedError

    async def edit(self, message_id: str, event: ChannelEvent) -> bool:
        """Replace the message's text. Return False if it cannot be edited, and a new one is posted."""
        raise NotImplementedError

    def receipt(self) -> ChannelDeliveryReceipt | None:
        """Name the messages that exist so far. Override it to report a `room_move` too."""
        return ChannelDeliveryReceipt(list(self.message_ids)) if self.message_ids else None

    async def emit(self, event: ChannelEvent) -> ChannelDeliveryReceipt | None:
        if not event.text.strip():
            return None
        content = event.text, event.interaction
        if content != self._shown and await self._show(event):
            self._shown = content
        return self.receipt()

    async def _show(self, event: ChannelEvent) -> bool:
        if self.message_ids and await self.edit(self.message_ids[-1], event):
            return True
        posted = await self.post(event)
        if posted is not None:
            self.message_ids = list(posted)
        return posted is not None
