"""Turns a reply into the body of a Discord message."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from astrabox.common.markdown import escape_literals, shorten, split_markdown, utf16_length
from astrabox.seams.channel import ChannelChoice, ChannelInteraction

_PART_LENGTH = 2000
_LABEL_LENGTH = 80
_BUTTONS_PER_ROW = 5
# A longer row of mentions would not fit in one message with a handover's notice.
_MAX_MENTIONS = 50
_MAX_BUTTONS = 25
_WIDEST_COLUMN = 30
_SUPPRESS_EMBEDS = 1 << 2
_CODE_OR_LINK = re.compile(r"`[^`]+`|!?\[(?P<label>\[\d+\]|[^\[\]|]+)\]\(https?://[^\s()|]+\)")


def split(text: str) -> list[str]:
    return split_markdown(_with_tables_as_code(text), _PART_LENGTH, lambda part: utf16_length(_content(part)))


def _content(text: str) -> str:
    # Discord hides what stands between two `||`, and slants from any `_` to one that ends a word.
    return escape_literals(text, also="|_" if re.search(r"_[^_]*+_\b", text, re.ASCII) else "|")


def message(text: str, interaction: ChannelInteraction | None) -> dict[str, Any]:
    choices = interaction.buttons if interaction else ()
    buttons = [_button(choice) for choice in choices[:_MAX_BUTTONS]]
    rows = [buttons[start : start + _BUTTONS_PER_ROW] for start in range(0, len(buttons), _BUTTONS_PER_ROW)]
    return {
        "content": _content(text),
        "components": [{"type": 1, "components": row} for row in rows],
        # By default Discord honours every mention in the text, @everyone included.
        "allowed_mentions": {"parse": []},
        # A preview would make Discord fetch whatever address the model wrote.
        "flags": _SUPPRESS_EMBEDS,
    }


def mentioning(user_ids: Sequence[str], text: str) -> dict[str, Any]:
    """Build the fields of a message that notifies these users, and nobody whom `text` names."""
    users = [each for each in dict.fromkeys(user_ids) if each.isdecimal()][:_MAX_MENTIONS]
    return {
        "content": " ".join([*(f"<@{user}>" for user in users), text]),
        "allowed_mentions": {"parse": [], "users": users},
    }


def _button(choice: ChannelChoice) -> dict[str, Any]:
    label = shorten(choice.label.strip() or str(choice.number), _LABEL_LENGTH)
    return {"type": 2, "style": 2, "label": label, "custom_id": choice.action}


def _with_tables_as_code(text: str) -> str:
    """Put each table in a code block with its columns lined up, since Discord cannot draw tables."""
    if "|" not in text:
        return text
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n?|\n", text)
    tokens = MarkdownIt().enable("table").disable("inline").parse(text)
    for token in reversed(tokens):
        if token.type == "table_open" and token.level == 0 and token.map:
            start, end = token.map
            if not any("```" in line for line in lines[start:end]):
                lines[start:end] = _as_code(lines[start:end])
    return "\n".join(lines)


def _as_code(table: list[str]) -> list[str]:
    """Write a table as a code block with its links below, because a link in code cannot be clicked."""
    links = [found[0] for line in table for found in _CODE_OR_LINK.finditer(line) if found["label"]]
    rows = [_CODE_OR_LINK.sub(lambda found: found["label"] or found[0], line) for line in table]
    below = [" ".join(dict.fromkeys(link.removeprefix("!") for link in links))] if links else []
    return ["```", *_aligned(rows), "```", *below]


def _aligned(table: list[str]) -> list[str]:
    header, _rule, *body = (_cells(line) for line in table)
    columns = zip_longest(header, *body, fillvalue="")
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in columns]
    rows = [header, ["-" * width for width in widths], *body]
    return [" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]
