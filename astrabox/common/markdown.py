"""Parsing a Markdown reply without losing a word, and cutting it into parts that fit a chat."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from astrabox.common.literals import SUM_START, escape_inline

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

    _BlockRule = Callable[[StateBlock, int, int, bool], bool]

_VERBATIM = re.compile(r"(?<=[a-z0-9])://(?:[^\s<>\[\]`\\*]|\*(?!\*))*[^\s<>\[\]`\\*_~.,:;!?)]")
_MAY_NEED_ESCAPING = re.compile(rf"[*_\\]|~~|\|\||\]\(|{SUM_START.pattern}")
_SUM_LINE = re.compile(rf"^(?:[ \t]|> )*+(?={SUM_START.pattern})", re.MULTILINE)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_DEEPEST_NESTING = 16

_FENCE_LINE = re.compile(r"^([ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?)(`{3,}+|~{3,}+)(.*)$", re.MULTILINE)
_BLANK_LINES = re.compile(r"\s*\n")
_SPACES = re.compile(r"\s*")
_INLINE_SPAN = re.compile(r"\[(?:\[\d+\]|[^\[\]\n]*)\]\([^\[\s)]*\)|`[^`\n]+`|\*\*[^*\n]+\*\*")

# Best first; each finds the last break of its kind. A part that began with ``` would open a fence.
_BREAKS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r".*\n\r?\n(?=.)",
        r".*\n(?=.)",
        r".*[ \t\u3001\u3002\uff0c](?=[^\s`~])",
        r".*[^\u200d](?=[^`~\u0300-\u036f\u200d\ufe0f\U0001f3fb-\U0001f3ff])",
    )
]


def utf16_length(text: str) -> int:
    """The length of `text` as JavaScript and most chat platforms count it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def shorten(text: str, limit: int) -> str:
    """`text` in at most `limit` UTF-16 units, ending in an ellipsis if it was cut."""
    if utf16_length(text) <= limit:
        return text
    return text.encode("utf-16-le", "surrogatepass")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def reply_parser() -> "MarkdownIt":
    """A new parser for a model's Markdown. HTML stays text, and so does what only looks like markup."""
    # Every adapter is imported at start-up, whether or not a Deployment uses it.
    from markdown_it import MarkdownIt, rules_block

    # A link definition that nothing uses would vanish from the reply.
    parser = MarkdownIt("js-default", {"breaks": True}).disable("reference")
    parser.inline.ruler.before("text", "verbatim", _verbatim)
    parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
    interrupts = ["paragraph", "blockquote"]
    parser.block.ruler.at("blockquote", _unless_sum(rules_block.blockquote), {"alt": [*interrupts, "list"]})
    parser.block.ruler.at("list", _unless_sum(rules_block.list_block), {"alt": interrupts})
    parser.core.ruler.before("inline", "literals", _escape_paragraphs)
    return parser


def escape_literals(text: str, *, also: str = "") -> str:
    """Escape what only looks like markup, for a platform that parses Markdown itself. Code is left alone.

    `also` is as for `escape_inline`.
    """
    if not _MAY_NEED_ESCAPING.search(text):
        return text
    lines = re.split(r"\r\n?|\n", text)
    tokens = _block_parser().parse(text)
    for start, end in {tuple(token.map) for token in tokens if token.type == "inline" and token.map}:
        escaped = escape_inline("\n".join(lines[start:end]), also=also)
        lines[start:end] = _SUM_LINE.sub(r"\g<0>\\", escaped).split("\n")
    return "\n".join(lines)


@cache
def _block_parser() -> "MarkdownIt":
    return reply_parser().disable(["literals", "inline"])


def _escape_paragraphs(state: "StateCore") -> None:
    for token in state.tokens:
        if token.type == "inline":
            token.content = escape_inline(token.content)


