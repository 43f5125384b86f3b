"""The class that an adapter extends."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from astrabox.seams import SEAMS_API_VERSION
from astrabox.seams.channel.callback import ChannelCallbackResponse
from astrabox.seams.channel.delivery import (
    ChannelDeliveryHandle,
    ChannelDeliveryReceipt,
    ChannelInteraction,
    ChannelRoute,
    FileRefusedError,
    PermanentDeliveryError,
)
from astrabox.seams.channel.descriptor import (
    STREAMING_FIELD,
    ChannelDescriptor,
    ChannelDiagnosis,
    ChannelSetupAid,
    clean_fields,
)
from astrabox.seams.channel.inbound import (
    AttachmentRefusedError,
    ChannelAttachment,
    ChannelCopy,
    ChannelInbound,
    ChannelRoom,
    ChannelThread,
    FetchedAttachment,
    MemberStatus,
)
from astrabox.seams.channel.source import ChannelSourceEnvelope
from astrabox.seams.channel.typed import ChannelTyped
from astrabox.seams.file import File

Binding = Mapping[str, Any]
"""A read-only view of one Deployment.

Always: `deployment_id`, `agent_id`, `scene`, `channel_config`, `secret`, `attention_policy`,
`source_cursor`, `trigger_url`, `callback_url`.
Except while verifying a request: `channel_credentials`.
For a source: `may_join(room_id, inviter, direct)`, which says whether to accept an invitation.
For a delivery: `delivery_key` (the same on every attempt), `delivery_kind` (`reply` or `notice`),
`delivery_part` (0 for the first part of a reply), `conversation_key` and `mentions` (the sender IDs of
the people to notify, usually none).
"""


class ChannelProvider(ABC):
    """Connects one platform. A process has one instance, shared by all of its Deployments.

    Async methods share one event loop and must not block it.
    """

    name: str = ""
    seams_api_version: int = SEAMS_API_VERSION
    uses_trigger_secret: bool = True

    supports_source: bool = False
    supports_streaming_delivery: bool = False
    supports_interaction_actions: bool = False
    supports_mentions: bool = False
    """It notifies a delivery's `mentions`. Without it, core writes their IDs before the text."""

    idempotency_seconds: float = 0
    """How long the platform drops a repeat of a `delivery_key`; 0 if it never does."""
    max_file_bytes: int | None = None
    """The platform's limit for `deliver_file`, if it has a fixed one."""
    progress_interval_seconds: float = 1
    """The least time between two `progress` events of a stream."""
    typing_interval_seconds: float = 4
    """How often `show_typing` is repeated during a Turn."""
    source_quiet_seconds: float | None = None
    """A source that yields nothing for this long is reported and reopened."""
    cursor_names_account: bool = False
    """Set when the source itself disregards another account's cursor, so new credentials keep it."""

    # Setting up

    def describe(self) -> ChannelDescriptor:
        return ChannelDescriptor(name=self.name, label=self.name)

    def normalize_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Return the configuration as it should be stored, or raise a ValueError to refuse it."""
        return clean_fields(self.describe().config_fields, config)

    def normalize_credentials(self, credentials: Mapping[str, Any]) -> dict[str, Any]:
        """Return the credentials as they should be stored, or raise a ValueError to refuse them."""
        return clean_fields(self.describe().credential_fields, credentials)

    def check_secret(self, *, secret: str, generated: bool, config: Mapping[str, Any]) -> None:  # noqa: B027
        """Raise a ValueError if the trigger secret, given or `generated` by core, cannot work."""

    async def validate_configuration(
        self, *, config: Mapping[str, Any], credentials: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Check both with the platform and return them as they are stored. Raising blocks the save."""
        return dict(config), dict(credentials)

    async def activate(self, *, binding: Binding) -> None:  # noqa: B027
        """Point the platform at an enabled Deployment that is about to be saved. Raising blocks the save."""

    def setup_aids(self, *, binding: Binding | None) -> Sequence[ChannelSetupAid]:
        """Links and text for the setup form. `binding` is None until the Deployment is saved."""
        return ()

    async def diagnose(self, *, binding: Binding) -> ChannelDiagnosis:
        """Look for problems that `validate_configuration` misses, for `doctor`. It changes nothing."""
        return ChannelDiagnosis()

    # Receiving

    @abstractmethod
    def verify_and_resolve(
        self, *, headers: Mapping[str, str], raw_body: bytes, binding: Binding
    ) -> ChannelInbound:
        """Authenticate a request to the trigger route and map it, or raise an `APIError`."""

    def read_typed(self, *, typed: ChannelTyped, binding: Binding) -> ChannelInbound:
        """Read a message that was typed into explain as a real one would be read, with no network call.

        By default, no text mentions the bot, and a thread's ID is its `conversation_key`.
        """
        return typed.as_inbound(kind="topic")

    async def forward_callback(
        self,
        *,
        deployment_id: str,
        method: str,
        path: str,
        query: str,
        headers: Mapping[str, str],
        raw_body: bytes,
    ) -> ChannelCallbackResponse:
        """Answer a request under the descriptor's `callback_path`, with the help of `callback_context()`."""
        raise NotImplementedError

    def uses_source(self, *, config: Mapping[str, Any]) -> bool:
        """Whether a Deployment with this configuration needs a source connection."""
        return self.supports_source

    def open_source(self, *, binding: Binding) -> AsyncIterator[ChannelSourceEnvelope]:
        """Yield events from `binding["source_cursor"]` on. Core reopens a source that ends or raises.

        It backs off between attempts, honours a `TransientDeliveryError`'s `retry_after`, and waits
        for minutes, or for an edit, after a `PermanentDeliveryError`.
        """
        raise NotImplementedError

    async def fetch_attachment(
        self, *, binding: Binding, attachment: ChannelAttachment, max_bytes: int
    ) -> FetchedAttachment:
        raise AttachmentRefusedError("This adapter fetches no files.")

    async def fetch_message(
        self, *, binding: Binding, reply_context: Mapping[str, Any], key: str
    ) -> ChannelCopy | None:
        """Fetch the message that a reply's `reference` names, or return None if the platform has none.

        `reply_context` is that of the reply.
        """
        return None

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
        """Fetch a thread's root and its last `limit` replies, oldest first, each with its `key`.

        They end ahead of the message whose `message_id` is `before`, and whose `reply_context` is given.
        """
        return ()

    async def member_status(
        self, *, binding: Binding, room: ChannelRoom, participant: str
    ) -> MemberStatus | None:
        """The participant's standing in the room, or None where the platform cannot say."""
        return None

    # Sending

    async def reach_room(self, *, room_id: str, binding: Binding) -> ChannelRoute:
        """Find the way into a room by its `ChannelRoom.id`, or raise a ValueError that says why not.

        Schedules and event hooks need it. Core asks when one is saved, and stores the answer.
        """
        raise NotImplementedError

    def late_reply_context(
        self, *, reply_context: Mapping[str, Any], message_id: int | str
    ) -> Mapping[str, Any]:
        """Return the route of a late reply, which must quote its question or go into its thread.

        Override it only if the message's own `reply_context` does neither.
        """
        return reply_context

    def split_text(self, *, text: str, config: Mapping[str, Any]) -> Sequence[str]:
        """Cut Markdown into parts that each fit one message. Every part is a Delivery of its own."""
        return [text]

    async def deliver_outbound(
        self,
        *,
        reply_context: Mapping[str, Any],
        text: str,
        binding: Binding,
        interaction: ChannelInteraction | None = None,
    ) -> ChannelDeliveryReceipt | None:
        """Send Markdown `text`. `interaction` is passed only with `supports_interaction_actions`."""
        raise PermanentDeliveryError(f"The {self.name} adapter does not implement deliver_outbound.")

    async def deliver_file(
        self, *, reply_context: Mapping[str, Any], file: File, binding: Binding
    ) -> ChannelDeliveryReceipt | None:
        """Upload one file of a reply, as a message of its own. It fails as `deliver_outbound` does."""
        raise FileRefusedError("Files cannot be posted in this chat.")

    def streams(self, *, config: Mapping[str, Any]) -> bool:
        """Whether a Deployment with this configuration has its replies streamed."""
        return self.supports_streaming_delivery and (
            bool(config.get(STREAMING_FIELD.key)) or STREAMING_FIELD not in self.describe().config_fields
        )

    async def open_delivery(
        self, *, reply_context: Mapping[str, Any], prior_aliases: Sequence[str], binding: Binding
    ) -> ChannelDeliveryHandle:
        """Start a stream, updating the messages in `prior_aliases` if an earlier attempt made any.

        Events carry the first part of the reply; any further parts follow by `deliver_outbound`.
        """
        raise NotImplementedError

    async def show_typing(self, *, reply_context: Mapping[str, Any], binding: Binding) -> None:  # noqa: B027
        """Show that the Agent is working. A failure is ignored."""
