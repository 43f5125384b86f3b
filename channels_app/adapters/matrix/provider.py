"""The Matrix adapter's entry point."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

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
from channels_app.adapters.matrix import account, copies, directory, files, formatting, keys, rooms
from channels_app.adapters.matrix.api import Homeserver
from channels_app.adapters.matrix.config import DESCRIPTOR, check_token, checked_config
from channels_app.adapters.matrix.outbound import Destination, StreamedReply
from channels_app.adapters.matrix.source import Source


class MatrixProvider(ChannelProvider):
    name = "matrix"
    uses_trigger_secret = False
    supports_source = True
    supports_streaming_delivery = True
    supports_mentions = True
    cursor_names_account = True

    # Synapse keeps a transaction ID for a day, and by default accepts one event in five seconds.
    idempotency_seconds = 24 * 3600
    progress_interval_seconds = 6
    source_quiet_seconds = 90

    def describe(self) -> ChannelDescriptor:
        return DESCRIPTOR

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return checked_config(super().normalize_config(config))

    def normalize_credentials(self, credentials: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = super().normalize_credentials(credentials)
        check_token(cleaned["access_token"])
        return cleaned

    async def validate_configuration(
        self, *, config: Mapping[str, Any], credentials: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        user_id = await Homeserver(config["homeserver_url"], credentials["access_token"]).whoami()
        return {**config, "user_id": user_id}, dict(credentials)

    def setup_aids(self, *, binding: Binding | None) -> Sequence[ChannelSetupAid]:
        return account.setup_aids(binding)

    async def diagnose(self, *, binding: Binding) -> ChannelDiagnosis:
        return await account.diagnose(binding)

    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        raise APIError("NOT_FOUND", "A Matrix Deployment syncs with its homeserver and has no trigger.", 404)

    async def open_source(self, *, binding: Binding) -> AsyncIterator[ChannelSourceEnvelope]:
        homeserver = Homeserver.of(binding)
        async for envelope in Source(homeserver, await homeserver.whoami(), binding).envelopes():
            yield envelope

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        return await files.fetch(Homeserver.of(binding), attachment, max_bytes)

    async def member_status(
        self, *, binding: Binding, room: ChannelRoom, participant: str
    ) -> MemberStatus | None:
        room_id, user_id = room.id.removeprefix(keys.ROOM_PREFIX), participant.removeprefix(keys.USER_PREFIX)
        return await directory.member_status(Homeserver.of(binding), room_id, user_id)

    def read_typed(self, *, typed: ChannelTyped, binding: Binding) -> ChannelInbound:
        handle = binding["channel_config"]["user_id"].removeprefix("@")
        # A client turns the ID's first part into a mention, but only where no other server is named.
        short = (
            typed.mentions([handle.partition(":")[0]]) and f"@{handle.partition(':')[0]}:" not in typed.text
        )
        return typed.as_inbound(
            mention=short or typed.mentions([handle]), thread_key=f"{typed.room.id}/thread/"
        )

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        return await rooms.reach(Homeserver.of(binding), room_id, binding["channel_config"]["user_id"])

    async def fetch_message(
        self, *, binding: Binding, reply_context: Mapping[str, Any], key: str
    ) -> ChannelCopy | None:
        room_id, bot_id = reply_context["room_id"], binding["channel_config"]["user_id"]
        return await copies.fetch_message(
            Homeserver.of(binding), room_id, keys.event_id_of(key, room_id), bot_id
        )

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
        place, bot_id = (
            (reply_context["room_id"], str(thread.message_id)),
            binding["channel_config"]["user_id"],
        )
        return await copies.fetch_thread(Homeserver.of(binding), *place, before, limit, bot_id)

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
        return destination.receipt(await destination.post(text))

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt:
        destination = Destination(reply_context, binding)
        return destination.receipt(await destination.upload(file))

    async def open_delivery(
        self, *, reply_context: Mapping[str, Any], prior_aliases: Sequence[str], binding: Binding
    ) -> ChannelDeliveryHandle:
        return StreamedReply(Destination(reply_context, binding), prior_aliases)

    async def show_typing(self, *, reply_context: Mapping[str, Any], binding: Binding) -> None:
        path = ("rooms", reply_context["room_id"], "typing", binding["channel_config"]["user_id"])
        lasts_ms = int((self.typing_interval_seconds + 2) * 1000)
        await Homeserver.of(binding).call("PUT", *path, json={"typing": True, "timeout": lasts_ms})
