"""Turns an authenticated payload, from Socket Mode or the webhook, into a `ChannelInbound`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from astrabox.common.payloads import problems_by_path, summarise
from astrabox.seams.channel import (
    ChannelAttention,
    ChannelInbound,
    ChannelReaction,
    ChannelRecall,
    ChannelRoom,
    ChannelSender,
    ChannelThread,
)
from channels_app.adapters.slack import content, copies, keys
from channels_app.adapters.slack.config import Config
from channels_app.adapters.slack.payloads import Message, Press

# Slack cuts a long paste into messages of up to 4,000 characters.
_NEARLY_FULL = 3900
_WAIT_FOR_TAIL_SECONDS = 2


@dataclass(frozen=True)
class Reader:
    config: Config
    names: Mapping[str, str] = field(default_factory=dict)
    """The names of users and channels by ID, where they are known. Events carry none."""

    def read(self, payload: Mapping[str, Any]) -> ChannelInbound:
        try:
            return self._read(payload)
        except ValidationError as error:
            return _ignored(f"The event cannot be read ({summarise(problems_by_path(error))[:200]}).")

    def _read(self, payload: Mapping[str, Any]) -> ChannelInbound:
        match payload:
            case {"type": "url_verification", "challenge": str(challenge)}:
                return ChannelInbound(
                    ignore_reason="Slack checked the request URL.", ack_extra={"challenge": challenge}
                )
            case {"type": "block_actions"}:
                return self._press(Press.model_validate(payload))
            case {"event": {"type": "message" | "app_mention"} as event}:
                return self._message_event(Message.model_validate(self._edited_form(event) or event))
            case {
                "event": {
                    "type": "reaction_added" | "reaction_removed" as kind,
                    "user": str(user),
                    "reaction": str(emoji),
                    "item": {"channel": str(channel), "ts": str(ts)},
                }
            } if user and channel:
                return ChannelInbound(
                    reaction=ChannelReaction(keys.message(channel, ts), emoji, kind == "reaction_removed"),
                    participant=keys.user(user),
                    sender=ChannelSender(is_bot=user == self.config.bot_user_id),
                )
            case {"event": {"type": str(kind)}} | {"type": str(kind)} | {"command": str(kind)}:
                return _ignored(f"Slack's {kind[:64]} is not a message.")
        return _ignored("The payload holds no event.")

    def _edited_form(self, event: dict[str, Any]) -> dict[str, Any] | None:
        """The message as it now reads, if `event` is an edit that adds a mention of the bot."""
        match event:
            case {
                "subtype": "message_changed",
                "message": {"text": str(text)} as message,
                "previous_message": {"text": str(previous)},
            } if self._mentions_bot(text) and not self._mentions_bot(previous):
                place = {name: event.get(name) for name in ("channel", "channel_type")}
                return {**message, **place, "edited": True}
        return None

    def _mentions_bot(self, text: str) -> bool:
        return self.config.bot_user_id in content.named_ids(text)

    def _message_event(self, message: Message) -> ChannelInbound:
        if deleted := _deleted_ts(message):
            recall = ChannelRecall(keys.message(message.channel, deleted), _time(message.ts))
            return ChannelInbound(recall=recall, room=self._room_of(message), shared_scope=self._scope)
        # An edit that adds the mention also arrives as an `app_mention` that is marked as edited.
        if message.subtype == "message_changed" or (message.edited and not self._mentions_bot(message.text)):
            return _ignored("An edit or a link preview; the original text is kept.")
        if not message.is_spoken:
            return _ignored("A notice from Slack itself.")
        author = message.author
        if author is None:
            return _ignored("The message names no sender.")
        if author in (self.config.bot_user_id, self.config.bot_id):
            return _ignored("The bot's own message.")
        return self._message(message, author)

    def _message(self, message: Message, author: str) -> ChannelInbound:
        names = {**self.names, self.config.bot_user_id: self.config.bot_name}
        text, shares = content.text_of(message, names), copies.shared_in(message, self.config, names)
        if not (text or shares):
            return _ignored("The message has no text and no file.")
        room = self._room_of(message)
        attention = self._attention(message, room)
        root = _root_of(message)
        thread_ts = root or (message.ts if self._opens_thread(message, attention) else None)
        return ChannelInbound(
            content=text,
            attachments=content.files_of(message.files),
            forwards=shares,
            edited=bool(message.edited),
            dedup_key=keys.message(message.channel, message.ts),
            conversation_key=keys.conversation(message.channel, thread_ts),
            reference=keys.message(message.channel, root) if root else None,
            reference_is_root=True,
            thread_root=_thread(message.channel, thread_ts),
            reply_context=_route(message.channel, thread_ts),
            private_reply_context=_private_route(message.channel, root, message.user, room),
            attention=attention,
            participant=keys.user(author),
            sender=self._sender(message, author),
            room=room,
            message_id=message.ts,
            message_timestamp=_time(message.ts),
            retain_context=room.kind == "group",
            hold_seconds=_WAIT_FOR_TAIL_SECONDS if _may_continue(message) else 0,
            bot_id=self.config.bot_user_id,
            shared_scope=self._scope,
        )

    def _attention(self, message: Message, room: ChannelRoom) -> ChannelAttention:
        # The text decides, not the event's type: one mention arrives as `message` and as `app_mention`.
        return ChannelAttention(
            is_direct_message=room.kind == "dm",
            is_mention=self._mentions_bot(message.text),
            is_reply_to_agent=message.parent_user_id == self.config.bot_user_id,
        )

    def _opens_thread(self, message: Message, attention: ChannelAttention) -> bool:
        """Whether the answer starts a thread. The message then belongs to that thread's conversation."""
        if attention.is_direct_message:
            return False
        if self.config.grouping == "reply_chain":
            return True
        # The rest of a paste mentions nobody and lands in the channel, so keep its first part there too.
        return attention.is_mention and self.config.reply_in_thread and not _may_continue(message)

    def _sender(self, message: Message, author: str) -> ChannelSender:
        return ChannelSender(
            name=self.names.get(author) or message.author_name,
            username=message.author_profile.name,
            is_bot=message.bot_id is not None,
        )

    def _press(self, press: Press) -> ChannelInbound:
        action, channel, thread_ts = press.actions[0], press.channel.id, press.message.thread_ts
        if action.type != "button" or not action.value:
            return _ignored("The control is not one of the Agent's buttons.")
        # A message that has replies names itself as its thread, but it was posted outside it.
        thread_ts = None if thread_ts == press.message.ts else thread_ts
        room = self._room(channel, None)
        return ChannelInbound(
            action=action.value,
            dedup_key=f"press:{channel}:{press.user.id}:{action.action_ts}",
            conversation_key=keys.conversation(channel, thread_ts),
            thread_root=_thread(channel, thread_ts),
            reply_context=_route(channel, thread_ts),
            private_reply_context=_private_route(channel, thread_ts, press.user.id, room),
            attention=ChannelAttention(is_direct_message=room.kind == "dm", is_reply_to_agent=True),
            participant=keys.user(press.user.id),
            sender=ChannelSender(name=self.names.get(press.user.id), username=press.user.name),
            room=room,
            message_timestamp=_time(action.action_ts),
            bot_id=self.config.bot_user_id,
            shared_scope=self._scope,
        )

    def _room_of(self, message: Message) -> ChannelRoom:
        return self._room(message.channel, message.channel_type)

    def _room(self, channel: str, channel_type: str | None) -> ChannelRoom:
        direct = channel_type == "im" or channel.startswith("D")
        name = self.names.get(channel)
        return ChannelRoom(
            id=keys.room(channel),
            kind="dm" if direct else "group",
            title=f"#{name}" if name else None,
            platform_id=channel,
        )

    @property
    def _scope(self) -> str | None:
        return self.config.team_id or None


