"""Turns a reply into the arguments of `chat.postMessage` and `chat.update`."""

import re
from collections.abc import Sequence
from typing import Any

from astrabox.common.markdown import escape_literals, shorten, split_markdown, utf16_length
from astrabox.seams.channel import ChannelChoice, ChannelInteraction

# Markdown may have 12,000 characters, and a message's blocks about 13,000 together with their buttons.
_PART_LENGTH = 11_000
# The limit on an edit's plain `text`, which a streamed reply falls back to.
_STREAMED_PART_LENGTH = 4_000
_PREVIEW_LENGTH = 300
_LABEL_LENGTH = 75
_MAX_BUTTONS = 25


_NOTIFYING = re.compile(r"<(?=!(?:channel|everyone|group|here|subteam)|@)", re.IGNORECASE)
_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,})[^`\n]*$(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)|``[^\n]+?``|`[^`\n]+`"
_PROSE_HAZARD = re.compile(
    rf"{_CODE}|(?P<tag>(?<!\]\()<(?!https?://|mailto:)(?=[!#/a-z]))|(?P<at>(?<![\w/=])@(?=channel|everyone|here))",
    re.MULTILINE | re.IGNORECASE,
)
_WORD_JOINER = "\u2060"


def split(text: str, *, streaming: bool) -> list[str]:
    return split_markdown(text, _STREAMED_PART_LENGTH if streaming else _PART_LENGTH, _sent_length)


def _sent_length(text: str) -> int:
    return max(utf16_length(safe_markdown(text)), utf16_length(plain(text)))


def formatted(text: str, interaction: ChannelInteraction | None) -> dict[str, Any]:
    markdown = safe_markdown(text)
    choices = interaction.buttons if interaction else ()
    if not choices:
        return {"markdown_text": markdown}
    # `markdown_text` excludes blocks. Beside blocks, `text` is what a notification shows.
    buttons = [_button(choice) for choice in choices[:_MAX_BUTTONS]]
    return {
        "text": plain(text[:_PREVIEW_LENGTH]),
        "blocks": [{"type": "markdown", "text": markdown}, {"type": "actions", "elements": buttons}],
    }


def _button(choice: ChannelChoice) -> dict[str, Any]:
    label = choice.label.strip() or str(choice.number)
    return {
        "type": "button",
        "action_id": f"choice_{choice.number}",
        "text": {"type": "plain_text", "text": shorten(label, _LABEL_LENGTH), "emoji": False},
        "value": choice.action,
    }


def safe_markdown(text: str) -> str:
    """Escape Markdown so that it notifies nobody, and its tags and arithmetic stay text."""
    # Mentions are escaped in code too, in case Slack disagrees with us on where the code ends.
    return _PROSE_HAZARD.sub(_defuse, _NOTIFYING.sub("&lt;", escape_literals(text)))


def _defuse(match: re.Match[str]) -> str:
    if match["tag"]:
        return "&lt;"
    return f"@{_WORD_JOINER}" if match["at"] else match[0]


def plain(text: str) -> str:
    """Escape the three characters that Slack reads as markup in a message's `text` field."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def mentioning(user_ids: Sequence[str], text: str) -> str:
    """Build a `text` field that notifies these users, and nobody whom `text` names."""
    return " ".join([*(f"<@{plain(user_id)}>" for user_id in user_ids), plain(text)])
