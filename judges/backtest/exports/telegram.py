"""A chat in Telegram Desktop's result.json. Its source's export_output_json.cpp defines the format."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from astrabox.seams.channel import ChannelRoom, ChannelThread
from judges.backtest.exports.posts import Moment, Post, Record, checked, lines_of, profile, with_files
from judges.backtest.history import Line

_CHANNEL_IDS_FROM = 10**12
_GROUPS = ("private_group", "private_supergroup", "public_supergroup")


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
    reply_to_message_id: str | None = None
    reply_to_peer_id: str | None = None
    """Given when the quoted message is in another chat."""
    photo: str = ""
    file_name: str = ""
    media_type: str = ""


class Chat:
    """Collects one chat's messages."""

    def __init__(self) -> None:
        self._posts: list[Post] = []
        self._topics: dict[str, ChannelThread] = {}

    def add(self, value: Any, where: str) -> None:
        if isinstance(value, dict) and value.get("type") == "unsupported":
            return
        message = checked(_Message, value, where)
        if message.action == "topic_created":
            self._topics[str(message.id)] = ChannelThread(message.id, "topic")
        elif message.type == "message":
            self._posts.append(self._post(message))

    def _post(self, message: _Message) -> Post:
        """A forum's message quotes the notice that opened its topic, or else a message in that topic."""
        quoted = None if message.reply_to_peer_id else message.reply_to_message_id
        if topic := self._topics.get(quoted or ""):
            self._topics[str(message.id)] = topic
        text = "".join(part if isinstance(part, str) else part.shown for part in message.text).strip()
        file = "photo" if message.photo else message.file_name or message.media_type
        return Post(
            id=str(message.id),
            sender=_subject(message.from_id or message.name or ""),
            profile=profile(message.name),
            text=with_files(text, filter(None, [file])),
            sent_at=message.date_unixtime or message.date,
            reply_to=None if topic and str(topic.message_id) == quoted else quoted,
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


def _as_bots_see_it(chat: _Header) -> int:
    if chat.id > 0 and chat.type.endswith(("supergroup", "channel")):
        return -_CHANNEL_IDS_FROM - chat.id
    return -abs(chat.id) if chat.type == "private_group" else chat.id


def _subject(from_id: str) -> str:
    if from_id.startswith("channel"):
        return f"tg:chat:-1{from_id.removeprefix('channel'):0>12}"
    return f"tg:user:{from_id.removeprefix('user')}"
