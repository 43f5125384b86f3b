"""The parts of Discord's payloads that the adapter reads."""

from typing import Annotated, Any

from pydantic import Field, OnErrorOmit

from astrabox.common.payloads import PlatformPayload

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}$")]
"""An ID that is safe to put in a URL's path."""
Snowflake = Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]
"""An ID that is also read as a point in time."""

_REPLY = 19
_SPOKEN = {0, _REPLY, 20, 23}  # The last two are another bot's answers to commands.
_THREADS = {10, 11, 12}
_FORUMS = {15, 16}
_WITHOUT_MESSAGES = {4, 14, *_FORUMS}
_MESSAGE_CONTENT_FLAGS = 1 << 18 | 1 << 19


class Frame(PlatformPayload):
    """One message on the Gateway."""

    op: int
    d: Any = None
    s: int | None = None
    t: str = ""


class Application(PlatformPayload):
    id: Id
    flags: int = 0
    interactions_endpoint_url: str | None = None

    @property
    def reads_content(self) -> bool:
        return bool(self.flags & _MESSAGE_CONTENT_FLAGS)


class User(PlatformPayload):
    id: Id
    username: str = ""
    global_name: str | None = None
    bot: bool = False


class Member(PlatformPayload):
    user: User | None = None
    nick: str | None = None
    roles: list[Id] = []


class RoleTags(PlatformPayload):
    bot_id: Id | None = None


class Role(PlatformPayload):
    id: Id
    name: str = ""
    permissions: int = 0
    tags: RoleTags | None = None


class Channel(PlatformPayload):
    id: Id
    type: int = 0
    name: str | None = None
    guild_id: Id | None = None
    parent_id: Id | None = None
    """For a thread, its channel. For a channel, its category."""
    last_message_id: Id | None = None

    @property
    def is_thread(self) -> bool:
        return self.type in _THREADS

    @property
    def is_forum(self) -> bool:
        return self.type in _FORUMS

    @property
    def holds_messages(self) -> bool:
        return self.type not in _WITHOUT_MESSAGES


class Guild(PlatformPayload):
    id: Id
    owner_id: Id | None = None
    roles: list[OnErrorOmit[Role]] = []
    channels: list[OnErrorOmit[Channel]] = []
    threads: list[OnErrorOmit[Channel]] = []


class Attachment(PlatformPayload):
    id: Id
    url: str
    filename: str = "file"
    content_type: str = ""


class EmbedPart(PlatformPayload):
    """An embed's author, its footer, or one of its fields."""

    name: str = ""
    value: str = ""
    text: str = ""


class Embed(PlatformPayload):
    type: str = "rich"
    author: EmbedPart = Field(default_factory=EmbedPart)
    title: str = ""
    url: str = ""
    description: str = ""
    fields: list[OnErrorOmit[EmbedPart]] = []
    footer: EmbedPart = Field(default_factory=EmbedPart)


class Layout(PlatformPayload):
    """One of a message's components: a text, a button, or a container of others."""

    content: str = ""
    label: str = ""
    url: str = ""
    components: "list[OnErrorOmit[Layout]]" = []
    accessory: "Layout | None" = None


class Sticker(PlatformPayload):
    name: str


class Body(PlatformPayload):
    """What a message has in common with a forwarded copy of one."""

    content: str = ""
    mentions: list[OnErrorOmit[User]] = []
    attachments: list[OnErrorOmit[Attachment]] = []
    embeds: list[OnErrorOmit[Embed]] = []
    components: list[OnErrorOmit[Layout]] = []
    sticker_items: list[OnErrorOmit[Sticker]] = []


class Snapshot(PlatformPayload):
    message: Body


class Quoted(Body):
    author: User | None = None


class Reference(PlatformPayload):
    message_id: Snowflake | None = None
    channel_id: Id | None = None


class Message(Body):
    id: Snowflake
    channel_id: Id
    author: User
    type: int = 0
    guild_id: Id | None = None
    member: Member | None = None
    webhook_id: Id | None = None
    edited_timestamp: str | None = None
    mention_roles: list[Id] = []
    message_reference: Reference | None = None
    referenced_message: Quoted | None = None
    message_snapshots: list[OnErrorOmit[Snapshot]] = []

    @property
    def is_spoken(self) -> bool:
        """Whether somebody wrote it. Discord's own notices, such as that somebody joined, do not count."""
        return self.type in _SPOKEN

    @property
    def quoted_id(self) -> str | None:
        """The message that it replies to. A forward has a reference too, but it is no reply."""
        return self.message_reference.message_id if self.message_reference and self.type == _REPLY else None

    @property
    def bodies(self) -> list[Body]:
        return [self, *(snapshot.message for snapshot in self.message_snapshots)]


class Deletion(PlatformPayload):
    channel_id: Id
    guild_id: Id | None = None
    id: Snowflake | None = None
    ids: list[Snowflake] = []


class Emoji(PlatformPayload):
    name: str | None = None
    """The character, or a custom emoji's name. None if that has been deleted."""


class Reaction(PlatformPayload):
    user_id: Id
    message_id: Id
    emoji: Emoji
    member: Member | None = None
    """Given only when a reaction is added in a server."""


class Component(PlatformPayload):
    custom_id: str = ""


class MessageId(PlatformPayload):
    id: Id


class Interaction(PlatformPayload):
    id: Id
    type: int
    token: str = Field(repr=False)
    channel_id: Id
    channel: Channel | None = None
    guild_id: Id | None = None
    member: Member | None = None
    user: User | None = None
    message: MessageId | None = None
    data: Component | None = None
