"""What an adapter reports about one event from its platform."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

from astrabox.common.redaction import ExplainedError

MediaKind = Literal["image", "audio", "video", "document"]
MemberStatus = Literal["creator", "admin", "member", "restricted", "left"]


@dataclass(frozen=True)
class ChannelAttention:
    is_direct_message: bool = False
    is_mention: bool = False
    is_reply_to_agent: bool = False

    @property
    def addressed(self) -> bool:
        return self.is_direct_message or self.is_mention or self.is_reply_to_agent


@dataclass(frozen=True)
class ChannelAliasLink:
    """A second platform ID for a message that is already known by `existing_alias`."""

    existing_alias: str
    new_alias: str


@dataclass(frozen=True)
class ChannelRecall:
    """The deletion of the message whose `dedup_key` or receipt is `message_id`."""

    message_id: str
    timestamp: str | datetime | None = None
    also: tuple[str, ...] = ()
    """Further messages that the same event deletes."""


@dataclass(frozen=True)
class ChannelReaction:
    """An emoji that the inbound's `participant` put on a message, or took off it. A thumb is a vote."""

    to: str
    """The message's receipt."""
    emoji: str
    """As the platform writes it: the character or a short code, with any skin tone."""
    removed: bool = False
    key: str | None = None
    """The reaction's own ID, on a platform that reports its removal as a `ChannelRecall` of that."""


@dataclass(frozen=True)
class ChannelAttachment:
    src: str
    """The adapter's own reference, handed back to `fetch_attachment`. It holds no credential."""
    kind: Literal["image", "file"] = "file"
    title: str | None = None
    media: MediaKind | None = None
    """Set `audio` or `video` where the platform says so; those are transcribed."""

    @classmethod
    def of(cls, src: str, title: str | None, media: MediaKind) -> Self:
        """Build an attachment whose `kind` follows from `media`."""
        return cls(src, "image" if media == "image" else "file", title, media)

    @property
    def media_kind(self) -> MediaKind:
        return self.media or ("image" if self.kind == "image" else "document")


def media_kind_of(media_type: str) -> MediaKind:
    """Sort a media type, such as `image/png`, into its kind. An unknown one is a document."""
    kinds: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}
    return kinds.get(media_type.partition("/")[0], "document")


@dataclass(frozen=True)
class FetchedAttachment:
    data: bytes
    name: str | None = None
    media_type: str | None = None


class AttachmentRefusedError(ExplainedError):
    """A file was not fetched. Operators see the message; the Agent sees a generic reason."""


@dataclass(frozen=True)
class ChannelRoom:
    """The chat that a message arrived in. Its threads and topics are conversations within it."""

    id: str
    """Its subject in access rules. Use it as the `conversation_key` of messages outside any thread."""
    kind: Literal["dm", "group"] = "group"
    title: str | None = None
    platform_id: str | None = None


@dataclass(frozen=True)
class ChannelRoomMove:
    """A room that has a new ID. Its rule and its Sessions follow it."""

    old_id: str
    new_id: str
    shared_scope: str | None = None


@dataclass(frozen=True)
class ChannelSender:
    """Display facts about the `participant`. Rules never match on names."""

    name: str | None = None
    username: str | None = None
    is_bot: bool = False
    on_behalf_of_chat: Literal["self", "linked", "other"] | None = None


@dataclass(frozen=True)
class ChannelSenderChat:
    id: int | str
    title: str | None = None
    username: str | None = None


@dataclass(frozen=True)
class ChannelThread:
    """The root of the thread that a message arrived in."""

    message_id: int | str
    kind: Literal["topic", "thread"] = "thread"
    sender_chat: ChannelSenderChat | None = None
    channel_post: bool = False
    key: str | None = None
    """The root's `dedup_key`. With it, core finds the root's text and origin in its own log."""


