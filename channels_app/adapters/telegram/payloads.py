"""The parts of Telegram's objects that the adapter reads: https://core.telegram.org/bots/api#available-types"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Payload(BaseModel):
    # Every adapter is imported at start-up, whether or not a Deployment uses it.
    model_config = ConfigDict(defer_build=True, frozen=True)


class ResponseParameters(Payload):
    retry_after: float | None = None
    migrate_to_chat_id: int | None = None


class Answer(Payload):
    ok: bool = False
    result: Any = None
    description: str = ""
    parameters: ResponseParameters = Field(default_factory=ResponseParameters)


class Named(Payload):
    id: int
    first_name: str = ""
    last_name: str = ""
    username: str | None = None

    @property
    def full_name(self) -> str | None:
        return f"{self.first_name} {self.last_name}".strip() or None


class User(Named):
    is_bot: bool = False
    can_read_all_group_messages: bool = False


class Chat(Named):
    type: str = ""
    title: str | None = None


class Entity(Payload):
    """A span of a text, measured in UTF-16 code units."""

    type: str
    offset: int
    length: int
    url: str | None = None
    user: User | None = None
    language: str = ""


class File(Payload):
    file_id: str
    file_name: str | None = None
    mime_type: str = ""
    width: int = 0


class DirectMessagesTopic(Payload):
    topic_id: int


class Origin(Payload):
    """Who first sent a forwarded message. Which fields are set depends on the kind of author."""

    sender_user: User | None = None
    sender_user_name: str | None = None
    """The name of a user who hides their account."""
    sender_chat: Chat | None = None
    chat: Chat | None = None
    """The channel of a forwarded post."""
    author_signature: str | None = None


class TextQuote(Payload):
    text: str


class Media(Payload):
    """The files of a message, or of one in another chat that it replies to."""

    photo: list[File] = []
    document: File | None = None
    animation: File | None = None
    audio: File | None = None
    voice: File | None = None
    video: File | None = None
    video_note: File | None = None


class ExternalReply(Media):
    origin: Origin


class Message(Media):
    message_id: int
    chat: Chat
    date: int = 0
    author: User | None = Field(None, alias="from")
    sender_chat: Chat | None = None
    is_automatic_forward: bool = False
    business_connection_id: str | None = None
    sender_business_bot: User | None = None

    message_thread_id: int | None = None
    is_topic_message: bool = False
    direct_messages_topic: DirectMessagesTopic | None = None
    reply_to_message: "Message | None" = None
    external_reply: ExternalReply | None = None
    quote: TextQuote | None = None
    forward_origin: Origin | None = None
    media_group_id: str | None = None
    migrate_to_chat_id: int | None = None
    migrate_from_chat_id: int | None = None

    text: str = ""
    entities: list[Entity] = []
    caption: str = ""
    caption_entities: list[Entity] = []
    rich_message: dict[str, Any] | None = None

    sticker: dict[str, Any] | None = None
    venue: dict[str, Any] | None = None
    location: dict[str, Any] | None = None
    contact: dict[str, Any] | None = None
    poll: dict[str, Any] | None = None
    dice: dict[str, Any] | None = None
    checklist: dict[str, Any] | None = None

    @property
    def topic_id(self) -> int | None:
        return self.message_thread_id if self.is_topic_message else None

    @property
    def forwarded_from(self) -> Origin | None:
        """Who wrote a message that a person forwarded. A linked channel's post is that channel's own."""
        return None if self.is_automatic_forward else self.forward_origin

    @property
    def quoted(self) -> "Message | None":
        """What it replies to. In a topic, Telegram reports the topic's root where there is no reply."""
        quoted = self.reply_to_message
        return quoted if quoted and quoted.message_id != self.topic_id else None


class CallbackQuery(Payload):
    id: str
    author: User = Field(alias="from")
    message: Message | None = None
    data: str = ""


class DeletedBusinessMessages(Payload):
    business_connection_id: str
    chat: Chat
    message_ids: list[int]


class ReactionType(Payload):
    emoji: str = ""
    """Empty for a custom or paid reaction."""


class MessageReactionUpdated(Payload):
    chat: Chat
    message_id: int
    user: User | None = None
    actor_chat: Chat | None = None
    old_reaction: list[ReactionType]
    new_reaction: list[ReactionType]


class Update(Payload):
    message: Message | None = None
    edited_message: Message | None = None
    channel_post: Message | None = None
    business_message: Message | None = None
    deleted_business_messages: DeletedBusinessMessages | None = None
    callback_query: CallbackQuery | None = None
    message_reaction: MessageReactionUpdated | None = None


UPDATE_KINDS = list(Update.__annotations__)
