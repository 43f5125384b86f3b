"""Reads a message's text and files into the form that the Agent sees, and finds whom it mentions."""

from collections.abc import Iterator
from typing import Any

from astrabox.common.mentions import find_mentions, touches_unspaced_text
from astrabox.seams.channel import ChannelAttachment, MediaKind
from channels_app.adapters.telegram.config import Config
from channels_app.adapters.telegram.payloads import Entity, File, Media, Message

# An animation comes with a `document` too, so the first match wins.
_FILE_FIELDS: dict[str, tuple[MediaKind, str]] = {
    "voice": ("audio", "voice.ogg"),
    "audio": ("audio", "audio"),
    "video": ("video", "video.mp4"),
    "video_note": ("video", "video.mp4"),
    "animation": ("document", "animation.mp4"),
    "document": ("document", "file"),
}
_DESCRIBED_FIELDS = {
    "sticker": ("emoji",),
    "venue": ("title", "address"),
    "location": ("latitude", "longitude"),
    "contact": ("first_name", "last_name", "phone_number"),
    "poll": ("question", "options"),
    "dice": ("emoji", "value"),
    "checklist": ("title", "tasks"),
}
_LITERAL_ENTITIES = ("code", "pre", "url", "email")
_RICH_TEXT_FIELDS = ("label", "summary", "text", "expression", "alternative_text", "caption", "credit")
_RICH_LINE_FIELDS = ("blocks", "items", "cells")


def content_of(message: Message) -> str:
    """The text, then a bracketed note for each thing that is not text. Empty for a service message."""
    files = file_notes(message)
    lines = [_marked_up_text(message), _plain(message.rich_message), *files, *_descriptions(message)]
    return "\n".join(line for line in lines if line)


def file_notes(message: Media) -> list[str]:
    return [f"[{file.media_kind}: {file.title}]" for file in attachments_of(message)]


def attachments_of(message: Media) -> tuple[ChannelAttachment, ...]:
    if message.photo:
        largest = max(reversed(message.photo), key=lambda size: size.width)
        return (ChannelAttachment(f"{largest.file_id} image/jpeg", "image", "photo.jpg"),)
    for name, (media, default_title) in _FILE_FIELDS.items():
        if file := getattr(message, name):
            return (_attachment(file, media, default_title),)
    return ()


def file_in(attachment: ChannelAttachment) -> File:
    file_id, _, mime_type = attachment.src.partition(" ")
    return File(file_id=file_id, file_name=attachment.title, mime_type=mime_type)


def _attachment(file: File, media: MediaKind, default_title: str) -> ChannelAttachment:
    # getFile loses the media type, so the reference carries it.
    return ChannelAttachment(
        f"{file.file_id} {file.mime_type}", "file", file.file_name or default_title, media
    )


def mentions_bot(message: Message, config: Config) -> bool:
    """Whether its sender mentions the bot. A mention inside a forward is somebody else's."""
    if message.forwarded_from:
        return False
    return _marked_mention(message, config) or _unmarked_mention(message, config)


def _unmarked_mention(message: Message, config: Config) -> bool:
    """Whether the text has a mention of the bot that Telegram did not mark.

    Telegram marks no mention that touches a letter, as one in Chinese or Japanese text does.
    """
    if (message.text or message.caption).isascii():
        return False
    literal = [text for entity, text in _spans(message) if entity.type in _LITERAL_ENTITIES]
    found, in_literals = (
        sum(map(touches_unspaced_text, find_mentions(text, [config.bot_username])))
        for text in (message.text or message.caption, "\n".join(literal))
    )
    return found > in_literals


def _marked_mention(message: Message, config: Config) -> bool:
    handle = f"@{config.bot_username}".lower()
    return any(
        (entity.type in ("mention", "bot_command") and text.lower().endswith(handle))
        or (
            entity.type == "text_mention" and entity.user is not None and str(entity.user.id) == config.bot_id
        )
        for entity, text in _spans(message)
    ) or any(_rich_mention(node, config) for node in _nodes(message.rich_message))


def commands_another_bot(message: Message, config: Config) -> bool:
    """Whether it starts like `/stop@other_bot`."""
    return not message.forwarded_from and any(
        text.partition("@")[2].lower() not in ("", config.bot_username.lower())
        for entity, text in _spans(message)
        if entity.type == "bot_command" and entity.offset == 0
    )


def _units(message: Message) -> bytes:
    return (message.text or message.caption).encode("utf-16-le")


def _slice(units: bytes, start: int, end: int) -> str:
    return units[2 * start : 2 * end].decode("utf-16-le", "replace")


def _spans(message: Message) -> Iterator[tuple[Entity, str]]:
    units = _units(message)
    for entity in sorted(message.entities or message.caption_entities, key=lambda entity: entity.offset):
        yield entity, _slice(units, entity.offset, entity.offset + entity.length)


def _marked_up_text(message: Message) -> str:
    """The text, with the links and code that Telegram moved into entities put back as Markdown."""
    units, pieces, position = _units(message), [], 0
    for entity, text in _spans(message):
        markup = _markup(entity, text)
        if markup and entity.offset >= position:
            pieces += [_slice(units, position, entity.offset), markup]
            position = entity.offset + entity.length
    return "".join(pieces) + _slice(units, position, len(units))


def _markup(entity: Entity, text: str) -> str | None:
    return {
        "text_link": f"[{text}]({entity.url})",
        "code": f"`{text}`",
        "pre": f"```{entity.language}\n{text}\n```",
    }.get(entity.type)


def _descriptions(message: Message) -> Iterator[str]:
    for name, keys in _DESCRIBED_FIELDS.items():
        if (value := getattr(message, name)) is not None:
            facts = [value[key] for key in keys if key in value]
            flat = [item for fact in facts for item in (fact if isinstance(fact, list) else [fact])]
            yield f"[{name}: {', '.join(map(_plain, flat))}]" if flat else f"[{name}]"


def _plain(node: Any) -> str:
    """The words in a piece of a rich message, with a line for each block."""
    if isinstance(node, list):
        return "".join(map(_plain, node))
    if not isinstance(node, dict):
        return "" if node is None else str(node)
    words = [_plain(node.get(name)) for name in _RICH_TEXT_FIELDS]
    if node.get("url"):
        words.append(f"({node['url']})")
    blocks = [block for name in _RICH_LINE_FIELDS if isinstance(node.get(name), list) for block in node[name]]
    lines = [" | ".join(map(_plain, block)) if isinstance(block, list) else _plain(block) for block in blocks]
    return " ".join(filter(None, [*words, "\n".join(lines)]))


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _nodes(child)


def _rich_mention(node: dict[str, Any], config: Config) -> bool:
    match node:
        case {"type": "mention", "username": str(username)}:
            return username.removeprefix("@").lower() == config.bot_username.lower()
        case {"type": "text_mention", "user": {"id": user_id}}:
            return str(user_id) == config.bot_id
    return False
