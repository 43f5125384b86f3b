"""The Discord adapter's entry point."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from astrabox.common import http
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
    ChannelRoom,
    ChannelRoute,
    ChannelSetupAid,
    ChannelSourceEnvelope,
    ChannelThread,
    ChannelTyped,
    FetchedAttachment,
    File,
    MemberStatus,
)
from channels_app.adapters.discord import account, copies, directory, files, formatting, rooms
from channels_app.adapters.discord.api import Api, RefusedError
from channels_app.adapters.discord.config import DESCRIPTOR, Config
from channels_app.adapters.discord.outbound import Destination, StreamedReply
from channels_app.adapters.discord.payloads import Application, User
from channels_app.adapters.discord.source import Source


class DiscordProvider(ChannelProvider):
    name = "discord"
    max_file_bytes = 10 * 1024 * 1024
    uses_trigger_secret = False

    supports_source = True
    supports_streaming_delivery = True
    supports_interaction_actions = True
    supports_mentions = True

    idempotency_seconds = 120  # Discord promises "a few minutes".
    progress_interval_seconds = 1.5
    typing_interval_seconds = 8
    source_quiet_seconds = 150
    cursor_names_account = True

    def describe(self) -> ChannelDescriptor:
        return DESCRIPTOR

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = super().normalize_config(config)
        http.check_url("api_base_url", cleaned["api_base_url"])
        return {**cleaned, "api_base_url": cleaned["api_base_url"].rstrip("/")}

    def normalize_credentials(self, credentials: Mapping[str, Any]) -> dict[str, Any]:
        token = super().normalize_credentials(credentials)["bot_token"].removeprefix("Bot ")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("bot_token holds characters that no Discord token has; copy it again")
        return {"bot_token": token}

    async def validate_configuration(
        self, *, config: Mapping[str, Any], credentials: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        api = Api(Config(**config).api_base_url, credentials["bot_token"])
        try:
            bot = User.model_validate(await api.get("/users/@me"))
            app = Application.model_validate(await api.get("/applications/@me"))
        except RefusedError as refusal:
            raise ValueError(
                f"{'bot_token' if refusal.status == 401 else 'api_base_url'}: {refusal}"
            ) from None
        identity = {"application_id": app.id, "bot_user_id": bot.id, "bot_name": bot.username}
        return {**config, **identity}, dict(credentials)

    def setup_aids(self, *, binding: Binding | None) -> Sequence[ChannelSetupAid]:
        return account.setup_aids(Config.of(binding).application_id if binding else "")

    async def diagnose(self, *, binding: Binding) -> ChannelDiagnosis:
        return await account.diagnose(Api.of(binding))

    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        raise APIError("NOT_FOUND", "This Deployment receives its events over Discord's Gateway.", 404)

    def open_source(self, *, binding: Binding) -> AsyncIterator[ChannelSourceEnvelope]:
        return Source(binding).envelopes()

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        return await files.fetch(Api.of(binding), attachment, max_bytes)

    async def member_status(
        self, *, binding: Binding, room: ChannelRoom, participant: str
    ) -> MemberStatus | None:
        channel_id, user_id = (subject.rpartition(":")[2] for subject in (room.id, participant))
        return await directory.member_status(Api.of(binding), channel_id, user_id)

    def read_typed(self, *, typed: ChannelTyped, binding: Binding) -> ChannelInbound:
        config = Config.of(binding)
        handle = "_".join(config.bot_name.split()) or config.bot_user_id
        typed = typed.with_handle(
            handle, instead_of=[f"<@{config.bot_user_id}>", f"@{config.bot_name or handle}"]
        )
        return typed.as_inbound(mention=typed.mentions([handle]), thread_key=f"{typed.room.id}/thread/")

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        return await rooms.reach(Api.of(binding), room_id)

    async def fetch_message(
        self, *, binding: Binding, reply_context: Mapping[str, Any], key: str
    ) -> ChannelCopy | None:
        bot_id = Config.of(binding).bot_user_id
        return await copies.fetch_message(Api.of(binding), reply_context["channel_id"], key, bot_id)

    async def fetch_thread(
        self,
        *,
        binding: Binding,
        reply_context: Mapping[str, Any],
        room: ChannelRoom,
        thread: ChannelThread,
        before: str,
        limit: int,
    ) -> Sequence[ChannelCopy]:
        place, bot_id = (str(room.platform_id), str(thread.message_id)), Config.of(binding).bot_user_id
        return await copies.fetch_thread(Api.of(binding), *place, before, limit, bot_id)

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
        destination = await Destination.of(reply_context, binding)
        return ChannelDeliveryReceipt([(await destination.post(text, interaction))["id"]])

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt:
        destination = await Destination.of(reply_context, binding)
        return ChannelDeliveryReceipt([(await destination.upload(file))["id"]])

    async def open_delivery(
        self, *, reply_context: Mapping[str, Any], prior_aliases: Sequence[str], binding: Binding
    ) -> ChannelDeliveryHandle:
        return StreamedReply(await Destination.of(reply_context, binding), prior_aliases)

    async def show_typing(self, *, reply_context: Mapping[str, Any], binding: Binding) -> None:
        await (await Destination.of(reply_context, binding)).show_typing()
