"""What core hands to an adapter to send, and what the adapter answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from astrabox.common.redaction import ExplainedError
from astrabox.seams.channel.inbound import ChannelRoom, ChannelRoomMove


@dataclass(frozen=True)
class ChannelRoute:
    """The way into a room, outside any thread. `room` and `shared_scope` are what its messages report."""

    room: ChannelRoom
    reply_context: Mapping[str, Any]
    shared_scope: str | None = None


@dataclass(frozen=True)
class ChannelChoice:
    number: int
    label: str
    description: str | None = None
    action: str | None = None
    """At most 64 bytes. Report a press of its button as `ChannelInbound(action=...)`."""


@dataclass(frozen=True)
class ChannelInteraction:
    """A question that the Agent waits on. `text` is already appended to the reply."""

    interaction_id: str
    presentation: Literal["form", "decision", "tool_approval"] = "form"
    title: str = ""
    detail: str | None = None
    choices: tuple[ChannelChoice, ...] = ()
    multi_select: bool = False
    free_text: bool = False
    position: str | None = None
    """Its place among several questions, such as `2/3`."""
    text: str = ""

    @property
    def buttons(self) -> tuple[ChannelChoice, ...]:
        """The choices to draw as buttons: those that have an `action`."""
        return tuple(choice for choice in self.choices if choice.action)


@dataclass(frozen=True)
class ChannelEvent:
    """One step of a streamed reply. `text` always replaces what was shown before."""

    type: Literal["turn_started", "progress", "settled", "failed"]
    seq: int = 0
    text: str = ""
    error: str | None = None
    response_id: str = ""
    interaction: ChannelInteraction | None = None


@dataclass(frozen=True)
class ChannelDeliveryReceipt:
    message_ids: Sequence[str] = ()
    """Every message created or updated, in the same form as `dedup_key`."""
    room_move: ChannelRoomMove | None = None


class ChannelDeliveryHandle:
    """A reply that is being streamed."""

    async def emit(self, event: ChannelEvent) -> ChannelDeliveryReceipt | None:
        raise NotImplementedError

    async def close(self) -> None:
        """Release what the handle holds. Called once, however the stream ended."""


class DeliveryError(ExplainedError):
    """A send failed. The subclass tells core whether to retry, and operators see the message."""


class TransientDeliveryError(DeliveryError):
    """Nothing was posted, and a later attempt may work. `retry_after` pauses the whole chat."""

    def __init__(self, message: str = "", *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class PermanentDeliveryError(DeliveryError):
    """The platform refused, and would refuse again."""


class FileRefusedError(PermanentDeliveryError):
    """The platform does not take this file. The message is posted in its place, so write it for members."""

    def __init__(self, message: str = "It is too large for this chat.") -> None:
        super().__init__(message)


class UnknownDeliveryOutcomeError(DeliveryError):
    """The request left and no answer came, so the message may have been posted."""
