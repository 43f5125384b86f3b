"""The Satori adapter's entry point."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from astrabox.common.markdown import split_markdown, utf16_length
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    Binding,
    ChannelAttachment,
    ChannelCopy,
    ChannelDeliveryHandle,
    ChannelDeliveryReceipt,
    ChannelDescriptor,
    ChannelDiagnosis,
    ChannelInbound,
    ChannelInteraction,
    ChannelProvider,
    ChannelRoute,
    ChannelSourceEnvelope,
    FetchedAttachment,
    File,
)
from channels_app.adapters.satori import account, copies, files, rooms
from channels_app.adapters.satori.api import Gateway
from channels_app.adapters.satori.config import DESCRIPTOR, MESSAGE_CHARS, check_token, checked_config
from channels_app.adapters.satori.connection import PING_SECONDS
from channels_app.adapters.satori.keys import Route
from channels_app.adapters.satori.outbound import Destination, StreamedReply
from channels_app.adapters.satori.source import Source


class SatoriProvider(ChannelProvider):
    name = "satori"
    uses_trigger_secret = False
    supports_source = True
    supports_streaming_delivery = True
    supports_interaction_actions = True
    supports_mentions = True
    cursor_names_account = True

    progress_interval_seconds = 3
    source_quiet_seconds = 30
    ping_seconds: float = PING_SECONDS

    def describe(self) -> ChannelDescriptor:
        return DESCRIPTOR

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return checked_config(super().normalize_config(config))

    def normalize_credentials(self, credentials: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = super().normalize_credentials(credentials)
        check_token(cleaned.get("token", ""))
        return cleaned

    async def validate_configuration(
        self, *, config: Mapping[str, Any], credentials: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        await account.check_login(Gateway(config["endpoint"], credentials.get("token")), config.get("login"))
        return dict(config), dict(credentials)

    async def diagnose(self, *, binding: Binding) -> ChannelDiagnosis:
        return await account.diagnose(binding)

    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        raise APIError("NOT_FOUND", "A Satori Deployment connects to its gateway and has no trigger.", 404)

    def open_source(self, *, binding: Binding) -> AsyncIterator[ChannelSourceEnvelope]:
        return Source(binding).envelopes(self.ping_seconds)

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        return await files.fetch(Gateway.of(binding), attachment, max_bytes)

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        return await rooms.reach(Gateway.of(binding), room_id, binding["channel_config"].get("login"))

    async def fetch_message(
        self, *, binding: Binding, reply_context: Mapping[str, Any], key: str
    ) -> ChannelCopy | None:
        return await copies.fetch_message(Gateway.of(binding), Route(**reply_context), key)

    def split_text(self, *, text: str, config: Mapping[str, Any]) -> Sequence[str]:
        return split_markdown(text, config.get("max_message_length", MESSAGE_CHARS), utf16_length)

    async def deliver_outbound(
        self,
        *,
        reply_context: Mapping[str, Any],
        text: str,
        binding: Binding,
        interaction: ChannelInteraction | None = None,
    ) -> ChannelDeliveryReceipt:
        destination = Destination(reply_context, binding)
        return destination.receipt(await destination.post(text, interaction))

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt:
        destination = Destination(reply_context, binding)
        return destination.receipt(await destination.upload(file))

    async def open_delivery(
        self, *, reply_context: Mapping[str, Any], prior_aliases: Sequence[str], binding: Binding
    ) -> ChannelDeliveryHandle:
        return StreamedReply(Destination(reply_context, binding), prior_aliases)
