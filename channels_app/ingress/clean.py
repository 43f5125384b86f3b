"""Making what an adapter reported fit to store."""

import dataclasses
import json
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.utils import timezone
from pydantic import TypeAdapter

from astrabox.common import limits
from astrabox.common.payloads import storable
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import ChannelInbound, ChannelSender
from channels_app.ingress import quoting
from inbox.messages.facts import Facts

_KEYS = {
    "dedup_key": (),
    "conversation_key": (),
    "reference": (),
    "participant": (),
    "action": (),
    "shared_scope": (),
    "album_id": (),
    "room": ("id",),
    "thread_root": ("key",),
    "recall": ("message_id",),
    "reaction": ("to",),
    "alias_link": ("existing_alias", "new_alias"),
    "room_move": ("old_id", "new_id"),
}
_LONGEST_HOLD_SECONDS = 30


def clean(inbound: ChannelInbound) -> ChannelInbound:
    """Return the inbound with storable text and a `dedup_key`. Raises a 400 for an ID that is too long."""
    inbound = quoting.with_forwards_marked(inbound)
    changes: dict[str, Any] = {
        name: storable(getattr(inbound, name))
        for name in ("reply_context", "private_reply_context", "ignore_reason")
    }
    for name, inner in _KEYS.items():
        if (value := getattr(inbound, name)) is not None:
            keys = {field: _key(f"{name}.{field}", getattr(value, field)) for field in inner}
            changes[name] = dataclasses.replace(value, **keys) if inner else _key(name, value)
    if inbound.recall:
        also = tuple(filter(None, (_key("recall.also", key) for key in inbound.recall.also)))
        changes["recall"] = dataclasses.replace(changes["recall"], also=also)
    if inbound.reaction:
        own_key = _key("reaction.key", inbound.reaction.key)
        changes["reaction"] = dataclasses.replace(changes["reaction"], key=own_key)
    if inbound.room and inbound.room.title:
        changes["room"] = dataclasses.replace(changes["room"], title=storable(inbound.room.title))
    changes["dedup_key"] = changes.get("dedup_key") or f"unkeyed:{uuid.uuid4()}"
    cleaned = dataclasses.replace(inbound, content=storable(inbound.content or ""), **changes)
    if flaw := _why_unstorable(cleaned):
        return ChannelInbound(dedup_key=cleaned.dedup_key, ack_extra=cleaned.ack_extra, ignore_reason=flaw)
    return cleaned


def _why_unstorable(inbound: ChannelInbound) -> str | None:
    """Why the inbound could never be stored, however often the platform sent it."""
    for name in ("room", "recall", "reaction", "alias_link", "room_move"):
        if (value := getattr(inbound, name)) and not all(getattr(value, field) for field in _KEYS[name]):
            return f"The adapter left an ID of its {name} empty."
    try:
        json.dumps([inbound.reply_context, inbound.private_reply_context], allow_nan=False)
    except (TypeError, ValueError):
        return "The adapter gave a reply_context that is not JSON."
    return None


def _key(name: str, value: object) -> str | None:
    text = "" if value is None else storable(str(value))
    if len(text) > limits.KEY_CHARS:
        raise APIError(
            "KEY_TOO_LONG", f"The {name} is longer than the limit of {limits.KEY_CHARS} characters."
        )
    return text or None


def sent_at(inbound: ChannelInbound) -> datetime:
    """Return when the message was sent, or now if its timestamp is unusable.

    An odd timestamp must not lose an authentic message.
    """
    with suppress(ValueError, OverflowError):
        moment = _moments().validate_python(inbound.message_timestamp)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        if 1970 <= moment.year < 9000:
            return moment
    return timezone.now()


@cache
def _moments() -> TypeAdapter[datetime]:
    return TypeAdapter(datetime)


def facts_of(inbound: ChannelInbound) -> Facts:
    """Build the Facts that the inbound gives by itself, before its quote is looked up."""
    attention, room = inbound.attention, inbound.room
    # A ticket or a webhook reports no attention, and is always meant for the Agent.
    presumed = attention is None and not inbound.retain_context
    direct = bool(attention and attention.is_direct_message) or (room.kind == "dm" if room else presumed)
    return Facts(
        chat=room.id if room else conversation_key(inbound),
        direct=direct,
        mention=bool(attention and attention.is_mention) or (presumed and not direct),
        reply_to_agent=bool(attention and attention.is_reply_to_agent),
        observation=inbound.signal == "observation",
        reported_conversation=inbound.conversation_key,
        reference=inbound.reference,
        follows_reference=bool(inbound.conversation_from_reference),
        action=inbound.action,
        room=room,
        sender=inbound.sender or ChannelSender(),
        thread_root=inbound.thread_root,
        sender_chat=inbound.sender_chat,
        automatic_forward=inbound.automatic_forward,
        media=tuple(attachment.media_kind for attachment in inbound.attachments or ())[
            : limits.FILES_PER_MESSAGE
        ],
        reply_to_media=tuple(inbound.reply_to_media),
        on_behalf=inbound.on_behalf,
        message_id=inbound.message_id,
        bot_id=inbound.bot_id,
        album_id=inbound.album_id,
        forwards=bool(inbound.forwards),
        forward_origins=quoting.forward_origins(inbound),
        edited=inbound.edited,
        hold_seconds=min(max(inbound.hold_seconds, 0), _LONGEST_HOLD_SECONDS),
    )


def conversation_key(inbound: ChannelInbound) -> str:
    """Return the key of the message's Conversation: the one it names, else its room's, else its own."""
    return inbound.conversation_key or (inbound.room.id if inbound.room else inbound.dedup_key) or ""