def _unless_sum(rule: "_BlockRule") -> "_BlockRule":
    """Keep a block rule from taking the sign off a line such as `>= 5` or `+ 3`."""

    def guarded(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
        is_sum = SUM_START.match(state.src, state.bMarks[start] + state.tShift[start])
        return not is_sum and rule(state, start, end, silent)

    return guarded


def nests_too_deep(tokens: Sequence["Token"], levels: int = _DEEPEST_NESTING) -> bool:
    """Whether to send the reply as plain text: the parser drops deep blocks, and a tree would overflow."""
    return any(
        token.level > levels or nests_too_deep(token.children or (), levels - token.level - 1)
        for token in tokens
    )


def _verbatim(state: "StateInline", silent: bool) -> bool:
    """Keep a URL as plain text. Its underscores and stars are not emphasis."""
    found = _VERBATIM.match(state.src, state.pos, state.posMax)
    if found:
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return found is not None


def _table(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Parse a table, or make it a code block if a row has more cells than the header.

    The parser would drop those cells.
    """
    from markdown_it.rules_block import table

    first = len(state.tokens)
    found = table(state, start, end, silent)
    if found and not silent:
        source = state.getLines(start, state.line, state.blkIndent, False)
        columns = sum(token.type == "th_open" for token in state.tokens[first:])
        if any(len(_CELL_BORDER.split(row.strip().strip("|"))) > columns for row in source.split("\n")):
            del state.tokens[first:]
            state.push("code_block", "code", 0).content = source
    return found


def split_markdown(text: str, limit: int, measure: Callable[[str], int] = len) -> list[str]:
    """Split `text` into parts whose `measure` is at most `limit`, none of them blank.

    It is cut between paragraphs, else lines, else words, and only whitespace at a cut is dropped.
    A code block that is cut is closed, and reopened in the next part. `measure` may be any function,
    such as the size of the rendered text. A limit that holds no character is a ValueError.
    """
    if not text.strip():
        return []
    if measure(text) <= limit:
        return [text]
    text = text.rstrip()
    fences = [fence for fence in _find_fences(text) if fence.overhead < limit]
    return list(_parts(_Document(text, fences), limit, measure))


@dataclass(frozen=True)
class _Fence:
    """A code block at `text[start:end]`, whose code is `text[code_start:code_end]`."""

    start: int
    code_start: int
    code_end: int
    end: int
    opener: str
    closer: str
    indent: str = ""
    """What a list or a quote puts before each of its lines."""

    @property
    def overhead(self) -> int:
        return self.code_start - self.start + len(self.indent + self.closer)

    def outdent(self, lines: str) -> str:
        """`lines` outside their list or quote, which stayed behind in the previous part."""
        characters = " \t>" if ">" in self.indent else " \t"
        return re.sub(rf"\n[{characters}]{{0,{len(self.indent)}}}", "\n", lines) if self.indent else lines


def _find_fences(text: str) -> Iterator[_Fence]:
    lines = _FENCE_LINE.finditer(text)
    for line in lines:
        marker, info = line[2], line[3]
        if marker[0] == "~" or "`" not in info:
            yield _block(text, line, closing=next((end for end in lines if _closes(end, line)), None))
        elif info.rstrip().endswith(marker):
            code_end = line.start(3) + len(info.rstrip()) - len(marker)
            yield _Fence(line.start(), line.start(3), code_end, line.end(), marker, marker)


def _closes(line: re.Match[str], opening: re.Match[str]) -> bool:
    prefix, marker, rest = line.groups()
    same_container = prefix.split() == re.findall(">+", opening[1]) and len(prefix) < len(opening[1]) + 4
    return same_container and marker.startswith(opening[2]) and not rest.strip()


def _block(text: str, opening: re.Match[str], closing: re.Match[str] | None) -> _Fence:
    prefix, marker, info = opening.groups()
    code_end, end = (closing.start() - 1, closing.end()) if closing else (len(text), len(text))
    opener, indent = f"{marker}{info.rstrip()}\n", re.sub(r"[^\t>]", " ", prefix)
    return _Fence(opening.start(), opening.end() + 1, code_end, end, opener, f"\n{marker}", indent)


@dataclass(frozen=True)
class _Document:
    text: str
    fences: Sequence[_Fence] = ()

    def fence_at(self, position: int) -> _Fence | None:
        """The code block that a cut at `position` would divide."""
        index = bisect_left(self.fences, position, key=lambda fence: fence.start) - 1
        return self.fences[index] if index >= 0 and position < self.fences[index].end else None

    def skip_whitespace(self, position: int) -> int:
        """Where the part after a cut starts. Indentation has meaning, so a new line keeps it."""
        if self.fence_at(position):
            return position
        blank = _BLANK_LINES.match(self.text, position)
        if not blank and position and self.text[position - 1] != "\n":
            blank = _SPACES.match(self.text, position)
        return blank.end() if blank else position

    def cut(self, start: int, span: int) -> int:
        """The best place to end a part of about `span` characters. It is always past `start`."""
        if start + span >= len(self.text):
            return len(self.text)
        cut = self._last_break(start + span // 2, start + span)
        fence = self.fence_at(cut)
        if fence is None:
            return self._before_inline_span(start, cut)
        if cut >= fence.code_end:
            return fence.end
        if cut > fence.code_start:
            return cut
        return fence.start if fence.start > start else min(fence.code_start + 1, fence.end)

    def _last_break(self, earliest: int, latest: int) -> int:
        matches = (pattern.match(self.text, earliest, latest + 1) for pattern in _BREAKS)
        return next((match.end() for match in matches if match), latest)

    def _before_inline_span(self, start: int, cut: int) -> int:
        spans = _INLINE_SPAN.finditer(self.text, start, 2 * cut - start)
        return next((span.start() for span in spans if start < span.start() < cut < span.end()), cut)

    def part(self, start: int, end: int) -> str:
        """`text[start:end]`, with the code blocks at its two ends made whole."""
        first, last = self.fence_at(start), self.fence_at(end)
        body = self.text[start:end].removesuffix("\n") if last else self.text[start:end].rstrip()
        if not body.strip():
            return ""
        if first:
            code, rest = body[: first.end - start], body[first.end - start :]
            code = first.outdent(f"\n{code}")[1:] if self.text[start - 1] == "\n" else first.outdent(code)
            body = first.opener + code + rest
        if last:
            body += last.closer if last is first else last.closer.replace("\n", f"\n{last.indent}")
        return body


def _parts(document: _Document, limit: int, measure: Callable[[str], int]) -> Iterator[str]:
    without_fences = _Document(document.text)
    start = document.skip_whitespace(0)
    while start < len(document.text):
        fitted = _fit(document, start, limit, measure) or _fit(without_fences, start, limit, measure)
        if fitted is None:
            raise ValueError(f"A limit of {limit} is too small for a single character.")
        part, end = fitted
        if part:
            yield part
        start = document.skip_whitespace(end)


def _fit(
    document: _Document, start: int, limit: int, measure: Callable[[str], int]
) -> tuple[str, int] | None:
    """Return the part that begins at `start`, and its end. Shrinking by the excess takes few measurements."""
    span = limit
    while span > 0:
        end = document.cut(start, span)
        part = document.part(start, end)
        size = measure(part)
        if size <= limit:
            return part, end
        span = max(min(span, end - start) * limit // size, 1) if span > 1 else 0
    return None
