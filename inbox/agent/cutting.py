"""Shortening a long text for a model."""

import re

_GAP = "\n[… {count:,} characters are cut to fit …]\n"
_EARLIER_GAP = re.compile(r"\[… ([\d,]{1,15}) characters are cut to fit")


def keep_ends(text: str, most: int) -> str:
    """Keep about `most` characters from the start and the end of `text`, and say how many are cut."""
    if len(text) <= most + len(_GAP):
        return text
    start, end = most // 2, len(text) - most // 2
    earlier = sum(int("0" + count.replace(",", "")) for count in _EARLIER_GAP.findall(text, start, end))
    return text[:start] + _GAP.format(count=end - start + earlier) + text[end:]
