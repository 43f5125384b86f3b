"""Turns a room's event into a `ChannelInbound`."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from astrabox.common.payloads import storable
from astrabox.seams.channel import (
    ChannelAttention,
    ChannelInbound,
    ChannelReaction,
    ChannelRecall,
    ChannelSender,
    ChannelThread,
)
from channels_app.adapters.matrix import content, keys
from channels_app.adapters.matrix.bursts import Bursts
from channels_app.adapters.matrix.directory import Room
from channels_app.adapters.matrix.keys import Route
from channels_app.adapters.matrix.payloads import Event, MessageContent, Relation

ENCRYPTED = "The room is end-to-end encrypted, so the message cannot be read. Use a room without encryption."

_NOT_CONVERSATION = {
    "m.server_notice": "It is a notice from the homeserver.",
    "m.key.verification.request": "It asks to verify encryption keys, which the bot does not have.",
}
_PILL = re.compile(r"""href=["']https://matrix\.to/#/([^"'?/]+)""")


@dataclass(frozen=True)
class Reader:
    """Reads events as one bot account sees them."""

    bot_id: str
    grouping: str = "room"
    _bursts: Bursts = field(default_factory=Bursts)

    def read(self, event: Event, room: Room) -> ChannelInbound:
        if recalled_id := _recalled_id(event):
            recall = ChannelRecall(keys.event_key(room.id, recalled_id), event.sent_at)
            return ChannelInbound(recall=recall, room=room.describe(), shared_scope=keys.SHARED_SCOPE)
        base = self._envelope(event, room)
        message = event.message
        reason = self._ignore_reason(event, message)
        if reason or message is None:
            return replace(base, ignore_reason=reason or "The message is malformed.")
        filled = self._bursts.mark(self._fill(base, event, message, room), event, room.id)
        return self._place(filled, event, message.relation, room)

    def read_reaction(self, event: Event, room_id: str) -> ChannelInbound | None:
        """Read an `m.reaction`. Taking it back is a redaction, so it carries its own key."""
        annotation = event.annotation
        if annotation is None or not annotation.event_id:
            return None
        to, own_key = (keys.event_key(room_id, id_) for id_ in (annotation.event_id, event.event_id))
        return ChannelInbound(
            reaction=ChannelReaction(to, annotation.key, key=own_key),
            participant=keys.user_subject(event.sender),
            sender=ChannelSender(is_bot=event.sender == self.bot_id),
        )

    def edited_to_mention(self, event: Event, room: Room) -> str | None:
        """The ID of the message that `event` edits, if the new text mentions the bot."""
        edit = event.message if event.content.get("m.new_content") and not room.is_direct else None
        new = event.model_copy(update={"content": edit.new_content}).message if edit else None
        if edit is None or new is None:
            return None
        # Some clients list the new mention only beside the new content.
        listed = edit.mentions is not None and self.bot_id in (edit.mentions.user_ids or ())
        mention = listed or self._is_mention(new, new.body, room.members.get(self.bot_id))
        return edit.replaced_id if mention else None

    def read_edited(self, edited: Event, room: Room) -> ChannelInbound:
        """Read a message as it stands after an edit that mentions the bot."""
        inbound = self.read(edited, room)
        return replace(inbound, attention=ChannelAttention(is_mention=True), edited=True)

    def _envelope(self, event: Event, room: Room) -> ChannelInbound:
        return ChannelInbound(
            dedup_key=keys.event_key(room.id, event.event_id),
            conversation_key=keys.room_subject(room.id),
            participant=keys.user_subject(event.sender),
            message_timestamp=event.sent_at,
            room=room.describe(),
            sender=ChannelSender(
                name=room.members.get(event.sender),
                username=event.sender.removeprefix("@"),
                is_bot=event.sender == self.bot_id or event.text("msgtype") == "m.notice",
            ),
            message_id=event.event_id,
            bot_id=self.bot_id,
            shared_scope=keys.SHARED_SCOPE,
        )

    def _ignore_reason(self, event: Event, message: MessageContent | None) -> str | None:
        if event.sender == self.bot_id:
            return "It is the bot's own message."
        if event.type == "m.room.encrypted":
            return ENCRYPTED
        if event.type not in content.MESSAGE_EVENTS:
            return f"An event of the type {event.type[:80]} is not a message."
        if message is None:
            return None
        if message.relation and message.relation.rel_type == "m.replace":
            return "It edits an earlier message, whose original text is kept."
        if not message.body.strip() and not content.files_of(event, message):
            return "The message is empty."
        return _NOT_CONVERSATION.get(message.msgtype)

    def _fill(
        self, base: ChannelInbound, event: Event, message: MessageContent, room: Room
    ) -> ChannelInbound:
        attachments = content.files_of(event, message)
        text = content.own_words(message, has_file=bool(attachments))
        name = room.members.get(self.bot_id)
        mention = self._is_mention(message, text, name)
        if mention and name:
            text = self._with_handle(text, name)
        return replace(
            base,
            content=content.with_file_notes(text, attachments),
            attachments=attachments,
            attention=ChannelAttention(is_direct_message=room.is_direct, is_mention=mention),
            retain_context=True,
        )

    def _is_mention(self, message: MessageContent, text: str, name: str | None) -> bool:
        if re.search(rf"(?<![\w/]){re.escape(self.bot_id)}(?![.:-]?\w)", text, re.ASCII):
            return True
        if message.mentions is not None:
            return self.bot_id in (message.mentions.user_ids or ())
        # Clients from before Matrix 1.7 mention with a link, or with a name and a colon.
        html = (message.formatted_body or "").rpartition("</mx-reply>")[2]
        linked = self.bot_id in map(unquote, _PILL.findall(html))
        return linked or bool(name and re.match(rf"{re.escape(name)}[:\uff1a]", text, re.IGNORECASE))

    def _with_handle(self, text: str, name: str) -> str:
        """Replace a leading name of several words with the bot's handle, so that a command can follow it."""
        if len(name.split()) > 1 and re.match(rf"{re.escape(name)}[:\s]", text):
            return self.bot_id.partition(":")[0] + text.removeprefix(name)
        return text

    def _place(
        self, base: ChannelInbound, event: Event, relation: Relation | None, room: Room
    ) -> ChannelInbound:
        thread_id, quoted_id = (relation.thread_id, relation.quoted_id) if relation else (None, None)
        route = Route(room.id, event.event_id, thread_id, quote=not room.is_direct)
        placed = replace(
            base,
            reply_context=route.as_context(),
            reference=keys.event_key(room.id, quoted_id) if quoted_id else None,
        )
        if thread_id:
            root = ChannelThread(thread_id, key=keys.event_key(room.id, thread_id))
            return replace(
                placed, conversation_key=f"{base.conversation_key}/thread/{thread_id}", thread_root=root
            )
        if self.grouping == "reply_chain" and not room.is_direct:
            chain = f"{base.conversation_key}/chain/{quoted_id or event.event_id}"
            return replace(placed, conversation_key=chain, conversation_from_reference=bool(quoted_id))
        return placed


def _recalled_id(event: Event) -> str | None:
    if event.type == "m.room.redaction":
        # Before room version 11 the homeserver checks only the top-level field, so it comes first.
        return storable(event.redacts) if isinstance(event.redacts, str) else event.text("redacts")
    return event.event_id if event.type in content.MESSAGE_EVENTS and event.is_redacted else None
