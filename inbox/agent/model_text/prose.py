"""Telling a model's own markup from an answer that quotes it, in code or in a sentence."""

import re

CODE = (
    r"(?m:^[ \t]*+(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?s:.*?)(?:^[ \t]*+(?P=fence)|\Z))"
    r"|(?<!`)(?P<ticks>`++).{1,500}?(?P=ticks)"
)
"""A fenced block, even an unfinished one, or inline code."""

_CODE = re.compile(CODE)
_NEARBY = 40
_SENTENCE_ENDED = re.compile(r"(?:\n {0,3}|(?:[^\d\s][.!?]|[。！？…]) ?|\d[.!?])\Z")  # noqa: RUF001
_EXAMPLE_ANNOUNCED = re.compile(r"(?:[:：]|\be\.g\.|\bi\.e\.)\s*\Z")  # noqa: RUF001
_SENTENCE_OPEN = re.compile(r"(?:[\w,:>*-] |[\"'`(“‘「*]|    )\Z")  # noqa: RUF001
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[,.;:?)\"'`”’」，。、]")  # noqa: RUF001


def masked(text: str) -> str:
    """The text with its code replaced by backticks, so that positions stay the same."""
    return _CODE.sub(lambda code: "`" * len(code[0]), text)


def starts_sentence(text: str, position: int) -> bool:
    """True at the start of a line or a sentence, unless the words before announce an example."""
    before = _before(text, position)
    return not before.strip() or bool(
        _SENTENCE_ENDED.search(before) and not _EXAMPLE_ANNOUNCED.search(before)
    )


def follows_word(text: str, position: int) -> bool:
    """True where the next word of a sentence, or a quoted one, would stand."""
    return bool(_SENTENCE_OPEN.search(_before(text, position)))


def sentence_goes_on(text: str, position: int) -> bool:
    return bool(_SENTENCE_GOES_ON.match(text, position))


def _before(text: str, position: int) -> str:
    return text[max(position - _NEARBY, 0) : position]