@dataclass(frozen=True)
class ChannelCopy:
    """Another message, as the platform shows it inside a reply or a forward, or returns it when asked."""

    content: str = ""
    key: str | None = None
    """The original's `dedup_key`. With it, deleting the original removes this copy too."""
    participant: str | None = None
    """Its author, if the platform says who that is. Access rules and erasure match on it."""
    sender_name: str | None = None
    attachments: tuple[ChannelAttachment, ...] = ()
    is_own: bool = False
    """Whether this bot wrote it."""
    origin: Mapping[str, Any] | None = None
    """For a forward that names no author: the `reply_context` with which `fetch_message` finds its `key`."""


@dataclass(frozen=True)
class ChannelInbound:
    """One authenticated event. docs/adapters.md explains each field."""

    content: str = ""
    reply_context: Mapping[str, Any] | None = None
    ack_extra: Mapping[str, Any] | None = None
    dedup_key: str | None = None
    conversation_key: str | None = None
    attention: ChannelAttention | None = None
    reference: str | None = None
    conversation_from_reference: bool = False
    participant: str | None = None
    alias_link: ChannelAliasLink | None = None
    ignore_reason: str | None = None
    message_timestamp: str | datetime | None = None
    retain_context: bool = False
    recall: ChannelRecall | None = None
    action: str | None = None
    signal: Literal["message", "observation", "authorization"] = "message"
    attachments: tuple[ChannelAttachment, ...] = ()

    room: ChannelRoom | None = None
    sender: ChannelSender | None = None
    thread_root: ChannelThread | None = None
    sender_chat: ChannelSenderChat | None = None
    automatic_forward: bool = False
    reply_to_media: tuple[MediaKind, ...] = ()
    on_behalf: Literal["owner", "counterpart"] | None = None
    """Who wrote a message in a private chat that the bot handles for a person."""
    message_id: int | str | None = None
    """The platform's own ID, for chat policies."""
    bot_id: str | None = None
    shared_scope: str | None = None
    """The server or workspace in which every account sees this message under the same `dedup_key`."""
    private_reply_context: Mapping[str, Any] | None = None
    """A route that only the sender sees."""
    album_id: str | None = None
    """Shared by messages that were sent as one. They join the same Turn."""
    hold_seconds: float = 0
    """How long a Turn should wait for the rest of an album or of a split paste."""
    room_move: ChannelRoomMove | None = None
    quoted: ChannelCopy | None = None
    """The copy that the platform nests in a reply. It is used if the original was never received."""
    reference_is_root: bool = False
    """Set when `reference` only names the message's thread, and its sender quoted nothing."""
    forwards: tuple[ChannelCopy, ...] = ()
    """The messages that it forwards or shares. Leave their text and files out of its own."""
    edited: bool = False
    """It is the edited form of the message with this `dedup_key`. Only a new mention is acted on."""
    reaction: ChannelReaction | None = None
    """With this, only `participant` and `sender` are read, and no Message is stored."""

    def __post_init__(self) -> None:
        if self.signal not in _SIGNAL_RULES:
            raise ValueError(f"signal must be one of: {', '.join(_SIGNAL_RULES)}")
        required, forbidden = _SIGNAL_RULES[self.signal]
        if missing := [name for name in required if not getattr(self, name)]:
            raise ValueError(f"an {self.signal} needs {', '.join(missing)}")
        if extra := [name for name in forbidden if getattr(self, name)]:
            raise ValueError(f"an {self.signal} cannot carry {', '.join(extra)}")
        if self.signal == "authorization" and not (self.attention and self.attention.addressed):
            raise ValueError("an authorization needs an attention signal")


_SIGNAL_RULES = {
    "message": ((), ()),
    "observation": (
        ("dedup_key", "participant", "conversation_key", "message_timestamp", "retain_context"),
        ("reply_context", "action"),
    ),
    "authorization": (
        ("dedup_key", "participant"),
        ("content", "reference", "message_timestamp", "retain_context", "attachments", "action"),
    ),
}


@dataclass(frozen=True)
class ChannelIngressReceipt:
    """Proof that an inbound is stored. Only now may the platform be acknowledged."""

    status: Literal["accepted", "duplicate", "ignored", "recalled", "linked"]
    id: int | None = None
    reason: str = ""
    """Why an event was ignored."""
