"""Cutting a Markdown document into passages, each under its headings."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

PASSAGE_CHARS = 1000

_HEADING_CHARS = 200
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*(?: \"[^\"\n]*\")?\)")
_TAG = re.compile(r"</?(?:a|b|br|div|em|i|img|p|span|strong|sub|sup)\b[^<>]*>")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_DECORATION = re.compile(r"\*\*|`+|-{3,}")
# A comment that starts a line, such as a licence. Fenced code, and a comment that never ends, are kept.
_COMMENT = re.compile(
    r"^(?:(?P<kept> *+(?P<fence>`{3,}+|~{3,}+).*?(?:(?P=fence)|\Z)|<!--(?!.*?-->).*)|<!--.*?-->)",
    re.MULTILINE | re.DOTALL,
)
_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=[\u3002\uff01\uff1f])")


@dataclass(frozen=True)
class Passage:
    headings: tuple[str, ...]
    """The headings above it, outermost first."""
    text: str
    """Markdown, as it was written."""

    def searched(self, title: str) -> tuple[str, str]:
        """The titles above it and its own words, without markup."""
        return " > ".join(dict.fromkeys(filter(None, (title, *self.headings)))), plain(self.text)


def plain(markdown: str) -> str:
    """The words that a reader sees, without link addresses, escapes or emphasis."""
    text = _DECORATION.sub("", _ESCAPE.sub(r"\1", _LINK.sub(r"\1", _TAG.sub(" ", markdown))))
    return " ".join(html.unescape(text).split())


def split(markdown: str, size: int = PASSAGE_CHARS) -> Iterator[Passage]:
    """Passages of about `size` characters at most. None crosses a heading."""
    for headings, blocks in _sections(markdown):
        pieces = (piece for kind, block in blocks for piece in _pieces(kind, block, size))
        for text in _packed(pieces, "\n\n", size):
            if plain(text):
                yield Passage(headings, text.strip("\n"))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # HTML blocks and link definitions are read as paragraphs, so that their text is kept.
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("reference")


class _Outline(list["Token"]):
    """Keeps only the outermost blocks and the headings' text. All tokens of a long list take gigabytes."""

    def append(self, token: "Token") -> None:
        if (token.level == 0 and token.nesting >= 0) or (
            token.level == 1 and self[-1].type == "heading_open"
        ):
            super().append(token)


def _sections(markdown: str) -> Iterator[tuple[tuple[str, ...], list[tuple[str, str]]]]:
    """The headings of each section, and its blocks with their kinds.

    A heading with nothing under it is its own text, or its words could not be found.
    """
    lines = re.split(r"\r\n|\r|\n", _COMMENT.sub(r"\g<kept>", markdown.removeprefix("\ufeff")))
    tokens = _Outline()
    _parser().block.parse("\n".join(lines), _parser(), {}, tokens)
    trail: dict[str, str] = {}
    blocks: list[tuple[str, str]] = []
    last_tag = last_heading = ""
    for token, following in pairwise([*tokens, *tokens[:1]]):
        if token.level or not token.map:
            continue
        if token.type == "heading_open" and _is_title(following.content):
            if blocks or token.tag <= last_tag:
                yield tuple(trail.values()), blocks or [("heading", last_heading)]
            last_tag, last_heading = token.tag, following.content
            above = {tag: text for tag, text in trail.items() if tag < token.tag}
            trail, blocks = above | {token.tag: plain(following.content)}, []
        else:
            blocks.append((token.type, "\n".join(lines[slice(*token.map)]).rstrip()))
    yield tuple(trail.values()), blocks or [("heading", last_heading)]


def _is_title(heading: str) -> bool:
    """Whether a heading is a real title. Markdown also makes one of a paragraph above a line of dashes."""
    return "\n" not in heading and len(plain(heading)) <= _HEADING_CHARS


def _pieces(kind: str, block: str, size: int) -> Iterator[str]:
    """A long block in parts. Each part of a table keeps its header, and each part of code its fence."""
    if len(block) <= size:
        yield block
        return
    lines, before, after = block.split("\n"), "", ""
    if kind == "table_open" and len(lines) > 2 and len(lines[0]) + len(lines[1]) < size / 2:
        lines, before = lines[2:], f"{lines[0]}\n{lines[1]}\n"
    elif kind == "fence" and len(lines[0]) < size / 4 and lines[0].startswith(lines[-1] or "\n"):
        lines, before, after = lines[1:-1], f"{lines[0]}\n", f"\n{lines[-1]}"
    room = size - len(before) - len(after)
    short_lines = (part for line in lines for part in _shortened(line, room))
    yield from (before + part + after for part in _packed(short_lines, "\n", room))


def _shortened(line: str, size: int) -> Iterable[str]:
    """A line in parts, cut between sentences, else between words, else anywhere."""
    if len(line) <= size:
        return [line]
    anywhere = re.compile(rf".{{1,{size}}}$|.{{1,{size - 1}}} |.{{{size}}}")
    return _packed((part for each in _SENTENCE_END.split(line) for part in anywhere.findall(each)), "", size)


def _packed(pieces: Iterable[str], between: str, size: int) -> Iterator[str]:
    """Join neighbours for as long as they fit."""
    text = ""
    for piece in pieces:
        if text and len(text) + len(between) + len(piece) > size:
            yield text
            text = ""
        text = text + between + piece if text else piece
    if text:
        yield text
