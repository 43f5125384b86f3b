"""Finding mentions in plain text, also in languages that put no space around them."""

import re
from collections.abc import Iterable

# Thai and Lao, Japanese kana, Chinese characters, and Korean, which joins particles to a name.
_UNSPACED = (
    "\u0e00-\u0eff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\uac00-\ud7a3"
)
_WORD = rf"[^\W{_UNSPACED}]"
"""A character that would make a name part of a longer word, or of an e-mail address."""


def find_mentions(text: str, names: Iterable[str]) -> list[re.Match[str]]:
    """Find each `@name` in `text`, in any case. Group 1 of a match is the name as it was typed.

    The longest name wins, so that "@Ada EU" does not mention Ada.
    """
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"(?<!{_WORD})[@\uff20]((?i:{longest_first}))(?:(?<=[{_UNSPACED}])|(?!{_WORD}|-))"
    return list(re.finditer(pattern, text))


def touches_unspaced_text(mention: re.Match[str]) -> bool:
    """Whether a mention has, for example, a Chinese or Japanese character directly before or after it."""
    start, end = mention.span()
    neighbours = mention.string[max(start - 1, 0) : start] + mention.string[end : end + 1]
    return re.search(f"[{_UNSPACED}]", neighbours) is not None
