"""Reads the messages that a message shares, and fetches the earlier messages of a thread."""

from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress

from pydantic import ValidationError

from astrabox.seams.channel import ChannelCopy
from channels_app.adapters.slack import content, keys
from channels_app.adapters.slack.api import Api
from channels_app.adapters.slack.config import Config
from channels_app.adapters.slack.directory import Directory
from channels_app.adapters.slack.payloads import Attachment, Message

_PAGE = 200


def shared_in(message: Message, config: Config, names: Mapping[str, str]) -> tuple[ChannelCopy, ...]:
    shares = (_share(each, config, names) for each in message.attachments if each.shows_message)
    return tuple(share for share in shares if share.content)


def _share(share: Attachment, config: Config, names: Mapping[str, str]) -> ChannelCopy:
    return ChannelCopy(
        content.text_of_share(share, names),
        key=keys.message(share.channel_id, str(share.ts)) if share.channel_id and share.ts else None,
        participant=keys.user(share.author_id) if share.author_id else None,
        sender_name=share.author_name or share.author_subname,
        attachments=content.files_of(share.files),
        is_own=share.author_id in (config.bot_user_id, config.bot_id),
    )


async def fetch_thread(
    api: Api, config: Config, channel: str, thread_ts: str, before: str, limit: int
) -> list[ChannelCopy]:
    root: list[Message] = []
    replies: deque[Message] = deque(maxlen=limit)
    async for message in _thread(api, channel, thread_ts, before):
        if message.ts == thread_ts:
            root = [message]  # Every page starts with it.
        else:
            replies.append(message)
    spoken = [message for message in (*root, *replies) if message.is_spoken]
    directory = Directory(api)
    ids = [id_ for message in spoken for id_ in (message.user, *content.named_ids(message.text)) if id_]
    await directory.learn(ids, most=limit)
    return [
        _fetched(message, config, {**directory.names, config.bot_user_id: config.bot_name})
        for message in spoken
    ]


async def _thread(api: Api, channel: str, thread_ts: str, before: str) -> AsyncIterator[Message]:
    """Yield a thread's messages, oldest first, which is the only order that Slack offers."""
    cursor = None
    while True:
        page = await api.read(
            "conversations.replies", channel=channel, ts=thread_ts, latest=before, limit=_PAGE, cursor=cursor
        )
        for raw in page["messages"]:
            with suppress(ValidationError):
                yield Message.model_validate({**raw, "channel": channel})
        if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
            return


def _fetched(message: Message, config: Config, names: Mapping[str, str]) -> ChannelCopy:
    shares = ["[forwarded message]" for each in message.attachments if each.shows_message]
    return ChannelCopy(
        "\n".join(filter(None, [content.text_of(message, names), *shares])),
        key=keys.message(message.channel, message.ts),
        participant=keys.user(message.author) if message.author else None,
        sender_name=names.get(message.author or "") or message.author_name,
        attachments=content.files_of(message.files),
        is_own=message.author in (config.bot_user_id, config.bot_id),
    )
