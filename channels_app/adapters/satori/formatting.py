"""Turns Markdown into Satori's standard elements."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from astrabox.common.markdown import nests_too_deep, reply_parser
from astrabox.seams.channel import ChannelChoice

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_STYLES = {"strong": "b", "em": "i", "s": "s", "heading": "b"}


def plain(text: str) -> str:
    return _with_breaks(_escape(text))


def rich(text: str) -> str:
    """Render Markdown as elements, or as plain text where the parser would drop some of it."""
    from markdown_it.tree import SyntaxTreeNode

    tokens = _parser().parse(text)
    if nests_too_deep(tokens):
        return plain(text)
    return _with_breaks(_blocks(SyntaxTreeNode(tokens), "\n\n")) or plain(text)


def quote(message_id: str) -> str:
    return f'<quote id="{_escape(message_id)}"/>'


def mentions(user_ids: Iterable[str]) -> str:
    return "".join(f'<at id="{_escape(user_id)}"/> ' for user_id in user_ids)


def resource(src: str, name: str, media_type: str) -> str:
    tag = "img" if media_type.startswith("image/") else "file"
    return f'<{tag} src="{_escape(src)}" title="{_escape(name)}"/>'


def buttons(choices: Iterable[ChannelChoice]) -> str:
    return "".join(
        f'<button id="{_escape(choice.action)}" type="action">{_escape(choice.label)}</button>'
        for choice in choices
        if choice.action
    )


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)


def _with_breaks(markup: str) -> str:
    """Write line breaks as `<br/>`. Gateways drop a raw one that is next to an element or a blank line."""
    return markup.replace("\n", "<br/>")


def _blocks(node: "SyntaxTreeNode", separator: str) -> str:
    return separator.join(map(_render, node.children))


def _render(node: "SyntaxTreeNode") -> str:
    match node.type:
        case "text":
            return _escape(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline" | "code_block" | "fence":
            return _element("code", _escape(node.content.removesuffix("\n")))
        case "link":
            return _link(node)
        case "bullet_list" | "ordered_list":
            return "\n".join(map(_list_item, node.children))
        case "blockquote":
            return "&gt; " + _blocks(node, "\n\n").replace("\n", "\n&gt; ")
        case "hr":
            return "---"
    inner = _blocks(node, "")
    return _element(_STYLES[node.type], inner) if node.type in _STYLES else inner


def _element(name: str, inner: str) -> str:
    return f"<{name}>{inner}</{name}>"


def _link(node: "SyntaxTreeNode") -> str:
    # satori-python refuses a link that holds anything but text.
    label = "".join(child.content or " " for child in node.walk() if not child.children)
    return f'<a href="{_escape(str(node.attrs["href"]))}">{_escape(label)}</a>'


def _list_item(item: "SyntaxTreeNode") -> str:
    marker = f"{item.info}. " if item.info else "- "
    return marker + _blocks(item, "\n").replace("\n", "\n" + " " * len(marker))


@cache
def _parser() -> "MarkdownIt":
    # Tables have no element and stay text. An image would make the gateway fetch a model's address.
    return reply_parser().disable(["table", "image"])
