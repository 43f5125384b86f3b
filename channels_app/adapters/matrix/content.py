"""Reads a message's text and files into the form that the Agent sees."""

import re
from collections.abc import Sequence

from astrabox.seams.channel import ChannelAttachment, MediaKind
from channels_app.adapters.matrix.payloads import Event, MessageContent

MESSAGE_EVENTS = ("m.room.message", "m.sticker")

_MEDIA: dict[str, MediaKind] = {
    "m.image": "image",
    "m.sticker": "image",
    "m.audio": "audio",
    "m.video": "video",
    "m.file": "document",
}
_QUOTE_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n?")


def with_file_notes(text: str, files: Sequence[ChannelAttachment]) -> str:
    return "\n".join(filter(None, [text, *(f"[{file.media_kind}: {file.title}]" for file in files)]))


def files_of(event: Event, message: MessageContent) -> tuple[ChannelAttachment, ...]:
    media = _MEDIA.get(event.type) or _MEDIA.get(message.msgtype)
    if media is None:
        return ()
    title = message.filename or _without_quote(message) or "unnamed"
    return (ChannelAttachment.of(message.url or "", title, media),)


def own_words(message: MessageContent, *, has_file: bool) -> str:
    text = _without_quote(message)
    if has_file:
        # The body of a file is its caption only when the name has a field of its own.
        return text if message.filename and message.filename != text else ""
    if message.msgtype == "m.emote":
        return f"* {text}"
    return f"{text} ({message.geo_uri})" if message.geo_uri else text


def _without_quote(message: MessageContent) -> str:
    """The body without the copy of the quoted message that older clients put before a reply."""
    if message.relation and message.relation.in_reply_to:
        return _QUOTE_FALLBACK.sub("", message.body)
    return message.body
