"""Reads a message's XML-like markup into the text and files that the Agent sees."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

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


@dataclass
class Content:
    text: str = ""
    mentions_bot: bool = False
    quoted_id: str | None = None
    quoted_author: str | None = None
    quoted_media: list[MediaKind] = field(default_factory=list)
    attachments: list[ChannelAttachment] = field(default_factory=list)


def read_content(markup: str, *, bot_id: str, bot_name: str | None = None) -> Content:
    """Read the visible text, mentions, quote and files. Of an unknown element, only the text is kept."""
    reader = _Reader(bot_id, bot_name)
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


class _Reader:
    def __init__(self, bot_id: str, bot_name: str | None) -> None:
        self._bot_id = bot_id
        self._bot_name = bot_name
        self._content = Content()
        self._pieces: list[str] = []
        self._quotes = 0
        self._forwards = 0
        self._needs_space = False
        self._link: tuple[str, int] | None = None

    def write(self, text: str) -> None:
        if text and not self._quotes:
            self._pieces.append(f" {text}" if self._needs_space and not text[0].isspace() else text)
            self._needs_space = False

    def open(self, name: str, attributes: Mapping[str, str]) -> None:
        if name == "quote":
            if not self._quotes and not self._forwards:
                self._content.quoted_id = self._content.quoted_id or attributes.get("id")
            self._quotes += 1
        elif self._quotes:
            self._open_in_quote(name, attributes)
        elif name == "message" and (self._forwards or "forward" in attributes):
            self._forwards += 1
            self.write("[forwarded]\n" if self._forwards == 1 else "")
        elif name == "a":
            self._link = attributes.get("href", ""), len(self._pieces)
        else:
            self._write_word(self._stand_in(name, attributes))

    def close(self, name: str) -> None:
        if name == "quote":
            self._quotes = max(self._quotes - 1, 0)
        elif name == "a" and self._link:
            (href, start), self._link = self._link, None
            label = "".join(self._pieces[start:]).strip()
            if href and href != label:
                self.write(f" ({href})" if label else href)
        elif name in ("br", "p", "message"):
            if name == "message" and not self._quotes:
                self._forwards = max(self._forwards - 1, 0)
            self.write("\n")

    def finish(self) -> Content:
        self._content.text = "".join(self._pieces).strip()
        return self._content

    def _open_in_quote(self, name: str, attributes: Mapping[str, str]) -> None:
        if self._quotes > 1 or self._forwards:
            return
        if name in ("author", "user"):
            self._content.quoted_author = self._content.quoted_author or attributes.get("id")
        elif name in _MEDIA:
            self._content.quoted_media.append(_MEDIA[name])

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
        if not self._forwards:
            self._content.mentions_bot = True
        # One word, so that core finds a command after it.
        return "@" + "_".join((attributes.get("name") or self._bot_name or self._bot_id).split())

    def _attach(self, media: MediaKind, attributes: Mapping[str, str]) -> str:
        src, title = attributes.get("src") or attributes.get("url", ""), attributes.get("title") or None
        self._content.attachments.append(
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
