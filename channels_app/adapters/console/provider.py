"""The console adapter's entry point."""

import math
from collections.abc import Mapping
from typing import Any

from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    Binding,
    ChannelAttachment,
    ChannelDeliveryReceipt,
    ChannelDescriptor,
    ChannelInbound,
    ChannelInteraction,
    ChannelProvider,
    ChannelRoute,
    ChannelTyped,
    FetchedAttachment,
    File,
)
from channels_app.adapters.console import rooms
from channels_app.adapters.console.config import DESCRIPTOR
from channels_app.adapters.console.files import unpack


class ConsoleProvider(ChannelProvider):
    name = "console"
    uses_trigger_secret = False
    supports_interaction_actions = True
    idempotency_seconds = math.inf

    def describe(self) -> ChannelDescriptor:
        return DESCRIPTOR

    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        raise APIError("NOT_FOUND", "This Deployment takes messages only from the console's chat.", 404)

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        return unpack(attachment.src)

    def read_typed(self, *, typed: ChannelTyped, binding: Binding) -> ChannelInbound:
        return typed.as_inbound(mention=typed.mentions([typed.agent_name]))

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        return rooms.reach(room_id)

    async def deliver_outbound(
        self,
        *,
        reply_context: Mapping[str, Any],
        text: str,
        binding: Binding,
        interaction: ChannelInteraction | None = None,
    ) -> ChannelDeliveryReceipt:
        """Return a receipt and send nothing: the chat page reads the Delivery itself."""
        return ChannelDeliveryReceipt([binding["delivery_key"]])

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt:
        """Return a receipt and send nothing: the chat page links to the stored file."""
        return ChannelDeliveryReceipt([binding["delivery_key"]])
