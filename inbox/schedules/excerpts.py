"""Shortening a JSON payload for a prompt."""

import json
from typing import Any

# Levels kept, items kept of a list, and characters kept of a string. Each step keeps less.
_STEPS = ((8, 30, 2000), (5, 10, 500), (4, 10, 200), (3, 5, 120), (2, 3, 80), (1, 3, 40))


def excerpt(payload: Any, chars: int) -> str:
    """Write the payload on one line of at most `chars`.

    What is deep or repeated goes first, so that a field near the end is as likely to stay as the first.
    """
    text = _line(payload)
    for step in _STEPS:
        if len(text) <= chars:
            break
        text = _line(_thinned(payload, *step))
    return text if len(text) <= chars else f"{text[: chars - 1]}…"


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _thinned(value: Any, levels: int, items: int, chars: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= chars else f"{value[:chars]}…"
    if not (value and isinstance(value, dict | list)):
        return value
    if levels == 0:
        return "…"
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if not _is_filler(item))
        return {key: _thinned(item, levels - 1, items, chars) for key, item in kept}
    rest = [f"… {len(value) - items} more"] if len(value) > items else []
    return [*(_thinned(item, levels, items, chars) for item in value[:items]), *rest]


def _is_filler(value: Any) -> bool:
    """Whether it is empty, or an API's address. Those are most of a GitHub payload, and no use in a chat."""
    return value in (None, "") or (isinstance(value, str) and value.startswith("https://api."))
