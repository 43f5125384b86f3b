"""The JSON webhook adapter's entry point."""

import math
from collections.abc import Mapping
from typing import Any

from astrabox.common import http, webhooks
from astrabox.seams.channel import (
    Binding,
    ChannelAttachment,
    ChannelDeliveryReceipt,
    ChannelDescriptor,
    ChannelInbound,
    ChannelInteraction,
    ChannelProvider,
    ChannelRoom,
    ChannelRoute,
    FetchedAttachment,
    File,
)
from channels_app.adapters.generic_json import files, inbound, outbound, webhook
from channels_app.adapters.generic_json.config import DESCRIPTOR


class GenericJsonProvider(ChannelProvider):
    name = "generic_json"
    supports_interaction_actions = True
    # Standard Webhooks has receivers drop a repeated `webhook-id`.
    idempotency_seconds = math.inf

    def describe(self) -> ChannelDescriptor:
        return DESCRIPTOR

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = super().normalize_config(config)
        if "callback_url" in cleaned:
            http.check_url("callback_url", cleaned["callback_url"])
        return cleaned

    def check_secret(self, *, secret: str, generated: bool, config: Mapping[str, Any]) -> None:
        webhooks.check_secret(secret)

    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        webhook.verify(headers, raw_body, binding["secret"])
        return inbound.read(headers, raw_body, binding["channel_config"])

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        return files.unpack(attachment)

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        config = binding["channel_config"]
        if "callback_url" not in config:
            raise ValueError("the Deployment has no callback_url to post to")
        route = {"conversation_id": room_id, "reply_to": None}
        return ChannelRoute(ChannelRoom(room_id), route, config.get("shared_scope"))

    async def deliver_outbound(
        self,
        *,
        reply_context: Mapping[str, Any],
        text: str,
        binding: Binding,
        interaction: ChannelInteraction | None = None,
    ) -> ChannelDeliveryReceipt:
        return await outbound.post(reply_context, text, binding, interaction)

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt:
        return await outbound.post(reply_context, "", binding, file=file)
