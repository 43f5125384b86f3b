"""Turns Markdown into the content of a Matrix message."""

import html
import json
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from astrabox.common.markdown import nests_too_deep, reply_parser, split_markdown

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# An event holds 65,536 bytes, with the server's signatures and our relation to the question.
_CONTENT_BYTES = 60_000
# The text is sent twice, once as HTML, which is longer.
_PART_BYTES = 20_000
_EDIT_FALLBACK_CHARS = 200


def split(text: str) -> list[str]:
    return split_markdown(text, _PART_BYTES, measure=_size)


def plain_content(text: str) -> dict[str, Any]:
    # Other bots never answer a notice. With empty `m.mentions`, nothing in the text notifies anyone.
    return {"msgtype": "m.notice", "body": text, "m.mentions": {}}


def rich_content(text: str) -> dict[str, Any]:
    """Build content with both `text` and its HTML, or plain content if HTML would lose text or not fit."""
    parser = _parser()
    tokens = parser.parse(text)
    if nests_too_deep(tokens):
        return plain_content(text)
    markup = parser.renderer.render(tokens, parser.options, {}).strip()
    content = plain_content(text) | {"format": "org.matrix.custom.html", "formatted_body": markup}
    return content if _size(content) <= _CONTENT_BYTES else plain_content(text)


def mentioning(user_ids: Sequence[str], content: dict[str, Any]) -> dict[str, Any]:
    """Make `content` notify these users. It becomes `m.text`, as the default push rules silence a notice."""
    changes = {
        "msgtype": "m.text",
        "body": f"{' '.join(user_ids)}: {content['body']}",
        "m.mentions": {"user_ids": list(user_ids)},
    }
    if "formatted_body" in content:
        pills = (f'<a href="https://matrix.to/#/{quote(each)}">{html.escape(each)}</a>' for each in user_ids)
        changes["formatted_body"] = f"<p>{' '.join(pills)}</p>{content['formatted_body']}"
    return content | changes


def edit_content(event_id: str, content: dict[str, Any]) -> dict[str, Any]:
    """An event that replaces the content of `event_id`."""
    return plain_content(f"* {content['body'][:_EDIT_FALLBACK_CHARS]}") | {
        "m.new_content": content,
        "m.relates_to": {"rel_type": "m.replace", "event_id": event_id},
    }


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


@cache
def _parser() -> "MarkdownIt":
    # Clients show only mxc:// images, so an image becomes a link.
    return reply_parser().disable("image")
