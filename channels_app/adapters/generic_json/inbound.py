"""Turns a request's JSON into a `ChannelInbound`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from astrabox.common.payloads import parse_json_object, problems_by_path, summarise
from astrabox.common.utils.errors import APIError
from astrabox.seams.channel import (
    ChannelAttention,
    ChannelCopy,
    ChannelInbound,
    ChannelReaction,
    ChannelRecall,
    ChannelRoom,
    ChannelSender,
    ChannelThread,
)
from channels_app.adapters.generic_json.files import attachment_of
from channels_app.adapters.generic_json.payloads import File, Payload, Quote


def read(headers: Mapping[str, str], raw_body: bytes, config: Mapping[str, Any]) -> ChannelInbound:
    """Read an authenticated request, or raise a 400 that names the faulty field."""
    try:
        return _as_inbound(
            Payload.model_validate(parse_json_object(raw_body)),
            default_id=headers.get("webhook-id"),
            has_callback="callback_url" in config,
            shared_scope=config.get("shared_scope"),
        )
    except ValidationError as error:
        problems = problems_by_path(error)
        raise APIError("INVALID_PAYLOAD", summarise(problems), fields=problems) from None
    except ValueError as error:
        raise APIError("INVALID_PAYLOAD", f"{_in_payload_terms(str(error))}.") from None


def _as_inbound(
    payload: Payload, *, default_id: str | None, has_callback: bool, shared_scope: str | None
) -> ChannelInbound:
    """Map the payload's fields to ours. Raises a ValueError for one that its `signal` does not allow."""
    if payload.recall:
        return ChannelInbound(recall=ChannelRecall(payload.recall, payload.sent_at))
    sender = ChannelSender(name=payload.sender_name, is_bot=bool(payload.sender_is_bot))
    if given := payload.reaction:
        reaction = ChannelReaction(given.to, given.emoji, bool(given.removed))
        return ChannelInbound(participant=payload.sender, sender=sender, reaction=reaction)
    key, signal = payload.message_id or default_id, payload.signal or "message"
    files, thread = payload.attachments or [], payload.thread
    authorizes = signal == "authorization"
    if not (payload.text or files or payload.action or authorizes):
        return ChannelInbound(
            dedup_key=key, participant=payload.sender, ignore_reason="It has no text and no file."
        )
    named = payload.conversation_id or (thread.id if thread else payload.room)
    conversation = named or payload.sender
    routed = has_callback and signal != "observation"
    inbound = ChannelInbound(
        content=_text(payload.text, files),
        dedup_key=key,
        message_id=key,
        conversation_key=named if authorizes else conversation,
        participant=payload.sender,
        reply_context={"conversation_id": conversation, "reply_to": key} if routed else None,
        private_reply_context={"recipient": payload.sender, "reply_to": key}
        if routed and payload.sender
        else None,
        attention=ChannelAttention(is_direct_message=not payload.room, is_mention=bool(payload.mention)),
        reference=payload.reply_to,
        conversation_from_reference=bool(payload.follow_reply_chain and payload.reply_to),
        message_timestamp=None if authorizes else payload.sent_at,
        retain_context=not authorizes,
        action=payload.action,
        signal=signal,
        attachments=tuple(attachment_of(file) for file in files),
        room=ChannelRoom(payload.room, title=payload.room_title) if payload.room else None,
        sender=sender,
        thread_root=ChannelThread(thread.id, thread.kind, key=thread.id) if thread else None,
        shared_scope=shared_scope,
        quoted=_copy(payload.quote) if payload.quote else None,
        edited=bool(payload.edited),
    )
    return _forwarded(inbound, payload.forwarded_from) if payload.forwarded_from else inbound


def _text(text: str | None, files: list[File]) -> str:
    return text or " ".join(f"[{file.name}]" for file in files)


def _copy(quote: Quote) -> ChannelCopy:
    files = quote.attachments or []
    return ChannelCopy(
        _text(quote.text, files),
        participant=quote.sender,
        sender_name=quote.sender_name,
        attachments=tuple(map(attachment_of, files)),
    )


def _forwarded(inbound: ChannelInbound, author: str) -> ChannelInbound:
    """Make the text and files the original author's, and no longer the sender's."""
    if not inbound.content:
        return inbound
    original = ChannelCopy(inbound.content, sender_name=author, attachments=inbound.attachments)
    return replace(inbound, content="", attachments=(), forwards=(original,))


def _in_payload_terms(problem: str) -> str:
    """Reword a problem with a `ChannelInbound` in the field names that the sender used."""
    names = {
        "dedup_key": "message_id",
        "participant": "sender",
        "conversation_key": "room",
        "message_timestamp": "sent_at",
        "content": "text",
        "reference": "reply_to",
        "an attention signal": "mention in a room",
    }
    for ours, theirs in names.items():
        problem = problem.replace(ours, theirs)
    return problem.capitalize()
