"""Turning a model's `[1]` into a link, and reading its mark for having no answer. See docs/knowledge.md."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from astrabox.common.markdown import reply_parser
from astrabox.seams.agent_runtime import Citation, Passage, Reply
from inbox.agent.model_text import prose

NO_ANSWER = "NO_ANSWER"

_NO_ANSWER = re.compile(r"(?<![\w.=/`])[*\[<(]{0,3}NO\\?_ANSWER(?!\w)[*\]>)]{0,3}+(?:[:.,]|\s[—–-])?[ \t]*")  # noqa: RUF001
_BEGUN_NO_ANSWER = re.compile(r"[*\[<(]{0,3}\bNO\\?_[ANSWE]{0,5}\Z")
_NUMBERS = r"\d{1,3}(?: ?[,;–-] ?\d{1,3}){0,20}"  # noqa: RUF001
_LINKED = r"\[\[\d{1,3}\]\]\([^\s()]*\)"
_LABEL = r"(?:\^|(?i:source|passage)s?:? )?"
# gpt-oss adds the lines that it cites after a dagger.
_WIDE = rf"[【［]{_NUMBERS}(?:†[^】\n]{{0,40}})?[】］]"  # noqa: RUF001
_MARK = rf"(?:{_LINKED}|\[{_LABEL}{_NUMBERS}\](?![(\]])|{_WIDE})"
_MARKS = re.compile(rf"(?P<space> ?)(?P<marks>{_MARK}(?:(?:, ?)?{_MARK})*+)")
# An index, a value or an argument: rows[1], f()[1], x = [1], len([1]).
_CODE_BEFORE = re.compile(r"(?:[A-Za-z0-9_\])\[\\/$]|= ?|\w\()\Z")
_NOT_NUMBERS = re.compile(r"\(.*?\)|†[^】]*")
_OWN_LINK = re.compile(r"(?<!\[)\[(\d{1,3})\]\(([^\s()]*)\)")
_WRITTEN_LINKS = re.compile(rf" ?(?:{_LINKED})+")
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>~|&]")


def read_reply(text: str, passages: Iterable[Passage]) -> Reply:
    """Link the citations in a finished text, and list below it the cited documents that have no address."""
    text, no_answer = _without_no_answer(text)
    text, cited = _linked(text, passages)
    if unlinked := [f"[{each.number}] {escaped(each.label)}" for each in cited if not each.url]:
        text = "\n".join([text, "", *unlinked])
    return Reply(text, citations=citations_of(cited), no_answer=no_answer)


def read_so_far(text: str, passages: Iterable[Passage]) -> str:
    """Link the citations in a text that is still streaming."""
    return _linked(_BEGUN_NO_ANSWER.sub("", _without_no_answer(text)[0]), passages)[0]


def without_links(reply: str) -> str:
    """An earlier reply without its citations, whose numbers now name other passages."""
    return _WRITTEN_LINKS.sub("", reply) if "]](" in reply else reply


def citations_of(passages: Iterable[Passage]) -> list[Citation]:
    """One citation for each document."""
    first: dict[tuple[str, str], Citation] = {}
    for each in passages:
        first.setdefault((each.document, each.url), Citation(each.document, each.title, each.url))
    return list(first.values())


def link(text: str, url: str) -> str:
    return f"[{text}]({_destination(url)})"


def escaped(text: str) -> str:
    """A title as one line of Markdown that shows it unchanged."""
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))


def _destination(url: str) -> str:
    return quote(url, safe="%/:?#@!$&'+,;=~[]")


def _without_no_answer(text: str) -> tuple[str, bool]:
    """Remove the marker where it opens a sentence or ends the text. Elsewhere it is a word of the answer."""
    for mark in _NO_ANSWER.finditer(prose.masked(text)) if "_ANSWER" in text else ():
        if prose.starts_sentence(text, mark.start()) or not text[mark.end() :].strip():
            return (text[: mark.start()] + text[mark.end() :]).strip(), True
    return text, False


def _linked(text: str, passages: Iterable[Passage]) -> tuple[str, list[Passage]]:
    known = {passage.number: passage for passage in passages}
    text = _OWN_LINK.sub(lambda own: _as_mark(own, known), text)
    cited: dict[int, Passage] = {}
    parts, end = [], 0
    for found in _MARKS.finditer(_masked(text)):
        numbers = _numbers(found["marks"])
        if not _is_citation(text, found, numbers, known):
            continue
        named = {number: known[number] for number in numbers if number in known}
        cited |= named
        # Directly after an exclamation mark, a link would be an image.
        space = " " if found["space"] or text.endswith("!", 0, found.start()) else ""
        parts += [text[end : found.start()], space + "".join(map(_written, named.values())) if named else ""]
        end = found.end()
    return "".join([*parts, text[end:]]).strip(), list(cited.values())


def _as_mark(own: re.Match[str], known: Mapping[int, Passage]) -> str:
    """Reduce `[1](url)` to `[1]` if the model has linked the passage itself."""
    passage = known.get(int(own[1]))
    return f"[{own[1]}]" if passage and passage.url == own[2] else own[0]


def _masked(text: str) -> str:
    """The text with its code hidden, indented blocks included."""
    lines = prose.masked(text).split("\n")
    if any(line.startswith(("    ", "\t")) for line in lines):
        for token in reply_parser().parse(text):
            if token.type == "code_block" and token.map:
                block = slice(*token.map)
                lines[block] = ["`" * len(line) for line in lines[block]]
    return "\n".join(lines)


def _numbers(marks: str) -> list[int]:
    numbers: list[int] = []
    for first, last in re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", _NOT_NUMBERS.sub("", marks)):  # noqa: RUF001
        numbers += range(int(first), int(last or first) + 1) or [0, 0]
    return numbers


def _is_citation(text: str, found: re.Match[str], numbers: list[int], known: Mapping[int, Passage]) -> bool:
    """Whether bracketed numbers are a citation.

    Unmarked code is not, nor is a list or range such as `[0, 1]` or `[80, 443]`.
    """
    start = found.start("marks")
    if text[start] == "[" and _CODE_BEFORE.search(text, max(start - 2, 0), start):
        return False
    is_list = re.search(r"\[\d+ ?[,;–-]", found["marks"])  # noqa: RUF001
    return not is_list or all(0 < number <= len(known) + 9 for number in numbers)


def _written(passage: Passage) -> str:
    return link(f"[{passage.number}]", passage.url) if passage.url else f"[{passage.number}]"
