"""Turns what a user sends in the console's chat into a `ChannelInbound`."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from astrabox.common.mentions import find_mentions
from astrabox.seams.channel import (
    ChannelAttachment,
    ChannelAttention,
    ChannelInbound,
    ChannelRoom,
    ChannelSender,
)


@dataclass(frozen=True)
class Post:
    """What a logged-in user sent to a chat. Every Agent there receives it under the same key."""

    room: ChannelRoom
    participant: str
    username: str
    agent_names: Sequence[str]
    text: str = ""
    files: Sequence[ChannelAttachment] = ()
    action: str | None = None
    quotes: str | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def as_inbound(self, agent_name: str) -> ChannelInbound:
        return ChannelInbound(
            content=self.text,
            dedup_key=self.key,
            conversation_key=self.room.id,
            room=self.room,
            participant=self.participant,
            sender=ChannelSender(username=self.username),
            attention=ChannelAttention(
                is_direct_message=self.room.kind == "dm",
                is_mention=agent_name.lower() in mentioned(self.text, self.agent_names),
            ),
            retain_context=True,
            reference=self.quotes,
            action=self.action,
            attachments=tuple(self.files),
            reply_context={"room": self.room.id},
            shared_scope="console",
        )


def mentioned(text: str, names: Sequence[str]) -> set[str]:
    """Find the names that `text` mentions, in lower case."""
    return {mention[1].lower() for mention in find_mentions(text, names)}
