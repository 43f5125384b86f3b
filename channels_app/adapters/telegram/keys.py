"""Builds the keys of users, chats and messages, and the route that a reply takes."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from astrabox.seams.channel import ChannelRoomMove
from channels_app.adapters.telegram.payloads import Message

SHARED_SCOPE = "telegram"


def chat_subject(chat_id: int) -> str:
    return f"tg:chat:{chat_id}"


def user_subject(user_id: int) -> str:
    return f"tg:user:{user_id}"


def room_move(old_chat_id: int, new_chat_id: int) -> ChannelRoomMove:
    """Report that a group has become a supergroup."""
    return ChannelRoomMove(chat_subject(old_chat_id), chat_subject(new_chat_id), SHARED_SCOPE)


@dataclass(frozen=True)
class Route:
    """A chat as one bot sees it. It is stored as a message's `reply_context`."""

    chat_id: int
    shared: bool = False
    """Whether all members see the same message numbers, as in supergroups and channels."""
    business_connection_id: str | None = None
    topic_id: int | None = None
    direct_messages_topic_id: int | None = None
    reply_to: int | None = None
    threaded: bool = False
    """Whether every part of the reply must quote, which outside topics is what keeps it in a thread."""

    @classmethod
    def back_to(cls, message: Message) -> Self:
        in_thread = bool(message.message_thread_id or message.is_automatic_forward)
        return cls(
            chat_id=message.chat.id,
            shared=message.chat.type in ("supergroup", "channel"),
            business_connection_id=message.business_connection_id,
            topic_id=message.topic_id,
            direct_messages_topic_id=topic.topic_id if (topic := message.direct_messages_topic) else None,
            reply_to=None if message.chat.type == "private" else message.message_id,
            threaded=in_thread and not message.topic_id,
        )

    def as_reply_context(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def room_id(self) -> str:
        """The chat's key. A business chat gets a suffix, since its ID is also that of a person's own chat."""
        subject = chat_subject(self.chat_id)
        if self.business_connection_id:
            return f"{subject}/business/{self.business_connection_id}"
        return (
            f"{subject}/direct/{self.direct_messages_topic_id}" if self.direct_messages_topic_id else subject
        )

    def key(self, bot_id: str, message_id: int | str) -> str:
        """A message's `dedup_key`, `reference` and receipt."""
        lane = (None if self.shared else bot_id, self.business_connection_id, self.chat_id)
        return "/".join(str(part) for part in lane if part) + f":{message_id}"

    def message_id_in(self, bot_id: str, key: str) -> int | None:
        """Read a message's number from its key, or return None if the key is from another chat."""
        prefix = self.key(bot_id, "")
        return int(key.removeprefix(prefix)) if key.startswith(prefix) else None
