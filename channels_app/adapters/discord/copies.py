"""Reads the copies of other messages that a reply or a forward carries, and fetches earlier messages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from astrabox.seams.channel import ChannelCopy
from channels_app.adapters.discord import content
from channels_app.adapters.discord.api import Api
from channels_app.adapters.discord.payloads import Body, Message, Reference, User


def copy_of(
    body: Body, author: User | None, channel_id: str, message_id: str, bot_id: str, names: Mapping[str, str]
) -> ChannelCopy:
    return ChannelCopy(
        content.text_of(body, names),
        key=message_id,
        participant=f"discord:user:{author.id}" if author else None,
        sender_name=author.global_name or author.username if author else None,
        attachments=content.files_of(body, channel_id, message_id),
        is_own=author is not None and author.id == bot_id,
    )


def forwarded_in(message: Message, bot_id: str, names: Mapping[str, str]) -> tuple[ChannelCopy, ...]:
    """Copy what a message forwards. Discord leaves the author out, so each copy says where to look."""
    if not message.message_snapshots:
        return ()
    original = message.message_reference or Reference()
    origin = {"channel_id": original.channel_id} if original.channel_id else None
    copies = (
        copy_of(snapshot.message, None, message.channel_id, message.id, bot_id, names)
        for snapshot in message.message_snapshots
    )
    return tuple(replace(copy, key=original.message_id, origin=origin) for copy in copies if copy.content)


async def fetch_message(api: Api, channel_id: str, message_id: str, bot_id: str) -> ChannelCopy | None:
    found = await api.find(f"/channels/{channel_id}/messages/{message_id}")
    return _fetched(found, bot_id) if found else None


async def fetch_thread(
    api: Api, parent_id: str, thread_id: str, before: str, limit: int, bot_id: str
) -> list[ChannelCopy]:
    """Fetch a thread's first message and its replies, oldest first.

    A thread has the ID of its first message, which is in the parent channel or, in a forum, in itself.
    """
    newest_first = await api.get(f"/channels/{thread_id}/messages", before=before, limit=limit)
    replies = [_fetched(raw, bot_id) for raw in reversed(newest_first) if raw["id"] != thread_id]
    root = await fetch_message(api, thread_id, thread_id, bot_id) or await fetch_message(
        api, parent_id, thread_id, bot_id
    )
    return [copy for copy in (root, *replies) if copy]


def _fetched(raw: Any, bot_id: str) -> ChannelCopy | None:
    message = Message.model_validate(raw)
    if not message.is_spoken:
        return None
    copy = copy_of(message, message.author, message.channel_id, message.id, bot_id, {})
    return replace(copy, content="[forwarded message]") if message.message_snapshots else copy
