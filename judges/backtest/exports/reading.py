"""Telling the exports apart by their content, and putting their messages in order."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from judges.backtest.exports import discord, slack, telegram
from judges.backtest.exports.files import Member, check_messages, refusal
from judges.backtest.exports.streaming import Cursor, cursor_in, start_of
from judges.backtest.history import Line

ACCEPTED = (
    "Give a Slack export (the ZIP or its folder), Telegram Desktop's result.json, "
    "DiscordChatExporter's JSON, or JSON Lines with `room`, `sender` and `text`."
)

_TELEGRAMS_FILE = "result.json"
_Chat = discord.Chat | telegram.Chat


class _Found(NamedTuple):
    lines: Iterator[Line]
    is_group: bool


def read_export(name: str, members: Sequence[Member]) -> list[Line]:
    """Return the messages, oldest first. One that two files hold counts once."""
    lines: dict[str, Line] = {}
    members = _without_sent_files(members)
    is_slack = any(slack.is_day(each) and not start_of(each).startswith(b"{") for each in members)
    for line in slack.read(members) if is_slack else _chat_lines(name, members):
        # A Discord thread's file may repeat the channel's message that it started from.
        if line.id not in lines or not line.facts.thread_root:
            lines[line.id] = line
        check_messages(name, len(lines))
    if not lines:
        raise refusal(f"{name} holds no message that anybody wrote in a group.")
    return sorted(lines.values(), key=lambda line: line.sent_at)


def _without_sent_files(members: Sequence[Member]) -> list[Member]:
    """Around Telegram's result.json lie the files that people sent, which may be JSON too.

    A file beside it that has messages is another export, such as "result (1).json".
    """
    roots = {each.path.parent for each in members if each.path.name == _TELEGRAMS_FILE}

    def is_sent(member: Member) -> bool:
        folder = member.path.parent
        return not roots.isdisjoint(folder.parents) or (
            folder in roots and b'"messages"' not in start_of(member)
        )

    return [each for each in members if each.path.name == _TELEGRAMS_FILE or not is_sent(each)]


def _chat_lines(name: str, members: Sequence[Member]) -> Iterator[Line]:
    """Yield the lines of the groups or, if the export is of one chat, of that whatever it is."""
    count, last = 0, None
    for member in members:
        with cursor_in(member) as cursor:
            for last in _chats_in(cursor, str(member.path)):
                count += 1
                if last.is_group:
                    yield from last.lines
    if last is None:
        raise refusal(f"{name} is not a history that can be read. {ACCEPTED}")
    if count == 1 and not last.is_group:
        yield from last.lines


def _chats_in(cursor: Cursor, where: str) -> Iterator[_Found]:
    """Read a value that is a chat, or that lists chats as the export of a whole Telegram account does."""
    if not cursor.at_object:
        cursor.skip()
        return
    header: dict[str, Any] = {}
    chat: _Chat | None = None
    for key in cursor.keys():  # noqa: SIM118
        if key == "messages" and cursor.at_array:
            chat = _read_messages(cursor, where, header)
        elif key == "list" and cursor.at_array:
            for number in cursor.items():
                yield from _chats_in(cursor, f"{where}, chat {number}")
        elif key in ("chats", "left_chats"):
            yield from _chats_in(cursor, where)
        elif key in ("id", "type", "name", "channel"):
            header[key] = cursor.value()
        else:
            cursor.skip()
    if chat and chat.is_named_by(header):
        yield _Found(chat.lines(header, where), chat.is_group(header))


def _read_messages(cursor: Cursor, where: str, header: dict[str, Any]) -> _Chat | None:
    """Read a list of messages in the format of its first one, or pass over it if that has neither."""
    chat: _Chat | None = discord.Chat() if "channel" in header else telegram.Chat()
    for number in cursor.items():
        check_messages(where, number)
        message = cursor.value()
        if number == 1:
            keys = set(message) if isinstance(message, dict) else set()
            chat = discord.Chat() if "author" in keys else telegram.Chat() if {"id", "type"} <= keys else None
        if chat:
            chat.add(message, f"{where}, message {number}")
    return chat
