"""The JSON that a sender posts."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class _Lenient(BaseModel):
    """A model that ignores unknown fields and accepts IDs given as numbers."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Thread(_Lenient):
    id: str
    kind: Literal["topic", "thread"] = "thread"


class File(_Lenient):
    name: str = "file"
    media_type: str = ""
    data: str


class Quote(_Lenient):
    text: str | None = None
    sender: str | None = None
    sender_name: str | None = None
    attachments: list[File] | None = None


class Reaction(_Lenient):
    to: str = Field(min_length=1)
    emoji: str
    removed: bool | None = None


class Payload(_Lenient):
    message_id: str | None = None
    text: str | None = None
    sender: str | None = None
    sender_name: str | None = None
    sender_is_bot: bool | None = None
    sent_at: Any = None
    room: str | None = None
    room_title: str | None = None
    thread: _Thread | None = None
    conversation_id: str | None = None
    mention: bool | None = None
    reply_to: str | None = None
    quote: Quote | None = None
    forwarded_from: str | None = None
    edited: bool | None = None
    follow_reply_chain: bool | None = None
    signal: Literal["message", "observation", "authorization"] | None = None
    action: str | None = None
    recall: str | None = None
    reaction: Reaction | None = None
    attachments: list[File] | None = None
