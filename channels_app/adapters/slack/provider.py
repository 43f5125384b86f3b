"""The Slack adapter's entry point."""

from collections import defaultdict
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
from channels_app.adapters.slack import (
    account,
    copies,
    directory,
    files,
    formatting,
    keys,
    rooms,
    source,
    webhook,
)
from channels_app.adapters.slack.api import Api, RefusedError
from channels_app.adapters.slack.config import DESCRIPTOR, Config
from channels_app.adapters.slack.inbound import Reader
from channels_app.adapters.slack.outbound import Destination, EditBudget, StreamedReply


class SlackProvider(ChannelProvider):
    name = "slack"

    supports_source = True
    supports_streaming_delivery = True
    supports_interaction_actions = True
    supports_mentions = True

    progress_interval_seconds = 2
    typing_interval_seconds = 60
    source_quiet_seconds = 90
    ping_seconds: float = 20

    def __init__(self) -> None:
        self._edit_budgets: defaultdict[str, EditBudget] = defaultdict(EditBudget)

    def describe(self) -> ChannelDescriptor:
        return DESCRIPTOR

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = super().normalize_config(config)
        http.check_url("api_base_url", cleaned["api_base_url"])
        return {**cleaned, "api_base_url": cleaned["api_base_url"].rstrip("/")}

    def normalize_credentials(self, credentials: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = super().normalize_credentials(credentials)
        for key, token in cleaned.items():
            if not (token.isascii() and token.isprintable()):
                raise ValueError(f"{key} holds characters that no Slack token has; copy it again")
        return cleaned

    def check_secret(self, *, secret: str, generated: bool, config: Mapping[str, Any]) -> None:
        if generated and Config(**config).mode == "webhook":
            raise ValueError("in webhook mode, secret must be the Slack app's signing secret")

    async def validate_configuration(
        self, *, config: Mapping[str, Any], credentials: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        chosen = Config(**config)
        if chosen.mode == "socket" and "app_token" not in credentials:
            raise ValueError("app_token is required in socket mode")
        bot = await _try_token(chosen, credentials, "bot_token", "auth.test")
        if "bot_id" not in bot:
            raise ValueError("bot_token belongs to a person; use the Bot User OAuth Token (xoxb-…)")
        if chosen.mode == "socket":
            await _try_token(chosen, credentials, "app_token", "apps.connections.open")
        identity = {
            "team_id": bot["team_id"],
            "bot_user_id": bot["user_id"],
            "bot_id": bot["bot_id"],
            "bot_name": bot["user"],
        }
        return {**config, **identity}, dict(credentials)

    def setup_aids(self, *, binding: Binding | None) -> Sequence[ChannelSetupAid]:
        if binding is None:
            return account.setup_aids("AstraBox", None)
        return account.setup_aids(Config.of(binding).bot_name or "AstraBox", _request_url(binding))

    async def diagnose(self, *, binding: Binding) -> ChannelDiagnosis:
        return account.diagnose(await Api.of(binding).granted_scopes(), _request_url(binding))

    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        config = Config.of(binding)
        if config.mode != "webhook":
            raise APIError("NOT_FOUND", "This Deployment receives its events over Socket Mode.", 404)
        webhook.verify(headers, raw_body, binding["secret"])
        return Reader(config).read(webhook.decode(headers, raw_body))

    def uses_source(self, *, config: Mapping[str, Any]) -> bool:
        return Config(**config).mode == "socket"

    def open_source(self, *, binding: Binding) -> AsyncIterator[ChannelSourceEnvelope]:
        return source.listen(binding, self.ping_seconds)

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        return await files.fetch(Api.of(binding), attachment, max_bytes)

    async def member_status(
        self, *, binding: Binding, room: ChannelRoom, participant: str
    ) -> MemberStatus | None:
        return await directory.member_status(Api.of(binding), keys.platform_id(participant))

    def read_typed(self, *, typed: ChannelTyped, binding: Binding) -> ChannelInbound:
        config = Config.of(binding)
        handle = "_".join(config.bot_name.split()) or config.bot_user_id
        typed = typed.with_handle(
            handle, instead_of=[f"<@{config.bot_user_id}>", f"@{config.bot_name or handle}"]
        )
        return typed.as_inbound(mention=typed.mentions([handle]), thread_key=f"{typed.room.id}/thread/")

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        return rooms.reach(room_id, Config.of(binding))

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
        place = reply_context["channel"], str(thread.message_id)
        return await copies.fetch_thread(Api.of(binding), Config.of(binding), *place, before, limit)

    def late_reply_context(
        self, *, reply_context: Mapping[str, Any], message_id: int | str
    ) -> Mapping[str, Any]:
        """Reply in the question's thread, starting one if need be. Slack has no quotes."""
        return {"thread_ts": message_id, **reply_context}

    def split_text(self, *, text: str, config: Mapping[str, Any]) -> Sequence[str]:
        return formatting.split(text, streaming=self.streams(config=config))

    async def deliver_outbound(
        self,
        *,
        reply_context: Mapping[str, Any],
        text: str,
        binding: Binding,
        interaction: ChannelInteraction | None = None,
    ) -> ChannelDeliveryReceipt:
        destination = Destination.of(reply_context, binding)
        return destination.receipt(await destination.post(text, interaction))

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt:
        destination = Destination.of(reply_context, binding)
        return destination.receipt(await destination.upload(file))

    async def open_delivery(
        self, *, reply_context: Mapping[str, Any], prior_aliases: Sequence[str], binding: Binding
    ) -> ChannelDeliveryHandle:
        budget = self._edit_budgets[Config.of(binding).bot_id]
        return StreamedReply(Destination.of(reply_context, binding), prior_aliases, budget)

    async def show_typing(self, *, reply_context: Mapping[str, Any], binding: Binding) -> None:
        await Destination.of(reply_context, binding).show_status()


async def _try_token(config: Config, credentials: Mapping[str, Any], key: str, method: str) -> dict[str, Any]:
    try:
        return await Api(config.api_base_url, credentials[key]).read(method)
    except RefusedError as refusal:
        raise ValueError(f"{key}: {refusal}") from None


def _request_url(binding: Binding) -> str | None:
    return binding["trigger_url"] if Config.of(binding).mode == "webhook" else None
