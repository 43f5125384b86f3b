"""Turns Markdown into Telegram's text and entities. With no `parse_mode`, no text can become markup."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from astrabox.common.markdown import nests_too_deep, reply_parser, split_markdown, utf16_length
from astrabox.seams.channel import ChannelInteraction

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

TEXT_LIMIT = 4096
_ENTITY_LIMIT = 100  # Telegram silently drops the rest, and with them the addresses of links.
_WIDEST_PADDING = 30

_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough", "heading": "bold"}
_WEB_ADDRESS = re.compile(r"https?://[^\s/.]+\.[^\s]+")
_HANDLE = re.compile(r"(?<![\w/=@])(@[A-Za-z]\w{2,31})\b", re.ASCII)


@dataclass(frozen=True)
class Formatted:
    text: str = ""
    entities: tuple[dict[str, Any], ...] = ()

    @classmethod
    def join(cls, pieces: Iterable["Formatted"], separator: str = "") -> "Formatted":
        texts: list[str] = []
        entities: list[dict[str, Any]] = []
        offset = 0
        for piece in (piece for piece in pieces if piece.text):
            texts.append(piece.text)
            entities += [{**entity, "offset": entity["offset"] + offset} for entity in piece.entities]
            offset += utf16_length(piece.text + separator)
        return cls(separator.join(texts), tuple(entities))

    def styled(self, kind: str, **details: Any) -> "Formatted":
        entity = {"type": kind, "offset": 0, "length": utf16_length(self.text), **details}
        return Formatted(self.text, (entity, *self.without(kind).entities)) if self.text.strip() else self

    def without(self, kind: str) -> "Formatted":
        return Formatted(self.text, tuple(entity for entity in self.entities if entity["type"] != kind))

    def plain(self) -> "Formatted":
        """Drop the entities, and write each link's address after its words."""
        units = self.text.encode("utf-16-le", "surrogatepass")
        for link in (entity for entity in reversed(self.entities) if "url" in entity):
            end = 2 * (link["offset"] + link["length"])
            units = units[:end] + f" ({link['url']})".encode("utf-16-le", "surrogatepass") + units[end:]
        return Formatted(units.decode("utf-16-le", "surrogatepass"))


def render(markdown: str) -> Formatted:
    from markdown_it.tree import SyntaxTreeNode

    tokens = _parser().parse(markdown)
    formatted = _quiet_handles(markdown) if nests_too_deep(tokens) else _node(SyntaxTreeNode(tokens))
    return formatted if formatted.text.strip() else Formatted(markdown)


def mentioning(names: Mapping[int, str], formatted: Formatted) -> Formatted:
    """Put a mention of each user in front, by ID, which also works for those who have no username."""
    mentions = (
        Formatted(name).styled("text_mention", user={"id": user_id, "is_bot": False, "first_name": name})
        for user_id, name in names.items()
    )
    return Formatted.join([Formatted.join(mentions, ", "), formatted], ": ")


def split(markdown: str) -> list[str]:
    """Split a reply into parts that each fit one message, whether sent formatted or plain."""
    return split_markdown(markdown, TEXT_LIMIT, _size)


def _size(markdown: str) -> int:
    if len(markdown) > TEXT_LIMIT:
        return len(markdown)
    formatted = render(markdown)
    return max(utf16_length(formatted.plain().text), len(formatted.entities) * TEXT_LIMIT // _ENTITY_LIMIT)


@cache
def _parser() -> "MarkdownIt":
    parser = reply_parser()
    # An entity takes an address as it was written, without percent-encoding.
    parser.normalizeLink = parser.normalizeLinkText = str  # type: ignore[method-assign,assignment]
    return parser


def _node(node: "SyntaxTreeNode") -> Formatted:
    if node.type in _STYLES:
        return _children(node).styled(_STYLES[node.type])
    if node.type in ("root", "blockquote"):
        blocks = _children(node, "\n\n")
        return blocks if node.is_root else blocks.styled("blockquote")
    if node.type in ("bullet_list", "ordered_list"):
        return Formatted.join(map(_item, node.children), "\n")
    if node.type in ("link", "image"):
        return _link(node)
    if node.type == "table":
        return Formatted.join([Formatted(_table(node)).styled("pre"), _links_in(node)], "\n")
    return _children(node) if node.children else _leaf(node)


def _children(node: "SyntaxTreeNode", separator: str = "") -> Formatted:
    return Formatted.join(map(_node, node.children), separator)


def _item(item: "SyntaxTreeNode") -> Formatted:
    marker = "    " * (item.level // 2) + (f"{item.info}. " if item.info else "• ")
    return Formatted.join([Formatted(marker), _children(item, "\n")])


def _link(node: "SyntaxTreeNode") -> Formatted:
    url = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = _children(node)
    if label.text.strip() in ("", url, url.removeprefix("mailto:")):
        return Formatted(label.text.strip() or url)
    # Any other address would be refused or, like tg://user, would notify someone.
    if _WEB_ADDRESS.fullmatch(url):
        return label.without("code").styled("text_link", url=url)
    return Formatted.join([label, Formatted(f" ({url})" if url else "")])


def _table(table: "SyntaxTreeNode") -> str:
    rows = [
        [_children(cell).text for cell in row.children]
        for section in table.children
        for row in section.children
    ]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*rows, strict=True)]
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _links_in(table: "SyntaxTreeNode") -> Formatted:
    """List a table's links, each once. They go below it, because a link in code cannot be clicked."""
    links = (_link(node) for node in table.walk() if node.type in ("link", "image"))
    distinct = {link.plain().text: link for link in links if any("url" in each for each in link.entities)}
    return Formatted.join(distinct.values(), " ")


def _leaf(node: "SyntaxTreeNode") -> Formatted:
    if node.type in ("fence", "code_block"):
        language = {"language": node.info.split()[0]} if node.info.strip() else {}
        return Formatted(node.content.removesuffix("\n") or node.info).styled("pre", **language)
    if node.type == "code_inline":
        return Formatted(node.content).styled("code")
    if node.type == "text":
        return _quiet_handles(node.content)
    return Formatted({"softbreak": "\n", "hardbreak": "\n", "hr": "———"}.get(node.type, ""))


def _quiet_handles(text: str) -> Formatted:
    """Format each @username as code, the only place where Telegram does not notify its owner."""
    pieces = enumerate(map(Formatted, _HANDLE.split(text)))
    return Formatted.join(piece.styled("code") if index % 2 else piece for index, piece in pieces)


def keyboard(interaction: ChannelInteraction | None) -> dict[str, Any] | None:
    choices = interaction.buttons if interaction else ()
    rows = [
        [{"text": f"{choice.number}. {choice.label}", "callback_data": choice.action}] for choice in choices
    ]
    return {"inline_keyboard": rows} if rows else None
