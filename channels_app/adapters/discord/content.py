"""Reads a message's text and files into the form that the Agent sees."""

import re
from collections.abc import Iterator, Mapping

from astrabox.seams.channel import ChannelAttachment, MediaKind, media_kind_of
from channels_app.adapters.discord import files
from channels_app.adapters.discord.payloads import Attachment, Body, Message

_MENTION = re.compile(r"<(?P<sigil>[@#])[!&]?(?P<id>[0-9]+)>")
_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)[0-9]+>")


def named_ids(message: Message) -> list[str]:
    return [match["id"] for body in message.bodies for match in _MENTION.finditer(body.content)]


def text_of(message: Message, names: Mapping[str, str]) -> str:
    own, *forwarded = ("\n".join(filter(None, _parts(body, names))) for body in message.bodies)
    return "\n".join(filter(None, [own, *(f"Forwarded:\n{_quote(text)}" for text in forwarded if text)]))


def files_of(message: Message) -> tuple[ChannelAttachment, ...]:
    return tuple(
        ChannelAttachment.of(files.source_of(message, attachment), attachment.filename, media_of(attachment))
        for body in message.bodies
        for attachment in body.attachments
    )


def media_of(attachment: Attachment) -> MediaKind:
    return media_kind_of(attachment.content_type)


def _parts(body: Body, names: Mapping[str, str]) -> Iterator[str]:
    known = {user.id: user.global_name or user.username for user in body.mentions} | dict(names)
    text = _MENTION.sub(lambda match: match["sigil"] + (known.get(match["id"]) or match["id"]), body.content)
    yield _CUSTOM_EMOJI.sub(r"\1", text)
    # Any other kind of embed is a link's preview, which the sender did not write.
    for embed in (embed for embed in body.embeds if embed.type == "rich"):
        yield from (_quote(embed.title), _quote(embed.description))
    yield from (f"[sticker: {sticker.name}]" for sticker in body.sticker_items)
    for attachment in body.attachments:
        yield f"[{'image' if media_of(attachment) == 'image' else 'file'}: {attachment.filename}]"


def _quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())
