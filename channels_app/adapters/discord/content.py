"""Reads a message's text and files into the form that the Agent sees."""

import re
from collections.abc import Iterator, Mapping

from astrabox.seams.channel import ChannelAttachment, MediaKind, media_kind_of
from channels_app.adapters.discord import files
from channels_app.adapters.discord.payloads import Attachment, Body, Embed, Layout

_MENTION = re.compile(r"<(?P<sigil>[@#])[!&]?(?P<id>[0-9]+)>")
_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)[0-9]+>")


def named_ids(body: Body) -> list[str]:
    return [match["id"] for match in _MENTION.finditer("\n".join(_parts(body)))]


def text_of(body: Body, names: Mapping[str, str]) -> str:
    known = {user.id: user.global_name or user.username for user in body.mentions} | dict(names)
    text = "\n".join(filter(None, _parts(body)))
    text = _MENTION.sub(lambda match: match["sigil"] + (known.get(match["id"]) or match["id"]), text)
    return _CUSTOM_EMOJI.sub(r"\1", text)


def files_of(body: Body, channel_id: str, message_id: str) -> tuple[ChannelAttachment, ...]:
    """List the files of a message, or of a copy that the message with these IDs forwards."""
    return tuple(
        ChannelAttachment.of(files.source_of(channel_id, message_id, file), file.filename, media_of(file))
        for file in body.attachments
    )


def media_of(attachment: Attachment) -> MediaKind:
    return media_kind_of(attachment.content_type)


def _parts(body: Body) -> Iterator[str]:
    yield body.content
    # Any other kind of embed is a link's preview, which the sender did not write.
    for embed in (embed for embed in body.embeds if embed.type == "rich"):
        yield from map(_quote, _embed_lines(embed))
    for component in body.components:
        yield from _layout_lines(component)
    yield from (f"[sticker: {sticker.name}]" for sticker in body.sticker_items)
    for attachment in body.attachments:
        yield f"[{'image' if media_of(attachment) == 'image' else 'file'}: {attachment.filename}]"


def _embed_lines(embed: Embed) -> Iterator[str]:
    yield from (embed.author.name, _linked(embed.title, embed.url), embed.description)
    yield from (f"{field.name}: {field.value}" for field in embed.fields)
    yield embed.footer.text


def _layout_lines(component: Layout) -> Iterator[str]:
    yield component.content
    if component.label:
        yield f"[button: {_linked(component.label, component.url)}]"
    for child in filter(None, [*component.components, component.accessory]):
        yield from _layout_lines(child)


def _linked(label: str, url: str) -> str:
    return f"[{label}]({url})" if label and url else label


def _quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())
