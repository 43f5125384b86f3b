"""The Telegram adapter's entry point."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from astrabox.seams.channel import (
    Binding,
    ChannelAttachment,
    ChannelDeliveryHandle,
    ChannelDeliveryReceipt,
    ChannelDescriptor,
    ChannelDiagnosis,
    ChannelInbound,
    ChannelInteraction,
    ChannelProvider,
    ChannelRoom,
    ChannelRoute,
    ChannelSetupAid,
    ChannelSourceEnvelope,
    ChannelTyped,
    FetchedAttachment,
    File,
    MemberStatus,
)
from channels_app.adapters.telegram import (
    account,
    directory,
    files,
    formatting,
    inbound,
    rooms,
    source,
    webhook,
)
from channels_app.adapters.telegram.api import BotApi
from channels_app.adapters.telegram.config import (
    DESCRIPTOR,
    LONGEST_POLL_SECONDS,
    Config,
    check_token,
    checked_config,
)
from channels_app.adapters.telegram.outbound import Destination, StreamedReply


class TelegramProvider(ChannelProvider):
    name = "telegram"
    max_file_bytes = 50_000_000
    supports_source = True
    supports_streaming_delivery = True
    supports_interaction_actions = True
    supports_mentions = True
    cursor_names_account = True
    source_quiet_seconds = LONGEST_POLL_SECONDS + 2 * source.GRACE_SECONDS
    progress_interval_seconds = 4  # A group takes about 20 messages a minute.

    # Setting up

    def describe(self) -> ChannelDescriptor:
        return DESCRIPTOR

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return checked_config(super().normalize_config(config))

    def normalize_credentials(self, credentials: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = super().normalize_credentials(credentials)
        check_token(cleaned["bot_token"])
        return cleaned

    def check_secret(self, *, secret: str, generated: bool, config: Mapping[str, Any]) -> None:
        if Config(**config).mode == "webhook" and not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret):
            raise ValueError("Telegram takes a secret of 1 to 256 letters, digits, dashes and underscores")

    async def validate_configuration(
        self, *, config: Mapping[str, Any], credentials: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        me = await account.get_me(BotApi(Config(**config).api_base_url, credentials["bot_token"]))
        return {**config, "bot_id": str(me.id), "bot_username": me.username or ""}, dict(credentials)

    async def activate(self, *, binding: Binding) -> None:
        await account.direct_updates(binding)

    def setup_aids(self, *, binding: Binding | None) -> Sequence[ChannelSetupAid]:
        return account.setup_aids(binding)

    async def diagnose(self, *, binding: Binding) -> ChannelDiagnosis:
        return await account.diagnose(binding)

    # Receiving

    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        webhook.verify(headers, binding["secret"])
        return inbound.resolve(webhook.decode(raw_body), Config.of(binding))

    def uses_source(self, *, config: Mapping[str, Any]) -> bool:
        return Config(**config).mode == "polling"

    def open_source(self, *, binding: Binding) -> AsyncIterator[ChannelSourceEnvelope]:
        return source.poll(BotApi.of(binding), Config.of(binding), binding.get("source_cursor"))

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        return await files.fetch(BotApi.of(binding), attachment, max_bytes)

    async def member_status(
        self, *, binding: Binding, room: ChannelRoom, participant: str
    ) -> MemberStatus | None:
        return await directory.member_status(BotApi.of(binding), room, participant)

    # Sending

    def read_typed(self, *, typed: ChannelTyped, binding: Binding) -> ChannelInbound:
        return inbound.read_typed(typed, Config.of(binding))

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        return rooms.reach(room_id)

    def split_text(self, *, text: str, config: Mapping[str, Any]) -> Sequence[str]:
        return formatting.split(text)

    async def deliver_outbound(
        self,
        *,
        reply_context: Mapping[str, Any],
        text: str,
        binding: Binding,
        interaction: ChannelInteraction | None = None,
    ) -> ChannelDeliveryReceipt:
        destination = Destination(reply_context, binding)
        keys = await destination.following_move(lambda: destination.post(text, interaction))
        return destination.receipt(keys)

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt:
        destination = Destination(reply_context, binding)
        return destination.receipt(await destination.following_move(lambda: destination.upload(file)))

    async def open_delivery(
        self, *, reply_context: Mapping[str, Any], prior_aliases: Sequence[str], binding: Binding
    ) -> ChannelDeliveryHandle:
        return StreamedReply(Destination(reply_context, binding), prior_aliases)

    async def show_typing(self, *, reply_context: Mapping[str, Any], binding: Binding) -> None:
        await Destination(reply_context, binding).show_typing()
