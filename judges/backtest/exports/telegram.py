"""A chat in Telegram Desktop's result.json. Its source's export_output_json.cpp defines the format."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from astrabox.seams.channel import ChannelRoom, ChannelThread
from judges.backtest.exports.posts import Moment, Post, Record, checked, lines_of, profile, with_files
from judges.backtest.history import Line

_CHANNEL_IDS_FROM = 10**12
_GROUPS = ("private_group", "private_supergroup", "public_supergroup")
_RICH_PARTS = ("title", "text", "blocks", "items", "rows", "cells", "caption")


class _Header(Record):
    id: int = 0
    type: str
    name: str | None = None


class _Span(Record):
    type: str
    text: str = ""
    href: str = ""

    @property
    def shown(self) -> str:
        forms = {
            "text_link": "[{0}]({1})",
            "mention_name": "@{0}",
            "code": "`{0}`",
            "pre": "\n```\n{0}\n```\n",
        }
        return forms.get(self.type, "{0}").format(self.text, self.href)


class _Message(Record):
    id: int
    type: Literal["message", "service"]
    date: Moment
    """In the exporting computer's time, with no offset. Older exports have nothing else."""
    date_unixtime: Moment | None = None
    action: str = ""
    name: str | None = Field(None, alias="from")
    """Null for a deleted account."""
    from_id: str = ""
    text: str | list[str | _Span] = ""
    rich_message: dict[str, Any] = {}
    """Stands in for `text` in a message with headings, lists or tables."""
    reply_to_message_id: int | None = None
    reply_to_peer_id: str | None = None
    """Given when the quoted message is in another chat."""
    photo: str = ""
    file: str = ""
    file_name: str = ""
    """Older exports do not have it."""
    media_type: str = ""


class Chat:
    """Collects one chat's messages."""

    def __init__(self) -> None:
        self._posts: list[Post] = []
        self._topics: dict[int, ChannelThread] = {}
        self._first_id: int | None = None

    def add(self, value: Any, where: str) -> None:
        if isinstance(value, dict) and value.get("type") == "unsupported":
            return
        message = checked(_Message, value, where)
        if self._first_id is None:
            self._first_id = message.id
        if message.action == "topic_created":
            self._topics[message.id] = ChannelThread(message.id, "topic")
        elif message.type == "message":
            self._posts.append(self._post(message))

    def _post(self, message: _Message) -> Post:
        """Read one message as a Post.

        A forum's message quotes the notice that opened its topic, or else a message in that topic.
        """
        quoted = None if message.reply_to_peer_id else message.reply_to_message_id
        if topic := self._topics.get(quoted or 0):
            self._topics[message.id] = topic
        # What is older than the export may be a topic's notice too, and then nobody is being answered.
        if quoted and (quoted < (self._first_id or 0) or (topic and topic.message_id == quoted)):
            quoted = None
        text = _words_of(message.rich_message) or _shown(message.text)
        unnamed = message.media_type or (message.file and "document")
        file = "photo" if message.photo else message.file_name or unnamed
        return Post(
            id=str(message.id),
            sender=_subject(message.from_id or message.name or ""),
            profile=profile(message.name),
            text=with_files(text.strip(), filter(None, [file])),
            sent_at=message.date_unixtime or message.date,
            reply_to=str(quoted) if quoted else None,
            thread=topic,
        )

    def is_named_by(self, header: Mapping[str, Any]) -> bool:
        return "type" in header

    def is_group(self, header: Mapping[str, Any]) -> bool:
        return header.get("type") in _GROUPS

    def lines(self, header: Mapping[str, Any], where: str) -> Iterator[Line]:
        chat = checked(_Header, header, where)
        id_ = _as_bots_see_it(chat)
        return lines_of(self._posts, ChannelRoom(f"tg:chat:{id_}", title=chat.name), f"{id_}:")


def _shown(text: str | list[str | _Span]) -> str:
    return text if isinstance(text, str) else "".join(s if isinstance(s, str) else s.shown for s in text)


def _words_of(part: Any, between: str = "") -> str:
    """The text of a rich message. What a `text` lists runs on, and any other list has a line for each."""
    if isinstance(part, list):
        return between.join(filter(None, map(_words_of, part)))
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    inner = (_words_of(part.get(key), "" if key == "text" else "\n") for key in _RICH_PARTS)
    return "\n".join(filter(None, inner))


def _as_bots_see_it(chat: _Header) -> int:
    if chat.id > 0 and chat.type.endswith(("supergroup", "channel")):
        return -_CHANNEL_IDS_FROM - chat.id
    return -abs(chat.id) if chat.type == "private_group" else chat.id


def _subject(from_id: str) -> str:
    if from_id.startswith("channel"):
        return f"tg:chat:-1{from_id.removeprefix('channel'):0>12}"
    return f"tg:user:{from_id.removeprefix('user')}"
