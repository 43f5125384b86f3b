"""A Slack export: lists of users and channels, and a folder for each channel with a file for each day.

https://slack.com/help/articles/220556107-How-to-read-Slack-data-exports
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from astrabox.common.slack_markup import readable
from astrabox.seams.channel import ChannelRoom, ChannelSender, ChannelThread
from judges.backtest.exports.files import MOST_MESSAGES, Member, refusal
from judges.backtest.exports.posts import Post, R, Record, checked, lines_of, profile, with_files
from judges.backtest.exports.streaming import cursor_in
from judges.backtest.history import Line

_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
# The comments on a canvas or a list. Systems that allow no colon in a name put another character there.
_COMMENTS = re.compile(r"FC.F[A-Z0-9]{6,}")
_SPOKEN = {"", "bot_message", "file_share", "me_message", "thread_broadcast", "reply_broadcast"}
_SLACK_ITSELF = {"USLACK", "USLACKBOT"}

_Ts = Annotated[str, Field(pattern=r"^[0-9]{1,10}(\.[0-9]{1,9})?$")]


class _Profile(Record):
    display_name: str | None = None
    real_name: str | None = None
    name: str | None = None


class _User(Record):
    id: str
    name: str = ""
    real_name: str = ""
    is_bot: bool = False
    profile: _Profile = _Profile()

    @property
    def shown(self) -> str:
        return self.profile.display_name or self.profile.real_name or self.real_name or self.name


class _Channel(Record):
    id: str
    name: str = ""


class _File(Record):
    name: str | None = None


class _Message(Record):
    ts: _Ts
    subtype: str = ""
    text: str = ""
    user: str = ""
    bot_id: str = ""
    username: str = ""
    user_profile: _Profile = _Profile()
    thread_ts: _Ts | None = None
    files: list[_File] = []


def is_day(member: Member) -> bool:
    return _DAY.fullmatch(member.path.name) is not None


def read(members: Sequence[Member]) -> Iterator[Line]:
    """Yield the messages of the channels. Direct messages are left out, as the Agent is not in them."""
    users = {user.id: user for user in _listed(members, _User, "users.json", "org_users.json")}
    channels = list(_listed(members, _Channel, "channels.json", "groups.json"))
    by_folder = {folder: each for each in channels for folder in _folder_names(each.name)}
    private = {each.name or each.id for each in _listed(members, _Channel, "dms.json", "mpims.json")}
    names = {each.id: each.name for each in channels} | {id_: user.shown for id_, user in users.items()}
    for day in filter(is_day, members):
        if (folder := day.path.parent.name) not in private and not _COMMENTS.match(folder):
            channel = by_folder.get(folder) or _Channel(id=folder, name=folder)
            room = ChannelRoom(f"slack:chat:{channel.id}", title=f"#{channel.name}")
            spoken = filter(_is_spoken, _records(day, _Message))
            yield from lines_of((_post(each, users, names) for each in spoken), room, f"{channel.id}:")


def _folder_names(channel: str) -> list[str]:
    """List the names that a channel's folder may have in the export.

    Slack and macOS write a ZIP's names in UTF-8 without marking them, so they read as code page 437.
    """
    forms = (unicodedata.normalize(form, channel) for form in ("NFC", "NFD"))
    return [channel, *(form.encode().decode("cp437") for form in forms)]


def _listed(members: Sequence[Member], kind: type[R], *names: str) -> Iterator[R]:
    for member in members:
        if member.path.name in names:
            yield from _records(member, kind)


def _records(member: Member, kind: type[R]) -> Iterator[R]:
    with cursor_in(member) as cursor:
        if not cursor.at_array:
            raise refusal(f"{member.path} is not a list, as it is in a Slack export.")
        for number in cursor.items():
            if number > MOST_MESSAGES:
                raise refusal(f"{member.path} has more than the limit of {MOST_MESSAGES:,} entries.")
            yield checked(kind, cursor.value(), f"{member.path}, entry {number}")


def _is_spoken(message: _Message) -> bool:
    has_author = bool(message.user or message.bot_id)
    return has_author and message.subtype in _SPOKEN and message.user not in _SLACK_ITSELF


def _post(message: _Message, users: Mapping[str, _User], names: Mapping[str, str]) -> Post:
    root = None if message.thread_ts == message.ts else message.thread_ts
    return Post(
        id=message.ts,
        sender=f"slack:user:{message.user or message.bot_id}",
        profile=_sender(message, users.get(message.user)),
        text=with_files(readable(message.text, names), (file.name for file in message.files if file.name)),
        sent_at=datetime.fromtimestamp(float(message.ts), UTC),
        reply_to=root,
        thread=ChannelThread(root) if root else None,
    )


def _sender(message: _Message, user: _User | None) -> ChannelSender:
    """Name the sender. A guest from another workspace is not in users.json, but has a profile here."""
    if user:
        return profile(user.shown, user.name or None, user.is_bot or bool(message.bot_id))
    own = message.user_profile
    name = own.display_name or own.real_name or message.username or message.user or message.bot_id
    return profile(name, own.name, bool(message.bot_id))
