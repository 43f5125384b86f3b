"""Escaping the characters that Markdown would drop from arithmetic, globs, paths and identifiers.

Markdown reads the stars of `3*4*5` as emphasis. Here, marks are emphasis only if they come in a pair around
whole words. Every other mark gets a backslash.
"""

import re
from collections.abc import Iterator

SUM_START = re.compile(r">[=\d]|\+ +[\d(]|\* +[\d(][\d .+*/^=()-]*+(?![^\n])")
"""The start of a line that goes on with a calculation, and is no quote or list."""

_UNTOUCHED = (
    r"(?P<ticks>`++)(?s:.*?)(?<!`)(?P=ticks)(?!`)|`+"  # Code
    r"|<[^\s<>*@:]*+[@:][^\s<>]*+>"  # An address in angle brackets
    r"|https?://(?:[^\s<>\[\]`\\*]|\*(?!\*))*[^\s<>\[\]`\\*~.,:;!?)]"
)
_WORD = re.compile(rf"\\`|{_UNTOUCHED}|(?P<word>(?:[^\s`\\]|\\(?!`))++)")
# A backslash before a letter or `*.` escapes nothing, so the word is a Windows path or a regular expression.
_RAW_WORD = re.compile(r"(?:[^\\]|\\.)*?\\(?:[^\W_]|\*\.)")
_BACKSLASH = re.compile(r"\\(?![^\W_])")
_TOKEN = re.compile(
    rf"\\.|{_UNTOUCHED}|(?P<optional>(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])|(?<!\S)_(?!\S)|\|\|+)"
    r"|(?P<call>(?<=[A-Za-z0-9_\]])\[(?=[^\[\]]*+\]\((?![a-z]+:)))"  # As in handlers[0](event)
    r"|(?P<marks>\*+|_+|~~+)"
)
_SPACE = re.compile(r"\s")
_STARTS_A_NAME = re.compile(r"(?:[\w/.=-]|\w\(|(?<!\*)\*)\Z")
_ENDS_A_NAME = re.compile(r"[A-Za-z0-9(\[\\]|[./][\w*]")
# `*error*` is italic, unless it follows a quotation mark, a command's option or a word for patterns.
_LEADS_TO_A_GLOB = re.compile(
    r"(?:[\"']|(?:(?<!\S)--?[a-z][\w-]*|\b(?:ls|rm|grep|glob|pattern|wildcard|matching)):? )\Z"
)
_LONGEST_LEAD = 30
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai. It and most later scripts put no spaces around a bold word.


def escape_inline(text: str, *, also: str = "") -> str:
    """Escape one paragraph.

    CommonMark leaves `||` and a `_` within a word or between spaces alone. For a laxer parser, put them in
    `also`.
    """
    if "\\" in text:
        text = _WORD.sub(_keep_backslashes, text)
    emphasis = set(_emphasis(text))

    def escaped(token: re.Match[str]) -> str:
        is_markup = token["marks"] or token["call"] or (token["optional"] and token[0][0] in also)
        if not is_markup or _is_lone_star(token):
            return token[0]
        marks = enumerate(token[0], token.start())
        return "".join(mark if at in emphasis else f"\\{mark}" for at, mark in marks)

    return _TOKEN.sub(escaped, text)


def _keep_backslashes(found: re.Match[str]) -> str:
    return _BACKSLASH.sub(r"\\\\", found[0]) if found["word"] and _RAW_WORD.match(found[0]) else found[0]


def _neighbours(token: re.Match[str]) -> tuple[str, str]:
    text, (start, end) = token.string, token.span()
    return text[start - 1] if start else " ", text[end : end + 1] or " "


def _is_lone_star(token: re.Match[str]) -> bool:
    """Whether it is a bullet or a spaced multiplication sign, which Markdown never reads as emphasis."""
    return token[0] == "*" and "".join(_neighbours(token)).isspace()


def _emphasis(text: str) -> Iterator[int]:
    """Yield the position of every mark that opens or closes emphasis."""
    opened: dict[str, int] = {}
    for token in _TOKEN.finditer(text):
        for mark, at in _marks_of(token):
            start = opened.get(mark)
            if start is not None and _closes(mark, token, start + len(mark)):
                del opened[mark]
                yield from (*range(start, start + len(mark)), *range(at, at + len(mark)))
            elif _opens(mark, token):
                opened[mark] = at


def _marks_of(token: re.Match[str]) -> list[tuple[str, int]]:
    """Split a run into its marks, each with its position. A run of three is italic and bold."""
    run, at = token["marks"] or "", token.start()
    if run in ("***", "___"):
        return [(run[0], at), (run[1:], at + 1)]
    return [(run, at)] if run in ("*", "**", "_", "__", "~~") else []


def _is_spaced_letter(character: str) -> bool:
    """Whether it is a letter or digit of a script that puts spaces between words."""
    return character.isalnum() and character < _FIRST_UNSPACED_SCRIPT


def _opens(mark: str, token: re.Match[str]) -> bool:
    before, after = _neighbours(token)
    if after.isspace() or after in ")]},;=" or before in ")]}\\":
        return False
    if mark in ("**", "~~"):
        return not _is_spaced_letter(before) and (before not in "/._" or after.isalnum())
    in_name = _STARTS_A_NAME.search(token.string, max(token.start() - 2, 0), token.start())
    return not in_name and after not in "./\\_-+?{" and not (before == after and after in "\"'")


def _closes(mark: str, token: re.Match[str], start: int) -> bool:
    """Whether `token` ends the emphasis whose words begin at `start`."""
    text, end = token.string, token.start()
    before, after = _neighbours(token)
    if before.isspace() or before in "([" or end <= start:
        return False
    is_one_word = not _SPACE.search(text, start, end)
    if mark in ("**", "~~"):
        if text[start] == "/":  # A command in bold, unless it is a glob like **/cache/**
            return before != "/" and text.find("*", start, end) < 0 and not _is_spaced_letter(after)
        # Only one word may be followed at once by more: a folder, a first letter or a function's name.
        goes_on = before == "/" or after in "([" or _is_spaced_letter(after)
        return not goes_on or (is_one_word and not after.isdigit())
    if after.isalnum() or before in "/_-=" or _ENDS_A_NAME.match(text, token.end()):
        return False
    if (
        mark == "*"
        and is_one_word
        and _LEADS_TO_A_GLOB.search(text, max(start - _LONGEST_LEAD, 0), start - 1)
    ):
        return False
    is_dunder = mark == "__" and is_one_word
    return mark == "*" or not (is_dunder or text.find("_", start, end) >= 0)
