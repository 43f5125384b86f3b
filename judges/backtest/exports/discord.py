"""A channel or thread in DiscordChatExporter's JSON. Its source's JsonMessageWriter.cs defines the format."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from astrabox.seams.channel import ChannelRoom, ChannelThread
from judges.backtest.exports.posts import Moment, Post, Record, checked, lines_of, profile, with_files
from judges.backtest.history import Line

# A type that the exporter has no name for is written as its number. The last two answer commands.
_SPOKEN = {"Default", "Reply", "20", "23"}
_THREAD_STARTER = {"21", "ThreadStarterMessage"}
# Left as they are by `--markdown false`.
_MENTION = re.compile(r"<@!?(\d+)>")
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


class _Channel(Record):
    id: str
    type: str = ""
    name: str = ""
    parent_id: str | None = Field(None, alias="categoryId")
    parent: str | None = Field(None, alias="category")
    """For a thread, its channel."""


class _User(Record):
    id: str
    name: str | None = None
    nickname: str | None = None
    is_bot: bool = Field(False, alias="isBot")


class _Attachment(Record):
    name: str = Field("", alias="fileName")


class _Reference(Record):
    message_id: str | None = Field(None, alias="messageId")


class _Forwarded(Record):
    content: str = ""
    attachments: list[_Attachment] = []


class _Message(Record):
    id: str
    type: str
    timestamp: Moment
    author: _User
    content: str = ""
    attachments: list[_Attachment] = []
    mentions: list[_User] = []
    reference: _Reference | None = None
    forwarded: _Forwarded | None = Field(None, alias="forwardedMessage")


class Chat:
    """Collects one channel's or thread's messages."""

    def __init__(self) -> None:
        self._posts: list[Post] = []
        self._starts_in_channel = False

    def add(self, value: Any, where: str) -> None:
        if (message := checked(_Message, value, where)).type in _SPOKEN:
            self._posts.append(_post(message))
        elif message.type in _THREAD_STARTER:
            self._starts_in_channel = True

    def is_named_by(self, header: Mapping[str, Any]) -> bool:
        return "channel" in header

    def is_group(self, header: Mapping[str, Any]) -> bool:
        return not checked(_Channel, header["channel"], "channel").type.startswith("Direct")

    def lines(self, header: Mapping[str, Any], where: str) -> Iterator[Line]:
        channel = checked(_Channel, header["channel"], f"{where}, channel")
        if not (channel.type.endswith("Thread") and channel.parent_id):
            return lines_of(self._posts, ChannelRoom(f"discord:chat:{channel.id}", title=f"#{channel.name}"))
        # A thread has the ID of the message that it started from. One opened by itself has no such message.
        root = self._posts[0].id if self._posts and not self._starts_in_channel else channel.id
        thread = ChannelThread(channel.id, key=root)
        room = ChannelRoom(f"discord:chat:{channel.parent_id}", title=f"#{channel.parent}")
        return lines_of((replace(post, thread=thread) for post in self._posts), room)


def _post(message: _Message) -> Post:
    author, names = message.author, {user.id: user.nickname or user.name for user in message.mentions}
    shown = message.forwarded or message
    text = message.content or shown.content
    text = _MENTION.sub(lambda found: f"@{names.get(found[1]) or found[1]}", _EMOJI.sub(r"\1", text))
    return Post(
        id=message.id,
        sender=f"discord:user:{author.id}",
        profile=profile(author.nickname, author.name, author.is_bot),
        text=with_files(text, (file.name for file in shown.attachments)),
        sent_at=message.timestamp,
        reply_to=message.reference.message_id if message.reference and message.type == "Reply" else None,
    )
