"""Turns an update, from polling or the webhook, into a `ChannelInbound`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import ValidationError

from astrabox.common.markdown import utf16_length
from astrabox.common.payloads import problems_by_path, summarise
from astrabox.seams.channel import (
    ChannelAttention,
    ChannelInbound,
    ChannelReaction,
    ChannelRecall,
    ChannelRoom,
    ChannelSender,
    ChannelSenderChat,
    ChannelThread,
    ChannelTyped,
)
from channels_app.adapters.telegram import copies
from channels_app.adapters.telegram.config import Config
from channels_app.adapters.telegram.content import (
    attachments_of,
    commands_another_bot,
    content_of,
    mentions_bot,
)
from channels_app.adapters.telegram.keys import SHARED_SCOPE, Route, chat_subject, room_move, user_subject
from channels_app.adapters.telegram.payloads import (
    CallbackQuery,
    Chat,
    Message,
    MessageReactionUpdated,
    Update,
)

# Telegram's apps cut a long paste at a break shortly before 4,096 and send the rest at once.
_CUT_PASTE_LENGTH = 3900
_PASTE_HOLD_SECONDS = 2.5
_ALBUM_HOLD_SECONDS = 1.5
_FOR_ANOTHER_BOT = "It is a command for another bot."
_THUMBS = ("👍", "👎")


def resolve(payload: Mapping[str, Any], config: Config) -> ChannelInbound:
    inbound = _resolve(payload, config)
    if inbound.ignore_reason:
        return replace(inbound, dedup_key=f"{config.bot_id}/update:{payload['update_id']}")
    return inbound


def read_typed(typed: ChannelTyped, config: Config) -> ChannelInbound:
    """Find the mention or command that Telegram would have marked in typed text."""
    command = re.match(r"/\w+@(\w+)", typed.text, re.ASCII)
    if command and command[1].lower() != config.bot_username.lower():
        return ChannelInbound(ignore_reason=_FOR_ANOTHER_BOT)
    mention = bool(command) or typed.mentions([config.bot_username])
    return typed.as_inbound(mention=mention, thread_key=f"{typed.room.id}/topic/", kind="topic")


def _resolve(payload: Mapping[str, Any], config: Config) -> ChannelInbound:
    try:
        update = Update.model_validate(payload)
    except ValidationError as error:
        return ChannelInbound(
            ignore_reason=f"The update cannot be read ({summarise(problems_by_path(error))})."
        )
    if message := update.message or update.channel_post or update.business_message:
        return _unusable(message, config) or _message(message, config)
    if (edited := update.edited_message) and not _is_private(edited) and mentions_bot(edited, config):
        return _unusable(edited, config) or replace(_message(edited, config), edited=True)
    if update.callback_query:
        return _press(update.callback_query, config)
    if update.message_reaction:
        return _reaction(update.message_reaction, config)
    if (deleted := update.deleted_business_messages) and deleted.message_ids:
        route = Route(deleted.chat.id, business_connection_id=deleted.business_connection_id)
        first, *others = (route.key(config.bot_id, message_id) for message_id in deleted.message_ids)
        return ChannelInbound(recall=ChannelRecall(first, also=tuple(others)))
    kind = next((name for name in payload if name != "update_id"), "empty")
    return ChannelInbound(ignore_reason=f"Telegram's {kind} update is not used.")


def _unusable(message: Message, config: Config) -> ChannelInbound | None:
    if message.migrate_to_chat_id or message.migrate_from_chat_id:
        move = room_move(
            message.migrate_from_chat_id or message.chat.id, message.migrate_to_chat_id or message.chat.id
        )
        return ChannelInbound(ignore_reason="The group became a supergroup.", room_move=move)
    reasons = {
        "It is a scheduled message that has no ID yet.": not message.message_id,
        "The bot's own message.": _is_from_bot(message, config),
        _FOR_ANOTHER_BOT: commands_another_bot(message, config),
        "It is a service message, or its content cannot be read.": not content_of(message),
    }
    return next((ChannelInbound(ignore_reason=reason) for reason, holds in reasons.items() if holds), None)


def _message(message: Message, config: Config) -> ChannelInbound:
    route, quoted = Route.back_to(message), message.quoted
    participant, sender = _sender(message)
    forwarded = copies.forwarded_in(message, config)
    return replace(
        _placed(message, config),
        content="" if forwarded else content_of(message),
        attachments=() if forwarded else attachments_of(message),
        forwards=(forwarded,) if forwarded else (),
        quoted=copies.quoted_in(message, config),
        dedup_key=route.key(config.bot_id, message.message_id),
        reference=route.key(config.bot_id, quoted.message_id) if quoted else None,
        reply_to_media=tuple(file.media_kind for file in attachments_of(quoted)) if quoted else (),
        attention=_attention(message, config),
        retain_context=True,
        participant=participant,
        sender=sender,
        sender_chat=_sender_chat(message.sender_chat),
        automatic_forward=message.is_automatic_forward,
        on_behalf=_on_behalf(message),
        message_id=message.message_id,
        message_timestamp=_sent_at(message),
        album_id=message.media_group_id,
        hold_seconds=_hold_seconds(message),
    )


def _press(query: CallbackQuery, config: Config) -> ChannelInbound:
    # Until it is answered, the button shows a spinner. A webhook's response may be that call.
    answer = {"method": "answerCallbackQuery", "callback_query_id": query.id}
    if query.message is None or not query.data:
        return ChannelInbound(ignore_reason="The button is not one of the Agent's.", ack_extra=answer)
    return replace(
        _placed(query.message, config),
        action=query.data,
        ack_extra=answer,
        dedup_key=f"{config.bot_id}/press:{query.id}",
        reference=Route.back_to(query.message).key(config.bot_id, query.message.message_id),
        conversation_from_reference=True,
        attention=ChannelAttention(is_direct_message=_is_private(query.message), is_reply_to_agent=True),
        participant=user_subject(query.author.id),
        sender=ChannelSender(query.author.full_name, query.author.username),
    )


def _reaction(change: MessageReactionUpdated, config: Config) -> ChannelInbound:
    """Report the thumb that a person now shows, or else the one that they took away.

    Telegram sends all of a person's reactions to the message, as they were and as they are.
    """
    old, new = (
        [each.emoji for each in reactions if each.emoji in _THUMBS]
        for reactions in (change.old_reaction, change.new_reaction)
    )
    thumbs = [thumb for thumb in new if thumb not in old] or new or old or [""]
    route = Route(change.chat.id, shared=change.chat.type in ("supergroup", "channel"))
    anonymous = chat_subject(change.actor_chat.id) if change.actor_chat else None
    return ChannelInbound(
        reaction=ChannelReaction(route.key(config.bot_id, change.message_id), thumbs[-1], removed=not new),
        participant=user_subject(change.user.id) if change.user else anonymous,
    )


def _placed(message: Message, config: Config) -> ChannelInbound:
    """The room, thread and conversation that `message` is in."""
    route, chat, thread = Route.back_to(message), message.chat, _thread(message, config)
    kind: Literal["dm", "group"] = "dm" if _is_private(message) else "group"
    return ChannelInbound(
        room=ChannelRoom(route.room_id, kind, chat.title or chat.full_name, str(chat.id)),
        thread_root=thread,
        conversation_key=route.room_id + _conversation_suffix(message, thread, config),
        # A reply deep in a comment thread looks like any other, so take the parent's conversation.
        conversation_from_reference=bool(message.quoted) and kind == "group" and not message.topic_id,
        reply_context=route.as_reply_context(),
        shared_scope=SHARED_SCOPE if route.shared else None,
        bot_id=config.bot_id,
    )


def _conversation_suffix(message: Message, thread: ChannelThread | None, config: Config) -> str:
    if thread and (thread.kind == "topic" or thread.channel_post):
        return f"/{thread.kind}/{thread.message_id}"
    if config.grouping == "reply_chain" and not _is_private(message):
        return f"/thread/{message.message_thread_id or (message.quoted or message).message_id}"
    return ""


def _thread(message: Message, config: Config) -> ChannelThread | None:
    root_id = message.message_id if message.is_automatic_forward else message.message_thread_id
    if not root_id:
        return None
    key = Route.back_to(message).key(config.bot_id, root_id)
    if message.topic_id:
        return ChannelThread(root_id, "topic", key=key)
    root = next((seen for seen in (message, message.quoted) if seen and seen.message_id == root_id), None)
    if root is None:
        return ChannelThread(root_id, key=key)
    return ChannelThread(root_id, "thread", _sender_chat(root.sender_chat), root.is_automatic_forward, key)


def _is_private(message: Message) -> bool:
    return message.chat.type == "private" or message.direct_messages_topic is not None


def _is_from_bot(message: Message, config: Config) -> bool:
    author = message.sender_business_bot or message.author
    return author is not None and str(author.id) == config.bot_id


def _attention(message: Message, config: Config) -> ChannelAttention:
    if _on_behalf(message) == "owner":
        return ChannelAttention()
    return ChannelAttention(
        is_direct_message=_is_private(message),
        is_mention=mentions_bot(message, config),
        is_reply_to_agent=message.quoted is not None and _is_from_bot(message.quoted, config),
    )


def _sender(message: Message) -> tuple[str | None, ChannelSender | None]:
    # With a sender_chat, `from` is a placeholder that every such message shares.
    if chat := message.sender_chat:
        sender = ChannelSender(chat.title, chat.username, on_behalf_of_chat=_relation(message, chat))
        return chat_subject(chat.id), sender
    if user := message.author:
        is_bot = user.is_bot or message.sender_business_bot is not None
        return user_subject(user.id), ChannelSender(user.full_name, user.username, is_bot)
    return None, None


def _relation(message: Message, sender_chat: Chat) -> Literal["self", "linked", "other"]:
    if sender_chat.id == message.chat.id:
        return "self"
    return "linked" if message.is_automatic_forward else "other"


def _sender_chat(chat: Chat | None) -> ChannelSenderChat | None:
    return ChannelSenderChat(chat.id, chat.title, chat.username) if chat else None


def _on_behalf(message: Message) -> Literal["owner", "counterpart"] | None:
    if not message.business_connection_id:
        return None
    return "counterpart" if message.author and message.author.id == message.chat.id else "owner"


def _sent_at(message: Message) -> datetime | None:
    try:
        return datetime.fromtimestamp(message.date, UTC) if message.date else None
    except (ValueError, OverflowError, OSError):
        return None


def _hold_seconds(message: Message) -> float:
    if message.media_group_id:
        return _ALBUM_HOLD_SECONDS
    return _PASTE_HOLD_SECONDS if utf16_length(message.text) >= _CUT_PASTE_LENGTH else 0
