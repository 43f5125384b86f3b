"""Reads a message's XML-like markup into the text and files that the Agent sees."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from astrabox.common.payloads import storable
from astrabox.seams.channel import ChannelAttachment, MediaKind

_TAG = re.compile(r"<(/?)([a-zA-Z][^\s<>/]*+)([^<>]*+)>|<!--[^<>]*+>")
_ATTRIBUTE = re.compile(r"""([^\s=]++)(?:=(?:"([^"]*+)"|'([^']*+)'))?""")
_ENTITY = re.compile(r"&(?:(amp|lt|gt|quot)|#(\d{1,7})|#x([0-9a-fA-F]{1,6}));")
_NAMED_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"'}
_MEDIA: dict[str, MediaKind] = {
    "img": "image",
    "image": "image",
    "audio": "audio",
    "video": "video",
    "file": "document",
}
# Longer sources are files inlined as data: addresses, which are neither fetched nor worth storing.
_LONGEST_SRC = 4096
_DEEPEST_FORWARD = 10


@dataclass
class Content:
    """What a message says, or one that it quotes or forwards."""

    text: str = ""
    mentions_bot: bool = False
    attachments: list[ChannelAttachment] = field(default_factory=list)
    id: str | None = None
    author_id: str | None = None
    author_name: str | None = None
    quoted: "Content | None" = None
    forwards: "list[Content]" = field(default_factory=list)

    def all_forwards(self) -> "Iterator[Content]":
        """Yield each forwarded message, also those inside a merged forward."""
        for forward in self.forwards:
            if forward.text or (forward.id and not forward.forwards):
                yield forward
            yield from forward.all_forwards()


def read_content(markup: str, *, bot_id: str, bot_name: str | None = None) -> Content:
    """Read the visible text, mentions, files, quote and forwards. Of an unknown element, keep the text."""
    reader = _Nesting(bot_id, bot_name)
    position = 0
    for tag in _TAG.finditer(markup):
        reader.write(_unescape(markup[position : tag.start()]))
        position = tag.end()
        closing, name, rest = tag.groups()
        if name and not closing:
            reader.open(name, _attributes(rest))
        if name and (closing or rest.endswith("/")):
            reader.close(name)
    reader.write(_unescape(markup[position:]))
    return reader.finish()


class _Nesting:
    """Gives each quoted or forwarded message inside the markup a reader of its own."""

    def __init__(self, bot_id: str, bot_name: str | None) -> None:
        self._new_reader = partial(_Reader, bot_id, bot_name)
        self._open = [("", self._new_reader())]

    def write(self, text: str) -> None:
        self._open[-1][1].write(text)

    def open(self, name: str, attributes: Mapping[str, str]) -> None:
        within, reader = self._open[-1]
        if name == "quote" or (name == "message" and (within == "message" or "forward" in attributes)):
            nested = self._new_reader()
            nested.content.id = attributes.get("id")
            if name == "quote":
                reader.content.quoted = reader.content.quoted or nested.content
            elif len(self._open) < _DEEPEST_FORWARD:
                reader.content.forwards.append(nested.content)
            self._open.append((name, nested))
        elif within and name in ("author", "user"):
            reader.content.author_id = reader.content.author_id or attributes.get("id")
            reader.content.author_name = reader.content.author_name or attributes.get("name")
        else:
            reader.open(name, attributes)

    def close(self, name: str) -> None:
        if name == self._open[-1][0]:
            self._open.pop()[1].finish()
        else:
            self._open[-1][1].close(name)

    def finish(self) -> Content:
        message, *_ = (reader.finish() for _, reader in self._open)
        return message


class _Reader:
    def __init__(self, bot_id: str, bot_name: str | None) -> None:
        self._bot_id = bot_id
        self._bot_name = bot_name
        self.content = Content()
        self._pieces: list[str] = []
        self._needs_space = False
        self._link: tuple[str, int] | None = None

    def write(self, text: str) -> None:
        if text:
            self._pieces.append(f" {text}" if self._needs_space and not text[0].isspace() else text)
            self._needs_space = False

    def open(self, name: str, attributes: Mapping[str, str]) -> None:
        if name == "a":
            self._link = attributes.get("href", ""), len(self._pieces)
        else:
            self._write_word(self._stand_in(name, attributes))

    def close(self, name: str) -> None:
        if name == "a" and self._link:
            (href, start), self._link = self._link, None
            label = "".join(self._pieces[start:]).strip()
            if href and href != label:
                self.write(f" ({href})" if label else href)
        elif name in ("br", "p", "message"):
            self.write("\n")

    def finish(self) -> Content:
        self.content.text = "".join(self._pieces).strip()
        return self.content

    def _write_word(self, word: str) -> None:
        if word:
            self.write(word)
            self._needs_space = True

    def _stand_in(self, name: str, attributes: Mapping[str, str]) -> str:
        """The words that take an element's place in the text."""
        label = attributes.get("name") or attributes.get("id", "")
        if name == "at":
            return self._mention(attributes)
        if name in _MEDIA:
            return self._attach(_MEDIA[name], attributes)
        return {"sharp": f"#{label}", "emoji": f"[emoji: {label}]", "author": f"{label}:"}.get(name, "")

    def _mention(self, attributes: Mapping[str, str]) -> str:
        if attributes.get("id") != self._bot_id:
            return "@" + next(filter(None, map(attributes.get, ("name", "id", "role", "type"))), "")
        self.content.mentions_bot = True
        # One word, so that core finds a command after it.
        return "@" + "_".join((attributes.get("name") or self._bot_name or self._bot_id).split())

    def _attach(self, media: MediaKind, attributes: Mapping[str, str]) -> str:
        src, title = attributes.get("src") or attributes.get("url", ""), attributes.get("title") or None
        self.content.attachments.append(
            ChannelAttachment.of(src if len(src) <= _LONGEST_SRC else "", title, media)
        )
        return f"[{media}: {title}]" if title else f"[{media}]"


def _attributes(source: str) -> dict[str, str]:
    found = _ATTRIBUTE.findall(source.removesuffix("/"))
    return {name: _unescape(double or single) for name, double, single in found}


def _unescape(text: str) -> str:
    return storable(_ENTITY.sub(_character, text))


def _character(entity: re.Match[str]) -> str:
    name, decimal, hexadecimal = entity.groups()
    if name:
        return _NAMED_ENTITIES[name]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if code <= sys.maxunicode else entity[0]
