"""Rendering a model's Markdown as safe HTML: no raw HTML, no images, and only ordinary links."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from astrabox.common.markdown import reply_parser

_SCHEMES = ("http://", "https://", "mailto:")


def render_markdown(text: str) -> SafeString:
    return mark_safe(_parser().render(text))


def _is_ordinary_link(url: str) -> bool:
    return url.lower().startswith(_SCHEMES)


@cache
def _parser() -> MarkdownIt:
    # An image would tell its host, in its address, whatever the model had been talked into putting there.
    parser = reply_parser().disable("image")
    parser.validateLink = _is_ordinary_link  # type: ignore[method-assign]
    parser.add_render_rule("link_open", _open_elsewhere)
    return parser


def _open_elsewhere(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    tokens[index].attrs |= {"target": "_blank", "rel": "noopener noreferrer nofollow"}
    return str(renderer.renderToken(tokens, index, options, env))
