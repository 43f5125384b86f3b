"""Reading Slack's markup, which its live messages and its exports share."""

import re
from collections.abc import Mapping

_SEQUENCE = re.compile(r"<(?P<target>[^<>|]+)(?:\|(?P<label>[^<>]*))?>")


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
