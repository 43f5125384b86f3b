"""Reads a message's text and files into the form that the Agent sees."""

import re
from collections.abc import Iterator, Mapping

from astrabox.seams.channel import ChannelAttachment, media_kind_of
from channels_app.adapters.slack.payloads import Attachment, Element, File, Message

_SEQUENCE = re.compile(r"<(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>")
_NAMED = re.compile(r"<[@#](\w+)[|>]")


def text_of(message: Message, names: Mapping[str, str]) -> str:
    parts = [readable(message.text, names)]
    parts += [line for attachment in message.attachments for line in _lines(attachment, names)]
    parts += [f"[{file.kind}: {file.title}]" for file in files_of(message)]
    return "\n".join(part for part in parts if part)


def files_of(message: Message) -> tuple[ChannelAttachment, ...]:
    return tuple(_file(file) for file in message.files)


def _file(file: File) -> ChannelAttachment:
    return ChannelAttachment.of(
        file.hosted_url or file.id, file.name or file.id, media_kind_of(file.mimetype)
    )


def _lines(attachment: Attachment, names: Mapping[str, str]) -> Iterator[str]:
    if attachment.from_url and not attachment.is_share:
        return  # Skip a link's preview, which the sender did not write.
    for text in (attachment.title, attachment.text):
        yield from (f"> {line}" for line in readable(text, names).splitlines())
    for row in (row for block in attachment.blocks for row in block.rows):
        yield " | ".join(_words(cell) for cell in row)


def _words(element: Element) -> str:
    text = element.text if isinstance(element.text, str) else _words(element.text)
    return text or element.url or str(element.value) or "".join(map(_words, element.elements))


def named_ids(text: str) -> list[str]:
    """The users and channels that `text` mentions."""
    return _NAMED.findall(text)


def readable(text: str, names: Mapping[str, str]) -> str:
    """Turn Slack's markup into what its author saw: `@ada` for `<@U1>`, Markdown links, and no entities."""
    pieces = _SEQUENCE.sub(lambda match: _sequence(match["target"], match["label"], names), text)
    return pieces.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _sequence(target: str, label: str | None, names: Mapping[str, str]) -> str:
    sigil, subject = target[0], target[1:]
    if sigil in "@#":
        return sigil + (names.get(subject) or label or subject)
    if sigil == "!":
        return f"@{subject}" if subject in ("channel", "everyone", "here") else label or f"@{subject}"
    if label and target.removeprefix("mailto:").removeprefix("http://") == label:
        return label  # Slack made the link out of a bare address.
    return f"[{label}]({target})" if label and label != target else target
