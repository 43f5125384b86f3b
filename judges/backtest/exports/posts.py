"""What every export's messages have in common, and how they become a backtest's lines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from sys import intern
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from astrabox.common.payloads import problems_by_path, storable, summarise
from astrabox.seams.channel import ChannelRoom, ChannelSender, ChannelThread
from inbox.messages.facts import Facts
from judges.backtest.exports.files import refusal
from judges.backtest.history import Line

DELETED_ACCOUNT = "Deleted account"


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 3000:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]


class Record(BaseModel):
    """An object of an export. Keys that we do not use are ignored, and a null is a missing key."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


R = TypeVar("R", bound=Record)


def checked(kind: type[R], value: Any, where: str) -> R:
    if isinstance(value, dict):
        value = {key: each for key, each in value.items() if each is not None}
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise refusal(f"{where}: {summarise(problems_by_path(error))}.") from None


@dataclass(frozen=True, slots=True, kw_only=True)
class Post:
    id: str
    sender: str
    """The sender's ID in access rules."""
    profile: ChannelSender
    text: str
    sent_at: datetime
    reply_to: str | None = None
    thread: ChannelThread | None = None


@lru_cache(maxsize=4096)
def profile(name: str | None, username: str | None = None, is_bot: bool = False) -> ChannelSender:
    """Return a sender's names, as one object for all their messages."""
    return ChannelSender(storable(name or username or DELETED_ACCOUNT), storable(username), is_bot)


def with_files(text: str, names: Iterable[str]) -> str:
    return "\n".join(filter(None, [text, *(f"[file: {name}]" for name in names)]))


def lines_of(posts: Iterable[Post], room: ChannelRoom, prefix: str = "") -> Iterator[Line]:
    """Make lines of the posts that say something. `prefix` sets their IDs apart from other chats'."""
    for post in posts:
        if not post.text.strip():
            continue
        thread = post.thread and ChannelThread(
            post.thread.message_id,
            post.thread.kind,
            key=f"{prefix}{post.thread.key or post.thread.message_id}",
        )
        yield Line(
            id=prefix + post.id,
            sender=intern(post.sender),
            sender_name=post.profile.name or "",
            text=storable(post.text),
            sent_at=post.sent_at,
            conversation=intern(f"{room.id}/{thread.kind}/{thread.message_id}") if thread else room.id,
            facts=Facts(
                room.id,
                room=room,
                sender=post.profile,
                message_id=post.id,
                reference=prefix + post.reply_to if post.reply_to else None,
                thread_root=thread,
            ),
        )