def _ignored(reason: str) -> ChannelInbound:
    return ChannelInbound(ignore_reason=reason)


def _deleted_ts(message: Message) -> str | None:
    # A deleted message that has replies is replaced by a tombstone, which arrives as an edit.
    if message.message and message.message.subtype == "tombstone":
        return message.message.ts
    return message.deleted_ts


def _root_of(message: Message) -> str | None:
    return None if message.thread_ts == message.ts else message.thread_ts


def _may_continue(message: Message) -> bool:
    return len(message.text) >= _NEARLY_FULL


def _thread(channel: str, thread_ts: str | None) -> ChannelThread | None:
    return ChannelThread(thread_ts, key=keys.message(channel, thread_ts)) if thread_ts else None


def _route(channel: str, thread_ts: str | None) -> dict[str, str]:
    return {"channel": channel, "thread_ts": thread_ts} if thread_ts else {"channel": channel}


def _private_route(
    channel: str, root: str | None, user: str | None, room: ChannelRoom
) -> dict[str, str] | None:
    """Build the route of a message that only `user` sees.

    It never starts a thread, because Slack shows an ephemeral message only in a thread that exists.
    """
    if room.kind == "dm":
        return _route(channel, root)
    return {**_route(channel, root), "user": user} if user else None


def _time(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)
