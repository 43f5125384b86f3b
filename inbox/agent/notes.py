"""Searching an Agent's Markdown notes by section, ranked by SQLite's BM25."""

import re
import sqlite3
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

_MOST_TERMS = 40
_COMMON = """
a about am an and any are as at be by can could did do does for from get had has have hello hi how i if in
is it its me my of on or our please s should so t tell that the their there this to us was we were what when
where which who why will with would you your
"""
_COMMON_WORDS = frozenset(_COMMON.split())
# Spaces do not part Chinese, Japanese or Korean words, so those are indexed by character and found by pairs.
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]+)")


@dataclass(frozen=True)
class Section:
    heading: str
    body: str

    def __str__(self) -> str:
        return f"**{self.heading}**\n\n{self.body}" if self.heading else self.body


class _Index:
    def __init__(self, notes: str) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE notes USING fts5(heading, above, body, tokenize='porter unicode61')"
        )
        rows = list(_sections(notes))
        self._sections = {row: Section(heading, body) for row, (heading, _, body) in enumerate(rows, 1)}
        self._db.executemany("INSERT INTO notes VALUES (?, ?, ?)", ([*map(_spaced, row)] for row in rows))

    def search(self, terms: list[str], limit: int) -> list[Section]:
        ranked = "SELECT rowid FROM notes(?) ORDER BY bm25(notes, 8, 2, 1) LIMIT 20"
        with self._lock:
            best = self._db.execute(ranked, [" OR ".join(terms)]).fetchall()
            return [self._sections[row] for (row,) in best if self._covers(row, terms)][:limit]

    def _covers(self, row: int, terms: list[str]) -> bool:
        """Whether the section matches enough of the terms.

        One word in passing, out of several, is too few.
        """
        found = sum(self._has(row, term) for term in terms)
        return found * 2 >= len(terms) or found >= 3 or self._has(row, f"heading: ({' OR '.join(terms)})")

    def _has(self, row: int, query: str) -> bool:
        return self._db.execute("SELECT 1 FROM notes(?) WHERE rowid = ?", [query, row]).fetchone() is not None


def search(notes: str, question: str, limit: int = 1) -> list[Section]:
    """The sections that match best, if any match at all."""
    terms = [f'"{word}"' for word in dict.fromkeys(_words(question))][:_MOST_TERMS]
    return _index(notes).search(terms, limit) if terms else []


def _words(question: str) -> Iterator[str]:
    for word in re.findall(r"[^\W_]+", _UNSPACED.sub(r" \1 ", question.lower())):
        if _UNSPACED.match(word) and len(word) > 1:
            yield from map(" ".join, pairwise(word))
        elif word not in _COMMON_WORDS:
            yield word


def _spaced(text: str) -> str:
    return _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)


@lru_cache(maxsize=32)
def _index(notes: str) -> _Index:
    return _Index(notes)


def _sections(notes: str) -> Iterator[tuple[str, str, str]]:
    """Each heading, the headings above it, and the text under it."""
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n|\r|\n", notes.removeprefix("\ufeff"))
    tokens = MarkdownIt().parse("\n".join(lines))
    trail: dict[str, str] = {}
    heading, start = "", 0
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            if body := "\n".join(lines[start : token.map[0]]).strip():
                yield heading, " ".join(trail.values()), body
            heading, start = inline.content, token.map[1]
            trail = {tag: text for tag, text in trail.items() if tag < token.tag} | {token.tag: heading}
    if body := "\n".join(lines[start:]).strip():
        yield heading, " ".join(trail.values()), body
